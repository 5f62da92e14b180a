"""Each kind of file, read into an article. A reader raises `ValueError` with the cause if it cannot do that."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

import webencodings

from threadkeep.knowledge.articles import Article

TEXT = {".md", ".markdown", ".txt", ".html", ".htm", ".csv", ".tsv"}
BINARY = {".pdf", ".docx"}
SUFFIXES = {*TEXT, ".mdx", *BINARY}
MAX_TEXT_BYTES, MAX_BINARY_BYTES = 5_000_000, 50_000_000
_HOW_TO_SAVE = "save it as UTF-8 (in Excel, as 'CSV UTF-8')"


def most_bytes(suffix: str) -> int:
    return MAX_BINARY_BYTES if suffix in BINARY else MAX_TEXT_BYTES


def read(data: bytes, file: str, url: str = "") -> Article:
    """The article in a file of any kind. `url` is its address on the web, unless it names its own."""
    from threadkeep.knowledge.formats import html, markdown, plain, spreadsheet

    suffix = PurePath(file).suffix.lower()
    name = in_words(PurePath(file).stem)
    with refusing_deep_nesting():
        match suffix:
            case ".pdf":
                from threadkeep.knowledge.formats import pdf

                return pdf.read(data, name, url)
            case ".docx":
                from threadkeep.knowledge.formats import word

                return word.read(data, name, url)
            case ".html" | ".htm":
                return html.read(decode(data, html.encoding_of(data)), name, url)
            case ".csv" | ".tsv":
                return spreadsheet.read(decode(data), name)
            case ".txt":
                return plain.read(decode(data), name, url)
            case _:
                return markdown.read(decode(data), name, url, mdx=suffix == ".mdx", depth=file.count("/"))


@contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ValueError("its elements are nested too deeply") from None


def in_words(name: str) -> str:
    return name.replace("_", " ").replace("-", " ").capitalize()


def decode(data: bytes, encoding: str = "utf-8") -> str:
    """The text of bytes in this encoding, or in the one that their byte order mark names. Nothing is guessed."""
    try:
        text: str = webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ValueError(f"line {line} is not {error.encoding.upper()} text; {_HOW_TO_SAVE}") from None
    if "\0" in text:
        raise ValueError(f"it is not text; {_HOW_TO_SAVE}")
    return text.replace("\r\n", "\n").replace("\r", "\n")
