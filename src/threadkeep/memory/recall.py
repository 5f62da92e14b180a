"""Recall for one turn: searching the messages that have left the prompt, and setting out what is quoted from them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Marks, Message, Quote, now
from threadkeep.memory.archive import Archive
from threadkeep.memory.archives import Archives
from threadkeep.memory.facts import as_of, superseded
from threadkeep.memory.log import Log, Note
from threadkeep.memory.notes import fact_text
from threadkeep.memory.quoting import set_out, written
from threadkeep.memory.window import Exchange
from threadkeep.models.tokens import clip
from threadkeep.search.embedder import Embedder

LAST_MESSAGES = 4
_PREVIOUS = "previous"

ReadLogs = Callable[[Conversation, Collection[int]], Awaitable[Mapping[int, Log]]]
"""Gives the logs of those of the replies that have one."""


class Recall:
    """`others` are the user's other conversations that recall reaches. `summary_tokens` bounds an outline of one."""

    def __init__(
        self,
        config: BotConfig,
        archives: Archives,
        embedder: Embedder | None,
        conversation: Conversation,
        others: Sequence[Conversation],
        summary_tokens: int,
    ) -> None:
        self.others = others
        self.elsewhere: list[Message] = []
        """The messages of those conversations that have been quoted."""
        self._config = config
        self._archives = archives
        self._embedder = embedder
        self._own = conversation
        self._by_id = {each.id: each for each in (*others, conversation)}
        self._share = summary_tokens // (LAST_MESSAGES + 1)

    async def search(self, text: str, before: int, tokens: int, *, thrifty: bool) -> Note | None:
        """What bears on the text among the messages before this id."""
        ends = {other.id: other.last_id + 1 for other in self.others} | {self._own.id: before}
        async with self._archives.open(self._own, self.others, self._embedder) as archive:
            found = await asyncio.to_thread(archive.recall, text, ends, tokens, thrifty=thrifty)
            return self._filled(Note("recalled", version=now().isoformat(), quotes=found), archive) if found else None

    async def previous(self) -> Note | None:
        """How the user's last conversation ended."""
        if not self.others:
            return None
        last = max(self.others, key=lambda other: other.updated_at)
        ids = range(max(1, last.last_id - LAST_MESSAGES + 1), last.last_id + 1)
        quotes = tuple(Quote(id, 0, 0, last.id) for id in ids)
        note = Note("summary", key=_PREVIOUS, version=f"{last.id} {last.last_id}", quotes=quotes)
        async with self._archives.open(self._own, self.others, self._embedder) as archive:
            return self._filled(note, archive)

    async def with_logs(self, turns: Sequence[Exchange], marks: Marks, read: ReadLogs) -> list[Exchange]:
        """The turns, each with as much of its stored log as the last compaction has left."""
        starts = {turn.reply: turn.start for turn in turns if turn.reply and turn.start >= marks.calls_from}
        stored = await read(self._own, starts)
        kept = [log.repeated() if starts[id] >= marks.notes_from else log.only_calls() for id, log in stored.items()]
        logs = dict(zip(stored, await self.filled(kept), strict=True))
        return [turn._replace(log=logs[turn.reply]) if turn.reply in logs else turn for turn in turns]

    async def filled(self, logs: Sequence[Log]) -> list[Log]:
        """Stored logs, with the text put back in each reference. It is empty if what it told of is gone."""
        if not any(note.quotes for log in logs for note in log.every_note()):
            return [log.with_notes(self._filled) for log in logs]
        async with self._archives.open(self._own, self.others, self._embedder) as archive:
            return [log.with_notes(lambda note: self._filled(note, archive)) for log in logs]

    def _filled(self, note: Note, archive: Archive | None = None) -> Note:
        if note.kind == "facts":
            return replace(note, text=fact_text(self._config, self._own, note))
        if not (archive and note.quotes and all(quote.conversation in self._by_id for quote in note.quotes)):
            return note
        messages = [archive.messages(quote.conversation)[quote.message_id - 1] for quote in note.quotes]
        quoted = list(zip(note.quotes, messages, strict=True))
        self.elsewhere += [message for quote, message in quoted if quote.conversation != self._own.id]
        if note.key == _PREVIOUS:
            return replace(note, text=self._outline(self._by_id[note.quotes[0].conversation], messages))
        # A fact that has changed since must not change what was sent.
        moment = datetime.fromisoformat(note.version)
        facts = {quote.conversation: as_of(self._by_id[quote.conversation].facts, moment) for quote in note.quotes}
        say, label = self._config.say, self._config.definition.label

        def marks(quote: Quote, message: Message) -> str:
            known = facts[quote.conversation]
            stale = superseded(known, message)
            return " ".join(say("prompt_superseded", label=label(name), value=known[name].value) for name in stale)

        heading = "prompt_recalled" if facts.keys() == {self._own.id} else "prompt_recalled_for_user"
        return replace(note, text=say(heading, text=set_out(quoted, marks)))

    def _outline(self, last: Conversation, ending: Sequence[Message]) -> str:
        lines = [f"{message.role.title()}: {clip(message.text, self._share)}" for message in ending]
        text = "\n".join([clip(last.summary.text, 2 * self._share), *lines]).strip()
        return self._config.say("prompt_previous", date=written(ending[-1].at.date()), text=text)
