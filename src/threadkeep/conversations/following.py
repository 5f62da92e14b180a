"""Following a conversation as events."""

from collections.abc import AsyncGenerator

from threadkeep.bot.wordings import Wordings
from threadkeep.conversation import Conversation
from threadkeep.conversations.commit import error_for
from threadkeep.conversations.events import Event
from threadkeep.conversations.feed import Conversations
from threadkeep.stores.reading import each_message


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
        for id in sorted(conversation.failures.keys() - (told or conversation).failures.keys()):
            yield Event("error", error=error_for(say, conversation, conversation.failures[id]), message_id=id)
        told, conversation = conversation, await feed.after(conversation)


def _visible(it: Conversation) -> object:
    waiting = [ticket.message_id for ticket in it.queue]
    mail = it.address, it.undelivered, it.last_id - it.unread
    return it.status, it.handoff, it.facts, it.summary, it.question, it.failures, it.runs, waiting, mail
