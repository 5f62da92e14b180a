"""What a listener hears of a conversation."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Literal

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.problems import error_for
from threadkeep.core.conversation import Conversation, Message
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.reading import each_message


@dataclass(frozen=True)
class Event:
    """`delta` adds `text` to the draft, `reset` clears it, and a stored `message` replaces it.

    `status` carries the `conversation`. `error` carries the `error` that the turn of `message_id` ended in.
    """

    kind: Literal["delta", "reset", "message", "status", "error"]
    text: str = ""
    message: Message | None = None
    conversation: Conversation | None = None
    error: ThreadkeepError | None = None
    message_id: int | None = None


Listener = Callable[[Event], None]


class Shown:
    """The reply as shown so far. Told what should be showing, it sends the listener the difference."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self._shown = ""

    def show(self, text: str) -> None:
        if not text.startswith(self._shown):
            self.listener(Event("reset"))
            self._shown = ""
        if more := text[len(self._shown) :]:
            self.listener(Event("delta", more))
        self._shown = text


async def follow_conversation(
    conversations: Conversations, say: Wordings, conversation: Conversation, after: int
) -> AsyncGenerator[Event]:
    """The stored messages after this id, then all that happens, on any worker, until the conversation is gone."""
    feed, told = conversations.feed(conversation), None
    while True:
        async for message in each_message(conversations.store, conversation, after):
            yield Event("message", message=message)
        after = max(after, conversation.last_id)
        if not told or _visible(told) != _visible(conversation):
            yield Event("status", conversation=conversation)
        for id in sorted(conversation.inbox.failures.keys() - (told or conversation).inbox.failures.keys()):
            yield Event("error", error=error_for(say, conversation, conversation.inbox.failures[id]), message_id=id)
        told, conversation = conversation, await feed.after(conversation)


def _visible(it: Conversation) -> object:
    waiting = [ticket.message_id for ticket in it.inbox.queue]
    mail = it.customer.address, it.delivery.undelivered, it.last_id - it.customer.unread
    return (
        it.status,
        it.handoff,
        it.facts,
        it.summary,
        it.dialogue.question,
        it.inbox.failures,
        it.dialogue.runs,
        it.review.assessment,
        waiting,
        mail,
    )
