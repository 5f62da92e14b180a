"""Keeping a conversation in step with its thread in Chatwoot."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from threadkeep.conversations import handoff, mirror, outbox
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import Handoffs, hand_back
from threadkeep.core.conversation import Conversation, Thread
from threadkeep.stores.protocol import Change


async def update(
    conversations: Conversations, known: Conversation, change: Callable[[Conversation], Conversation]
) -> Conversation:
    def decide(current: Conversation) -> Change | None:
        return None if (changed := change(current)) == current else Change(changed)

    return (await conversations.update(known, decide)).conversation


def thread_of(conversation: Conversation) -> Thread:
    assert conversation.delivery.thread
    return conversation.delivery.thread


def with_thread(conversation: Conversation, **changes: Any) -> Conversation:
    return conversation.with_delivery(thread=replace(thread_of(conversation), **changes))


def is_news(conversation: Conversation, position: float) -> bool:
    """Deliveries come in any order, and each tells the status as it was then."""
    return position >= thread_of(conversation).position and not mirror.is_behind(conversation)


def observed(handoffs: Handoffs, conversation: Conversation, status: str, position: float | None) -> Conversation:
    """Follow Chatwoot's status, unless we know of a later one. With no `position`, it is the status now."""
    position = position or thread_of(conversation).position
    if not is_news(conversation, position):
        return conversation
    conversation = with_thread(conversation, status=status, position=position)
    if not mirror.is_behind(conversation):
        return conversation
    if status == "open":
        return taken_over(conversation, handoff.UNNAMED_OPERATOR)
    return hand_back(conversation) if status == "pending" else handoffs.resolve(conversation)


def taken_over(conversation: Conversation, operator: str) -> Conversation:
    """Chatwoot decides who may write, so a second operator is no conflict."""
    if conversation.status == "human" and conversation.handoff:
        return replace(conversation, handoff=replace(conversation.handoff, operator=operator))
    return handoff.taken_over(conversation, operator)


def delivered(conversation: Conversation, notice_id: object, their_id: int = 0) -> Conversation:
    conversation = outbox.without(conversation, lambda notice: notice.id == notice_id)
    return with_thread(conversation, posted=max(thread_of(conversation).posted, their_id))


def could_see_question(conversation: Conversation, their_id: int, in_reply_to: object) -> bool:
    """Whether the customer wrote this message after the open question reached Chatwoot, and not to an older one."""
    asked_in, posted = (
        conversation.dialogue.question and conversation.dialogue.question.asked_in,
        thread_of(conversation).posted,
    )
    if owed := [it for it in outbox.on(conversation, "chatwoot") if asked_in and it.body.get("message_id") == asked_in]:
        # An answer can come before we have noted the post of the question's last part.
        is_on_its_way = len(owed) == 1 and owed[0].attempts == 1
        return is_on_its_way and all(each.channel != "chatwoot" for each in conversation.delivery.undelivered)
    return their_id > posted and in_reply_to in (None, posted)
