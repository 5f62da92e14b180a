"""Seeing a change through to its end, however long after its turn that comes, and whoever knows how it came out."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from datetime import timedelta
from operator import itemgetter
from typing import Any

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.log import checked_note, logged
from threadkeep.conversations.news import News
from threadkeep.conversations.runs import slim
from threadkeep.core import telemetry
from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import Conversation, ToolRun, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores import orphans
from threadkeep.stores.protocol import Change, Record
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import OPEN_CHANGE, label, put

BACKEND = "Backend"
"""Who the log says has settled a change by its key."""
TOOL = "The tool"
_RUNNING = "running"
_STILL_RUNNING = "That change is still running."

Work = Callable[[Callable[[], None]], Awaitable[ToolRun]]
"""Runs a change to its very end, and calls the function that it is given if the tool outlasts its timeout."""


@dataclass(frozen=True)
class Settling:
    conversations: Conversations
    news: News
    clean: Clean
    lease_seconds: float
    running: set[asyncio.Task[None]] = field(default_factory=set)

    async def carry_out(self, conversation: Conversation, run: ToolRun, work: Work) -> ToolRun:
        """The change with its outcome or, if the tool is overdue, as it was. Its outcome then comes as news."""
        for_the_turn: asyncio.Future[ToolRun] = asyncio.get_running_loop().create_future()

        def go_on_without_it() -> None:
            if not for_the_turn.done():
                for_the_turn.set_result(run)

        async def see_through() -> None:
            try:
                async with self._marked_as_running(conversation, run):
                    ended = await work(go_on_without_it)
                    if for_the_turn.done():
                        await self._end_late(conversation, ended)
            except Exception as error:
                if for_the_turn.done():
                    raise
                for_the_turn.set_exception(error)
            if not for_the_turn.done():
                for_the_turn.set_result(ended)

        self._start(conversation, see_through())
        return await for_the_turn

    def end_late(self, conversation: Conversation, run: ToolRun) -> None:
        """Store an outcome that its turn could not, because that has lost its lease or its conversation."""
        self._start(conversation, self._end_late(conversation, run))

    async def settle(self, id: str, message_id: int, by: str, *, happened: bool, note: str = "") -> Conversation | None:
        """Say how the change of a message's turn came out. Returns its conversation, unless that has been deleted."""
        settled = ThreadkeepError("conflict", "That change is not in doubt. A colleague may have settled it.")

        def find(runs: list[ToolRun]) -> ToolRun:
            for run in runs:
                if run.is_unsettled and run.message_id == message_id:
                    return run
            raise settled

        return await self._settle(id, message_id, find, by, happened, note)

    async def settle_by_key(self, key: str, *, happened: bool, note: str = "") -> Conversation | None:
        """The same by the key that its tool was given. This may be said again, or put right."""

        def find(runs: list[ToolRun]) -> ToolRun | None:
            run = [each for each in runs if each.key == key][-1]
            return run if run.is_unsettled or happened != (run.outcome == "ok") else None

        attempts = [(run.at or now(), id, run) async for id, run in self._runs_near(key) if key and run.key == key]
        if not attempts:
            raise ThreadkeepError("not_found", "No change has that key.")
        _, id, last = max(attempts, key=itemgetter(0))
        return await self._settle(id, last.message_id, find, BACKEND, happened, note)

    async def _runs_near(self, key: str) -> AsyncIterator[tuple[str, ToolRun]]:
        """A key begins with the id of the conversation that first tried its change. Another may have tried since."""
        store = self.conversations.store
        first = await self.conversations.find(None, key.partition("-")[0])
        async for each in each_conversation(store, label("user", first.user) if first else OPEN_CHANGE):
            for run in each.dialogue.runs:
                if run.message_id is not None:
                    yield each.id, run
        for orphan in await orphans.every(store):
            yield orphan.conversation, orphan.run

    async def _settle(
        self,
        id: str,
        message_id: int | None,
        find: Callable[[list[ToolRun]], ToolRun | None],
        by: str,
        happened: bool,
        note: str,
    ) -> Conversation | None:
        store, note = self.conversations.store, self.clean(checked_note(note).strip())
        known = await self.conversations.find(None, id)
        orphan = None if known else await orphans.read(store, id, message_id)
        if not (known or orphan):
            raise ThreadkeepError("not_found")
        if await store.read_record(_RUNNING, orphans.name_of(id, message_id)):
            raise ThreadkeepError("conflict", _STILL_RUNNING)

        def decide(current: Conversation) -> Change | None:
            run = find(list(current.dialogue.runs))
            if not run:
                return None
            if run.outcome == "unknown" and current.is_queued(run.message_id):
                raise ThreadkeepError("conflict", _STILL_RUNNING)
            # A backend announces an outcome itself, unless its tool has promised the customer news.
            tells = by != BACKEND or run.outcome == "pending"
            change = self._with_outcome(current, run, _settled(run, happened), "", tells=tells)
            text = f"{run.tool} {'went through' if happened else 'did not happen'}. {note}"
            return logged(change, "settled", by, text.strip())

        if known:
            return await self.news.take_up((await self.conversations.update(known, decide, renew=False)).conversation)
        assert orphan
        if run := find([orphan.run]):
            await orphans.write(store, orphans.with_outcome(orphan, _settled(run, happened)))
        return None

    async def _end_late(self, conversation: Conversation, run: ToolRun) -> None:
        """The customer first hears from the turn that the outcome is unknown, and then what it was."""

        def decide(current: Conversation) -> Change | None:
            stored = current.run(run.id)
            if not stored or stored.outcome not in ("unknown", "failed") or stored.outcome == run.outcome:
                return None
            change = self._with_outcome(current, stored, slim(run), "" if run.needs_words else run.result, tells=True)
            return logged(change, "settled", TOOL, f"{run.tool} ended late, as {run.outcome}.")

        if run.outcome == "unknown":
            return
        feed = self.conversations.feed(conversation)
        try:
            while feed.latest.is_queued(run.message_id):
                await feed.after(feed.latest, self.lease_seconds)
            await self.conversations.update(feed.latest, decide)
        except ThreadkeepError as error:
            orphan = await orphans.read(self.conversations.store, conversation.id, run.message_id)
            if error.code != "not_found":
                raise
            if orphan:
                await orphans.write(self.conversations.store, orphans.with_outcome(orphan, run))

    def _with_outcome(self, current: Conversation, old: ToolRun, new: ToolRun, own: str, *, tells: bool) -> Change:
        """`own` is the tool's own sentence, if it has one."""
        wording = {"ok": "news_done", "pending": "still_pending"}.get(new.outcome, "news_failed")
        told = f"{self.news.words(current, new, wording)}\n\n{own}".strip()
        new = replace(new, result=new.result or told)
        state = current.with_dialogue(runs=tuple(new if each is old else each for each in current.dialogue.runs))
        return self.news.told(state, new, told) if tells else Change(state)

    @contextlib.asynccontextmanager
    async def _marked_as_running(self, conversation: Conversation, run: ToolRun) -> AsyncIterator[None]:
        """While the mark stands, no worker lets anyone settle the change. It lapses if this worker dies."""
        store, name = self.conversations.store, orphans.name_of(conversation.id, run.message_id)

        async def mark() -> None:
            with contextlib.suppress(ThreadkeepError):  # A store that is down lets nobody settle either.
                await put(store, Record(_RUNNING, name, expires_at=now() + timedelta(seconds=self.lease_seconds)))

        async def renew() -> None:
            while not (await asyncio.wait([ended], timeout=self.lease_seconds / 4))[0]:
                await mark()

        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        await mark()
        renewing = asyncio.create_task(renew())
        try:
            yield
        except asyncio.CancelledError:  # The worker is stopping, and the tool may run on until it has.
            renewing.cancel()
            raise
        finally:
            ended.set_result(None)
            await renewing
            with contextlib.suppress(ThreadkeepError):
                if record := await store.read_record(_RUNNING, name):
                    await store.delete_record(record)

    def _start(self, conversation: Conversation, work: Coroutine[Any, Any, None]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            self.running.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                telemetry.report(error, "late outcome", conversation=conversation.id)

        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(on_done)


def _settled(run: ToolRun, happened: bool) -> ToolRun:
    undone = not happened and run.outcome in ("ok", "pending")
    run = replace(run, result="", data=None, worded=False, whole_in=None)
    return replace(run, outcome="ok" if happened else "failed", undone=undone)
