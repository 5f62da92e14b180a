"""Plain text, whose only structure is its paragraphs."""

import re

from threadkeep.knowledge.articles import Article, Block, Section, outline


def read(text: str, name: str, url: str) -> Article:
    blocks = paragraphs(text)
    return Article((Section((name,), blocks),) if blocks else (), url=url)


def paragraphs(text: str) -> tuple[Block, ...]:
    return outline([Block(part.rstrip())] for part in re.split(r"\n(?:[^\S\n]*\n)+", text.strip()) if part)
