"""The published versions of the guidance.

Each is one record, which holds only what it changed and is never written again. So publishing is a single write, and
importing a backup can only add to the history. Version 0 is what there was before any: the answers of release 1.1.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from pydantic import TypeAdapter

from threadkeep.bot.guidance import Guidance
from threadkeep.bot.rules import MAX_PROCEDURE_CHARACTERS, MAX_PROCEDURES
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import mark_guidance_changed

Part = Literal["instructions", "greeting", "suggestions", "procedures", "answers"]
Key = tuple[Part, str]

MAX_TITLE = 200
MAX_CHARACTERS: Mapping[Part, int] = {
    "instructions": 20_000,
    "greeting": 2000,
    "suggestions": 2000,
    "procedures": MAX_PROCEDURE_CHARACTERS,
    "answers": 10_000,
}
MAX_TITLED: Mapping[Part, int] = {"procedures": MAX_PROCEDURES, "answers": 2000}
"""The parts that have many pieces, and how many each may have."""
CLAIM_LASTS = timedelta(seconds=15)
_VERSION = "guidance_version"


@dataclass(frozen=True)
class Piece:
    """The instructions, the greeting, the suggestions, one procedure or one answer. With no text, it is removed."""

    part: Part
    title: str
    text: str
    by: str
    at: datetime
    id: str = ""
    """What the routes for answers know it by."""

    @property
    def key(self) -> Key:
        return self.part, self.title.casefold()

    @property
    def label(self) -> str:
        return f"the {self.part.removesuffix('s')} “{self.title}”" if self.title else f"the {self.part}"


Pieces = Mapping[Key, Piece]


@dataclass(frozen=True)
class Version:
    number: int
    at: datetime
    by: str
    changes: tuple[Piece, ...]
    restored: int | None = None
    """The version that it published again."""


@dataclass(frozen=True)
class History:
    first: Pieces
    versions: Sequence[Version]

    @property
    def number(self) -> int:
        """That of the version in use."""
        return len(self.versions)

    def pieces(self, number: int | None = None) -> Pieces:
        """The guidance of this version, or else of the latest."""
        return changed(self.first, (piece for version in self.versions[:number] for piece in version.changes))


_STORED = TypeAdapter(Version)


async def list_versions(store: Store) -> list[Version]:
    """Oldest first. They are numbered here, since an import may have joined two stores' histories."""
    found = [_STORED.validate_python({**record.value, "number": 0}) async for record in store.records(_VERSION)]
    found.sort(key=lambda version: version.at)
    return [replace(version, number=number) for number, version in enumerate(found, 1)]


async def read_history(store: Store) -> History:
    answers = [_answer(record) async for record in store.records("answer") if record.value]
    return History(changed({}, answers), await list_versions(store))


async def add_version(store: Store, history: History, changes: Sequence[Piece], by: str, restored: int | None) -> bool:
    """Publish these changes as the next version. False if someone else is publishing that one, or has done."""
    number = history.number + 1
    if not await store.write_record(None, Record("guidance_claim", str(number), expires_at=now() + CLAIM_LASTS)):
        return False
    # Another worker's clock may be ahead of ours.
    at = max([now(), *(last.at + timedelta(microseconds=1) for last in history.versions[-1:])])
    value = _STORED.dump_python(Version(number, at, by, tuple(changes), restored), mode="json", exclude={"number"})
    await store.write_record(None, Record(_VERSION, secrets.token_hex(8), value))
    await mark_guidance_changed(store)
    return True


def new_piece(part: Part, title: str, text: str, by: str) -> Piece:
    """A piece as someone has just typed it. Raises if it is past a limit."""
    title = " ".join(clean(title, mask_cards=False).split())
    text = "\n".join(clean(text, mask_cards=False).strip().splitlines())
    if part in MAX_TITLED and not 0 < len(title) <= MAX_TITLE:
        raise ThreadkeepError("invalid_request", f"Each of the {part} needs a title of 1 to {MAX_TITLE} characters.")
    piece = Piece(part, title, text, by, now())
    if len(text) > MAX_CHARACTERS[part]:
        limit = f"and the limit is {MAX_CHARACTERS[part]:,}"
        raise ThreadkeepError("invalid_request", f"There are {len(text):,} characters in {piece.label}, {limit}.")
    return piece


def changed(pieces: Pieces, changes: Iterable[Piece]) -> Pieces:
    latest = {**pieces, **{piece.key: piece for piece in changes}}
    return {key: piece for key, piece in latest.items() if piece.text}


def text_of(pieces: Pieces, key: Key) -> str:
    return pieces[key].text if key in pieces else ""


def is_change(pieces: Pieces, piece: Piece) -> bool:
    old = pieces.get(piece.key)
    return (old.title, old.text) != (piece.title, piece.text) if old else bool(piece.text)


def check_counts(pieces: Pieces) -> None:
    for part, most in MAX_TITLED.items():
        if sum(piece.part == part for piece in pieces.values()) > most:
            raise ThreadkeepError("too_large", f"There may be at most {most:,} {part}.")


def as_guidance(pieces: Pieces) -> Guidance:
    def titled(part: Part) -> dict[str, str]:
        return {pieces[key].title: pieces[key].text for key in sorted(pieces) if key[0] == part}

    return Guidance(
        instructions=text_of(pieces, ("instructions", "")),
        greeting=text_of(pieces, ("greeting", "")),
        suggestions=tuple(text_of(pieces, ("suggestions", "")).splitlines()),
        procedures=titled("procedures"),
        answers=titled("answers"),
    )


def as_pieces(guidance: Guidance, by: str) -> Iterator[Piece]:
    """One for each field that was given, and for each procedure and answer."""
    suggestions = "\n".join(" ".join(each.split()) for each in guidance.suggestions if each.strip())
    texts: Mapping[Part, str] = {
        "instructions": guidance.instructions,
        "greeting": guidance.greeting,
        "suggestions": suggestions,
    }
    yield from (new_piece(part, "", text, by) for part, text in texts.items() if part in guidance.model_fields_set)
    yield from (new_piece("procedures", name, text, by) for name, text in guidance.procedures.items())
    yield from (new_piece("answers", question, text, by) for question, text in guidance.answers.items())


def _answer(record: Record) -> Piece:
    value = record.value
    return Piece(
        "answers", value["title"], value["text"], value["by"], datetime.fromisoformat(value["at"]), record.name
    )
