"""Changing a conversation from outside a turn: its status, facts, reply address and user, and operators' replies."""

import re
from dataclasses import replace
from datetime import timedelta

from threadkeep import telemetry
from threadkeep.conversation import Conversation, Handoff, Message, Question, Status, now
from threadkeep.conversations import handoff, outbox, transcript
from threadkeep.conversations.forgetting import corrected, forget, forget_elsewhere
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.facts import MAX_CHARACTERS, with_fact
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_FACTS = 100
PROMISES_KEPT = 4
PROMISE_CHARACTERS = 400
UNNAMED_OPERATOR = "Support"
MAX_ADDRESS_CHARACTERS = 254
_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)+")


async def set_status(runtime: Runtime, known: Conversation, status: Status, operator: str | None) -> Conversation:
    """The owner's way: any status, from any other."""
    name = transcript.checked_name("operator's name", operator or UNNAMED_OPERATOR)

    def decide(current: Conversation) -> Change | None:
        if status == "human":
            return Change(_taken_over(current, name))
        if status == current.status:
            return None
        if status == "waiting":
            return _queued(runtime, current, "owner")
        return Change(runtime.handoffs.resolve(current) if status == "resolved" else handoff.hand_back(current))

    return (await runtime.conversations.update(known, decide)).conversation


async def ask_for_person(runtime: Runtime, known: Conversation) -> Conversation:
    if not runtime.bot.handoff:
        raise ThreadkeepError("conflict", runtime.say("nobody"))
    change = await runtime.conversations.update(
        known, lambda it: None if it.with_person else _queued(runtime, it, "button")
    )
    telemetry.HANDOFFS.labels("button").inc(len(change.messages))
    return change.conversation


async def withdraw(runtime: Runtime, known: Conversation) -> Conversation:
    """The user leaves the queue and goes back to the bot."""

    def decide(current: Conversation) -> Change | None:
        if current.status == "human":
            raise ThreadkeepError("conflict", "A person has already joined this conversation.")
        if current.status != "waiting":
            return None
        return transcript.append(
            handoff.hand_back(current), "assistant", runtime.say("back_with_bot"), wording="authored"
        )

    return (await runtime.conversations.update(known, decide)).conversation


async def stop(runtime: Runtime, known: Conversation) -> Conversation:
    """Have every message that awaits a reply do without the model, on whichever worker it is."""

    def decide(current: Conversation) -> Change | None:
        queue = tuple(replace(ticket, stopped=True) for ticket in current.queue)
        return None if queue == current.queue else Change(replace(current, queue=queue))

    return (await runtime.conversations.update(known, decide)).conversation


async def not_helped(runtime: Runtime, known: Conversation) -> Conversation:
    def decide(current: Conversation) -> Change | None:
        if current.with_person or (current.question and current.question.kind != "fact"):
            return None
        text = runtime.say("not_helped")
        if runtime.bot.handoff:
            text += " " + runtime.say("offer_person")
            current = replace(current, question=Question("person", asked_in=current.last_id + 1))
        return transcript.append(replace(current, status="bot"), "assistant", text, wording="authored")

    return (await runtime.conversations.update(known, decide)).conversation


async def reply_as(runtime: Runtime, known: Conversation, operator: str | None, text: str) -> Message:
    """Replying takes the conversation over, unless another operator has it."""
    name = transcript.checked_name("operator's name", operator or UNNAMED_OPERATOR)
    text = transcript.checked(text, runtime.bot.clean)

    def decide(current: Conversation) -> Change:
        promises = (*current.promises, text[:PROMISE_CHARACTERS])[-PROMISES_KEPT:]
        current = replace(handoff.attended(_taken_over(current, name)), promises=promises)
        change = transcript.append(current, "operator", text, author=name)
        if not current.address:
            return change
        delay = timedelta(seconds=runtime.settings.mail_delay)
        return replace(change, conversation=outbox.with_reply(change.conversation, change.messages[0], delay))

    return (await runtime.conversations.update(known, decide)).messages[0]


async def set_address(
    runtime: Runtime, known: Conversation, address: str | None, page: str | None = None
) -> Conversation:
    """None withdraws the address, and with it any email that has yet to go."""
    if address is not None:
        if not runtime.settings.smtp_url:
            raise ThreadkeepError("conflict", "This chat cannot send email.")
        if len(address := address.strip()) > MAX_ADDRESS_CHARACTERS or not _ADDRESS.fullmatch(address):
            raise ThreadkeepError("invalid_request", "Enter one email address, such as name@example.com.")

    def decide(current: Conversation) -> Change:
        return Change(outbox.with_address(replace(current, page=page or current.page), address))

    return (await runtime.conversations.update(known, decide)).conversation


async def mark_seen(runtime: Runtime, known: Conversation, message_id: int) -> Conversation:
    def decide(current: Conversation) -> Change | None:
        seen = outbox.seen_through(current, message_id)
        return None if seen == current else Change(seen)

    return (await runtime.conversations.update(known, decide, renew=False)).conversation


async def move_conversations(runtime: Runtime, guest: str, user: str) -> int:
    """Give a guest's conversations to an account, each as it stands, and count them."""
    moved = 0
    async for each in each_conversation(runtime.store, label("user", guest)):
        await runtime.conversations.update(each, lambda current: Change(replace(current, user=user)), renew=False)
        moved += 1
    return moved


async def set_fact(runtime: Runtime, known: Conversation, name: str, value: str | None) -> Conversation:
    """None forgets the fact. Either way, a reply in flight is written again and an open confirmation lapses."""
    transcript.checked_name("fact's name", name)
    if value is not None and not 0 < len(value.strip()) <= MAX_CHARACTERS:
        raise ThreadkeepError("invalid_request", f"A fact's value must be 1 to {MAX_CHARACTERS} characters.")

    def decide(current: Conversation) -> Change:
        if value is None:
            return Change(corrected(forget(current, name)))
        if len(facts := with_fact(current.facts, name, (runtime.bot.clean(value.strip()),), None)) > MAX_FACTS:
            raise ThreadkeepError("too_large", f"A conversation holds at most {MAX_FACTS} facts.")
        return Change(corrected(replace(current, facts=facts)))

    if value is None and name in runtime.bot.facts and runtime.bot.facts[name].remember:
        await forget_elsewhere(runtime.conversations, known, name)
    return (await runtime.conversations.update(known, decide)).conversation


def _queued(runtime: Runtime, conversation: Conversation, reason: str) -> Change:
    waiting, notice = runtime.handoffs.hand_over(conversation, reason)
    return transcript.append(waiting, "assistant", notice, wording="authored")


def _taken_over(conversation: Conversation, operator: str) -> Conversation:
    request = conversation.handoff or Handoff("owner", now())
    if conversation.status == "human":
        if request.operator != operator:
            raise ThreadkeepError("conflict", f"{request.operator} has already taken this conversation.")
        return conversation
    handoffs = conversation.handoffs + (conversation.handoff is None)
    return replace(handoff.moved(conversation, "human"), handoff=replace(request, operator=operator), handoffs=handoffs)
