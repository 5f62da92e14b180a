"""What every worker does by the clock: expire conversations, free dead workers' queues, deliver notices."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from threadkeep.conversation import Conversation, now
from threadkeep.errors import ThreadkeepError
from threadkeep.stores.protocol import Change
from threadkeep.turn import notices, telemetry, transcript, upkeep
from threadkeep.turn.lease import without_lapsed
from threadkeep.turn.runtime import Runtime
from threadkeep.turn.understand import with_captured

POLL_SECONDS = 0.1
SWEEP_SECONDS = 0.5
COUNTER_SECONDS = 10
BATCH = 100


def start_clocks(runtime: Runtime) -> list[asyncio.Task[None]]:
    return [
        asyncio.create_task(_every(POLL_SECONDS, "poll", runtime.ledger.poll)),
        asyncio.create_task(_every(SWEEP_SECONDS, "sweep", partial(sweep, runtime))),
        asyncio.create_task(_every(COUNTER_SECONDS, "sweep", runtime.store.drop_old_counts)),
    ]


async def sweep(runtime: Runtime) -> None:
    for conversation in await runtime.store.due(now(), BATCH):
        if conversation.expired:
            await delete(runtime, conversation)
            continue
        if without_lapsed(conversation):
            upkeep.start(runtime, "recovery", conversation, partial(_recover, runtime, conversation))
        for notice in conversation.outbox:
            if notice.due <= now():
                send = partial(notices.deliver, runtime, conversation, notice)
                upkeep.start(runtime, "notice", conversation, send, key=notice.channel)


async def delete(runtime: Runtime, conversation: Conversation) -> bool:
    """Delete it if it is still as given, and stop this worker's jobs on it. Other workers' find it gone."""
    if deleted := await runtime.ledger.delete(conversation):
        runtime.archives.forget(conversation)
        for name, job in runtime.upkeep.items():
            if name.startswith(conversation.id):
                job.cancel()
    return deleted


async def _recover(runtime: Runtime, conversation: Conversation) -> None:
    """The messages of a worker that died keep their facts, like those of any failed turn."""
    recent = await transcript.recent(runtime, conversation)

    def decide(current: Conversation) -> Change | None:
        if not (change := without_lapsed(current)):
            return None
        facts, lapsed = current.facts, change.conversation.failures.keys() - current.failures.keys()
        for at, message in enumerate(recent):
            facts = with_captured(runtime, facts, message, recent[:at]) if message.id in lapsed else facts
        return Change(replace(change.conversation, facts=facts))

    await runtime.ledger.update(conversation, decide)
    telemetry.report(
        ThreadkeepError("interrupted", hint="its worker died or stalled"), "turn", conversation=conversation.id
    )


async def _every(seconds: float, name: str, work: Callable[[], Awaitable[None]]) -> None:
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await work()
            failing = False
        except Exception as error:
            if not failing:  # One line for an outage, not ten a second.
                telemetry.report(error, name)
            failing = True
