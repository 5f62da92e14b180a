"""Calling the owner's functions, whatever they do: raise, hang or return megabytes."""

import asyncio
import inspect
import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from pydantic_core import to_jsonable_python

from threadkeep.cleaning import clean

MAX_RESULT_CHARACTERS = 20_000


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


def as_text(result: object) -> str:
    """A tool's result as a person could read it. Raises ValueError if it is too large."""
    text = result if isinstance(result, str) else _listed(to_jsonable_python(result, fallback=str))
    if len(text) > MAX_RESULT_CHARACTERS:
        raise ValueError(f"the result has {len(text):,} characters; the limit is {MAX_RESULT_CHARACTERS:,}")
    return clean(text).strip()


def _listed(data: object) -> str:
    if isinstance(data, Mapping):
        return "\n".join(f"- {str(key).replace('_', ' ')}: {_plain(value)}" for key, value in data.items())
    return "\n".join(f"- {_plain(item)}" for item in data) if isinstance(data, list) else _plain(data)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
