"""Putting right what a conversation holds: its facts, and changes whose outcome is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from threadkeep.bot.definition import Definition, FactRule
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import transcript
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.forgetting import corrected, forget, forget_elsewhere
from threadkeep.conversations.log import checked_note, logged
from threadkeep.core.conversation import Conversation, ToolRun, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.capture.spelling import spelling_of
from threadkeep.memory.capture.values import EMAIL
from threadkeep.memory.facts import MAX_CHARACTERS, MAX_VALUES, with_fact
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_FACTS = 100
BACKEND = "Backend"
"""Who the log says has settled a change by its key."""
_PHONE_DIGITS = range(7, 16)


@dataclass(frozen=True)
class Corrections:
    conversations: Conversations
    bot: Definition
    say: Wordings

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

    async def set_outcome(
        self, known: Conversation, message_id: int, by: str, *, happened: bool, note: str = ""
    ) -> Conversation:
        """Say how the change that a message agreed to came out. One that did not happen may be asked for again."""
        note = self.bot.clean(checked_note(note).strip())

        def decide(current: Conversation) -> Change:
            open_ = (run for run in current.dialogue.runs if run.in_doubt)
            if not (run := next((run for run in open_ if run.message_id == message_id), None)):
                raise ThreadkeepError("conflict", "That change is not in doubt. A colleague may have settled it.")
            return self._with_outcome(current, run, by, happened, note)

        return (await self.conversations.update(known, decide, renew=False)).conversation

    async def set_outcome_by_key(self, key: str, *, happened: bool, note: str = "") -> Conversation:
        """Say how a change came out, by its tool's key, and return the conversation that last tried it.

        It may be said again, or put right.
        """
        note = self.bot.clean(checked_note(note).strip())
        first = await self.conversations.find(None, key.partition("-")[0])
        theirs = (
            [each async for each in each_conversation(self.conversations.store, label("user", first.user))]
            if first
            else []
        )
        if not (attempts := [(run.at or now(), it) for it in theirs for run in it.dialogue.runs if run.key == key]):
            raise ThreadkeepError("not_found", "No change has that key.")

        def decide(current: Conversation) -> Change | None:
            run = [each for each in current.dialogue.runs if each.key == key][-1]
            agrees = run.outcome != "unknown" and happened == (run.outcome == "ok")
            return None if agrees else self._with_outcome(current, run, BACKEND, happened, note)

        last = max(attempts, key=itemgetter(0))[1]
        return (await self.conversations.update(last, decide, renew=False)).conversation

    def _with_outcome(self, current: Conversation, run: ToolRun, by: str, happened: bool, note: str) -> Change:
        if run.outcome == "unknown" and current.is_queued(run.message_id):
            raise ThreadkeepError("conflict", "That change is still running.")
        told = self.say.speaking(current.customer.language)("done" if happened else "tool_failed")
        settled = replace(run, outcome="ok" if happened else "failed", result=told, undone=run.outcome == "ok")
        settled = replace(settled, data=None, worded=False, whole_in=None)
        state = current.with_dialogue(runs=tuple(settled if each is run else each for each in current.dialogue.runs))
        text = f"{run.tool} {'went through' if happened else 'did not happen'}. {note}"
        return logged(Change(state), "settled", by, text.strip())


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
