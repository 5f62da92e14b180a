"""PDF, whose structure has to be told from how its letters look and where they stand."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError

from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.formats import html
from threadkeep.knowledge.formats.pdf.lines import BULLET, CELL_GAP, CLAUSE, Line, Span, lines_of

MAX_PAGES = 2000
_HEADING_CHARACTERS = 120
_WIDE_GAP = 1.5  # Of the type's size.
_PAGE_NUMBER = re.compile(r"\W*(?:page )?#(?: ?(?:/|of) ?#)?\W*")


def read(data: bytes, name: str, url: str) -> Article:
    lines: list[Line] = []
    scans = []
    try:
        with pdfplumber.open(io.BytesIO(data), raise_unicode_errors=False) as document:
            pages = len(document.pages)
            for page in document.pages if pages <= MAX_PAGES else ():
                found = lines_of(page)
                lines += found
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


def _without_running_heads(lines: list[Line], pages: int) -> list[Line]:
    """A running head stands at one height in the margin of several pages, and differs at most by its numbers."""

    def shape(line: Line) -> tuple[str, int]:
        return re.sub(r"\d+", "#", line.text.lower()), round(line.top / 4)

    body = _body_size(lines)
    seen = Counter(shape(line) for line in lines if line.in_margin)
    same = Counter(line.text for line in lines if line.in_margin)

    def runs(line: Line) -> bool:
        if _PAGE_NUMBER.fullmatch(shape(line)[0]):
            return True
        repeats = seen[shape(line)] if line.size <= body and line.style != "bold" else same[line.text] * (line.page > 1)
        return repeats >= max(2, min(3, pages / 2)) and line.style != "code"

    return [line for line in lines if not (line.in_margin and runs(line))]


def _body_size(lines: list[Line]) -> float:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text) * (line.style in ("", "bold"))
    return max(sizes, key=sizes.__getitem__, default=0)


def _as_html(lines: list[Line]) -> Iterator[str]:
    body = _body_size(lines)

    # One line with wide gaps in it is no table.
    rows = {line for pair in pairwise(lines) if _are_rows(*pair) for line in pair}

    def kind(line: Line) -> str:
        return line.style if line.style in ("ruled", "code") else "table" if line in rows else "prose"

    def look(line: Line) -> tuple[float, bool] | None:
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
                elif bullet := BULLET.match(text):
                    tag = "ol" if bullet["number"] else "ul"
                    yield f'<{tag} start="{bullet["number"]}"><li>{text[bullet.end() :]}</li></{tag}>'
                else:
                    yield f"<p>{text}</p>"


def _are_rows(one: Line, other: Line) -> bool:
    """Narrow gaps may be the spaces of justified text, so they count only if they stand one above the other."""
    if not (one.gaps and other.gaps):
        return False
    if all(any(end - start > _WIDE_GAP * line.size for start, end in line.gaps) for line in (one, other)):
        return True
    fewer, more = sorted((one.gaps, other.gaps), key=len)
    return one.size == other.size and all(
        any(_overlap(gap, each) > CELL_GAP * one.size for each in more) for gap in fewer
    )


def _overlap(one: Span, other: Span) -> float:
    """Less than nothing by the distance between them, if they lie apart."""
    return min(one[1], other[1]) - max(one[0], other[0])


def _table(rows: list[Line]) -> str:
    """The header that a table repeats on each page is given once."""
    kept = [rows[0], *(row for row in rows[1:] if row.cells != rows[0].cells)]
    columns = max((row.spans for row in kept), key=len)
    grid = [_placed(row, columns) for row in kept]
    width = max(map(len, grid))
    lines = (f"<tr><td colspan={width if len(cells) == 1 else 1}>{'<td>'.join(cells)}" for cells in grid)
    return f"<table>{''.join(lines)}</table>"


def _placed(row: Line, columns: tuple[Span, ...]) -> Sequence[str]:
    """An empty cell leaves no trace, so each cell of a short row goes to the nearest column of the fullest."""
    if len(row.cells) >= len(columns):
        return row.cells
    cells = [""] * len(columns)
    for cell, span in zip(row.cells, row.spans, strict=True):
        overlaps = [_overlap(span, column) for column in columns]
        cells[overlaps.index(max(overlaps))] += f" {cell}"
    return cells


def _paragraphs(lines: list[Line]) -> Iterator[list[Line]]:
    steps = sorted(step for last, line in pairwise(lines) if (step := line.top - last.top) > 0)
    usual = min(steps[len(steps) // 4], 1.7 * lines[0].size) if steps else 0
    paragraph = [lines[0]]
    for last, line in pairwise(lines):
        step = line.top - last.top
        moved_on = step < 0 or line.page != last.page
        is_marked = BULLET.match(line.text) or CLAUSE.match(line.text)
        if is_marked or (last.text.endswith((".", "?", "!", ":")) if moved_on else step > 1.2 * usual):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph
