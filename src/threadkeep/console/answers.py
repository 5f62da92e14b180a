"""What the team writes in the console: saved replies for itself, and answers for the bot."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from threadkeep.console.draft import Draft
from threadkeep.console.publishing import Publisher
from threadkeep.console.versions import Piece, new_piece, read_history
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import Source, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.indexes import Indexes
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import put

MAX_TEXTS = 2000
MAX_TITLE, MAX_TEXT = 200, 10_000
OVERLAPS_SHOWN = 3
OVERLAP_TOKENS = 400
SAME_SUBJECT = 0.4
"""The cosine between an answer and a passage from which the two may be about one thing."""


@dataclass(frozen=True)
class Written:
    """An edit that names the `revision` is refused if a colleague has saved another since."""

    id: str
    title: str
    text: str
    by: str
    at: datetime
    revision: str


class SavedReplies:
    """The prepared texts that operators put into their replies."""

    _kind = "saved_reply"

    def __init__(self, store: Store) -> None:
        self._store = store

    async def all(self) -> list[Written]:
        found = [_written(record) async for record in self._store.records(self._kind) if record.value]
        return sorted(found, key=lambda each: (each.title.casefold(), each.id))

    async def add(self, title: str, text: str, by: str) -> Written:
        value = _value(title, text, by)
        others = await self.all()
        twin = _titled(others, value["title"])
        if twin:
            if twin.text != value["text"]:
                raise _already_written(twin)
            return twin  # The same request, sent again.
        if len(others) >= MAX_TEXTS:
            raise ThreadkeepError("too_large", f"There may be at most {MAX_TEXTS:,} of these.")
        return await self._write(None, Record(self._kind, secrets.token_hex(8), value))

    async def edit(self, id: str, title: str, text: str, by: str, revision: str | None) -> Written:
        record = await self._store.read_record(self._kind, id)
        if not (record and record.value):
            raise _removed()
        seen = replace(record, revision=revision or record.revision)
        value = _value(title, text, by)
        twin = _titled([other for other in await self.all() if other.id != id], value["title"])
        if twin:
            raise _already_written(twin)
        return await self._write(seen, replace(record, value=value))

    async def remove(self, id: str, by: str) -> None:
        """It is emptied and not deleted, so that no import of a backup revives it."""
        if await self._store.read_record(self._kind, id):
            await put(self._store, Record(self._kind, id))

    async def _write(self, before: Record | None, after: Record) -> Written:
        stored = await self._store.write_record(before, after)
        if not stored:
            raise _changed_meanwhile()
        return _written(stored)


class Answers:
    """The published answers of the guidance. Each change here is published at once, as a version of its own."""

    def __init__(self, store: Store, indexes: Indexes, publisher: Publisher) -> None:
        self._store = store
        self._indexes = indexes
        self._publisher = publisher

    async def all(self) -> list[Written]:
        pieces = (await read_history(self._store)).pieces()
        return [_as_written(pieces[key]) for key in sorted(pieces) if pieces[key].part == "answers"]

    async def add(self, title: str, text: str, by: str) -> Written:
        new = _answer(title, text, by)

        def added(draft: Draft) -> list[Piece]:
            twin = draft.published.get(new.key)
            if twin and twin.text != new.text:
                raise _already_written(_as_written(twin))
            return [] if twin else [new]  # With a twin, this is the same request, sent again.

        return await self._publish(added, new)

    async def edit(self, id: str, title: str, text: str, by: str, revision: str | None) -> Written:
        new = replace(_answer(title, text, by), id=id)

        def edited(draft: Draft) -> list[Piece]:
            old = _with_id(draft, id)
            if not old:
                raise _removed()
            twin = draft.published.get(new.key, old)
            if twin is not old:
                raise _already_written(_as_written(twin))
            if revision and revision != _as_written(old).revision:
                raise _changed_meanwhile()
            return [new] if old.key == new.key else [replace(new, title=old.title, text=""), new]

        return await self._publish(edited, new)

    async def remove(self, id: str, by: str) -> None:
        def removed(draft: Draft) -> list[Piece]:
            old = _with_id(draft, id)
            return [replace(old, text="", by=by, at=now())] if old else []

        await self._publisher.publish(removed, by)

    async def overlaps(self, title: str, text: str) -> list[Source]:
        """What the bot's articles and answers already say on the subject of a new answer, which may contradict it."""
        return await asyncio.to_thread(self._overlaps, f"{title}\n{text}")

    def _overlaps(self, answer: str) -> list[Source]:
        found = self._indexes.passages(answer, (), OVERLAP_TOKENS)[:OVERLAPS_SHOWN]
        embedder = self._indexes.embedder
        if embedder:
            vector = embedder.embed([answer])[0]
            found = [it for it in found if embedder.embed([f"{it.heading}\n{it.text}"])[0] @ vector >= SAME_SUBJECT]
        return [passage.source for passage in found]

    async def export(self) -> str:
        """As one Markdown file, ready for the bot's `knowledge/` folder."""
        return "\n".join(["# Answers\n", *(f"## {each.title}\n\n{each.text}\n" for each in await self.all())])

    async def _publish(self, decide: Callable[[Draft], list[Piece]], answer: Piece) -> Written:
        number = await self._publisher.publish(decide, answer.by)
        return _as_written((await read_history(self._store)).pieces(number)[answer.key])


def _value(title: str, text: str, by: str) -> dict[str, str]:
    title = " ".join(clean(title, mask_cards=False).split())
    text = clean(text, mask_cards=False).strip()
    if not (0 < len(title) <= MAX_TITLE and 0 < len(text) <= MAX_TEXT):
        limits = f"a title of 1 to {MAX_TITLE} characters, and a text of 1 to {MAX_TEXT:,}"
        raise ThreadkeepError("invalid_request", f"It needs {limits}.")
    return {"title": title, "text": text, "by": by, "at": now().isoformat()}


def _titled(texts: list[Written], title: str) -> Written | None:
    return next((each for each in texts if each.title.casefold() == title.casefold()), None)


def _already_written(twin: Written) -> ThreadkeepError:
    return ThreadkeepError("conflict", f"“{twin.title}” has already been written, by {twin.by}.")


def _written(record: Record) -> Written:
    title, text, by, at = (record.value[name] for name in ("title", "text", "by", "at"))
    return Written(record.name, title, text, by, datetime.fromisoformat(at), record.revision)


def _removed() -> ThreadkeepError:
    return ThreadkeepError("not_found", "That has been removed.")


def _changed_meanwhile() -> ThreadkeepError:
    return ThreadkeepError("conflict", "Nothing was saved, as a colleague has changed this meanwhile.")


def _answer(title: str, text: str, by: str) -> Piece:
    value = _value(title, text, by)
    return new_piece("answers", value["title"], value["text"], by)


def _with_id(draft: Draft, id: str) -> Piece | None:
    return next((piece for piece in draft.published.values() if (piece.part, piece.id) == ("answers", id)), None)


def _as_written(answer: Piece) -> Written:
    return Written(answer.id, answer.title, answer.text, answer.by, answer.at, f"{answer.at:%Y%m%d%H%M%S%f}")
