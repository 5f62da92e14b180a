"""Long stretches of Python work, such as reading an imported history, done so that turns hardly feel them."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_SHARE_SECONDS = 0.02
_HOLD_SECONDS = 0.0005
_THREAD = ThreadPoolExecutor(1, "threadkeep-bulk")


async def each(items: Iterable[T], work: Callable[[T], object]) -> None:
    """Do the work for each item in order, on a thread that no turn needs. Callers share it in short stretches."""
    left = iter(items)

    def some() -> bool:
        started = rested = time.monotonic()
        for item in left:
            work(item)
            if time.monotonic() - rested > _HOLD_SECONDS:
                # Python would let us keep its lock for 5 ms, and a turn asks for that lock hundreds of times.
                time.sleep(0)
                if (rested := time.monotonic()) - started > _SHARE_SECONDS:
                    return True
        return False

    while await asyncio.get_running_loop().run_in_executor(_THREAD, some):
        pass
