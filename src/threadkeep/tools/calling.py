"""Calling the owner's functions, whatever they do: raise, block or hang."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


async def call(function: Callable[..., Any], seconds: float | None, /, *args: object, **kwargs: object) -> Any:
    """Call a sync or async function, and raise TimeoutError if it takes too long."""
    async with asyncio.timeout(seconds):
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        done: Future[Any] = Future()
        done.set_running_or_notify_cancel()

        def work() -> None:
            try:
                done.set_result(function(*args, **kwargs))
            except BaseException as error:
                done.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

        # A daemon thread of its own: one that hangs must not use up a pool, or keep the process from ending.
        threading.Thread(target=work, daemon=True).start()
        result = await asyncio.wrap_future(done)
        return await result if inspect.isawaitable(result) else result
