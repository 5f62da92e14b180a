"""An article as its reader sees it, whatever it was written in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import urljoin


class Block(NamedTuple):
    """A paragraph, a list's item, a table's row or a code sample."""

    text: str
    kind: Literal["prose", "label", "item", "row", "code"] = "prose"
    """A label is a short line that serves as a heading without being one."""
    depth: int = 0
    """To be understood, it needs the nearest block above it of a lesser depth: a row needs its table's header."""
    gap: str = "\n\n"
    """What stands between it and the block before."""


@dataclass(frozen=True, slots=True)
class Section:
    headings: tuple[str, ...]
    """From the article's title down to the section's own."""
    blocks: tuple[Block, ...]
    link: str = ""
    """Its address, which may be relative to the article's, as "#returns" is."""


@dataclass(frozen=True, slots=True)
class Article:
    sections: tuple[Section, ...]
    file: str = ""
    url: str = ""
    rank_last: bool = False
    problems: tuple[str, ...] = ()
    """The parts that could not be read."""


def outline(groups: Iterable[list[Block]]) -> tuple[Block, ...]:
    """Paragraphs, lists, tables and samples in a row, each set under the label or the paragraph that leads into it."""
    blocks: list[Block] = []
    base = 0
    lead = None
    for group in filter(None, groups):
        first = group[0]
        if first.kind == "label":
            depth = 0
            base = 1
        elif lead and (first.kind != "prose" or (lead is blocks[-1] and lead.depth == base and _is_open(lead.text))):
            depth = lead.depth + 1
        else:
            depth = base
        blocks += [block._replace(depth=block.depth + depth) for block in group]
        if first.kind in ("prose", "label"):
            lead = blocks[-1] if first.kind == "prose" else None
    return tuple(blocks)


def _is_open(text: str) -> bool:
    return text.endswith((":", "?", "：", "？"))


def joined(blocks: Iterable[Block]) -> str:
    return "".join(block.gap + block.text for block in blocks).lstrip("\n")


def absolute(base: str, href: str) -> str:
    """The web address that a link leads to; empty if it is of any other kind."""
    try:
        address = urljoin(base, href)
    except ValueError:
        return ""
    return address if address.lower().startswith(("http://", "https://")) else ""
