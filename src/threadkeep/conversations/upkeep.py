"""After the reply: summarising and indexing. Either may fail without harm, and is tried again after a later turn."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

from threadkeep.conversations.jobs import Jobs
from threadkeep.conversations.summaries import Summaries
from threadkeep.core.conversation import Conversation, Message
from threadkeep.core.errors import ThreadkeepError
from threadkeep.knowledge.indexes import Indexes
from threadkeep.memory import questions
from threadkeep.memory.archive import embed_message, embedded_through
from threadkeep.memory.archives import Archives
from threadkeep.models.prices import cache_seconds
from threadkeep.search.embedder import Embedder
from threadkeep.stores.protocol import Change, Derived

INDEX_BATCH = 64
_LAST_FEW = 12


class Upkeep:
    def __init__(self, jobs: Jobs, summaries: Summaries, archives: Archives, indexes: Indexes) -> None:
        self._jobs = jobs
        self._summaries = summaries
        self._archives = archives
        self._indexes = indexes
        self._conversations = summaries.conversations
        self._prefixes = summaries.prefixes
        self._thread = ThreadPoolExecutor(1, "threadkeep-index")
        """Indexing has a thread of its own, so that no reply queues behind it."""

    def after_turn(self, conversation: Conversation, recent: Sequence[Message]) -> None:
        if self._prefixes.rules.strategy == "window":
            return
        prefix = self._prefixes.of(conversation)
        unsummarised = [
            turn for turn in prefix.turns(conversation, recent) if turn.start > conversation.summary.through
        ]
        short = conversation.summary.through > 0 or self._keeps_going_cold(recent)
        before = prefix.budget.fold_before(unsummarised, short=short) or conversation.memory.marks.window_start
        through = min([before, *(ticket.message_id for ticket in conversation.inbox.queue)]) - 1
        if through > conversation.summary.through:
            self._jobs.start("summary", conversation, partial(self._summaries.fold, conversation, through))
        if self._prefixes.rules.scope == "user":  # The user's next conversation has none of this in its window.
            through = conversation.last_id
        if through > embedded_through(conversation, self._indexes.embedder):
            self.start_indexing(conversation, through)

    def _keeps_going_cold(self, recent: Sequence[Message]) -> bool:
        """Whether most of the customer's last few messages came after the provider's cache had expired."""
        pauses = [later.at - earlier.at for earlier, later in pairwise(recent[-_LAST_FEW:]) if later.role == "user"]
        lifetime = cache_seconds(self._summaries.models.main.name)
        return 2 * sum(pause.total_seconds() > lifetime for pause in pauses) > len(pauses)

    def start_indexing(self, conversation: Conversation, through: int) -> asyncio.Task[None] | None:
        embedder = self._indexes.embedder
        if self._prefixes.rules.strategy != "recall" or not embedder:
            return None
        return self._jobs.start("index", conversation, partial(self._index, embedder, conversation, through))

    async def _index(self, embedder: Embedder, conversation: Conversation, through: int) -> None:
        first = not embedded_through(conversation, embedder)
        conversation = await self._embed(embedder, conversation, through)
        await asyncio.get_running_loop().run_in_executor(self._thread, questions.learn, embedder)
        if self._prefixes.rules.scope == "conversation":
            async with self._archives.open(conversation, (), embedder):
                pass  # Opening fills it, so the next question does not wait for that.
        elif first:  # The user's others may be from before this scope, or this embedder.
            self._jobs.start("index", conversation, partial(self._embed_others, embedder, conversation), key="others")

    async def _embed_others(self, embedder: Embedder, conversation: Conversation) -> None:
        for other in reversed(await self._archives.others(conversation)):
            try:
                await self._embed(embedder, other, other.last_id)
            except ThreadkeepError as error:
                if error.code != "not_found":
                    raise

    async def _embed(self, embedder: Embedder, conversation: Conversation, through: int) -> Conversation:
        """Vectors from another embedder are written over, from the first on."""

        def embed(messages: Sequence[Message]) -> list[Derived]:
            return [Derived("vectors", message.id, embed_message(embedder, message)) for message in messages]

        def add(vectors: Sequence[Derived], current: Conversation) -> Change | None:
            if not vectors[0].message_id - 1 <= embedded_through(current, embedder) < vectors[-1].message_id:
                return None  # Another worker has been at it.
            indexed = current.with_memory(indexed=vectors[-1].message_id, embedder=embedder.kind.number)
            return Change(indexed, derived=vectors)

        while (done := embedded_through(conversation, embedder)) < through:
            messages = await self._conversations.store.messages(conversation, done, min(through - done, INDEX_BATCH))
            if not messages:
                break
            vectors = await asyncio.get_running_loop().run_in_executor(self._thread, embed, messages)
            stored = await self._conversations.update(conversation, partial(add, vectors), renew=False)
            conversation = stored.conversation
        return conversation
