"""A worker's cache of the conversations' recall indexes, filled from the store."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import call

from threadkeep import bulk
from threadkeep.conversation import Conversation
from threadkeep.memory.recall import Archive
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_message

MAX_BYTES = 128_000_000
MAX_ARCHIVES = 1000
QUICK_CHARACTERS = 100_000


@dataclass
class _Entry:
    archive: Archive = field(default_factory=Archive)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    indexed: int = 0


class Archives:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    @asynccontextmanager
    async def open(self, conversation: Conversation, before: int) -> AsyncIterator[Archive]:
        """The conversation's archive, holding at least the messages before this id, for the caller's sole use."""
        entry = self._entries.get(conversation.id) or self._entries.setdefault(conversation.id, _Entry())
        self._entries.move_to_end(conversation.id)
        try:
            async with entry.lock:
                if entry.archive.last_id < before - 1 or entry.indexed < conversation.indexed:
                    await self._catch_up(entry, conversation)
                    self._evict()
                yield entry.archive
        except asyncio.CancelledError:
            self.forget(conversation)  # A thread may still be working on it, without the lock.
            raise

    def forget(self, conversation: Conversation) -> None:
        self._entries.pop(conversation.id, None)

    async def _catch_up(self, entry: _Entry, conversation: Conversation) -> None:
        messages = [message async for message in each_message(self._store, conversation, entry.archive.last_id)]
        vectors = await self._store.derived(conversation, "vectors", entry.indexed + 1, conversation.indexed)

        steps = [partial(entry.archive.add, [message]) for message in messages]
        steps += [partial(entry.archive.set_vectors, *pair) for pair in sorted(vectors.items())]
        if sum(len(message.text) for message in messages) + sum(map(len, vectors.values())) > QUICK_CHARACTERS:
            await bulk.each(steps, call)
        else:
            await asyncio.to_thread(list, map(call, steps))
        entry.indexed = max(entry.indexed, conversation.indexed)

    def _evict(self) -> None:
        held = sum(entry.archive.size for entry in self._entries.values())
        while len(self._entries) > MAX_ARCHIVES or (held > MAX_BYTES and len(self._entries) > 1):
            held -= self._entries.popitem(last=False)[1].archive.size
