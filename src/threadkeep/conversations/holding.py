"""Who has a conversation: taking it over, replying, handing it back and resolving it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.conversations import handoff, outbox, transcript
from threadkeep.conversations.events import Draft
from threadkeep.conversations.log import logged
from threadkeep.conversations.queue import Receipt
from threadkeep.core.conversation import Conversation, Handoff, Message, Status, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.turn import answer
from threadkeep.language.cues import is_small_talk
from threadkeep.language.escalation import only_wants_person
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change, Store

PROMISES_KEPT = 4
PROMISE_CHARACTERS = 400
UNNAMED_OPERATOR = "Support"
ANSWERED_AFTERWARDS = 3
_LOOKED_BACK = 50
_NOW = {"bot": "is with the bot", "waiting": "is in the queue", "human": "is yours", "resolved": "has been resolved"}


@dataclass(frozen=True)
class Expected:
    """The state in which someone saw the conversation when they acted."""

    status: Status
    operator: str | None = None


@dataclass(frozen=True)
class Operator:
    name: str
    expects: Expected | None = None
    in_console: bool = False

    @classmethod
    def named(cls, name: str | None, expects: Expected | None = None, *, in_console: bool = False) -> "Operator":
        return cls(transcript.checked_name("operator's name", name or UNNAMED_OPERATOR), expects, in_console)


async def set_status(
    runtime: Runtime, known: Conversation, status: Status, operator: Operator, *, bot_goes_on: bool = False
) -> Conversation:
    """With `bot_goes_on`, a hand-back is told to the customer, and the bot answers what they have asked meanwhile."""
    receipts: list[Receipt] = []

    async def decide(current: Conversation) -> Change | None:
        receipts.clear()
        if status == "human":
            return _taking(current, operator, from_colleague=True)
        if status == current.status:
            return None
        _check(current, operator, may_override=not (operator.expects or operator.in_console))
        if status == "waiting":
            return logged(queued(runtime, current, "owner"), "queued", operator.name)
        if status == "resolved":
            return logged(Change(runtime.handoffs.resolve(current)), "resolved", operator.name)
        change = Change(handoff.hand_back(current))
        if bot_goes_on and current.with_person:
            receipts.extend(runtime.queue.receipts(current, await _unanswered(runtime.store, current)))
            change = _back_with_the_bot(runtime, change.conversation, receipts)
        return logged(change, "handed_back", operator.name)

    conversation = (await _update(runtime, known, decide)).conversation
    for receipt in receipts:
        runtime.start_turn(answer(runtime, replace(receipt, conversation=conversation), Draft(None)))
    return conversation


async def reply_as(
    runtime: Runtime, known: Conversation, operator: Operator, text: str, key: str | None = None
) -> Message:
    """Replying takes the conversation over, unless a colleague has it. With the same `key`, it is stored once."""
    text = transcript.checked(text, runtime.bot.clean)
    key = key if key is None else f"reply:{transcript.checked_name('idempotency key', key)}"
    sent: Message | None = None

    async def decide(current: Conversation) -> Change | None:
        nonlocal sent
        if sent := await _sent_before(runtime.store, current, key, text, operator.name):
            return None
        taken = _taking(current, operator, from_colleague=False) or Change(current)
        state = with_promise(_read(handoff.attended(taken.conversation)), text)
        change = transcript.append(state, "operator", text, author=operator.name, key=key)
        state, sent = change.conversation, change.messages[0]
        if state.customer.address:
            state = outbox.with_reply(state, sent, timedelta(seconds=runtime.settings.mail_delay))
        return Change(state, change.messages, taken.derived)

    await _update(runtime, known, decide)
    assert sent
    return sent


async def announce(runtime: Runtime, known: Conversation, text: str, key: str | None = None) -> Message:
    """Have the bot say something unasked, whoever has the conversation. With the same `key`, it is stored once."""
    text = transcript.checked(text, runtime.bot.clean)
    key = key if key is None else f"announcement:{transcript.checked_name('idempotency key', key)}"
    sent: Message | None = None

    async def decide(current: Conversation) -> Change | None:
        nonlocal sent
        if sent := await _sent_before(runtime.store, current, key, text, None):
            return None
        # An "ok" that is meant for this message must not answer the question before it.
        question = current.dialogue.question
        question = replace(question, run=None) if question and question.kind != "person" else None
        change = transcript.append(current.with_dialogue(question=question), "assistant", text, wording="code", key=key)
        sent = change.messages[0]
        return change

    await _update(runtime, known, decide)
    assert sent
    return sent


async def mark_read(runtime: Runtime, known: Conversation, operator: str, message_id: int) -> Conversation:
    """A colleague who only looks leaves it unread."""

    def decide(current: Conversation) -> Change | None:
        held = current.handoff
        return Change(_read(current)) if held and held.operator == operator and 0 < held.unread <= message_id else None

    return (await runtime.conversations.update(known, decide, renew=False)).conversation


def queued(runtime: Runtime, conversation: Conversation, reason: str, opening: str = "") -> Change:
    waiting, notice = runtime.handoffs.hand_over(conversation, reason)
    return transcript.append(waiting, "assistant", f"{opening} {notice}".strip(), wording="authored")


def taken_over(conversation: Conversation, operator: str, *, in_console: bool = False) -> Conversation:
    taken = handoff.moved(conversation, "human")
    request = taken.handoff or Handoff("owner", now())
    request = replace(request, operator=operator, in_console=in_console, taken_from=holder(conversation))
    return replace(taken, handoff=request).with_review(
        handoffs=conversation.review.handoffs + (conversation.handoff is None)
    )


def with_promise(conversation: Conversation, text: str) -> Conversation:
    return conversation.with_memory(
        promises=(*conversation.memory.promises, text[:PROMISE_CHARACTERS])[-PROMISES_KEPT:]
    )


def holder(conversation: Conversation) -> str | None:
    return conversation.handoff.operator if conversation.status == "human" and conversation.handoff else None


async def _update(
    runtime: Runtime, known: Conversation, decide: Callable[[Conversation], Awaitable[Change | None]]
) -> Change:
    """Like `Conversations.update`, for a decision that has to read the transcript."""
    while change := await decide(known):
        if stored := await runtime.conversations.write(known, change):
            return stored
        known = await runtime.conversations.read(None, known.id)
    return Change(known)


async def _sent_before(
    store: Store, conversation: Conversation, key: str | None, text: str, author: str | None
) -> Message | None:
    sent = await store.message_with_key(conversation, key) if key else None
    if sent and (sent.text, sent.author) != (text, author):
        raise ThreadkeepError("conflict", "This idempotency key was already used for another message.")
    return sent


def _check(conversation: Conversation, operator: Operator, *, may_override: bool) -> None:
    colleague = holder(conversation) if holder(conversation) != operator.name else None
    stale = operator.expects and operator.expects != Expected(conversation.status, holder(conversation))
    if colleague and (stale or not may_override):
        raise ThreadkeepError("conflict", f"{colleague} has already taken this conversation.")
    if stale:
        raise ThreadkeepError("conflict", f"Nothing was done, as this conversation {_NOW[conversation.status]} now.")


def _taking(conversation: Conversation, operator: Operator, *, from_colleague: bool) -> Change | None:
    """None if they have it already. To take it from a colleague, they must expect that very colleague to have it."""
    if (colleague := holder(conversation)) == operator.name:
        return None
    _check(conversation, operator, may_override=from_colleague and operator.expects is not None)
    taken = taken_over(conversation, operator.name, in_console=operator.in_console)
    return logged(Change(taken), "took_over", operator.name, colleague or "")


def _read(conversation: Conversation) -> Conversation:
    return replace(conversation, handoff=conversation.handoff and replace(conversation.handoff, unread=0))


async def _unanswered(store: Store, conversation: Conversation) -> list[Message]:
    """The last things that the customer asked since anyone answered, apart from those that still await their turn."""
    waiting, found = {ticket.message_id for ticket in conversation.inbox.queue}, list[Message]()
    for message in reversed(
        await store.messages(conversation, max(0, conversation.last_id - _LOOKED_BACK), _LOOKED_BACK)
    ):
        if message.reply_to and message.wording == "code":  # A hook has answered that one message.
            waiting.update(message.burst or (message.reply_to,))
        elif message.role == "operator" or message.reply_to:
            break
        asks = not (message.answers or is_small_talk(message.text) or only_wants_person(message.text))
        if message.role == "user" and asks and message.id not in waiting:
            found.append(message)
    return found[:ANSWERED_AFTERWARDS][::-1]


def _back_with_the_bot(runtime: Runtime, conversation: Conversation, receipts: list[Receipt]) -> Change:
    """The mood of those messages is not counted, or it would hand the conversation straight over again."""
    tickets = {receipt.message.id: receipt.ticket for receipt in receipts if receipt.ticket}
    state = conversation.with_inbox(
        queue=(*conversation.inbox.queue, *tickets.values()),
        failures={id: code for id, code in conversation.inbox.failures.items() if id not in tickets},
    ).with_dialogue(triggers=replace(conversation.dialogue.triggers, through=conversation.last_id))
    return transcript.append(
        state, "assistant", runtime.say.speaking(state.customer.language)("handed_back"), wording="authored"
    )
