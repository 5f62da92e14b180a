"""Each kind of article, read into titled sections."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Section(NamedTuple):
    title: str
    text: str
    topic: str = ""
    """The title of the document around it."""


_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(?=\w+ ?[:=])(.*?)\n\1[ \t]*$", re.DOTALL | re.MULTILINE)
_TITLE = re.compile(r"^title ?[:=](.+)", re.MULTILINE | re.IGNORECASE)
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6", "summary"]
_BLOCKS = ["p", "div", "li", "tr", "br", "dt", "dd", "section", "blockquote", "pre"]
_QUESTION = {"question", "questions", "q", "faq", "query", "prompt", "title", "topic"}
_ANSWER = {"answer", "answers", "a", "response", "reply", "text", "body", "content"}
_HEADER_ROWS = 20


def plain(text: str, name: str) -> Iterator[Section]:
    yield Section(name, text.strip())


def markdown(text: str, name: str) -> Iterator[Section]:
    from markdown_it import MarkdownIt

    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        if named := _TITLE.search(front[2]):
            name = named[1].strip(" \"'")
    lines, tokens = text.split("\n"), MarkdownIt().parse(text)
    title, start = name, 0
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            yield Section(title, "\n".join(lines[start : token.map[0]]).strip(), name)
            title = "".join(part.content for part in tokens[at + 1].children or ()).strip() or name
            name, start = title if token.tag == "h1" else name, token.map[1]
    yield Section(title, "\n".join(lines[start:]).strip(), name)


def html(text: str, name: str) -> Iterator[Section]:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(" ".join(text.replace("\0", "").split()), "html.parser")
    heading = page.h1 or page.title
    name = (heading and heading.get_text().strip()) or name
    for tag in page(["title", "script", "style", "nav", "footer", "template", "noscript"]):
        tag.extract()
    for tag in page("a", href=re.compile("^https?://")):
        tag.append(f" ({tag['href']})")
    for names, before, after in ((_HEADINGS, "\0", "\0"), (_BLOCKS, "\n", "\n"), (["td", "th"], "", " | ")):
        for tag in page(names):
            tag.insert(0, before)
            tag.append(after)
    parts = [name, *page.get_text().split("\0")]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        lines = (line.strip(" |") for line in body.split("\n"))
        yield Section(" ".join(title.split()) or name, "\n".join(filter(None, lines)), name)


def questions(text: str, name: str) -> Iterator[Section]:
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        if not (header := _header(rows)):
            continue
        asked, answered, width = header
        for row in rows:
            if any(cell.strip() for cell in row[width:]):
                raise ValueError(f"line {rows.line_num} has more cells than the header; put the answer in quotes")
            if len(row) > max(asked, answered):
                yield Section(" ".join(row[asked].split()) or name, row[answered].strip())
        return
    raise ValueError("it needs a header row with the columns 'question' and 'answer'")


def _header(rows: Iterator[list[str]]) -> tuple[int, int, int] | None:
    """The question's column, the answer's and the number of columns."""
    for _, row in zip(range(_HEADER_ROWS), rows, strict=False):
        names = [cell.strip().strip(":").lower() for cell in row]
        asked, answered = _column(names, "question", _QUESTION), _column(names, "answer", _ANSWER)
        if asked is not None and answered is not None and asked != answered:
            return asked, answered, len(row)
    return None


def _column(names: list[str], word: str, synonyms: set[str]) -> int | None:
    exact = [at for at, name in enumerate(names) if name == word]
    loose = [at for at, name in enumerate(names) if name in synonyms or word in re.split("[ _-]", name)]
    return next(iter(exact + loose), None)


READERS: dict[str, Callable[[str, str], Iterator[Section]]] = {
    ".md": markdown,
    ".markdown": markdown,
    ".txt": plain,
    ".html": html,
    ".htm": html,
    ".csv": questions,
    ".tsv": questions,
}
