"""A spreadsheet of questions and answers."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from threadkeep.knowledge.articles import Article, Block, Section
from threadkeep.knowledge.formats import html, plain

_HEADER_ROWS = 20
# For each column: its name, other words for it, and words that serve only if there is nothing better.
_QUESTION = ("question", "questions q faq query prompt", "title topic")
_ANSWER = ("answer", "answers a response reply", "text body content")
_SUBJECT, _LINK = ("product", "category", "topic", "section"), ("url", "link")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    source: str


class _Header(NamedTuple):
    doubt: int
    row: _Row
    delimiter: str
    questions: list[int]
    answers: list[int]


def read(text: str, name: str) -> Article:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    header = min(_headers(lines), key=lambda header: (header.doubt, header.row.line), default=None)
    if not header:
        raise ValueError("it needs a header row with the columns 'question' and 'answer'")
    asked, answered = _only(header.questions, header.row, "question"), _only(header.answers, header.row, "answer")
    others = {cell.strip().lower(): at for at, cell in enumerate(header.row.cells) if at not in (asked, answered)}
    sections, problems = [], []
    for row in _rows(lines, header.delimiter, header.row.line - 1):
        _check(row, header, answered)
        cells = [cell.strip() for cell in row.cells] + [""] * len(header.row.cells)
        if row.cells == header.row.cells or not any(cells):
            continue
        if not (blocks := _answer(cells[answered])):
            problems.append(f"line {row.line} has no answer")
            continue
        if any(cells[at] for at, title in enumerate(header.row.cells) if at > answered and not title.strip()):
            problems.append(f"line {row.line} has text under a column with no name, which is left out")
        subjects = (cells[others[column]] for column in _SUBJECT if column in others)
        headings = tuple(" ".join(cell.split()) for cell in (*subjects, cells[asked] or name) if cell)
        link = next((cells[others[column]] for column in _LINK if column in others), "")
        sections.append(Section(headings, blocks, link))
    return Article(tuple(sections), problems=tuple(problems))


def _answer(cell: str) -> tuple[Block, ...]:
    """Help desks export their answers as HTML."""
    return html.blocks(cell) if re.search(r"</(?:p|a|li|div|b|strong)>|<br ?/?>", cell) else plain.paragraphs(cell)


def _rows(lines: list[str], delimiter: str, start: int = 0) -> Iterator[_Row]:
    reader, done = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), start
    try:
        for cells in reader:
            yield _Row(done + 1, cells, "".join(lines[done : start + reader.line_num]))
            done = start + reader.line_num
    except csv.Error:
        raise ValueError(f"line {done + 1} has a quote that is never closed, or an overlong cell") from None


def _headers(lines: list[str]) -> Iterator[_Header]:
    for delimiter in ",;\t|":
        for row in islice(_rows(lines, delimiter), _HEADER_ROWS):
            asked, answered = _columns(row.cells, *_QUESTION), _columns(row.cells, *_ANSWER)
            if asked and answered and asked[1] != answered[1]:
                yield _Header(asked[0] + answered[0], row, delimiter, asked[1], answered[1])


def _columns(cells: list[str], name: str, synonyms: str, last_resorts: str) -> tuple[int, list[int]] | None:
    """How doubtful the best heading is, and the columns that have one so good.

    The last word says what a column holds: "Our answer" is an answer, and "Answer type" a type.
    """
    ranks: dict[int, list[int]] = {}
    for at, cell in enumerate(cells):
        words = re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", cell).lower()) or [""]
        tests = [words == [name], words[-1] == name, words[-1] in synonyms.split() and len(words) < 3, name in words]
        tests += [words == [word] for word in last_resorts.split()]
        if any(tests):
            ranks.setdefault(tests.index(True), []).append(at)
    return min(ranks.items(), default=None)


def _only(columns: list[int], header: _Row, what: str) -> int:
    if len(columns) > 1:
        names = " or ".join(f"'{header.cells[at].strip()}'" for at in columns)
        raise ValueError(f"line {header.line}: the {what} could be {names}; name just one column '{what}'")
    return columns[0]


def _check(row: _Row, header: _Header, answered: int) -> None:
    """Refuse a row whose cells may not be the ones that its author meant."""
    mark = header.delimiter
    if "\n" in row.source.strip():
        unpadded = re.sub(rf'" +(?=[{mark}\n]|$)', '"', row.source)
        try:
            list(csv.reader([unpadded], delimiter=mark, skipinitialspace=True, strict=True))
        except csv.Error:
            raise ValueError(f"line {row.line} has a quote that is never closed") from None
    if any(cell.strip() for cell in row.cells[len(header.row.cells) :]):
        raise ValueError(f"line {row.line} has more cells than the header; put the answer in quotes")
    spaced = f"{mark} " in header.row.source
    for left, right in pairwise(row.cells[: answered + 2] if mark in ",;" else ()):
        runs_on = not spaced or bool(re.fullmatch(r"[a-z].* .*[.!?]", right))
        in_sentence = runs_on and f"{left}{mark} {right}" in row.source and re.search(r"[^\s.!?]$", left)
        in_number = re.search(r"\D\d{1,3}$", left) and re.match(r"\d{3}(?:[ .]|$)", right) and mark == ","
        if right and (in_sentence or (in_number and left is row.cells[answered] and f"{left},{right}" in row.source)):
            where = f"{left[-20:]}{mark}{' ' * bool(in_sentence)}{right[:20]}"
            raise ValueError(f"line {row.line}: '{where}' is read as two cells; put each cell's text in quotes")
