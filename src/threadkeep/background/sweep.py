"""What every worker does by the clock: expire conversations, free dead workers' queues, deliver notices."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from threadkeep import telemetry
from threadkeep.background.jobs import Jobs
from threadkeep.background.notices import Notices
from threadkeep.conversation import Conversation, now
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.lease import without_lapsed
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.archives import Archives
from threadkeep.memory.prompt import Composers
from threadkeep.stores.protocol import Change
from threadkeep.understanding.capture import with_captured

POLL_SECONDS = 0.1
SWEEP_SECONDS = 0.5
EXPIRY_SECONDS = 10
BATCH = 100


@dataclass(frozen=True)
class Sweeper:
    conversations: Conversations
    composers: Composers
    archives: Archives
    jobs: Jobs
    notices: Notices

    def start_clocks(
        self,
    ) -> list[asyncio.Task[None]]:
        return [
            asyncio.create_task(_every(POLL_SECONDS, "poll", self.conversations.poll)),
            asyncio.create_task(_every(SWEEP_SECONDS, "sweep", self.sweep)),
            asyncio.create_task(_every(EXPIRY_SECONDS, "sweep", self.conversations.store.drop_expired)),
        ]

    async def sweep(
        self,
    ) -> None:
        for conversation in await self.conversations.store.due(now(), BATCH):
            if conversation.expired:
                await self.delete(conversation)
                continue
            if without_lapsed(conversation):
                self.jobs.start("recovery", conversation, partial(self._recover, conversation))
            for notice in conversation.outbox:
                if notice.due <= now():
                    send = partial(self.notices.deliver, conversation, notice)
                    self.jobs.start("notice", conversation, send, key=notice.channel)

    async def delete(self, conversation: Conversation) -> bool:
        """Delete it if it is still as given, and stop this worker's jobs on it. Other workers' find it gone."""
        if deleted := await self.conversations.delete(conversation):
            self.archives.forget(conversation)
            self.jobs.cancel(conversation)
        return deleted

    async def _recover(self, conversation: Conversation) -> None:
        """The messages of a worker that died keep their facts, like those of any failed turn."""
        recent = await self.conversations.recent(conversation, self.composers.of(conversation).budget.window)

        def decide(current: Conversation) -> Change | None:
            if not (change := without_lapsed(current)):
                return None
            facts, lapsed = current.facts, change.conversation.failures.keys() - current.failures.keys()
            for at, message in enumerate(recent):
                facts = (
                    with_captured(self.composers.folder.definition.facts, facts, message, recent[:at])
                    if message.id in lapsed
                    else facts
                )
            return Change(replace(change.conversation, facts=facts))

        await self.conversations.update(conversation, decide)
        telemetry.report(
            ThreadkeepError("interrupted", hint="its worker died or stalled"), "turn", conversation=conversation.id
        )


async def _every(seconds: float, name: str, work: Callable[[], Awaitable[None]]) -> None:
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await work()
            if failing:
                telemetry.log.info("%s works again", name)
            failing = False
        except Exception as error:
            if not failing:  # One line for an outage, not ten a second.
                telemetry.report(error, name)
            failing = True
