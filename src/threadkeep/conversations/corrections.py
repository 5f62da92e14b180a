"""Putting right a conversation's facts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from threadkeep.bot.definition import Definition, FactRule
from threadkeep.conversations import transcript
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.forgetting import corrected, forget, forget_elsewhere
from threadkeep.conversations.log import logged
from threadkeep.core.conversation import Conversation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.capture.spelling import spelling_of
from threadkeep.memory.capture.values import EMAIL
from threadkeep.memory.facts import MAX_CHARACTERS, MAX_VALUES, with_fact
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_FACTS = 100
_PHONE_DIGITS = range(7, 16)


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
            made = Change(corrected(state))
            return logged(made, "set_fact" if new else "forgot_fact", by, name) if by else made

        def decide(current: Conversation) -> Change:
            held = fact.values if (fact := current.facts.get(name)) else ()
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
        mentions = spelling_of(rule.pattern).mentions(bare := value.strip(' #.,"“”'))
        return next((each.value for each in mentions if each.end - each.start == len(bare)), None)
    if rule.kind == "email":
        return value.lower() if EMAIL.fullmatch(value) else None
    return None if rule.kind == "phone" and sum(map(str.isdigit, value)) not in _PHONE_DIGITS else value
