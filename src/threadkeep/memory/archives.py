"""A worker's cache of archives, filled from the store: one for each conversation, or one for each user."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import call

from threadkeep.core import bulk
from threadkeep.core.conversation import Conversation
from threadkeep.memory.archive import Archive, embedded_through
from threadkeep.search.embedder import Embedder
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import label

MAX_BYTES = 128_000_000
MAX_ARCHIVES = 1000
MAX_CONVERSATIONS, MAX_MESSAGES = 1000, 50_000
"""Recall reaches this far back among a user's other conversations."""
QUICK_CHARACTERS = 100_000


@dataclass
class _Entry:
    archive: Archive
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    held: dict[str, int] = field(default_factory=dict)
    """Its conversations, each with the last message whose vector it has."""


class Archives:
    def __init__(self, store: Store, is_over: Callable[[Conversation], bool], *, by_user: bool) -> None:
        self.store, self._is_over, self._by_user = store, is_over, by_user
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    async def others(self, conversation: Conversation) -> list[Conversation]:
        """The other conversations that its recall reaches, oldest first.

        The store is asked every time, so that one which any worker has deleted is out of reach at once.
        """
        found: list[Conversation] = []
        if self._by_user:
            messages = 0
            async for other in each_conversation(self.store, label("user", conversation.user)):
                is_usable = other.last_id and other.is_surely_theirs and not self._is_over(other)
                if other.id == conversation.id or not is_usable:
                    continue
                found.append(other)
                messages += other.last_id
                if messages >= MAX_MESSAGES or len(found) == MAX_CONVERSATIONS:
                    break
        return found[::-1]

    @asynccontextmanager
    async def open(
        self, conversation: Conversation, others: Sequence[Conversation], embedder: Embedder | None
    ) -> AsyncIterator[Archive]:
        """An archive that holds these conversations and no other, for the caller's sole use."""
        key = self._key(conversation)
        wanted = {each.id: each for each in (*others, conversation)}
        entry = self._entries.get(key) or self._entries.setdefault(key, _Entry(Archive(embedder)))
        self._entries.move_to_end(key)
        async with entry.lock:
            try:
                for gone in entry.held.keys() - wanted.keys():
                    entry.archive.remove(gone)
                    del entry.held[gone]
                if entry.archive.is_mostly_removed or entry.archive.embedder is not embedder:
                    entry.archive, entry.held = Archive(embedder), {}
                await self._catch_up(entry, list(wanted.values()))
                yield entry.archive
            except BaseException:  # It may be half filled, or a thread may still be working on it.
                entry.archive, entry.held = Archive(embedder), {}
                raise

    def forget(self, conversation: Conversation) -> None:
        self._entries.pop(self._key(conversation), None)

    def _key(self, conversation: Conversation) -> str:
        return conversation.user if self._by_user else conversation.id

    async def _catch_up(self, entry: _Entry, conversations: Sequence[Conversation]) -> None:
        archive = entry.archive
        steps: list[Callable[[], None]] = []
        size = 0
        for each in conversations:
            had, has = entry.held.get(each.id, 0), embedded_through(each, archive.embedder)
            async for message in each_message(self.store, each, len(archive.messages(each.id))):
                steps.append(partial(archive.add, each.id, message))
                size += len(message.text)
            vectors = await self.store.derived(each, "vectors", had + 1, has) if has > had else {}
            steps += [partial(archive.set_vector, each.id, *pair) for pair in sorted(vectors.items())]
            size += sum(map(len, vectors.values()))
            entry.held[each.id] = max(had, has)
        if steps:
            await (bulk.each(steps, call) if size > QUICK_CHARACTERS else asyncio.to_thread(list, map(call, steps)))
            self._evict()

    def _evict(self) -> None:
        held = sum(entry.archive.size for entry in self._entries.values())
        while len(self._entries) > MAX_ARCHIVES or (held > MAX_BYTES and len(self._entries) > 1):
            held -= self._entries.popitem(last=False)[1].archive.size
