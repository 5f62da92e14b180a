"""News of a change: a decision by staff, or an outcome that comes after its turn.

One write stores the change's new state, a message that tells the customer, and a ticket for a turn that acts on it.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.bot.config import BotConfig
from threadkeep.conversations import outbox, transcript
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.queue import Queue, Receipt
from threadkeep.core.conversation import Conversation, Ticket, ToolRun, Turn, now
from threadkeep.stores.protocol import Change


@dataclass(frozen=True)
class News:
    """`config` gives the bot as it now is, since a remote tool's title may come late."""

    conversations: Conversations
    queue: Queue
    config: Callable[[], BotConfig]
    mail_delay: timedelta
    start_answer: Callable[[Receipt], asyncio.Task[Turn]]

    def words(self, conversation: Conversation, run: ToolRun, wording: str) -> str:
        config = self.config().speaking(conversation.customer.language)
        return config.say(wording, change=config.name_of(run))

    def told(self, conversation: Conversation, run: ToolRun, text: str) -> Change:
        """The ticket is nobody's yet, so any worker takes it up if this one does not."""
        change = transcript.append(conversation, "assistant", text, wording="authored", news_of=run.id or "0")
        [message] = change.messages
        ticket = Ticket(message.id, "", now(), is_for_news=True)
        state = change.conversation.with_inbox(queue=(*conversation.inbox.queue, ticket))
        return Change(outbox.with_reply(state, message, self.mail_delay), change.messages)

    async def take_up(self, known: Conversation) -> Conversation:
        """Take the turns of its news that no worker holds, and return the conversation once they have ended."""
        receipts: list[Receipt] = []

        async def lease(current: Conversation) -> Change | None:
            free = free_tickets(current)
            read = self.conversations.store.messages
            messages = [(await read(current, ticket.message_id - 1, 1))[0] for ticket in free]
            receipts[:] = self.queue.receipts(current, messages)
            # They go to the back, so that a turn which keeps failing cannot hold up the customer's own.
            leased = [each.ticket for each in receipts if each.ticket]
            queue = (*(ticket for ticket in current.inbox.queue if ticket not in free), *leased)
            return Change(current.with_inbox(queue=queue)) if free else None

        feed = self.conversations.feed(known)
        conversation = await self.conversations.update_reading(known, lease)
        turns = [self.start_answer(replace(each, conversation=conversation)) for each in receipts]
        if turns:
            await asyncio.wait(turns)
        return feed.latest


def free_tickets(conversation: Conversation) -> list[Ticket]:
    return [ticket for ticket in conversation.inbox.queue if ticket.is_for_news and ticket.until <= now()]
