"""Taking turns on a model that answers one request at a time."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.1
BETWEEN_REQUESTS_SECONDS = 0.3
"""A turn asks several questions in a row, and other work should not slip in between them."""

_left: ContextVar[asyncio.Event | None] = ContextVar("left", default=None)


@contextmanager
def watched_until(left: asyncio.Event) -> Iterator[None]:
    """Tasks that are started in this block count as urgent, since someone waits for them, until `left` is set."""
    token = _left.set(left)
    try:
        yield
    finally:
        _left.reset(token)


def waiting() -> Callable[[], bool]:
    """What tells, now or later, whether someone waits for the current task."""
    left = _left.get()
    return lambda: not (left and left.is_set())


class Sharing:
    """Urgent work is done in the order that it came. Other work gives way to it, and starts again afterwards."""

    def __init__(self) -> None:
        self._model = asyncio.Lock()
        self._asked: list[Callable[[], bool]] = []
        self._reserved_until = 0.0

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]], urgent: Callable[[], bool]) -> T:
        self._asked.append(urgent)
        try:
            while True:
                while self._must_give_way(urgent):
                    await asyncio.sleep(POLL_SECONDS)
                async with self._model:
                    task = asyncio.create_task(work())
                    try:
                        while not (task.done() or self._must_give_way(urgent)):
                            await asyncio.wait([task], timeout=POLL_SECONDS)
                        if task.done():
                            return task.result()
                    finally:
                        task.cancel()
        finally:
            self._asked.remove(urgent)
            if urgent():
                self._reserved_until = time.monotonic() + BETWEEN_REQUESTS_SECONDS

    def _must_give_way(self, urgent: Callable[[], bool]) -> bool:
        return not urgent() and (time.monotonic() < self._reserved_until or any(each() for each in self._asked))
