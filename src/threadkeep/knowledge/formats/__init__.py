"""Each kind of file, read into an article. A reader raises `ValueError` with the cause if it cannot do that."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from threadkeep.knowledge.articles import Article

TEXT = {".md", ".markdown", ".txt", ".html", ".htm", ".csv", ".tsv"}
BINARY = {".pdf", ".docx"}
SUFFIXES = {*TEXT, ".mdx", *BINARY}
MAX_TEXT_BYTES, MAX_BINARY_BYTES = 5_000_000, 50_000_000

# What Excel and Notepad save: Unicode, or the code page of the machine's language.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1250 cp1251 cp1252 cp1253 cp1255 cp1256 cp932 cp949 gb18030"


def most_bytes(suffix: str) -> int:
    return MAX_BINARY_BYTES if suffix in BINARY else MAX_TEXT_BYTES


def read(data: bytes, file: str, url: str = "") -> Article:
    """`url` is the article's address on the web, unless it names its own."""
    from threadkeep.knowledge.formats import html, markdown, plain, questions

    suffix, name = PurePath(file).suffix.lower(), in_words(PurePath(file).stem)
    with refusing_deep_nesting():
        match suffix:
            case ".pdf":
                from threadkeep.knowledge.formats import pdf

                return pdf.read(data, name, url)
            case ".docx":
                from threadkeep.knowledge.formats import word

                return word.read(data, name, url)
            case ".html" | ".htm":
                return html.read(decode(data), name, url)
            case ".csv" | ".tsv":
                return questions.read(decode(data), name)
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


def decode(data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS.split(), max_bytes=len(data) + 1)["encoding"]
    if not encoding or "\0" in (text := data.decode(encoding)):
        raise ValueError("it is not text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
