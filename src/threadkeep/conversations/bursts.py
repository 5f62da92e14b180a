"""Answering several messages as one. The turn of the first reads them all, and its reply goes to the last."""

import asyncio

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.transcript import MAX_CHARACTERS
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.memory.window import as_one
from threadkeep.stores.reading import each_message

MOST_SETTLES = 5
"""Someone who never pauses is answered after this many settle times."""


async def gather(
    conversations: Conversations, conversation: Conversation, first: Message
) -> tuple[Conversation, Message]:
    """Wait until the user has paused. Returns the conversation as it then stands, and the message to answer."""
    if first.settle is None:
        return conversation, first
    feed = conversations.feed(conversation)
    clock = asyncio.get_running_loop().time
    deadline = clock() + MOST_SETTLES * first.settle
    while True:
        later = [each async for each in each_message(conversations.store, conversation, first.id)]
        members = [first]
        for message in (each for each in later if each.role == "user"):
            if not _joins(conversation, members, message):
                return conversation, as_one(members)
            members.append(message)
        quiet = max(0, (now() - members[-1].at).total_seconds())
        left = min((members[-1].settle or 0) - quiet, deadline - clock())
        if conversation.with_person or left <= 0:
            return conversation, as_one(members)
        conversation = await feed.after(conversation, left)


def ids(message: Message) -> tuple[int, ...]:
    return message.burst or (message.id,)


def dequeued(conversation: Conversation, message: Message) -> Conversation:
    """Take the message, or its whole burst, out of the queue. The others then take its outcome for their own."""
    queue = tuple(ticket for ticket in conversation.inbox.queue if ticket.message_id not in ids(message))
    failures = {id: code for id, code in conversation.inbox.failures.items() if id not in ids(message)}
    return conversation.with_inbox(queue=queue, failures=failures)


def _joins(conversation: Conversation, members: list[Message], message: Message) -> bool:
    """Whether it joins the burst. A failed one does, so that a yes is never tried again without what followed it."""
    question = conversation.dialogue.question
    together = (*members, message)
    unanswered = message.id in conversation.inbox.failures or conversation.is_queued(message.id)
    # Words from before a question must not become part of its answer.
    straddles = question and question.kind != "fact" and members[0].id < question.asked_in < message.id
    stale_button = any(each.answers not in (None, question and question.id) for each in together)
    # A turn that is being tried again knows its change by its last message.
    has_changed = conversation.changes_for(members[-1].id)
    too_long = sum(len(each.text) + 1 for each in together) > MAX_CHARACTERS
    return message.settle is not None and unanswered and not (straddles or stale_button or has_changed or too_long)
