"""A conversation's outbox: the notices that it has yet to send. These are pure changes of state."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from threadkeep.conversations.problems import with_problems
from threadkeep.core.conversation import (
    UNNAMED_OPERATOR,
    Cause,
    Conversation,
    Message,
    Notice,
    Problem,
    Undelivered,
    now,
)

TO_THE_TEAM = ("webhook", "callback", "operator_mail", "handoff_mail")


def with_notice(
    conversation: Conversation, channel: str, body: Mapping[str, Any], due: datetime | None = None
) -> Conversation:
    notice = Notice(f"msg_{secrets.token_hex(12)}", channel, body, due or now())
    return conversation.with_delivery(outbox=(*conversation.delivery.outbox, notice))


def without(conversation: Conversation, unwanted: Callable[[Notice], bool]) -> Conversation:
    return conversation.with_delivery(outbox=tuple(each for each in conversation.delivery.outbox if not unwanted(each)))


def with_outcome(conversation: Conversation, channel: str, failure: Undelivered | None) -> Conversation:
    """Keep only the latest failure on each channel, and none once something has got through."""
    others = tuple(each for each in conversation.delivery.undelivered if each.channel != channel)
    return conversation.with_delivery(undelivered=(*others, failure) if failure else others)


def without_failure(conversation: Conversation, channel: str, *, retrying: bool) -> Conversation:
    """Drop a channel's failure, if it is of this kind.

    One that is being retried ends with the success. One for good ends as the next message sets out, because a service
    may report that a post has failed before we have noted that it was accepted.
    """
    kept = (each for each in conversation.delivery.undelivered if (each.channel, each.retrying) != (channel, retrying))
    return conversation.with_delivery(undelivered=tuple(kept))


def on(conversation: Conversation, channel: str) -> list[Notice]:
    return [each for each in conversation.delivery.outbox if each.channel == channel]


def all_due(conversation: Conversation, channel: str, due: datetime) -> Conversation:
    """Unless another worker has claimed some of them meanwhile: to bring those forward would send them twice."""
    if any(each.attempts and each.due > due for each in on(conversation, channel)):
        return conversation
    outbox = (replace(each, due=due) if each.channel == channel else each for each in conversation.delivery.outbox)
    return conversation.with_delivery(outbox=tuple(outbox))


def with_reply(conversation: Conversation, reply: Message, delay: timedelta) -> Conversation:
    """Email a message to a customer who has asked for that, after a pause and any email that is on its way."""
    if not conversation.customer.address:
        return conversation
    due = max([now() + delay, *(each.due for each in on(conversation, "customer_mail"))])
    body = {
        "operator": reply.author or UNNAMED_OPERATOR,
        "text": reply.text_with_attachments,
        "message_id": reply.id,
        "attachments": [each.id for each in reply.attachments],
    }
    return all_due(with_notice(conversation, "customer_mail", body), "customer_mail", due)


def given_up(conversation: Conversation, notices: Sequence[Notice], cause: Cause) -> Conversation:
    """Note for the team each message that will now never reach the customer."""
    lost = (each for each in notices if each.channel not in TO_THE_TEAM and "message_id" in each.body)
    ids = dict.fromkeys(each.body["message_id"] for each in lost)
    return with_problems(conversation, [Problem("undelivered", id, now(), cause) for id in ids])


def seen_through(conversation: Conversation, message_id: int) -> Conversation:
    """What the customer has seen is not counted as unread, emailed, or shown to the team as undelivered."""
    unread = min(conversation.customer.unread, max(0, conversation.last_id - message_id))
    problems = tuple(
        replace(each, reviewed=True) if each.kind == "undelivered" and each.message_id <= message_id else each
        for each in conversation.review.problems
    )
    return without(
        conversation.with_customer(unread=unread).with_review(problems=problems),
        lambda notice: notice.channel == "customer_mail" and notice.body.get("message_id", 0) <= message_id,
    )


def with_handoff_mail(conversation: Conversation, due: datetime, *, opens_ticket: bool) -> Conversation:
    """Owe the help desk an email with the conversation. One that has yet to be tried becomes part of it."""
    untried = [each for each in on(conversation, "handoff_mail") if not each.attempts]
    body = {"opens_ticket": opens_ticket or any(each.body["opens_ticket"] for each in untried)}
    due = min([due, *(each.due for each in untried)])
    return with_notice(without(conversation, untried.__contains__), "handoff_mail", body, due)


def with_address(conversation: Conversation, address: str | None) -> Conversation:
    """Set where replies are emailed. A help desk answers a ticket's first address, so a new one gets a new ticket."""
    if conversation.handoff and conversation.handoff.by_mail and address not in (None, conversation.customer.address):
        conversation = with_handoff_mail(conversation, now(), opens_ticket=True)
    conversation = with_outcome(conversation.with_customer(address=address), "customer_mail", None)
    return conversation if address else without(conversation, lambda notice: notice.channel == "customer_mail")
