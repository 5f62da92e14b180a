"""Forgetting a fact, with all that rests on it."""

from dataclasses import replace

from threadkeep.conversations import outbox
from threadkeep.conversations.feed import Conversations
from threadkeep.core.conversation import Conversation
from threadkeep.memory.facts import without_fact
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label


def forget(conversation: Conversation, name: str) -> Conversation:
    """An address that is forgotten gets no email."""
    if (fact := conversation.facts.get(name)) and fact.value == conversation.customer.address:
        conversation = outbox.with_address(conversation, None)
    return without_fact(conversation, name)


async def forget_elsewhere(conversations: Conversations, known: Conversation, name: str) -> None:
    """A fact that is remembered across conversations would come back from any of the user's others."""
    async for other in each_conversation(conversations.store, label("user", known.user)):
        if other.id != known.id and name in other.facts and not other.facts[name].signed_in:
            await conversations.update(other, lambda current: Change(corrected(forget(current, name))), renew=False)


def corrected(conversation: Conversation) -> Conversation:
    """After a fact was changed from outside, a reply in flight is written again and an open confirmation lapses."""
    question = (
        None
        if conversation.dialogue.question and conversation.dialogue.question.run
        else conversation.dialogue.question
    )
    return replace(conversation, version=conversation.version + 1).with_dialogue(question=question)
