"""This worker's background jobs: those for one conversation, and those that go by the clock."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation
from threadkeep.core.errors import ThreadkeepError

_FIRST_WAIT_SECONDS = 0.5


class Jobs:
    def __init__(self) -> None:
        self.running: dict[str, asyncio.Task[None]] = {}

    def start(
        self, job: str, conversation: Conversation, work: Callable[[], Coroutine[Any, Any, object]], key: str = ""
    ) -> asyncio.Task[None]:
        """Run a job, unless this worker is already doing it for this conversation."""
        name = f"{conversation.id} {job} {key}"

        async def guarded() -> None:
            try:
                with telemetry.span(job, conversation=conversation.id):
                    await work()
            except Exception as error:
                if not (isinstance(error, ThreadkeepError) and error.code == "not_found"):
                    telemetry.report(error, job, conversation=conversation.id)

        if name not in self.running:
            self.running[name] = asyncio.create_task(guarded())
            self.running[name].add_done_callback(lambda _: self.running.pop(name))
        return self.running[name]

    def cancel(self, conversation: Conversation) -> None:
        for name, job in self.running.items():
            if name.startswith(conversation.id):
                job.cancel()

    async def finish(self) -> None:
        while self.running:
            await asyncio.wait(self.running.values())


async def every(
    seconds: float, name: str, work: Callable[[], Awaitable[None]], *, quiet_in_outage: bool = False
) -> None:
    """Do the work at this interval. `quiet_in_outage` leaves it to the sweep to report that the store is down."""
    failing = False
    await asyncio.sleep(min(seconds, _FIRST_WAIT_SECONDS))
    while True:
        try:
            await work()
            if failing:
                telemetry.log.info("%s works again", name)
            failing = False
        except Exception as error:
            quiet = quiet_in_outage and isinstance(error, ThreadkeepError) and error.code == "store_unavailable"
            if not (failing or quiet):  # One line for an outage, not ten a second.
                telemetry.report(error, name)
                failing = True
        await asyncio.sleep(seconds)
