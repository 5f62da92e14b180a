"""What Chatwoot must be told of a conversation. It goes into the outbox in the same write, so none of it is lost."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from threadkeep.conversations import outbox
from threadkeep.core.conversation import Conversation, Status, now
from threadkeep.search.cutting import spans
from threadkeep.stores.protocol import Change

KEY_PREFIX = "chatwoot-"
"""Starts the key of a message that Chatwoot already has, so that it is not posted there again."""
THEIR_STATUS: Mapping[Status, str] = {"bot": "pending", "waiting": "open", "human": "open", "resolved": "resolved"}
PART_CHARACTERS = 900
"""Instagram drops a message of over 1,000 characters, and WhatsApp one with buttons of little more."""
_TAKE_ANY_LENGTH = ("Channel::WebWidget", "Channel::Email", "Channel::Api")


def with_notices_of(before: Conversation, change: Change) -> Conversation:
    after = change.conversation
    for message in change.messages:
        if message.role != "user" and not (message.key or "").startswith(KEY_PREFIX):
            for start, end in _parts(after, message.text_with_options):
                after = with_notice(after, {"type": "message", "message_id": message.id, "start": start, "end": end})
    if failed := sorted(after.inbox.failures.keys() - before.inbox.failures.keys()):
        after = with_notice(after, {"type": "failure", "message_ids": failed})
    if after.status == "waiting" != before.status:
        after = with_notice(after, {"type": "note"})
    if is_behind(after) and not has_notice(after, {"type": "status"}):
        after = with_notice(after, {"type": "status"})
    return after


def _parts(conversation: Conversation, text: str) -> Iterable[tuple[int, int]]:
    if conversation.delivery.thread and conversation.delivery.thread.channel in _TAKE_ANY_LENGTH:
        return [(0, len(text))]
    return spans(text, PART_CHARACTERS // 2, PART_CHARACTERS)


def is_behind(conversation: Conversation) -> bool:
    """Whether Chatwoot has yet to hear of a change of status."""
    return (
        conversation.delivery.thread is not None
        and conversation.delivery.thread.status != THEIR_STATUS[conversation.status]
    )


def has_notice(conversation: Conversation, body: Mapping[str, Any]) -> bool:
    return any(each.body == body for each in outbox.on(conversation, "chatwoot"))


def with_notice(conversation: Conversation, body: Mapping[str, Any], due: datetime | None = None) -> Conversation:
    """It waits for any that are on their way, so that none overtakes another."""
    due = max([due or now(), *(each.due for each in outbox.on(conversation, "chatwoot"))])
    return outbox.with_notice(conversation, "chatwoot", body, due)
