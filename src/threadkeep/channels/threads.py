"""Keeping one conversation under a name: that of a thread in another product, or a request's idempotency key.

A record ties the name to the conversation. The two cannot be stored in one write, so the conversation is begun hidden,
and is shown only once its record is stored. One that a crash leaves without a record is never seen, and soon expires.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.conversation import Conversation, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change, Record
from threadkeep.stores.records import label

KEY_LIFETIME = timedelta(days=1)
_THREAD = "thread"
_STARTED = "started"

BeginHidden = Callable[[], Awaitable[Conversation]]


async def find(conversations: Conversations, name: str) -> Conversation | None:
    """The conversation of the thread with this name."""
    return await _named_by(conversations, await conversations.store.read_record(_THREAD, name))


async def find_or_begin(
    conversations: Conversations,
    name: str,
    begin: BeginHidden,
    may_go_on: Callable[[Conversation], bool] = lambda _: True,
) -> Conversation:
    """The thread's conversation. If it has none, or that has expired or been erased, it gets a new one."""
    ttl = conversations.ttl
    # The record must outlast its conversation, whose TTL starts again at every message.
    expiry = now() + 2 * ttl + timedelta(days=1) if ttl else None
    while True:
        record = await conversations.store.read_record(_THREAD, name)
        found = await _named_by(conversations, record)
        if record and found and may_go_on(found):
            ends_soon = record.expires_at and (not ttl or record.expires_at < now() + 1.5 * ttl)
            if ends_soon or record.user != found.user:
                await conversations.store.write_record(record, replace(record, user=found.user, expires_at=expiry))
            return found
        begun = await begin()
        if await _tie(conversations, begun, record, Record(_THREAD, name, {"id": begun.id}, begun.user, expiry)):
            return await _shown(conversations, begun)


async def begin_once(
    conversations: Conversations, user: str, key: str, request: str, begin: BeginHidden
) -> Conversation:
    """The conversation that this user's idempotency key has begun, or else a new one."""
    name = label(_STARTED, f"{user}\n{checked_name('idempotency key', key)}")
    digest = label("request", request)
    while True:
        earlier = await conversations.store.read_record(_STARTED, name)
        if earlier and earlier.value["request"] != digest:
            raise ThreadkeepError("conflict", "This idempotency key was already used for another conversation.")
        found = await _named_by(conversations, earlier)
        if found and found.user == user:
            return found
        begun = await begin()
        record = Record(_STARTED, name, {"id": begun.id, "request": digest}, user, now() + KEY_LIFETIME)
        if await _tie(conversations, begun, earlier, record):
            return await _shown(conversations, begun)


async def _tie(conversations: Conversations, begun: Conversation, before: Record | None, record: Record) -> bool:
    """Store the record. If another request was quicker, delete the conversation that was begun for it."""
    is_first = await conversations.store.write_record(before, record) is not None
    if not is_first:
        await conversations.store.delete(begun)
    return is_first


async def _named_by(conversations: Conversations, record: Record | None) -> Conversation | None:
    found = await conversations.find(None, record.value["id"]) if record else None
    return await _shown(conversations, found) if found and found.retention.importing else found


async def _shown(conversations: Conversations, hidden: Conversation) -> Conversation:
    return (await conversations.update(hidden, lambda it: Change(it.with_retention(importing=False)))).conversation
