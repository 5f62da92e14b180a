"""Cutting a section into pieces that are small enough to search, and writing any of them out to be read alone."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from threadkeep.knowledge.articles import Block
from threadkeep.models.tokens import count
from threadkeep.search.cutting import spans

PASSAGE_TOKENS = 200
WHOLE_TOKENS = 1000
"""A code sample or a table's row is cut only beyond this, which is most of what a prompt has for articles."""
_LEAD_TOKENS = 80
_LEFT_OUT = "\n…"


class Pieces:
    """A section's blocks, and the runs of them that make up its passages."""

    def __init__(self, blocks: tuple[Block, ...]) -> None:
        leads = [after.depth > block.depth for block, after in pairwise(blocks)] + [False]
        self._blocks = [part for block, lead in zip(blocks, leads, strict=False) for part in _cut(block, lead)]
        self._needs = list(_needs(self._blocks))
        self.runs = list(self._runs())

    def text(self, runs: Iterable[range]) -> str:
        """These runs, with the blocks that they need to be understood, and a mark wherever some are left out."""
        shown = {at for run in runs for at in run}
        for at in list(shown):
            while (at := self._needs[at]) >= 0:
                shown.add(at)
        text = ""
        last = -1
        for at in sorted(shown):
            block = self._blocks[at]
            text += block.gap if at == last + 1 else f"{_LEFT_OUT}\n" if text else ""
            text = text + block.text
            last = at
        return text.lstrip("\n").rstrip()

    def _runs(self) -> Iterator[range]:
        """A block stays with all that depends on it, if they can fit one passage."""
        own = [count(block.text) + 1 for block in self._blocks]
        whole = own.copy()
        for at in reversed(range(len(own))):
            if self._needs[at] >= 0:
                whole[self._needs[at]] += whole[at]
        start = size = 0
        for at in range(len(own)):
            if size and size + whole[at] > PASSAGE_TOKENS and self._needs[at] != at - 1:
                yield range(start, at)
                start = at
                size = 0
            size += own[at]
        yield range(start, len(own))


def _needs(blocks: list[Block]) -> Iterator[int]:
    """For each block, the one that it depends on, or -1."""
    above: list[int] = []
    for at, block in enumerate(blocks):
        while above and blocks[above[-1]].depth >= block.depth:
            above.pop()
        yield above[-1] if above else -1
        above.append(at)


def _cut(block: Block, leads: bool) -> list[Block]:
    """A block that leads into others is cut smaller, since its last part is repeated with each of them."""
    whole = block.kind in ("code", "row")
    parts = list(_parts(block.text, WHOLE_TOKENS if whole else _LEAD_TOKENS if leads else PASSAGE_TOKENS))
    if block.kind == "code" and len(parts) > 1 and block.text.startswith("```"):
        opening, *lines, closing = block.text.split("\n")
        return [block._replace(text=f"{opening}\n{part.rstrip()}\n{closing}") for part in _lines(lines)]
    return [block._replace(text=part, gap="" if at else block.gap) for at, part in enumerate(parts)]


def _lines(lines: list[str]) -> Iterator[str]:
    text = ""
    size = 0
    for line in (part for whole in lines for part in _parts(f"{whole}\n", WHOLE_TOKENS // 2)):
        if text and size + count(line) > WHOLE_TOKENS // 2:
            yield text
            text = ""
            size = 0
        text = text + line
        size = size + count(line)
    yield text


def _parts(text: str, most: int) -> Iterator[str]:
    tokens = count(text)
    if tokens <= most:
        yield text
        return
    longest = len(text) * most // tokens
    for start, end in spans(text, longest // 2, longest):
        yield from _parts(text[start:end], most)
