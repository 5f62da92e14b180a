"""Calling the owner's functions, whatever they do: raise, block or hang."""

import asyncio
import contextlib
import contextvars
import inspect
import json
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import quote

from threadkeep.bot.tools import Failed
from threadkeep.core import telemetry
from threadkeep.core.conversation import User, is_private
from threadkeep.tools import loops

BLOCKED_SECONDS = 0.5
"""An event loop that has not answered for this long is blocked."""
_LEAST_SECRET = 4
_LONGEST_WORD = 7
"""A value of letters alone that is no longer than this, such as "admin", is also an ordinary word."""


def without_private(user: User, text: str) -> str:
    """What the owner's code says or raises may repeat one of the user's private attributes."""
    for name, value in user.attributes.items():
        is_word = value.isalpha() and len(value) <= _LONGEST_WORD
        if is_private(name) and len(value) >= _LEAST_SECRET and not is_word:
            for spelling in {value, json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe="")}:
                # A short one, such as a PIN, can also be part of a longer number.
                pattern = re.escape(spelling) if len(value) > _LONGEST_WORD else rf"(?<!\w){re.escape(spelling)}(?!\w)"
                text = re.sub(pattern, "[hidden]", text)
    return text


async def call(function: Callable[..., Any], seconds: float | None, /, *args: object) -> Any:
    """Call a function of the program around the bot. An async one runs on this loop. Raises TimeoutError."""
    async with asyncio.timeout(seconds):
        result = await asyncio.wrap_future(_in_a_thread(partial(function, *args)))
        return await result if inspect.isawaitable(result) else result


class Call:
    """One call of a function in the bot's folder, sync or async, away from the server's event loop.

    `name` is for the log. `read` is given what it returns, on its own thread: a cursor may be read on no other.
    """

    def __init__(self, name: str, function: partial[Any], read: Callable[[Any], Any] = lambda it: it) -> None:
        self._name = name
        self._function = function
        self._read = read
        self._servers_loop = asyncio.get_running_loop()
        self._task: asyncio.Task[Any] | None = None
        self._is_given_up = False

    async def result(self, seconds: float, on_overdue: Callable[[], object] | None = None) -> Any:
        """What it returns. Once the time is up, an async function is cancelled, and this raises TimeoutError.

        A function that blocks cannot be stopped. With `on_overdue`, that is called, and the function is waited for.
        """
        ended = asyncio.wrap_future(_in_a_thread(self._run))
        try:
            await asyncio.wait([ended], timeout=seconds)
            if not ended.done():
                self._give_up()
                if not on_overdue:
                    raise TimeoutError(f"{self._name} took more than {seconds:g} seconds")
                await asyncio.wait([ended], timeout=BLOCKED_SECONDS if self._task else 0)
                if not ended.done():
                    telemetry.log.error("%s took more than %g seconds, and is still running", self._name, seconds)
                    on_overdue()
            return await ended
        finally:
            self._give_up()
            ended.cancel()

    def _give_up(self) -> None:
        was_given_up = self._is_given_up
        self._is_given_up = True
        if self._task and not (was_given_up or self._task.done()):
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def _run(self) -> Any:
        value = self._function()
        if not inspect.isawaitable(value):
            return self._read(value)
        threads: list[Future[Any]] = []
        loops.threads_of_the_call.set(threads)
        loop, ended = self._start(value)
        self._watch(loop, ended)
        if ended.cancelled() or not ended.done():
            futures.wait(threads)
            raise TimeoutError(f"{self._name} was cancelled at its timeout")
        return ended.result()

    def _start(self, pending: Awaitable[object]) -> tuple[loops.Loop, Future[Any]]:
        """Start it on the loop that it needs, or else on the first that takes it up promptly."""
        function = self._function.func
        is_ours = function.__module__.startswith("threadkeep.")  # Such as the one that calls a remote tool.
        needed = self._servers_loop if is_ours else loops.loop_held_by(function)
        for loop in [needed] if needed else loops.free_loops(function):
            started: Future[None] = Future()
            ended = asyncio.run_coroutine_threadsafe(self._awaited(pending, started), loop)
            if needed or futures.wait([started], BLOCKED_SECONDS).done or not started.cancel():
                break
            loops.blocked.add(loop)
            loop.call_soon_threadsafe(loops.blocked.discard, loop)
        return loop, ended

    async def _awaited(self, pending: Awaitable[object], started: Future[None]) -> Any:
        if not started.set_running_or_notify_cancel():
            return None
        started.set_result(None)
        self._task = asyncio.current_task()
        if self._is_given_up:
            if inspect.iscoroutine(pending):
                pending.close()
            raise Failed("its time ran out before it could start")
        try:
            return self._read(await pending)
        except (SystemExit, KeyboardInterrupt) as error:  # Either would end the loop.
            raise RuntimeError(repr(error)) from error

    def _watch(self, loop: loops.Loop, ended: Future[Any]) -> None:
        """Wait for its end, and name it in the log if it blocks its loop."""
        has_ended = threading.Event()
        ended.add_done_callback(lambda _: has_ended.set())
        while True:
            answered = threading.Event()
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                loop.call_soon_threadsafe(answered.set)
            if has_ended.wait(BLOCKED_SECONDS) or loop.is_closed():
                return
            if not answered.is_set() and self._task and asyncio.current_task(loop) is self._task:
                break
        loops.known_to_block.add(self._function.func)
        telemetry.log.warning("%s is async, but blocks. Await what it waits for, or make it a plain def", self._name)
        has_ended.wait()


def _in_a_thread(work: Callable[[], Any]) -> Future[Any]:
    """A daemon thread of its own: one that hangs must not use up a pool, or keep the process from ending."""
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
            done.set_exception(error if is_plain else RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return done
