"""What every worker does for the console by the clock."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from threadkeep.console.attendance import requeue_abandoned
from threadkeep.console.written import Answers
from threadkeep.conversations.sweep import every
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.indexes import LOOK_SECONDS
from threadkeep.runtime import Runtime

ATTENDANCE_SECONDS = 15


def start_clocks(runtime: Runtime, answers: Answers) -> list[asyncio.Task[None]]:
    seconds = min(ATTENDANCE_SECONDS, runtime.settings.operator_timeout / 2)

    async def check_attendance() -> None:
        await asyncio.sleep(seconds)  # After a restart, the consoles that are open get time to say so.
        await every(seconds, "attendance", partial(_quietly, partial(requeue_abandoned, runtime)))

    following = every(LOOK_SECONDS, "answers", partial(_quietly, answers.put_in_use))
    return [asyncio.create_task(check_attendance()), asyncio.create_task(following)]


async def _quietly(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except ThreadkeepError as error:
        if error.code != "store_unavailable":  # The sweep reports an outage, and also sees its end.
            raise
