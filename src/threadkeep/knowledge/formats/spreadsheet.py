"""A spreadsheet, whose every row is a section: a question and its answer, or else a thing such as a product."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from statistics import median_low
from typing import NamedTuple

from threadkeep.knowledge.articles import Article, Block, Section, joined
from threadkeep.knowledge.formats import drafts, html, plain

_DELIMITERS = ",;\t|"
_HEADER_ROWS = 20
_NAME_WORDS = 8
_NAMED_LINES = 5
# For each column: its name, other words for it, and words that serve only if there is nothing better.
_QUESTION = ("question", "questions q faq query prompt frage pregunta pergunta السؤال", "title topic")
_ANSWER = ("answer", "answers a response reply antwort réponse respuesta resposta الجواب", "text body content")
_TITLE = ("name", "title", "product name", "product title", "item name", "product", "item", "model")
_SUBJECT, _LINK = ("product", "category", "topic", "section"), ("url", "link")
_NO_HEADER = "it needs a header row that names its columns, such as 'question' and 'answer', or 'name' and 'price'"


class _Row(NamedTuple):
    line: int
    cells: list[str]
    source: str


class _Header(NamedTuple):
    row: _Row
    delimiter: str
    question: int | None = None
    answer: int | None = None
    """Both are None in a catalogue."""

    @property
    def names(self) -> list[str]:
        return [" ".join(cell.split()) for cell in self.row.cells]

    def columns(self, *names: str) -> list[int]:
        """Those with these names, in the order of the names, other than the question and the answer."""
        others = {name.lower(): at for at, name in enumerate(self.names) if at not in (self.question, self.answer)}
        return [others[name] for name in names if name in others]


def read(text: str, name: str) -> Article:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    header = _faq_header(lines) or _catalogue_header(lines)
    rows, problems = _for_customers(list(_body(lines, header)), header)
    sections = []
    for row in rows:
        section = _entry(row.cells, header, name) if header.answer is not None else _thing(row.cells, header, name)
        if not section.blocks:
            problems.append(f"line {row.line} has {'nothing to show' if header.answer is None else 'no answer'}")
            continue
        if any(row.cells[at] for at, title in enumerate(header.names) if at > (header.answer or 0) and not title):
            problems.append(f"line {row.line} has text under a column with no name, which is left out")
        link = next((row.cells[at] for at in header.columns(*_LINK)), "")
        sections.append(Section(section.headings, section.blocks, link))
    return Article(tuple(sections), problems=tuple(problems))


def _body(lines: list[str], header: _Header) -> Iterator[_Row]:
    """The rows under the header, each with as many cells."""
    width = len(header.row.cells)
    for row in _rows(lines, header.delimiter, header.row.line - 1):
        _check(row, header)
        cells = [cell.strip() for cell in row.cells] + [""] * width
        if row.cells != header.row.cells and any(cells):
            yield row._replace(cells=cells[:width])


def _for_customers(rows: list[_Row], header: _Header) -> tuple[list[_Row], list[str]]:
    """The rows that are not marked as drafts or as internal, and a line about the others for each mark."""
    names = header.names
    marks = [at for at in range(len(names)) if at not in (header.question, header.answer)]
    boxes = [at for at in marks if drafts.is_checkbox(names[at], (row.cells[at] for row in rows))]
    kept: list[_Row] = []
    withheld: dict[str, list[str]] = {}
    for row in _with_variants_filled(rows, header) if header.answer is None else rows:
        fields = [(names[at], row.cells[at] or "no" * (at in boxes)) for at in marks]
        mark = drafts.mark(fields, is_faq=header.answer is not None)
        mark = mark or next(filter(None, map(drafts.secret_prefix, _served(row.cells, header))), "")
        if mark:
            withheld.setdefault(mark, []).append(str(row.line))
        else:
            kept.append(row)
    return kept, [f"left out for '{mark}': {_lines_named(numbers)}" for mark, numbers in withheld.items()]


def _served(cells: list[str], header: _Header) -> list[str]:
    """The cells that a row is made of, in which its author may have typed a mark."""
    if header.question is None or header.answer is None:
        return [cells[_title_column(header)]]
    return [cells[header.question], cells[header.answer]]


def _lines_named(numbers: list[str]) -> str:
    more = f" and {len(numbers) - _NAMED_LINES} more" if len(numbers) > _NAMED_LINES else ""
    return f"{'lines' if numbers[1:] else 'line'} {', '.join(numbers[:_NAMED_LINES])}{more}"


def _with_variants_filled(rows: list[_Row], header: _Header) -> Iterator[_Row]:
    """Shops export a product's further sizes or colours under the same first cell, with no name and no status."""
    title = _title_column(header)
    shared = [title, *header.columns("status", "published", "visibility")]
    firsts: dict[str, list[str]] = {}
    for row in rows:
        first = firsts.setdefault(row.cells[0], row.cells)
        is_variant = row.cells[0] and not row.cells[title]
        cells = [cell or first[at] if is_variant and at in shared else cell for at, cell in enumerate(row.cells)]
        yield row._replace(cells=cells)


def _entry(cells: list[str], header: _Header, name: str) -> Section:
    question, answer = _served(cells, header)
    subjects = (cells[at] for at in header.columns(*_SUBJECT))
    return Section(tuple(" ".join(cell.split()) for cell in (*subjects, question or name) if cell), _answer(answer))


def _thing(cells: list[str], header: _Header, name: str) -> Section:
    """A catalogue's row, with each cell under its column's name."""
    title = _title_column(header)
    facts = [
        Block(f"{column}: {joined(_answer(cell))}", gap="\n")
        for at, (column, cell) in enumerate(zip(header.names, cells, strict=True))
        if column and cell and at != title and not drafts.is_secret(column)
    ]
    return Section(tuple(filter(None, (name, " ".join(cells[title].split())))), tuple(facts))


def _title_column(header: _Header) -> int:
    public = (at for at, name in enumerate(header.names) if name and not drafts.is_secret(name))
    return next(iter(header.columns(*_TITLE)), next(public, 0))


def _answer(cell: str) -> tuple[Block, ...]:
    """Help desks export their answers as HTML."""
    return html.blocks(cell) if re.search(r"</(?:p|a|li|div|b|strong)>|<br ?/?>", cell) else plain.paragraphs(cell)


def _rows(lines: list[str], delimiter: str, start: int = 0) -> Iterator[_Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    done = start
    try:
        for cells in reader:
            yield _Row(done + 1, cells, "".join(lines[done : start + reader.line_num]))
            done = start + reader.line_num
    except csv.Error:
        raise ValueError(f"line {done + 1} has a quote that is never closed, or an overlong cell") from None


def _faq_header(lines: list[str]) -> _Header | None:
    found = []
    for delimiter in _DELIMITERS:
        for row in islice(_rows(lines, delimiter), _HEADER_ROWS):
            asked = _columns(row.cells, *_QUESTION)
            answered = _columns(row.cells, *_ANSWER)
            if asked and answered and asked[1] != answered[1]:
                found.append((asked[0] + answered[0], row, delimiter, asked[1], answered[1]))
    if not found:
        return None
    _, row, delimiter, questions, answers = min(found, key=lambda each: (each[0], each[1].line))
    has_prices = any(re.search(r"\b(?:price|sku)\b", cell.lower()) for cell in row.cells)
    if has_prices and row.cells[questions[0]].strip().lower() == "title":
        return None  # A product has a title and a body too.
    return _Header(row, delimiter, _only(questions, row, "question"), _only(answers, row, "answer"))


def _catalogue_header(lines: list[str]) -> _Header:
    """The first row that is as full as most rows are, by the delimiter that gives the most columns."""
    found = []
    for delimiter in _DELIMITERS:
        rows = [row for row in islice(_rows(lines, delimiter), 2 * _HEADER_ROWS) if _filled(row)]
        usual = median_low([len(_filled(row)) for row in rows] or [0])
        full = [row for row in rows if len(_filled(row)) >= max(2, usual)]
        if full and all(map(_is_a_name, _filled(full[0]))):
            has_words = any(re.search(r"[^\W\d]", row.source) for row in rows if row.line > full[0].line)
            found += [_Header(full[0], delimiter)] * has_words
    header = max(found, key=lambda header: (len(_filled(header.row)), -header.row.line), default=None)
    if not header:
        raise ValueError(_NO_HEADER)
    if any(re.search(r"\b(?:question|answer)s?$", name.lower()) for name in header.names):
        # A FAQ's other columns may be notes that no customer should read.
        raise ValueError(f"line {header.row.line}: name one column 'question' and another 'answer'")
    return header


def _filled(row: _Row) -> list[str]:
    return [cell.strip() for cell in row.cells if cell.strip()]


def _is_a_name(cell: str) -> bool:
    """Whether it could head a column: it is short, and no sentence or amount. A year may."""
    is_sentence = len(cell.split()) > _NAME_WORDS or (len(cell.split()) > 2 and cell.endswith((".", "?", "!")))
    return not is_sentence and bool(re.search(r"[^\W\d]|^20\d\d$", cell))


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


def _check(row: _Row, header: _Header) -> None:
    """Refuse a row whose cells may not be the ones that its author meant."""
    mark = header.delimiter
    answered = len(header.row.cells) - 1 if header.answer is None else header.answer
    if "\n" in row.source.strip():
        unpadded = re.sub(rf'" +(?=[{mark}\n]|$)', '"', row.source)
        try:
            list(csv.reader([unpadded], delimiter=mark, skipinitialspace=True, strict=True))
        except csv.Error:
            raise ValueError(f"line {row.line} has a quote that is never closed") from None
    if any(cell.strip() for cell in row.cells[len(header.row.cells) :]):
        raise ValueError(f"line {row.line} has more cells than the header; put each cell's text in quotes")
    spaced = f"{mark} " in header.row.source or header.answer is None
    for left, right in pairwise(row.cells[: answered + 2] if mark in ",;" else ()):
        runs_on = not spaced or bool(re.fullmatch(r"[a-z].* .*[.!?]", right))
        in_sentence = runs_on and f"{left}{mark} {right}" in row.source and re.search(r"[^\s.!?]$", left)
        in_number = re.search(r"\D\d{1,3}$", left) and re.match(r"\d{3}(?:[ .]|$)", right) and mark == ","
        in_answer = left in row.cells[answered : answered + 1]
        if right and (in_sentence or (in_number and in_answer and f"{left},{right}" in row.source)):
            where = f"{left[-20:]}{mark}{' ' * bool(in_sentence)}{right[:20]}"
            raise ValueError(f"line {row.line}: '{where}' is read as two cells; put each cell's text in quotes")
