"""Cutting text where a reader would pause: into sentences, or into spans of a given length."""

import re
from collections.abc import Iterator

QUESTION_MARKS = ("?", "？", "؟")

_END = re.compile(r"""[\n。！？]|[.!?؟۔।॥։።]["'”’)*_`]{0,3}\s""")
_LONGEST_END = 5
# Only what precedes a full stop is consulted, so no sentence waits for the next one.
_ABBREVIATION = re.compile(
    r"(?:\b(?:et al|e\.g|i\.e|vs|Mrs?|Ms|Dr|Prof|approx|pp?|[Vv]ol|[Rr]ef|(?i:order|tracking|ticket) [Nn]o"
    r"|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)|(?:, |\. ?|by )[A-Z])\. \Z"
)
_CONTEXT = 16
_PAUSES = (("\n\n",), ("\n", ". ", "? ", "! ", "؟ ", "۔ ", "। ", "。", "？", "！"), (" ",))


class Sentences:
    """Cuts a stream at the same places however it arrives."""

    def __init__(self) -> None:
        self._pending: list[str] = []
        self._tail = ""

    def feed(self, chunk: str) -> Iterator[str]:
        """The sentences that `chunk` completes, each with the space or line end that closed it."""
        text, done = self._tail + chunk, len(self._tail)
        self._tail = text[-_CONTEXT:]
        for match in _END.finditer(text, max(0, done - _LONGEST_END)):
            end = match.end()
            if end > done and not (match[0] == ". " and _ABBREVIATION.search(text, max(0, end - _CONTEXT), end)):
                self._pending.append(text[done:end])
                done = end
                yield self.rest()
        self._pending.append(text[done:])

    def rest(self) -> str:
        text, self._pending = "".join(self._pending), []
        return text


def sentences(text: str) -> list[str]:
    """Pieces that together are the whole text."""
    cutter = Sentences()
    return [sentence for sentence in (*cutter.feed(text), cutter.rest()) if sentence]


def spans(text: str, shortest: int, longest: int) -> Iterator[tuple[int, int]]:
    """Consecutive (start, end) offsets that cover the text. Only the last may be under `shortest` characters."""
    start = 0
    while len(text) - start > longest:
        end = _pause(text, start + shortest, start + longest)
        yield start, end
        start = end
    yield start, len(text)


def _pause(text: str, low: int, high: int) -> int:
    for marks in _PAUSES:
        if ends := [at + len(mark) for mark in marks if (at := text.find(mark, low, high)) >= 0]:
            return min(ends)
    return high
