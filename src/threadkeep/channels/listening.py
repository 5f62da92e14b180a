"""Having exactly one worker fetch a channel's messages, and another take over when that one dies."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from datetime import timedelta

from threadkeep.conversations.channels import Channel
from threadkeep.conversations.sending import NotSent
from threadkeep.core import telemetry
from threadkeep.core.conversation import now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Records

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 60.0
_LISTENER = "listener"


async def listen_alone(store: Records, channel: Channel, lease: float) -> None:
    """Run the channel's `listen` for as long as this worker holds its lease. It ends only when it is cancelled."""
    worker = secrets.token_hex(8)
    listening: asyncio.Task[None] | None = None
    try:
        while True:
            held = await _claim(store, channel.name, worker, lease)
            if held and not listening:
                listening = asyncio.create_task(_keep_trying(channel.name, channel.listen))
            elif listening and not held:
                listening.cancel()
                listening = None
            await asyncio.sleep(lease / 4)
    finally:
        if listening:
            listening.cancel()
            await asyncio.wait([listening], timeout=lease / 4)
        with contextlib.suppress(ThreadkeepError):
            record = await store.read_record(_LISTENER, channel.name)
            if record and record.value["worker"] == worker:
                await store.delete_record(record)


async def _claim(store: Records, name: str, worker: str, lease: float) -> Record | None:
    with contextlib.suppress(ThreadkeepError):  # The sweep reports an outage of the store.
        record = await store.read_record(_LISTENER, name)
        if not record or record.value["worker"] == worker:
            mine = Record(_LISTENER, name, {"worker": worker}, expires_at=now() + timedelta(seconds=lease))
            return await store.write_record(record, mine)
    return None


async def _keep_trying(name: str, listen: Callable[[], Awaitable[None]]) -> None:
    clock = asyncio.get_running_loop().time
    pause = FIRST_PAUSE
    while True:
        started = clock()
        asked_pause = 0.0
        try:
            return await listen()
        except NotSent as failure:
            telemetry.log.warning("%s: cannot fetch messages: %s", name, failure.hint)
            asked_pause = failure.pause
        except Exception as error:
            telemetry.report(error, name)
        pause = FIRST_PAUSE if clock() - started > LONGEST_PAUSE else pause
        await asyncio.sleep(max(pause, asked_pause))
        pause = min(2 * pause, LONGEST_PAUSE)
