"""An HTML table, written so that each row can be read with the header alone."""

from collections.abc import Callable

from bs4 import Tag

from threadkeep.knowledge.articles import Block
from threadkeep.knowledge.formats.page import HEADINGS

MAX_COLUMNS = 200


def is_layout(table: Tag) -> bool:
    """Whether it only places things on the page."""
    if table.get("role") == "presentation":
        return True
    return not table.th and (len(table("tr", limit=2)) < 2 or table.find(("table", *HEADINGS)) is not None)


def rows(table: Tag, text_of: Callable[[Tag], str]) -> list[Block]:
    lines = [row for row in table("tr") if row.find_parent("table") is table]
    grid = _grid(lines, text_of)
    heads = next((at for at, row in enumerate(lines) if not _is_header(row)), 1)
    if not table.th:
        heads = 1  # Word processors and PDFs seldom mark the header.
    header = [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*grid[:heads], strict=True)]
    body = [row for row in grid[heads:] if any(row)]
    if table.pre:  # A code sample cannot stand on one line.
        names = [f"{name}:\n" if name else "" for name in header] or [""] * MAX_COLUMNS
        return [Block("\n".join(a + b for a, b in zip(names, row, strict=False) if b), "code") for row in body]
    if not any(header):
        return [Block(_line(row), "row", 0, "\n" if at else "\n\n") for at, row in enumerate(body)]
    found = [Block(f"{_line(header)}\n{'|---' * len(header)}|", "row")]
    depth = 1
    for line, row in zip(lines[heads:], grid[heads:], strict=True):
        if not any(row):
            continue
        if len(line(("td", "th"), recursive=False)) == 1 and len(set(row)) == 1 < len(row):  # A subheading.
            found.append(Block(_line(row[:1]), "row", 1, "\n"))
            depth = 2
        else:
            found.append(Block(_line(row), "row", depth, "\n"))
    return found


def _is_header(row: Tag) -> bool:
    if row.parent and row.parent.name == "thead":
        return True
    return row.th is not None and not any(cell.get_text(strip=True) for cell in row("td"))


def _grid(lines: list[Tag], text_of: Callable[[Tag], str]) -> list[list[str]]:
    """Rows of one length. A merged cell stands in each place that it covers."""
    placed: list[dict[int, str]] = [{} for _ in lines]
    for at, line in enumerate(lines):
        column = 0
        for cell in line(("td", "th"), recursive=False):
            while column in placed[at]:
                column += 1
            width = _span(cell, "colspan")
            text = text_of(cell)
            if column >= MAX_COLUMNS:
                raise ValueError(f"a table has more than {MAX_COLUMNS} columns")
            for row in placed[at : at + _span(cell, "rowspan")]:
                row.update(dict.fromkeys(range(column, column + width), text))
            column += width
    # A width such as colspan="100" only means "to the end": a column counts if some cell differs from its left one.
    columns = {column for row in placed for column in row if row[column] is not row.get(column - 1)}
    return [[row.get(column, "") for column in range(max(columns, default=-1) + 1)] for row in placed]


def _span(cell: Tag, name: str) -> int:
    value = str(cell.get(name, "")).strip()
    return min(max(1, int(value)), MAX_COLUMNS) if value.isdecimal() else 1


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
