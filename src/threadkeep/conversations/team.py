"""What the team does to a conversation: taking it over, replying, noting, handing it back and resolving it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import handoff, outbox, transcript, uploads
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.hand_back import HandBack
from threadkeep.conversations.handoff import Handoffs, holder
from threadkeep.conversations.log import checked_note, logged, read_log
from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import UNNAMED_OPERATOR, Conversation, LogEntry, Message, Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import decode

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
    def named(cls, name: str | None) -> "Operator":
        return cls(transcript.checked_name("operator's name", name or UNNAMED_OPERATOR))


@dataclass(frozen=True)
class TeamActions:
    conversations: Conversations
    handoffs: Handoffs
    hand_back: HandBack
    clean: Clean
    say: Wordings
    mail_delay: timedelta

    async def set_status(
        self, known: Conversation, status: Status, operator: Operator, *, tell_customer: bool = True
    ) -> Conversation:
        """Queue it, take it over, resolve it or hand it back. `tell_customer` is about a hand-back."""

        def decide(current: Conversation) -> Change | None:
            if status == "human":
                return _taking(current, operator, from_colleague=True)
            if status == current.status:
                return None
            _check(current, operator, may_override=not (operator.expects or operator.in_console))
            if status == "waiting":
                return logged(self.handoffs.queued(current, "owner"), "queued", operator.name)
            if status == "resolved":
                return logged(Change(self.handoffs.resolve(current)), "resolved", operator.name)
            change = Change(handoff.hand_back(current))
            if tell_customer and current.with_person:
                text = self.say.speaking(current.customer.language)("handed_back")
                change = transcript.append(change.conversation, "assistant", text, wording="authored")
            return logged(change, "handed_back", operator.name)

        return await self.hand_back.update(known, decide)

    async def reply(
        self,
        known: Conversation,
        operator: Operator,
        text: str,
        key: str | None = None,
        attachments: Sequence[str] = (),
    ) -> Message:
        """Answer as a person. That takes the conversation over, unless a colleague has it."""
        text = transcript.checked(text, self.clean, attachments)
        key = _key("reply", key)

        def append(current: Conversation) -> Change:
            taken = _taking(current, operator, from_colleague=False) or Change(current)
            state, attached = uploads.sent(taken.conversation, attachments, self.say, by_customer=False)
            state = _read(handoff.attended(state))
            state = handoff.with_promise(state, text) if text else state
            change = transcript.append(state, "operator", text, author=operator.name, key=key, attachments=attached)
            state = outbox.with_reply(change.conversation, change.messages[0], self.mail_delay)
            return Change(state, change.messages, taken.derived)

        return await self._send_once(known, append, key, text, operator.name)

    async def announce(self, known: Conversation, text: str, key: str | None = None) -> Message:
        """Have the bot say something unasked, whoever has the conversation."""
        text = transcript.checked(text, self.clean)
        key = _key("announcement", key)

        def append(current: Conversation) -> Change:
            # An "ok" that is meant for this message must not answer the question before it.
            question = current.dialogue.question
            question = question.lapsed() if question and question.kind != "person" else None
            state = current.with_dialogue(question=question)
            change = transcript.append(state, "assistant", text, wording="code", key=key)
            return Change(outbox.with_reply(change.conversation, change.messages[0], self.mail_delay), change.messages)

        return await self._send_once(known, append, key, text, None)

    async def mark_read(self, known: Conversation, operator: str, message_id: int) -> None:
        """Note that its operator has seen the messages up to this one. A colleague who only looks leaves it unread."""

        def decide(current: Conversation) -> Change | None:
            held = current.handoff
            seen = held and held.operator == operator and 0 < held.unread <= message_id
            return Change(_read(current)) if seen else None

        await self.conversations.update(known, decide, renew=False)

    async def add_note(self, known: Conversation, by: str, text: str) -> LogEntry:
        """Add a private note. One that is sent again, as after a lost answer, is kept once."""
        text = transcript.checked(checked_note(text), self.clean)
        for last in await read_log(self.conversations.store, known, max(0, known.review.logged - 1)):
            if (last.kind, last.by, last.text, last.after) == ("note", by, text, known.last_id):
                return last
        change = await self.conversations.update(known, lambda it: logged(Change(it), "note", by, text), renew=False)
        return decode(LogEntry, change.derived[-1].data)

    async def _send_once(
        self,
        known: Conversation,
        append: Callable[[Conversation], Change],
        key: str | None,
        text: str,
        author: str | None,
    ) -> Message:
        """Store the message, unless one with the same key is there already."""
        while True:
            earlier = await self.conversations.store.message_with_key(known, key) if key else None
            if earlier and (earlier.text, earlier.author) != (text, author):
                raise ThreadkeepError("conflict", "This idempotency key was already used for another message.")
            if earlier:
                return earlier
            if stored := await self.conversations.write(known, append(known)):
                return stored.messages[0]
            known = await self.conversations.read(None, known.id)


def _key(kind: str, key: str | None) -> str | None:
    return None if key is None else f"{kind}:{transcript.checked_name('idempotency key', key)}"


def _check(conversation: Conversation, operator: Operator, *, may_override: bool) -> None:
    colleague = holder(conversation) if holder(conversation) != operator.name else None
    stale = operator.expects and operator.expects != Expected(conversation.status, holder(conversation))
    if colleague and (stale or not may_override):
        raise ThreadkeepError("conflict", f"{colleague} has already taken this conversation.")
    if stale:
        raise ThreadkeepError("conflict", f"Nothing was done, as this conversation {_NOW[conversation.status]} now.")


def _taking(conversation: Conversation, operator: Operator, *, from_colleague: bool) -> Change | None:
    """Take it over, unless they have it already. To take it from a colleague, they must expect that very colleague."""
    colleague = holder(conversation)
    if colleague == operator.name:
        return None
    _check(conversation, operator, may_override=from_colleague and operator.expects is not None)
    taken = handoff.taken_over(conversation, operator.name, in_console=operator.in_console)
    return logged(Change(taken), "took_over", operator.name, colleague or "")


def _read(conversation: Conversation) -> Conversation:
    return replace(conversation, handoff=conversation.handoff and replace(conversation.handoff, unread=0))
