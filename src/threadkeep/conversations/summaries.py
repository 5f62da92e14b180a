"""Folding the turns that leave the window into the running summary."""

import asyncio
import contextlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import accumulate

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.spend import Spending
from threadkeep.core.conversation import Conversation, Message, Summary, Trace, Usage, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.prefix import Prefixes
from threadkeep.memory.summary import Piece, Summariser
from threadkeep.memory.window import anchor, in_reading_order
from threadkeep.models.choose import Models
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.reading import each_message
from threadkeep.stores.records import decode, encode

MAX_CALLS = 40
OPENING_CALLS = 2


@dataclass(frozen=True)
class Summaries:
    conversations: Conversations
    prefixes: Prefixes
    models: Models
    spending: Spending

    async def fold(self, conversation: Conversation, through: int) -> None:
        """Fold the backlog into the summary a batch at a time, keeping each batch that succeeds."""
        await self.models.loaded.wait()
        reply_id = conversation.last_id
        claimed = now() + timedelta(seconds=self.models.timeout)

        def claim(current: Conversation) -> Change | None:
            taken = current.memory.folding_until and current.memory.folding_until > now()
            if taken or current.summary.through >= through:
                return None
            return Change(current.with_memory(folding_until=claimed))

        conversation = (await self.conversations.update(conversation, claim, renew=False)).conversation
        if conversation.memory.folding_until != claimed:
            return
        summariser = Summariser(self.prefixes.of(conversation))
        clean = summariser.prefix.config.definition.clean
        meter = self.spending.meter(conversation)
        text = conversation.summary.text
        try:
            after = conversation.summary.through
            backlog = [
                m async for m in each_message(self.conversations.store, conversation, after) if anchor(m) <= through
            ]
            batches = await asyncio.to_thread(_batches, summariser, in_reading_order(backlog))
            for batch, following in zip(batches, [*batches[1:], None], strict=False):
                async with asyncio.timeout(self.models.timeout):
                    answer = await meter.complete(self.models.fast, summariser.request(text, batch))
                text = summariser.checked(clean(answer.text), text, batch, conversation.facts)
                if not text:
                    raise ThreadkeepError("model_refused", hint="the summary was empty or unsupported")
                summary = Summary(text, max(after, anchor(following[0].message) - 1) if following else through)
                keep = partial(self._folded, summariser, conversation.summary, summary, answer.text, batch)
                conversation = (await self.conversations.update(conversation, keep, renew=False)).conversation
        except TimeoutError:
            raise ThreadkeepError("model_timeout") from None
        finally:
            with contextlib.suppress(ThreadkeepError):
                await self._release(conversation, reply_id, meter.usage)

    def _folded(
        self,
        summariser: Summariser,
        old: Summary,
        new: Summary,
        answer: str,
        batch: Sequence[Piece],
        current: Conversation,
    ) -> Change:
        if current.summary != old:
            raise ThreadkeepError("conflict", hint="another worker wrote the summary")
        state = replace(summariser.with_picked(current, answer, batch), summary=new).with_memory(
            folding_until=now() + timedelta(seconds=self.models.timeout)
        )
        return Change(state, derived=[Derived("summary", new.through, new.text.encode())])

    async def _release(self, conversation: Conversation, reply_id: int, spent: Usage) -> None:
        """Release the claim, and put the cost on the conversation and on the reply that set the work off."""
        stored = await self.conversations.store.derived(conversation, "trace", reply_id, reply_id)
        traces = [
            Derived("trace", id, encode(replace(decode(Trace, data), upkeep=spent))) for id, data in stored.items()
        ]

        def release(current: Conversation) -> Change:
            return Change(replace(current, usage=current.usage + spent).with_memory(folding_until=None), derived=traces)

        await self.conversations.update(conversation, release, renew=False)


def _batches(summariser: Summariser, backlog: Sequence[Message]) -> list[list[Piece]]:
    """Of a backlog that would take more than `MAX_CALLS`, its opening and its end. The rest is left to recall."""
    most = 4 * MAX_CALLS * summariser.prefix.budget.summarising  # More characters than that many calls can read.
    opening, end = _reaching(backlog, most), _reaching(backlog[::-1], most)
    batches = list(summariser.batches([*backlog[:opening], *backlog[max(opening, len(backlog) - end) :]]))
    del batches[OPENING_CALLS : max(0, len(batches) - MAX_CALLS + OPENING_CALLS)]
    return batches


def _reaching(messages: Sequence[Message], characters: int) -> int:
    """How many of the first messages it takes to hold that many characters."""
    return bisect_left(list(accumulate(len(message.text) for message in messages)), characters) + 1
