"""What every worker does by the clock: expire conversations, free dead workers' queues, deliver notices."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from threadkeep.conversations.approvals import Approvals, overdue
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.jobs import Jobs, every
from threadkeep.conversations.lease import without_lapsed
from threadkeep.conversations.news import News, free_tickets
from threadkeep.conversations.notices import Notices
from threadkeep.conversations.uploads import without_unsent
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.archives import Archives
from threadkeep.memory.capture import with_captured
from threadkeep.memory.prefix import Prefixes
from threadkeep.stores import orphans
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import position_at

POLL_SECONDS = 0.1
SWEEP_SECONDS = 0.5
EXPIRY_SECONDS = 10
OUTLIVED_SECONDS = 600
BATCH = 100


@dataclass(frozen=True)
class Sweeper:
    conversations: Conversations
    prefixes: Prefixes
    archives: Archives
    jobs: Jobs
    notices: Notices
    news: News
    approvals: Approvals

    def start_clocks(self) -> list[asyncio.Task[None]]:
        ttl = self.conversations.ttl
        outlived_seconds = min(OUTLIVED_SECONDS, ttl.total_seconds() / 2) if ttl else OUTLIVED_SECONDS
        return [
            asyncio.create_task(every(POLL_SECONDS, "poll", self.conversations.poll, quiet_in_outage=True)),
            asyncio.create_task(every(SWEEP_SECONDS, "sweep", self.sweep)),
            asyncio.create_task(every(EXPIRY_SECONDS, "sweep", self.conversations.store.drop_expired)),
            asyncio.create_task(every(outlived_seconds, "sweep", self._delete_outlived)),
        ]

    async def sweep(self) -> None:
        deleted = 0
        for conversation in await self.conversations.store.due(now(), BATCH):
            if self.conversations.is_over(conversation):
                deleted += await self.delete(conversation)
                continue
            if conversation.expired:  # The TTL is longer now, and a write notes the new expiry.
                await self.conversations.write(conversation, Change(conversation), renew=False)
            if unsent := without_unsent(conversation):
                await self.conversations.write(conversation, unsent, renew=False)
            if without_lapsed(conversation):
                self.jobs.start("recovery", conversation, partial(self._recover, conversation))
            if overdue(conversation):
                self.jobs.start("approval", conversation, partial(self.approvals.lapse, conversation))
            if free := free_tickets(conversation):
                self.jobs.start("news", conversation, partial(self.news.take_up, conversation), str(free[0].message_id))
            for notice in conversation.delivery.outbox:
                if notice.due <= now():
                    send = partial(self.notices.deliver, conversation, notice)
                    self.jobs.start("notice", conversation, send, key=notice.channel)
        if deleted:
            telemetry.log.info("Expired conversations were deleted: %d", deleted)

    async def delete(self, conversation: Conversation) -> bool:
        """Delete it if it is still as given, and stop this worker's jobs on it. Other workers' find it gone."""
        tools = self.prefixes.config.tools
        await orphans.keep(self.conversations.store, conversation, lambda it: tools[it].proofs if it in tools else ())
        if deleted := await self.conversations.delete(conversation):
            self.archives.forget(conversation)
            self.jobs.cancel(conversation)
        return deleted

    async def _delete_outlived(self) -> None:
        """What was stored under a longer TTL is not due yet, so it has to be looked for."""
        ttl = self.conversations.ttl
        if not (ttl and self.conversations.ttl_is_chosen):
            return
        deleted = 0
        try:
            async for conversation in each_conversation(self.conversations.store, before=position_at(now() - ttl)):
                if conversation.outlived(ttl):
                    deleted += await self.delete(conversation)
        finally:
            if deleted:
                telemetry.log.warning("Conversations older than THREADKEEP_TTL were deleted: %d", deleted)

    async def _recover(self, conversation: Conversation) -> None:
        """The messages of a worker that died keep their facts, like those of any failed turn."""
        recent = await self.conversations.recent(conversation, self.prefixes.of(conversation).budget.window)

        def decide(current: Conversation) -> Change | None:
            if not (change := without_lapsed(current)):
                return None
            facts = current.facts
            lapsed = change.conversation.inbox.failures.keys() - current.inbox.failures.keys()
            for at, message in enumerate(recent):
                if message.id in lapsed:
                    facts = with_captured(self.prefixes.config.definition.facts, facts, message, recent[:at])
            return Change(replace(change.conversation, facts=facts))

        await self.conversations.update(conversation, decide)
        telemetry.report(
            ThreadkeepError("interrupted", hint="its worker died or stalled"), "turn", conversation=conversation.id
        )
