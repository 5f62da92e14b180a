"""What a user does to a conversation outside a turn."""

import re
from dataclasses import replace

from threadkeep.conversations import handoff, outbox, transcript
from threadkeep.conversations.attributes import Values
from threadkeep.conversations.holding import queued
from threadkeep.conversations.log import logged
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Problem, Question, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.commit import with_problems
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_ADDRESS_CHARACTERS = 254
_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)+")


async def ask_for_person(runtime: Runtime, known: Conversation) -> Conversation:
    if not runtime.bot.handoff:
        raise ThreadkeepError("conflict", runtime.say.speaking(known.customer.language)("nobody"))
    change = await runtime.conversations.update(
        known, lambda it: None if it.with_person else queued(runtime, it, "button")
    )
    telemetry.HANDOFFS.labels("button").inc(len(change.messages))
    return change.conversation


async def resolve(runtime: Runtime, known: Conversation) -> Conversation:
    def decide(current: Conversation) -> Change | None:
        if current.status == "resolved":
            return None
        return logged(Change(runtime.handoffs.resolve(current.with_customer(emailed=False))), "resolved", None)

    return (await runtime.conversations.update(known, decide)).conversation


async def withdraw(runtime: Runtime, known: Conversation) -> Conversation:
    """The user leaves the queue and goes back to the bot."""

    def decide(current: Conversation) -> Change | None:
        if current.status == "human":
            raise ThreadkeepError("conflict", "A person has already joined this conversation.")
        if current.status != "waiting":
            return None
        return transcript.append(
            handoff.hand_back(current),
            "assistant",
            runtime.say.speaking(current.customer.language)("back_with_bot"),
            wording="authored",
        )

    return (await runtime.conversations.update(known, decide)).conversation


async def stop(runtime: Runtime, known: Conversation) -> Conversation:
    """Have every message that awaits a reply do without the model, on whichever worker it is."""

    def decide(current: Conversation) -> Change | None:
        queue = tuple(replace(ticket, stopped=True) for ticket in current.inbox.queue)
        return None if queue == current.inbox.queue else Change(current.with_inbox(queue=queue))

    return (await runtime.conversations.update(known, decide)).conversation


async def not_helped(runtime: Runtime, known: Conversation) -> Conversation:
    """It is noted against the bot's last reply, even when there is nothing to say to it."""
    recent = await runtime.store.messages(known, max(0, known.last_id - 10), 10)
    asked = [message.reply_to for message in recent if message.reply_to][-1:]

    def decide(current: Conversation) -> Change:
        current = with_problems(current, [Problem("not_helped", id, now()) for id in asked])
        if current.with_person or (current.dialogue.question and current.dialogue.question.kind != "fact"):
            return Change(current)
        say = runtime.say.speaking(current.customer.language)
        text = say("not_helped")
        if runtime.bot.handoff:
            text += " " + say("offer_person")
            current = current.with_dialogue(question=Question("person", asked_in=current.last_id + 1))
        return transcript.append(replace(current, status="bot"), "assistant", text, wording="authored")

    return (await runtime.conversations.update(known, decide)).conversation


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
        return Change(outbox.with_address(current.with_customer(page=page or current.customer.page), address))

    return (await runtime.conversations.update(known, decide)).conversation


async def set_attributes(runtime: Runtime, known: Conversation, attributes: Values) -> Conversation:
    apply = await runtime.attributes.given(attributes)

    def decide(current: Conversation) -> Change | None:
        return None if (changed := apply(current)) is current else Change(changed)

    return (await runtime.conversations.update(known, decide, renew=False)).conversation


async def mark_seen(runtime: Runtime, known: Conversation, message_id: int) -> Conversation:
    def decide(current: Conversation) -> Change | None:
        seen = outbox.seen_through(current, message_id)
        return None if seen == current else Change(seen)

    return (await runtime.conversations.update(known, decide, renew=False)).conversation


async def move_conversations(runtime: Runtime, guest: str, user: str) -> int:
    """Give a guest's conversations to an account, and count them.

    The address for replies is dropped, since nothing shows that the account's holder is the one who reads it.
    """

    def move(current: Conversation) -> Change:
        return Change(outbox.with_address(replace(current, user=user), None))

    moved = 0
    async for each in each_conversation(runtime.store, label("user", guest)):
        await runtime.conversations.update(each, move, renew=False)
        moved += 1
    return moved
