"""Events as a server-sent stream."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from starlette.types import Receive, Scope, Send

from threadkeep.conversations.events import Event
from threadkeep.conversations.presence import Presence
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server import shapes

KEEPALIVE_SECONDS = 10
IDLE_CONFIRM_SECONDS = 60
ALSO_A_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}
"""The OpenAPI `responses` of a route that can answer with events."""


class EventStream(EventSourceResponse):
    """Ends with the events, when `until` is set, or when `confirm` raises. `presence` is left however it ends."""

    def __init__(
        self,
        events: AsyncGenerator[Event],
        frame: Callable[[Event], bytes],
        presence: Presence | None,
        until: asyncio.Event | None = None,
        confirm: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._frame = frame
        self._presence = presence
        self._events = events
        self._until = until
        self._confirm = confirm
        self._frames: asyncio.Queue[bytes | None] = asyncio.Queue(64)
        # Without the second header, a stock nginx holds the stream back until it ends.
        super().__init__(self._drain(), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        tasks = [asyncio.create_task(self._fill()), asyncio.create_task(self._keep_alive())]
        try:
            await super().__call__(scope, receive, send)
        finally:
            for task in tasks:
                task.cancel()
            if self._presence:
                await self._presence.leave()

    async def _drain(self) -> AsyncGenerator[bytes]:
        """One confirmation covers the frames that were waiting when it began. A keep-alive gives nothing away."""
        confirmed = time.monotonic()
        while True:
            frames = [await self._frames.get(), *(self._frames.get_nowait() for _ in range(self._frames.qsize()))]
            idle = frames == [KEEPALIVE_COMMENT] and time.monotonic() - confirmed < IDLE_CONFIRM_SECONDS
            try:
                if self._confirm and not idle:
                    await self._confirm()
                    confirmed = time.monotonic()
            except Exception as error:
                frames = [self._failure(error), None]
            for frame in frames:
                if frame is None:
                    return
                yield frame

    async def _fill(self) -> None:
        try:
            async for event in self._events:
                await self._frames.put(self._frame(event))
        except Exception as error:
            await self._frames.put(self._failure(error))
        await self._frames.put(None)

    def _failure(self, error: Exception) -> bytes:
        cause = error if isinstance(error, ThreadkeepError) else telemetry.report(error, "stream")
        return self._frame(Event("error", error=cause))

    async def _keep_alive(self) -> None:
        """Streams keep to a common beat, since waking the process costs more than sending one of them its comment."""
        until = self._until or asyncio.Event()
        beat = KEEPALIVE_SECONDS / 10
        while not until.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEPALIVE_SECONDS - time.monotonic() % beat):
                    await until.wait()
            await self._frames.put(None if until.is_set() else KEEPALIVE_COMMENT)


def event_frame(view: shapes.Viewer, event: Event) -> bytes:
    """An event as our own API sends it."""
    data: dict[str, object] = {"text": event.text} if event.kind == "delta" else {}
    if event.message:
        data = shapes.Message.model_validate(event.message).model_dump(mode="json")
    elif event.conversation:
        data = view(event.conversation).model_dump(mode="json")
    elif event.error:
        data = shapes.Error.of(event.error).model_dump()
    if event.message_id:
        data["message_id"] = event.message_id
    id = str(event.message.id) if event.message else None
    return format_sse_event(event=event.kind, data_str=json.dumps(data), id=id)
