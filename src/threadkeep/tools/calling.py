"""Calling the owner's functions, whatever they do: raise, block or hang."""

import asyncio
import inspect
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote

from threadkeep.core.conversation import User, is_private

_LEAST_SECRET = 8
"""A shorter value, such as "admin", is also an ordinary word."""


def without_private(user: User, text: str) -> str:
    """What the owner's code says or raises may repeat one of the user's private attributes."""
    for name, value in user.attributes.items():
        if is_private(name) and len(value) >= _LEAST_SECRET:
            for spelling in {value, json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe="")}:
                text = text.replace(spelling, "[hidden]")
    return text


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
