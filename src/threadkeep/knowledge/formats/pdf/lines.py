"""A PDF's page as lines of text, in the order of reading."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import pairwise

from pdfplumber.page import Page
from pdfplumber.table import Table

from threadkeep.knowledge.formats.pdf import direction
from threadkeep.knowledge.formats.pdf.letters import Letter, visible, within

BULLET = re.compile(r"(?:(?:[•◦▪●■‣\uf0b7\uf0a7]|\(cid:\d+\) )\s*|[-–*]\s+|(?P<number>\d{1,3})[.)]\s+)(?=\S)")
CLAUSE = re.compile(r"(?:\d\d?(?:\.\d\d?)+\.? (?![a-z])|\((?:[a-z]|[ivx]+)\) |[a-z]\) )(?=[^\W\d])")
"""The number that opens a clause, such as 2.2 or (a). Unlike a bullet, it stays in the text."""
CELL_GAP, _WORD_GAP = 0.9, 0.15  # Of the type's size.
_EDGE, _MARGIN = 0.06, 0.14  # Of the page's height.
_FONTS = {"code": "mono|monl|courier|consol|menlo|cmtt|sourcecode", "bold": "bold|black|heavy"}

Span = tuple[float, float]


@dataclass(frozen=True)
class Line:
    cells: tuple[str, ...]
    """As HTML. Prose has one."""
    page: int
    left: float
    top: float
    size: float
    style: str = ""
    """Empty for plain type; else "bold", "code", or "ruled" for the row of a table with borders."""
    spans: tuple[Span, ...] = ()
    """Where each cell starts and ends, unless the table is ruled. Negative on a page that is read from the right."""
    in_margin: bool = False

    @property
    def gaps(self) -> list[Span]:
        return [(left[1], right[0]) for left, right in pairwise(self.spans)]

    @property
    def text(self) -> str:
        return " ".join(self.cells)


def lines_of(page: Page) -> list[Line]:
    return _with_margins(list(_lines(visible(page))), page)


def _lines(page: Page) -> Iterator[Line]:
    """In the order of drawing, which is the order of reading also where there are columns."""
    right_to_left = direction.runs_right_to_left("".join(letter["text"] for letter in page.chars))
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    boxes = [table.bbox for table in tables]
    parts: list[tuple[Table | None, list[Letter]]] = []
    ruled: dict[int, list[Letter]] = {}
    for letter in page.chars:
        at = next((at for at, box in enumerate(boxes) if within(letter, *box)), None)
        if at is not None and at not in ruled:
            ruled[at] = []
            parts.append((tables[at], ruled[at]))
        elif at is None and (not parts or parts[-1][0]):
            parts.append((None, []))
        (parts[-1][1] if at is None else ruled[at]).append(letter)
    for table, letters in parts:
        if table:
            rows = _rows(table, letters, right_to_left)
            yield from (Line(cells, page.page_number, 0, 0, 0, "ruled") for cells in rows)
        else:
            yield from (_line(run, page.page_number, right_to_left) for run in _runs(letters))


def _rows(table: Table, letters: list[Letter], right_to_left: bool) -> Iterator[tuple[str, ...]]:
    """A merged cell stands in each place that it covers, unless it is the whole row."""
    above: list[str] = []
    for row in table.rows:
        in_row = [letter for letter in letters if row.bbox[1] <= letter["bottom"] and letter["top"] <= row.bbox[3]]
        cells: list[str] = []
        for column, box in enumerate(row.cells):
            if box is None:
                cells.append(cells[-1] if cells else above[column] if above else "")
            else:
                runs = _runs([letter for letter in in_row if within(letter, *box)])
                cells.append("\n".join(_line(run, 0, right_to_left).text for run in runs))
        above = cells
        shown = cells[:1] if set(row.cells[1:]) == {None} else cells
        yield tuple(reversed(shown) if right_to_left else shown)


def _runs(letters: list[Letter]) -> list[list[Letter]]:
    """The letters of each line, without its spaces."""
    runs: list[list[Letter]] = []
    for letter in letters:
        if not letter["text"].strip():
            continue
        if not runs or not _same_line(runs[-1][-1], letter):
            runs.append([])
        runs[-1].append(letter)
    return runs


def _same_line(last: Letter, letter: Letter) -> bool:
    shared = min(last["bottom"], letter["bottom"]) - max(last["top"], letter["top"])
    return bool(shared > 0.3 * min(last["size"], letter["size"]))


def _line(letters: list[Letter], page: int, right_to_left: bool) -> Line:
    size = Counter(round(letter["size"] * 2) / 2 for letter in letters).most_common(1)[0][0]
    bottom = max(letter["bottom"] for letter in letters)
    fonts = {letter["fontname"].lower() for letter in letters}
    style = next((style for style, names in _FONTS.items() if all(re.search(names, font) for font in fonts)), "")
    if right_to_left or direction.has_right_to_left("".join(letter["text"] for letter in letters)):
        letters = _from_the_left(letters)
    groups = _cells(letters, size, is_code=style == "code")
    cells: list[str] = []
    spans: list[Span] = []
    for group in reversed(groups) if right_to_left else groups:
        text = _text(group, size, bottom, right_to_left)
        span = (-group[-1]["x1"], -group[0]["x0"]) if right_to_left else (group[0]["x0"], group[-1]["x1"])
        if cells and (_is_marker(cells[-1]) or (len(groups) == 2 and _opens_clause(cells[-1], text))):
            text = f"{cells.pop()} {text}"
            span = spans.pop()[0], span[1]
        cells.append(text)
        spans.append(span)
    return Line(tuple(cells), page, letters[0]["x0"], letters[0]["top"], size, style, tuple(spans))


def _from_the_left(letters: list[Letter]) -> list[Letter]:
    """Programs draw the runs of a right-to-left line in any order. A vowel mark joins the letter that it stands on."""
    is_mark = [unicodedata.category(letter["text"][0]) == "Mn" for letter in letters]
    bases = [dict(letter) for letter, mark in zip(letters, is_mark, strict=True) if not mark]
    for mark in (letter for letter, mark in zip(letters, is_mark, strict=True) if mark and bases):
        nearest = min(bases, key=lambda base: abs(base["x0"] - mark["x0"]))
        nearest["text"] += mark["text"]
    return sorted(bases or letters, key=lambda letter: letter["x0"] + letter["x1"])


def _cells(letters: list[Letter], size: float, *, is_code: bool) -> list[list[Letter]]:
    """Cut a line at its wide gaps, and put spaces in its narrow ones."""
    cells = [[letters[0]]]
    for last, letter in pairwise(letters):
        gap = letter["x0"] - last["x1"]
        if is_code:
            cells[-1].append(letter | {"text": " " * round(gap / (letter["width"] or 1))})
        elif gap > CELL_GAP * size:
            cells.append([])
        elif gap > _WORD_GAP * size:
            cells[-1].append(letter | {"text": " ", "size": size})
        cells[-1].append(letter)
    return cells


def _text(letters: list[Letter], size: float, bottom: float, right_to_left: bool) -> str:
    """A cell's HTML. `size` and `bottom` are those of its line, and `right_to_left` is the direction of its page."""
    shapes = [letter["text"] for letter in letters]
    right_to_left = direction.runs_right_to_left("".join(shapes), right_to_left)
    reordered = right_to_left or direction.has_right_to_left("".join(shapes))
    text = ""
    for at in direction.reading_order(shapes, right_to_left) if reordered else range(len(shapes)):
        raised = letters[at]["size"] < 0.9 * size and letters[at]["bottom"] < bottom - 0.2 * size
        text += f"<sup>{escape(shapes[at])}</sup>" if raised else escape(shapes[at])
    text = text.replace("</sup><sup>", "")
    return direction.with_brackets_facing_in(text) if reordered else text


def _is_marker(text: str) -> bool:
    bullet = BULLET.match(f"{text} x")
    return bool(bullet and bullet.end() > len(text))


def _opens_clause(number: str, text: str) -> bool:
    clause = CLAUSE.match(f"{number} {text}")
    return bool(clause and clause.end() > len(number))


def _with_margins(lines: list[Line], page: Page) -> list[Line]:
    """A line is in the margin if it is at the page's very edge, or near it and apart from the text."""

    def in_margin(line: Line) -> bool:
        edge = min(line.top - page.bbox[1], page.bbox[3] - line.top - line.size) / page.height
        near = (other for other in lines if 1 < abs(other.top - line.top) < 2 * line.size)
        return line.style != "ruled" and (edge < _EDGE or (edge < _MARGIN and not any(near)))

    return [replace(line, in_margin=in_margin(line)) for line in lines]
