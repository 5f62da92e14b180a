"""Trying a model again, only where that can succeed, and within a deadline."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from threadkeep.core.errors import ThreadkeepError

T = TypeVar("T")

ATTEMPTS = 3
FIRST_PAUSE = 0.4
LONGEST_PAUSE = 10


async def with_retries(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    try:
        async with asyncio.timeout_at(deadline):
            for tries in count(1):
                try:
                    return await attempt()
                except ThreadkeepError as error:
                    pause = error.retry_after or FIRST_PAUSE * tries * random.uniform(0.75, 1.25)
                    if not error.retryable or tries == ATTEMPTS or pause > min(LONGEST_PAUSE, deadline - loop.time()):
                        raise
                await asyncio.sleep(pause)
    except TimeoutError:
        pass
    raise ThreadkeepError("model_timeout", hint=f"no whole answer within {seconds:g} s; see THREADKEEP_MODEL_TIMEOUT")
