"""Who has the console open, and putting back in the queue what those who have gone were holding."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import Handoffs, holder
from threadkeep.conversations.jobs import every
from threadkeep.conversations.log import logged
from threadkeep.core.conversation import Conversation, now
from threadkeep.stores.protocol import Change, Record
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

CHECK_SECONDS = 5
GRACE = timedelta(seconds=10)
"""Time enough for a console that is open to ask for the queue three times."""
_PRESENT = "present"


@dataclass(frozen=True)
class Attendance:
    conversations: Conversations
    handoffs: Handoffs
    say: Wordings
    timeout: timedelta

    async def attend(self, session: str, name: str) -> None:
        """Note that someone is at the console. It asks every few seconds, and few of those need a write."""
        store = self.conversations.store
        present = Record(_PRESENT, f"{session} {name}", {"name": name}, expires_at=now() + self.timeout)
        noted = await store.read_record(_PRESENT, present.name)
        if not (noted and noted.expires_at and noted.expires_at > now() + 0.9 * self.timeout):
            await store.write_record(noted, present)

    async def leave(self, is_open: Callable[[str], Awaitable[object]], session: str | None, name: str | None) -> None:
        """Note that someone has signed out of this session, or has been removed.

        Another session of theirs that `is_open` may be in a browser that was closed, so it must show soon that it
        is still there.
        """
        store = self.conversations.store
        noted = [(record.name.partition(" ")[0], record) async for record in store.records(_PRESENT)]
        names = {name, *(record.value["name"] for its_session, record in noted if its_session == session)}
        for its_session, record in noted:
            if record.value["name"] not in names:
                continue
            if await is_open(its_session):
                await store.write_record(record, replace(record, expires_at=now() + min(GRACE, self.timeout)))
            else:
                await store.delete_record(record)
        await self._requeue_abandoned()

    async def watch(self) -> None:
        """Keep putting back what those who have gone were holding, until cancelled."""
        seconds = min(CHECK_SECONDS, self.timeout.total_seconds() / 2)
        grace = min(GRACE, self.timeout / 2)
        await asyncio.sleep(grace.total_seconds())  # After a restart, open consoles say so first.
        await every(seconds, "attendance", self._requeue_abandoned, quiet_in_outage=True)

    async def _requeue_abandoned(self) -> None:
        store = self.conversations.store
        taken = each_conversation(store, label("status", "human"))
        held = [each async for each in taken if each.handoff and each.handoff.in_console]
        if not held:
            return
        # Read last, since an operator is noted here before they take anything.
        present = {record.value["name"] async for record in store.records(_PRESENT)}
        for conversation in held:
            operator = holder(conversation)
            if operator and operator not in present:
                await self.conversations.update(conversation, partial(self._requeued, operator))

    def _requeued(self, operator: str, current: Conversation) -> Change | None:
        if holder(current) != operator:
            return None
        opening = self.say.speaking(current.customer.language)("operator_gone", operator=operator)
        return logged(self.handoffs.queued(current, "operator_gone", opening), "operator_gone", operator)
