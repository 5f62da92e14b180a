"""PDF, whose structure has to be told from how its letters look and where they stand."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby, pairwise
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page

from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.formats import html

MAX_PAGES = 2000
_EDGE, _MARGIN = 0.06, 0.14  # Of the page's height.
_HEADING_CHARACTERS = 120
_CELL_GAP, _WIDE_GAP = 0.9, 1.5  # Of the type's size.
_BULLET = re.compile(r"(?:(?:[•◦▪●■‣\uf0b7\uf0a7]|\(cid:\d+\) )\s*|[-–*]\s+|(?P<number>\d{1,3})[.)]\s+)(?=\S)")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?#(?: ?(?:/|of) ?#)?\W*")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})

Letter = dict[str, Any]
_Span = tuple[float, float]


@dataclass(frozen=True)
class _Line:
    cells: tuple[str, ...]
    """As HTML. Prose has one."""
    page: int
    left: float
    top: float
    size: float
    style: str = ""
    """Empty for plain type; else "bold", "code", or "ruled" for the row of a table with borders."""
    spans: tuple[_Span, ...] = ()
    """Where each cell starts and ends, unless the table is ruled."""
    in_margin: bool = False

    @property
    def gaps(self) -> list[_Span]:
        return [(left[1], right[0]) for left, right in pairwise(self.spans)]

    @property
    def text(self) -> str:
        return " ".join(self.cells)


def read(data: bytes, name: str, url: str) -> Article:
    lines: list[_Line] = []
    scans = []
    try:
        with pdfplumber.open(io.BytesIO(data), raise_unicode_errors=False) as document:
            pages = len(document.pages)
            for page in document.pages if pages <= MAX_PAGES else ():
                lines += (found := _with_margins(list(_lines(page)), page))
                if page.images and all(line.in_margin for line in found):
                    scans.append(page.page_number)
                page.close()
    except Exception as error:  # A damaged file can raise nearly anything.
        locked = any(isinstance(cause, PDFEncryptionError) for cause in (error, *error.args))
        cause = "it is locked with a password; save a copy without one" if locked else "it is damaged, or not a PDF"
        raise ValueError(cause) from error
    if pages > MAX_PAGES:
        raise ValueError(f"it has more than {MAX_PAGES:,} pages")
    if scans and all(line.in_margin for line in lines):
        raise ValueError("it is a scan, which holds pictures and no text; run it through OCR first")
    if sum("(cid:" in line.text for line in lines) > len(lines) / 2:
        raise ValueError("its fonts do not say which letters they draw; export it again, or run it through OCR")
    article = html.read("".join(_as_html(_without_running_heads(lines, pages))), name, url)
    problems = (f"these pages are pictures with no text: {', '.join(map(str, scans))}",) if scans else ()
    return replace(article, problems=problems)


def _lines(page: Page) -> Iterator[_Line]:
    """In the order of drawing, which is the order of reading also where there are columns."""
    backgrounds = [shape for shape in (*page.rects, *page.curves) if shape["fill"] and not _is_white(shape)]
    backgrounds += page.images
    strokes = [edge for edge in (*page.lines, *page.rects) if edge["height"] < 2]
    shown = page.filter(lambda it: it["object_type"] != "char" or _is_seen(it, page, backgrounds, strokes))
    _spell_out_contacts(shown.chars, page.hyperlinks)
    tables = [table for table in shown.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    waiting, run = set(range(len(tables))), list[Letter]()
    for letter in shown.chars:
        at = next((at for at, table in enumerate(tables) if _within(letter, *table.bbox)), None)
        if run and (at is not None or not _same_line(run[-1], letter)):
            yield from _line(run, page)
            run = []
        if at is None:
            run.append(letter)
        elif at in waiting:
            waiting.remove(at)
            above: tuple[str, ...] = ()
            for row in tables[at].extract():  # A cell that is merged into another is None.
                cells: list[str] = []
                for column, cell in enumerate(row):
                    merged = cells[-1] if cells else above[column] if above else ""
                    cells.append(merged if cell is None else escape(cell))
                above, is_one_cell = tuple(cells), set(row[1:]) == {None}
                yield _Line(above[:1] if is_one_cell else above, page.page_number, 0, 0, 0, "ruled")
    yield from _line(run, page)


def _spell_out_contacts(letters: list[Letter], links: list[Letter]) -> None:
    """An address to write to or call follows the last letter of its link."""
    for link in links:
        if html.is_contact(address := str(link["uri"])):
            box = link["x0"], link["top"], link["x1"], link["bottom"]
            if words := [letter for letter in letters if letter["text"].strip() and _within(letter, *box)]:
                words[-1]["text"] += html.contact(address, "".join(letter["text"] for letter in words))


def _is_seen(letter: Letter, page: Page, backgrounds: list[Letter], strokes: list[Letter]) -> bool:
    """Not tiny, off the page, slanted as a watermark is, white on white, or struck out."""
    slanted = min(abs(letter["matrix"][0]), abs(letter["matrix"][1])) > 0.1 * abs(letter["matrix"][0])
    if letter["size"] < 2 or slanted or not _within(letter, *page.bbox):
        return False
    if _is_white(letter) and not any(
        _within(letter, it["x0"], it["top"], it["x1"], it["bottom"]) for it in backgrounds
    ):
        return False
    reach = letter["size"] * 0.15
    return not any(_within(letter, it["x0"], it["top"] - reach, it["x1"], it["bottom"] + reach) for it in strokes)


def _is_white(shape: Letter) -> bool:
    return shape["non_stroking_color"] in (1, (1,), (1, 1, 1), (0, 0, 0, 0))


def _within(letter: Letter, left: float, top: float, right: float, bottom: float) -> bool:
    x, y = (letter["x0"] + letter["x1"]) / 2, (letter["top"] + letter["bottom"]) / 2
    return bool(left <= x <= right and top <= y <= bottom)


def _same_line(last: Letter, letter: Letter) -> bool:
    shared = min(last["bottom"], letter["bottom"]) - max(last["top"], letter["top"])
    return bool(shared > 0.3 * min(last["size"], letter["size"]))


def _line(run: list[Letter], page: Page) -> Iterator[_Line]:
    if not (inked := [letter for letter in run if letter["text"].strip()]):
        return
    size = Counter(round(letter["size"] * 2) / 2 for letter in inked).most_common(1)[0][0]
    bottom, fonts = max(letter["bottom"] for letter in inked), {letter["fontname"].lower() for letter in inked}
    looks = {"code": "mono|monl|courier|consol|menlo|cmtt|sourcecode", "bold": "bold|black|heavy"}
    style = next((style for style, names in looks.items() if all(re.search(names, font) for font in fonts)), "")
    cells, spans = [""], [(inked[0]["x0"], inked[0]["x1"])]
    for last, letter in pairwise([inked[0], *inked]):
        gap, text = letter["x0"] - last["x1"], escape(letter["text"])
        if style == "code":
            cells[-1] += " " * round(gap / (letter["width"] or 1))
        elif gap > _CELL_GAP * size and not _is_marker(cells[-1]):
            cells.append("")
            spans.append((letter["x0"], letter["x1"]))
        elif gap > 0.15 * size:
            cells[-1] += " "
        raised = letter["size"] < 0.9 * size and letter["bottom"] < bottom - 0.2 * size
        cells[-1] += f"<sup>{text}</sup>" if raised else text
        spans[-1] = spans[-1][0], letter["x1"]
    cells = [cell.replace("</sup><sup>", "").translate(_LIGATURES) for cell in cells]
    yield _Line(tuple(cells), page.page_number, inked[0]["x0"], inked[0]["top"], size, style, tuple(spans))


def _is_marker(text: str) -> bool:
    return bool((bullet := _BULLET.match(f"{text} x")) and bullet.end() > len(text))


def _with_margins(lines: list[_Line], page: Page) -> list[_Line]:
    """A line is in the margin if it is at the page's very edge, or near it and apart from the text."""

    def in_margin(line: _Line) -> bool:
        edge = min(line.top - page.bbox[1], page.bbox[3] - line.top - line.size) / page.height
        near = (other for other in lines if 1 < abs(other.top - line.top) < 2 * line.size)
        return line.style != "ruled" and (edge < _EDGE or (edge < _MARGIN and not any(near)))

    return [replace(line, in_margin=in_margin(line)) for line in lines]


def _without_running_heads(lines: list[_Line], pages: int) -> list[_Line]:
    """A running head stands at one height in the margin of several pages, and differs at most by its numbers."""

    def shape(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "#", line.text.lower()), round(line.top / 4)

    body = _body_size(lines)
    seen = Counter(shape(line) for line in lines if line.in_margin)
    same = Counter(line.text for line in lines if line.in_margin)

    def runs(line: _Line) -> bool:
        if _PAGE_NUMBER.fullmatch(shape(line)[0]):
            return True
        repeats = seen[shape(line)] if line.size <= body and line.style != "bold" else same[line.text] * (line.page > 1)
        return repeats >= max(2, min(3, pages / 2)) and line.style != "code"

    return [line for line in lines if not (line.in_margin and runs(line))]


def _body_size(lines: list[_Line]) -> float:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text) * (line.style in ("", "bold"))
    return max(sizes, key=sizes.__getitem__, default=0)


def _as_html(lines: list[_Line]) -> Iterator[str]:
    body = _body_size(lines)

    # One line with wide gaps in it is no table.
    rows = {line for pair in pairwise(lines) if _are_rows(*pair) for line in pair}

    def kind(line: _Line) -> str:
        return line.style if line.style in ("ruled", "code") else "table" if line in rows else "prose"

    def look(line: _Line) -> tuple[float, bool] | None:
        stands_out = line.size > 1.1 * body or (line.style == "bold" and line.size >= body)
        return (line.size, line.style == "bold") if stands_out and kind(line) == "prose" else None

    levels = sorted(set(filter(None, map(look, lines))), reverse=True)
    titled = sum(look(line) == levels[0] for line in lines) <= 2 if levels else False
    for (what, heading), group in groupby(lines, lambda line: (kind(line), look(line))):
        run = list(group)
        if what in ("table", "ruled"):
            yield _table(run)
        elif what == "code":
            margin = min(line.left for line in run)
            code = (" " * round((line.left - margin) / (0.6 * line.size)) + line.text for line in run)
            yield "<pre>" + "\n".join(code) + "</pre>"
        else:
            for paragraph in _paragraphs(run):
                text = re.sub(r"(?<=\w-)\n", "", "\n".join(line.text for line in paragraph))
                if heading and len(text) <= _HEADING_CHARACTERS and not text.endswith("."):
                    level = min(6, levels.index(heading) + 2 - titled)
                    yield f'<h{level} id="page={paragraph[0].page}">{text}</h{level}>'
                elif bullet := _BULLET.match(text):
                    tag = "ol" if bullet["number"] else "ul"
                    yield f'<{tag} start="{bullet["number"]}"><li>{text[bullet.end() :]}</li></{tag}>'
                else:
                    yield f"<p>{text}</p>"


def _are_rows(one: _Line, other: _Line) -> bool:
    """Narrow gaps may be the spaces of justified text, so they count only if they stand one above the other."""
    if not (one.gaps and other.gaps):
        return False
    if all(any(end - start > _WIDE_GAP * line.size for start, end in line.gaps) for line in (one, other)):
        return True
    fewer, more = sorted((one.gaps, other.gaps), key=len)
    return one.size == other.size and all(
        any(_overlap(gap, each) > _CELL_GAP * one.size for each in more) for gap in fewer
    )


def _overlap(one: _Span, other: _Span) -> float:
    """Less than nothing by the distance between them, if they lie apart."""
    return min(one[1], other[1]) - max(one[0], other[0])


def _table(rows: list[_Line]) -> str:
    """The header that a table repeats on each page is given once."""
    kept = [rows[0], *(row for row in rows[1:] if row.cells != rows[0].cells)]
    columns = max((row.spans for row in kept), key=len)
    grid = [_placed(row, columns) for row in kept]
    width = max(map(len, grid))
    lines = (f"<tr><td colspan={width if len(cells) == 1 else 1}>{'<td>'.join(cells)}" for cells in grid)
    return f"<table>{''.join(lines)}</table>"


def _placed(row: _Line, columns: tuple[_Span, ...]) -> Sequence[str]:
    """An empty cell leaves no trace, so each cell of a short row goes to the nearest column of the fullest."""
    if len(row.cells) >= len(columns):
        return row.cells
    cells = [""] * len(columns)
    for cell, span in zip(row.cells, row.spans, strict=True):
        overlaps = [_overlap(span, column) for column in columns]
        cells[overlaps.index(max(overlaps))] += f" {cell}"
    return cells


def _paragraphs(lines: list[_Line]) -> Iterator[list[_Line]]:
    steps = sorted(step for last, line in pairwise(lines) if (step := line.top - last.top) > 0)
    usual = min(steps[len(steps) // 4], 1.7 * lines[0].size) if steps else 0
    paragraph = [lines[0]]
    for last, line in pairwise(lines):
        step = line.top - last.top
        moved_on = step < 0 or line.page != last.page
        if _BULLET.match(line.text) or (last.text.endswith((".", "?", "!", ":")) if moved_on else step > 1.2 * usual):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph
