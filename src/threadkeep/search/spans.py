"""Cutting a long text where a reader would pause."""

from collections.abc import Iterator

_PAUSES = (("\n\n",), ("\n", ". ", "? ", "! ", "؟ ", "۔ ", "। ", "。", "？", "！"), (" ",))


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
