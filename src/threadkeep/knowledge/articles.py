"""A folder of articles, read and cut into passages."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from threadkeep.conversation import Source
from threadkeep.errors import ThreadkeepError
from threadkeep.knowledge.formats import READERS, Section
from threadkeep.models.tokens import count
from threadkeep.search.spans import spans

MAX_FILE_BYTES = 5_000_000
MAX_PASSAGES = 20_000
PASSAGE_TOKENS = 250
_TITLE_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Passage:
    source: Source
    text: str


def load(folder: Path) -> tuple[dict[Passage, str], list[str]]:
    """Each passage with the text to find it by, and a line for each file that was skipped."""
    passages: dict[Passage, str] = {}
    problems = []
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_dir() or any(part.startswith((".", "~$")) for part in relative.parts):
            continue
        file = relative.as_posix()
        if path.suffix.lower() not in READERS:
            problems.append(f"{file}: skipped; save it as Markdown, text, HTML or CSV")
            continue
        sections = _read(path, file)
        if not sections:
            problems.append(f"{file}: skipped; it holds no text beyond headings")
        for section in sections:
            source = Source(section.title[:_TITLE_CHARACTERS], file)
            heading = ": ".join(filter(None, dict.fromkeys([section.topic[:_TITLE_CHARACTERS], source.title])))
            passages.update({Passage(source, text): f"{heading}\n{text}" for text in _pieces(section.text)})
        if len(passages) > MAX_PASSAGES:
            raise ThreadkeepError("invalid_setup", f"{file}: the articles come to over {MAX_PASSAGES:,} passages")
    return passages, problems


def _read(path: Path, file: str) -> list[Section]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        name = path.stem.replace("_", " ").replace("-", " ").capitalize()
        return [section for section in READERS[path.suffix.lower()](text, name) if section.text]
    except UnicodeError:
        cause = "it is not UTF-8 text; save it as UTF-8"
    except OSError as error:
        cause = error.strerror or "it cannot be opened"
    except (ValueError, csv.Error) as error:
        cause = str(error)
    raise ThreadkeepError("invalid_setup", f"{file}: {cause}")


def _pieces(text: str) -> Iterator[str]:
    tokens = count(text)
    if tokens <= PASSAGE_TOKENS:
        yield text
        return
    longest = len(text) * PASSAGE_TOKENS // tokens
    for start, end in spans(text, longest * 2 // 3, longest):
        if piece := text[start:end].strip():
            yield from _pieces(piece)
