"""The event loops that a bot's async functions run on, so that one which blocks cannot freeze the server's own.

They share one loop, because a client or a pool works only on the loop that opened it. While that loop is blocked, a
function that holds nothing of it runs on a spare one.
"""

import asyncio
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from threadkeep.bot.reach import reached_from

Loop = asyncio.AbstractEventLoop

threads_of_the_call: ContextVar[list[Future[Any]]] = ContextVar("threads_of_the_call")
"""The work that the running call has passed to threads, which goes on if the call is cancelled."""
blocked: set[Loop] = set()
"""The loops that have yet to get to a call that was given to them."""
known_to_block: set[object] = set()

_loops: list[Loop] = []
_lock = threading.Lock()


def loop_held_by(function: object) -> Loop | None:
    """The loop that has opened something which the function keeps. It may be that of the program around the bot."""
    for thing in reached_from(function):
        if issubclass(type(thing), Loop) and isinstance(thing, Loop) and thing.is_running():
            return thing
    return None


def free_loops(function: object) -> Iterator[Loop]:
    """The loops to try, without end. A function that has blocked before keeps off the shared one."""
    for number in itertools.count(1 if function in known_to_block else 0):
        with _lock:
            while len(_loops) <= number:
                _loops.append(_started())
        if _loops[number] not in blocked:
            yield _loops[number]


def _started() -> Loop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Threads())
    threading.Thread(target=loop.run_forever, name="bot's loop", daemon=True).start()
    return loop


class _Threads(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(function, *args, **kwargs)
        threads_of_the_call.get([]).append(future)
        return future
