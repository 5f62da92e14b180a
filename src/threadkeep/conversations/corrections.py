"""Putting right a conversation's facts, and forgetting one with all that rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from threadkeep.bot.definition import Definition, FactRule
from threadkeep.conversations import outbox, transcript
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.log import logged
from threadkeep.core.conversation import Conversation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.capture.spelling import spelling_of
from threadkeep.memory.capture.values import EMAIL, PHONE_DIGITS
from threadkeep.memory.facts import MAX_CHARACTERS, MAX_VALUES, with_fact, without_fact
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_FACTS = 100


@dataclass(frozen=True)
class Corrections:
    conversations: Conversations
    bot: Definition

    async def set_fact(
        self,
        known: Conversation,
        name: str,
        values: Sequence[str],
        *,
        by: str | None = None,
        expect: Sequence[str] | None = None,
    ) -> Conversation:
        """Set a fact or, with no values, forget it. A reply in flight starts again, and a confirmation lapses.

        What an operator (`by`) sets must fit the fact's rule, and is logged. `expect` is the values that they saw.
        """
        transcript.checked_name("fact's name", name)
        rule = self.bot.facts.get(name, FactRule())
        if len(values) > MAX_VALUES or not all(0 < len(value.strip()) <= MAX_CHARACTERS for value in values):
            limit = f"at most {MAX_VALUES} values, of 1 to {MAX_CHARACTERS} characters each"
            raise ThreadkeepError("invalid_request", f"A fact has {limit}.")
        typed = [self.bot.clean(value.strip()) for value in values]
        if by and (invalid := next((value for value in typed if not _spelled(rule, value)), None)):
            form = f" It must match {rule.pattern.pattern}." if rule.pattern else ""
            raise ThreadkeepError("invalid_request", f"“{invalid}” is not a valid {rule.label(name)}.{form}")
        new = tuple(dict.fromkeys(_spelled(rule, value) or value for value in typed))

        def change(current: Conversation) -> Change:
            state = _with_values(current, name, new, by_operator=bool(by)) if new else forget(current, name)
            if len(state.facts) > MAX_FACTS:
                raise ThreadkeepError("too_large", f"A conversation holds at most {MAX_FACTS} facts.")
            # The log names no value, so that forgetting leaves none behind.
            made = Change(_outdated(state))
            return logged(made, "set_fact" if new else "forgot_fact", by, name) if by else made

        def decide(current: Conversation) -> Change:
            fact = current.facts.get(name)
            held = fact.values if fact else ()
            if fact and fact.signed_in:
                raise ThreadkeepError(
                    "conflict", f"The {rule.label(name)} comes from the user's sign-in, so change it there."
                )
            if expect is not None and held not in (tuple(expect), new):
                since = f"is now {', '.join(held)}" if held else "has been forgotten"
                raise ThreadkeepError("conflict", f"Nothing was saved, as the {rule.label(name)} {since}.")
            return change(current)

        conversation = (await self.conversations.update(known, decide)).conversation
        if rule.remember and not new:
            await forget_elsewhere(self.conversations, known, name)
        elif rule.remember:
            async for other in each_conversation(self.conversations.store, label("user", known.user)):
                if other.id != known.id and name in other.facts and other.facts[name].values != new:
                    await self.conversations.update(other, change, renew=False)
        return conversation


def _with_values(conversation: Conversation, name: str, values: tuple[str, ...], *, by_operator: bool) -> Conversation:
    facts = with_fact(conversation.facts, name, values, None)
    if facts is not conversation.facts:
        facts = {**facts, name: replace(facts[name], corrected=by_operator)}
    return replace(conversation, facts=facts)


def _spelled(rule: FactRule, value: str) -> str | None:
    """The value as the bot would have caught it, or None if it is no such value."""
    if rule.pattern and not rule.pattern.fullmatch(value):
        bare = value.strip(' #.,"“”')
        mentions = spelling_of(rule.pattern).mentions(bare)
        return next((each.value for each in mentions if each.end - each.start == len(bare)), None)
    if rule.kind == "email":
        return value.lower() if EMAIL.fullmatch(value) else None
    return None if rule.kind == "phone" and sum(map(str.isdigit, value)) not in PHONE_DIGITS else value


def forget(conversation: Conversation, name: str) -> Conversation:
    """The conversation without the fact. An address that is forgotten gets no more email."""
    fact = conversation.facts.get(name)
    if fact and fact.value == conversation.customer.address:
        conversation = outbox.with_address(conversation, None)
    return without_fact(conversation, name)


async def forget_elsewhere(conversations: Conversations, known: Conversation, name: str) -> None:
    """Forget the fact in the user's other conversations, from which it would otherwise be remembered again."""
    async for other in each_conversation(conversations.store, label("user", known.user)):
        if other.id != known.id and name in other.facts and not other.facts[name].signed_in:
            await conversations.update(other, lambda current: Change(_outdated(forget(current, name))), renew=False)


def _outdated(conversation: Conversation) -> Conversation:
    """Have a reply in flight written again, and close an open confirmation, since a fact was changed from outside."""
    question = conversation.dialogue.question
    question = None if question and question.run else question
    return replace(conversation, version=conversation.version + 1).with_dialogue(question=question)
