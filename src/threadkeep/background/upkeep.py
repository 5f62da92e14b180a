"""After the reply: summarising and indexing. Either may fail without harm, and is tried again after a later turn."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from threadkeep.background.jobs import Jobs
from threadkeep.background.summaries import Summaries
from threadkeep.conversation import Conversation, Message
from threadkeep.memory.archives import Archives
from threadkeep.memory.recall import embed_message
from threadkeep.stores.protocol import Change, Derived
from threadkeep.understanding.indexes import Indexes

INDEX_BATCH = 64


class Upkeep:
    def __init__(self, jobs: Jobs, summaries: Summaries, archives: Archives, indexes: Indexes) -> None:
        self._jobs, self._summaries, self._archives, self._indexes = jobs, summaries, archives, indexes
        self._conversations, self._composers = summaries.conversations, summaries.composers
        self._thread = ThreadPoolExecutor(1, "threadkeep-index")
        """Indexing has a thread of its own, so that no reply queues behind it."""

    def after_turn(self, conversation: Conversation, recent: Sequence[Message]) -> None:
        if self._composers.rules.strategy == "window":
            return
        composer = self._composers.of(conversation)
        before = composer.budget.fold_before(composer.turns(conversation, recent)) or conversation.window_start
        through = min([before, *(ticket.message_id for ticket in conversation.queue)]) - 1
        if through > conversation.summary.through:
            self._jobs.start("summary", conversation, partial(self._summaries.fold, conversation, through))
        if through > conversation.indexed:
            self.start_indexing(conversation, through)

    def start_indexing(self, conversation: Conversation, through: int) -> asyncio.Task[None] | None:
        if self._composers.rules.strategy != "recall" or not self._indexes.embedder:
            return None
        return self._jobs.start("index", conversation, partial(self._index, conversation, through))

    async def _index(self, conversation: Conversation, through: int) -> None:
        def embed(messages: Sequence[Message]) -> list[Derived]:
            assert self._indexes.embedder
            return [
                Derived("vectors", message.id, embed_message(self._indexes.embedder, message)) for message in messages
            ]

        def add(vectors: Sequence[Derived], current: Conversation) -> Change:
            return Change(replace(current, indexed=max(current.indexed, vectors[-1].message_id)), derived=vectors)

        while (left := through - conversation.indexed) > 0:
            if not (
                messages := await self._conversations.store.messages(
                    conversation, conversation.indexed, min(left, INDEX_BATCH)
                )
            ):
                return
            vectors = await asyncio.get_running_loop().run_in_executor(self._thread, embed, messages)
            conversation = (
                await self._conversations.update(conversation, partial(add, vectors), renew=False)
            ).conversation
        async with self._archives.open(conversation, through + 1):
            pass  # Opening fills it, so the next question does not wait for that.
