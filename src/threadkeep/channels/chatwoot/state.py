"""Keeping a conversation's status in step with Chatwoot's.

The link's details hold the kind of `inbox`, the `status` that we last knew of, and its `position`, which says when the
conversation had that status, in terms of Chatwoot's message ids.
"""

from collections.abc import Mapping
from dataclasses import replace

from threadkeep.channels.messenger import link_of, with_details
from threadkeep.conversations import handoff
from threadkeep.conversations.handoff import Handoffs, hand_back
from threadkeep.core.conversation import UNNAMED_OPERATOR, Conversation, Status

THEIR_STATUS: Mapping[Status, str] = {"bot": "pending", "waiting": "open", "human": "open", "resolved": "resolved"}


def known_status(conversation: Conversation) -> str:
    return str(link_of(conversation).details["status"])


def is_behind(conversation: Conversation) -> bool:
    """Whether Chatwoot has yet to hear of a change of status."""
    return known_status(conversation) != THEIR_STATUS[conversation.status]


def told(conversation: Conversation, status: str) -> Conversation:
    """We have set this status. Whatever was written before our last post tells of the one before."""
    link = link_of(conversation)
    return with_details(conversation, status=status, position=max(link.details["position"], link.posted_at))


def observed(handoffs: Handoffs, conversation: Conversation, status: str, position: float | None) -> Conversation:
    """Follow Chatwoot's status, unless we know of a later one. With no `position`, it is the status now.

    Deliveries come in any order, and each tells the status as it was then.
    """
    known = link_of(conversation).details["position"]
    position = position or known
    if position < known or is_behind(conversation):
        return conversation
    conversation = with_details(conversation, status=status, position=position)
    if not is_behind(conversation):
        return conversation
    if status == "open":
        return taken_over(conversation, UNNAMED_OPERATOR)
    return hand_back(conversation) if status == "pending" else handoffs.resolve(conversation)


def taken_over(conversation: Conversation, operator: str) -> Conversation:
    """Chatwoot decides who may write, so a second operator is no conflict."""
    if conversation.status == "human" and conversation.handoff:
        return replace(conversation, handoff=replace(conversation.handoff, operator=operator))
    return handoff.taken_over(conversation, operator)
