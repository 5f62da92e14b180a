"""What the team writes in the console: saved replies for itself, and answers for the bot."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from datetime import datetime

from threadkeep.conversations.sweep import every
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import Source, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.articles import Article
from threadkeep.knowledge.indexes import LOOK_SECONDS, Indexes
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import ANSWERS_CHANGED, mark_answers_changed, put

MAX_TEXTS = 2000
MAX_TITLE, MAX_TEXT = 200, 10_000
OVERLAPS_SHOWN = 3
OVERLAP_TOKENS = 400
SAME_SUBJECT = 0.4
"""The cosine between an answer and a passage from which the two may be about one thing."""
ANSWERS_FILE = "answers.md"


@dataclass(frozen=True)
class Written:
    """An edit that names the `revision` is refused if a colleague has saved another since."""

    id: str
    title: str
    text: str
    by: str
    at: datetime
    revision: str


class Texts:
    """The texts of one kind."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind

    async def all(self) -> list[Written]:
        found = [_written(record) async for record in self._store.records(self._kind) if record.value]
        return sorted(found, key=lambda each: (each.title.casefold(), each.id))

    async def add(self, title: str, text: str, by: str) -> Written:
        value, others = _value(title, text, by), await self.all()
        if twin := _titled(others, value["title"]):
            if twin.text != value["text"]:
                raise _already_written(twin)
            await self._changed()
            return twin  # The same request, sent again.
        if len(others) >= MAX_TEXTS:
            raise ThreadkeepError("too_large", f"There may be at most {MAX_TEXTS:,} of these.")
        return await self._write(None, Record(self._kind, secrets.token_hex(8), value))

    async def edit(self, id: str, title: str, text: str, by: str, revision: str | None) -> Written:
        record = await self._store.read_record(self._kind, id)
        if not (record and record.value):
            raise ThreadkeepError("not_found", "That has been removed.")
        seen, value = replace(record, revision=revision or record.revision), _value(title, text, by)
        if twin := _titled([other for other in await self.all() if other.id != id], value["title"]):
            raise _already_written(twin)
        return await self._write(seen, replace(record, value=value))

    async def remove(self, id: str) -> None:
        """It is emptied and not deleted, so that no import of a backup revives it."""
        if await self._store.read_record(self._kind, id):
            await put(self._store, Record(self._kind, id))
        await self._changed()

    async def _write(self, before: Record | None, after: Record) -> Written:
        if not (stored := await self._store.write_record(before, after)):
            raise ThreadkeepError("conflict", "Nothing was saved, as a colleague has changed this meanwhile.")
        await self._changed()
        return _written(stored)

    async def _changed(self) -> None:
        pass


class Answers(Texts):
    """Each is an article, whose title is the question. One more record tells every worker that they have changed."""

    def __init__(self, store: Store, indexes: Indexes) -> None:
        super().__init__(store, "answer")
        self._indexes, self._in_use, self._loading = indexes, "", asyncio.Lock()

    async def put_in_use(self) -> None:
        async with self._loading:
            if (mark := await self._store.read_record(ANSWERS_CHANGED, "")) and mark.revision != self._in_use:
                answers = await self.all()
                await asyncio.to_thread(lambda: self._indexes.use_written(list(map(_article, answers))))
                self._in_use = mark.revision

    async def follow(self) -> None:
        """Put other workers' changes in use, until cancelled."""
        await every(LOOK_SECONDS, "answers", self.put_in_use, quiet_in_outage=True)

    async def overlaps(self, title: str, text: str) -> list[Source]:
        """What the bot's articles and answers already say on the subject of a new answer, which may contradict it."""
        return await asyncio.to_thread(self._overlaps, f"{title}\n{text}")

    def _overlaps(self, answer: str) -> list[Source]:
        found = self._indexes.passages(answer, (), OVERLAP_TOKENS)[:OVERLAPS_SHOWN]
        if embedder := self._indexes.embedder:
            vector = embedder.embed([answer])[0]
            found = [it for it in found if embedder.embed([f"{it.heading}\n{it.text}"])[0] @ vector >= SAME_SUBJECT]
        return [passage.source for passage in found]

    async def export(self) -> str:
        """As one Markdown file, ready for the bot's `knowledge/` folder."""
        return "\n".join(["# Answers\n", *(f"## {each.title}\n\n{each.text}\n" for each in await self.all())])

    async def _changed(self) -> None:
        await mark_answers_changed(self._store)
        await self.put_in_use()


def _value(title: str, text: str, by: str) -> dict[str, str]:
    title, text = " ".join(clean(title, mask_cards=False).split()), clean(text, mask_cards=False).strip()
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


def _article(answer: Written) -> Article:
    from threadkeep.knowledge.formats import markdown

    article = markdown.read(f"# {answer.title}\n\n{answer.text}", answer.title, "", mdx=False, depth=0)
    return replace(article, file=ANSWERS_FILE)
