"""Storing a message once, and giving it a place in the conversation's queue."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.conversation import Conversation, Message, Ticket, now
from threadkeep.errors import ThreadkeepError
from threadkeep.routing.cues import yes_or_no
from threadkeep.routing.escalation import wants_person
from threadkeep.stores.protocol import Change
from threadkeep.turn import spend, transcript
from threadkeep.turn.runtime import Runtime

Admit = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class Receipt:
    """`ticket` is None for a resend whose turn is already running or finished."""

    conversation: Conversation
    message: Message
    ticket: Ticket | None


async def receive(
    runtime: Runtime, known: Conversation, text: str, key: str | None, admit: Admit | None = None
) -> Receipt:
    """`admit` is given the user and may refuse a new message. It is never asked about a resend."""
    text = transcript.checked(text)
    key = key if key is None else transcript.checked_name("idempotency key", key)
    feed = runtime.ledger.feed(known)
    async with feed.lock:
        conversation = feed.latest
        # The key is looked up after the state was read, so a copy stored in between makes the write fail.
        while not (earlier := await runtime.store.message_with_key(conversation, key) if key else None):
            await _check_room(runtime, conversation, text)
            if admit:
                await admit(conversation.user)
                admit = None
            change = transcript.append(_with_new_turn(conversation, text), "user", text, key=key)
            ticket = _ticket(runtime, change.messages[0])
            queued = replace(change.conversation, queue=(*conversation.queue, ticket))
            if stored := await runtime.ledger.write(conversation, Change(queued, change.messages)):
                return Receipt(stored.conversation, change.messages[0], ticket)
            conversation = await runtime.ledger.read(known.user, known.id)
    if earlier.text != text:
        raise ThreadkeepError("conflict", "This idempotency key was already used for another message.")
    return await receive_again(runtime, conversation, earlier)


async def receive_again(runtime: Runtime, conversation: Conversation, message: Message) -> Receipt:
    """Queue a stored message again if, and only if, its turn failed."""
    if message.id in conversation.failures:
        await _check_room(runtime, conversation, message.text)
    ticket = _ticket(runtime, message)

    def requeue(current: Conversation) -> Change | None:
        if message.id not in current.failures:
            return None
        behind = sorted((*current.queue[1:], ticket), key=lambda each: each.message_id)
        failures = {id: code for id, code in current.failures.items() if id != message.id}
        return Change(replace(current, queue=(*current.queue[:1], *behind), failures=failures))

    conversation = (await runtime.ledger.update(conversation, requeue)).conversation
    return Receipt(conversation, message, ticket if ticket in conversation.queue else None)


async def _check_room(runtime: Runtime, conversation: Conversation, text: str) -> None:
    if len(conversation.queue) >= runtime.settings.queue_limit:
        raise ThreadkeepError("queue_full", runtime.say("error_queue_full"), retry_after=2)
    capped = runtime.settings.spend_cap or runtime.settings.user_spend_cap
    offered = conversation.question and conversation.question.kind == "person"
    # The way out stays open, and is free.
    if capped and not (conversation.with_person or wants_person(text) or (offered and yes_or_no(text))):
        await spend.check(runtime, conversation.user)


def _with_new_turn(conversation: Conversation, text: str) -> Conversation:
    status = "bot" if conversation.status == "resolved" else conversation.status
    title = conversation.title or transcript.title_of(text)
    return replace(conversation, status=status, title=title, turns=conversation.turns + 1)


def _ticket(runtime: Runtime, message: Message) -> Ticket:
    return Ticket(message.id, secrets.token_hex(8), now() + timedelta(seconds=runtime.settings.lease))
