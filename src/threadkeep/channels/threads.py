"""Which of our conversations belongs to a thread that another product has named."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta

from threadkeep.core.conversation import Conversation, now
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Record

_THREAD = "thread"


async def find(runtime: Runtime, name: str) -> Conversation | None:
    record = await runtime.store.read_record(_THREAD, name)
    return await runtime.conversations.find(None, record.value["id"]) if record else None


async def find_or_begin(
    runtime: Runtime,
    name: str,
    begin: Callable[[], Awaitable[Conversation]],
    may_go_on: Callable[[Conversation], bool] = lambda _: True,
) -> Conversation:
    """A thread whose conversation has expired or been erased gets a new one. Of two that race, the later is erased."""
    ttl = runtime.settings.ttl
    # The record must outlast its conversation, whose TTL starts again at every message.
    expiry, soon = (now() + 2 * ttl + timedelta(days=1), now() + 1.5 * ttl) if ttl else (None, None)
    while True:
        record = await runtime.store.read_record(_THREAD, name)
        if record and (found := await runtime.conversations.find(None, record.value["id"])) and may_go_on(found):
            if record.user != found.user or (record.expires_at and (not soon or record.expires_at < soon)):
                await runtime.store.write_record(record, replace(record, user=found.user, expires_at=expiry))
            return found
        begun = await begin()
        if await runtime.store.write_record(record, Record(_THREAD, name, {"id": begun.id}, begun.user, expiry)):
            return begun
        await runtime.privacy.erase(begun)
