"""The one write that ends a turn, as a pure function of the conversation as it then stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from threadkeep.bot.config import BotConfig
from threadkeep.conversations import outbox, transcript
from threadkeep.conversations.forgetting import forget
from threadkeep.conversations.handoff import Handoffs, hand_back
from threadkeep.conversations.problems import with_problems
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.core.conversation import OTHER, Conversation, Option, Problem, Question, Trace, Usage, now
from threadkeep.engine import offers
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import HandOver, LeaveAddress, LeaveQueue
from threadkeep.engine.reply import Reply
from threadkeep.language.cues import is_small_talk
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.records import encode, label

Ending = HandOver | LeaveQueue | LeaveAddress
"""The moves that are carried out by this write, because they owe notices."""


@dataclass(frozen=True)
class Answered:
    begun: Conversation
    """The conversation as it was stored when the turn began."""
    incoming: Incoming
    state: Conversation
    reply: Reply
    trace: Trace
    window_start: int
    ending: Ending | None
    rules: str = ""
    """The instructions that a model was given, if one was asked."""
    rewritten: str | None = None
    """What the bot's `on_reply` gave in place of the whole text."""
    failed_hooks: Sequence[str] = ()

    def applied(self, current: Conversation, handoffs: Handoffs) -> Change:
        message, say = self.incoming.message, self.incoming.config.say
        state = _learned(current, self.begun, self.state, self.trace.usage)
        state = state.with_memory(window_start=max(state.memory.window_start, self.window_start))
        state = with_problems(state, list(self._problems()))
        if current.with_person and not (self.ending or self.reply.kind):
            return Change(state)
        state = state.with_dialogue(
            tasks=self.state.dialogue.tasks,
            question=self.state.dialogue.question,
            triggers=self.state.dialogue.triggers,
        )
        state = with_runs(state, [slim(run, state.last_id + 1) for run in self.trace.runs])
        match self.ending:
            case HandOver(reason):
                state, notice = handoffs.hand_over(state, reason)
                plan, text = "hand_over", self.reply.followed_by(notice)
            case LeaveQueue():
                state, plan, text = hand_back(state), "withdraw", say("back_with_bot")
            case LeaveAddress(address):
                state, plan, text = outbox.with_address(state, address), "say", say("address_noted", address=address)
            case None:
                state, plan, text = self._with_question(state, current)
        sources, options = self.reply.sources, self._options(state)
        if self.rewritten is not None:
            sources, options = (sources, options) if text in self.rewritten else ((), ())
            state, text = self._as_asked_in(self.rewritten, state), self.rewritten
        details = {"sources": sources, "wording": self.reply.wording, "burst": message.burst, "options": options}
        change = transcript.append(state, "assistant", text, reply_to=message.id, **details)
        state = change.conversation
        derived = [Derived("trace", state.last_id, encode(replace(self.trace, plan=plan)))]
        if self.rules and (digest := label("rules", self.rules)[-12:]) != state.memory.rules_digest:
            state = state.with_memory(rules_digest=digest)
            derived.append(Derived("rules", state.last_id, self.rules.encode()))
        return Change(state, change.messages, derived)

    def _with_question(self, state: Conversation, current: Conversation) -> tuple[Conversation, str, str]:
        """Code writes the question that a yes will answer, and it always comes last."""
        config, reply, offered = self.incoming.config, self.reply, self.state.dialogue.question
        state = offers.after_reply(config.definition.handoff, state, missed=reply.missed)
        plan, text = reply.kind or "say", reply.followed_by()
        if not (question := state.dialogue.question):
            # A message that was written before the open question, and changes nothing, must not close it.
            unseen = current.dialogue.question
            if unseen and unseen.asked_in > self.incoming.message.id and not self.incoming.captured:
                state = state.with_dialogue(question=replace(unseen, run=None), topic=current.dialogue.topic)
            return state, plan, text or config.say("noted")
        if question.kind == "confirm":
            plan, text = "confirm", reply.followed_by(question.text)
        elif question.kind == "person":
            joint = " " if offered and offered.kind == "person" else "\n\n"
            text = f"{text}{joint}{config.say('offer_person')}".strip()
        return state.with_dialogue(question=replace(question, asked_in=state.last_id + 1)), plan, text

    def _options(self, state: Conversation) -> tuple[Option, ...]:
        """None beside a question with buttons of its own, or if two results use one label for two things."""
        options = tuple(dict.fromkeys(option for run in self.trace.runs for option in run.options))
        asking = state.dialogue.question and state.dialogue.question.kind != "fact"
        return () if asking or self.ending or len({it.label for it in options}) < len(options) else options

    def _as_asked_in(self, text: str, state: Conversation) -> Conversation:
        """A yes must not answer a question that the customer was never shown."""
        if not (question := state.dialogue.question) or question.kind == "fact" or question.asked_in <= state.last_id:
            return state
        asked = question.text or self.incoming.config.say("offer_person")
        return state if asked in text else state.with_dialogue(question=None)

    def _problems(self) -> Iterator[Problem]:
        id, trace = self.incoming.message.id, self.trace
        if self.reply.wording == "outage":
            yield Problem("outage", id, trace.at)
        elif self._is_unmatched():
            yield Problem("unanswered", id, trace.at)
        for violation in trace.violations[:1]:
            yield Problem("stopped", id, trace.at, f"{violation.rule}: {violation.words[:80]}".strip(": "))
        if failed := dict.fromkeys((*(run.tool for run in trace.runs if run.outcome == "failed"), *self.failed_hooks)):
            yield Problem("tool_failed", id, trace.at, ", ".join(failed))

    def _is_unmatched(self) -> bool:
        """Whether the bot had no answer, or had intents and none fitted."""
        incoming, kind = self.incoming, self.reply.kind
        just_talk = (
            kind == "talk" and self.state.intent == OTHER and not (incoming.captured or self.state.dialogue.question)
        )
        has_intents = bool(incoming.config.definition.intents)
        return kind == "unsure" or (just_talk and has_intents and not is_small_talk(incoming.message.text))


@dataclass(frozen=True)
class Failure:
    """A failed turn keeps the message, its facts and its place in the count."""

    config: BotConfig
    message_ids: tuple[int, ...]
    code: str
    begun: Conversation
    understood: Conversation | None
    usage: Usage

    def applied(self, current: Conversation) -> Conversation:
        fresh = self.understood if self.understood and self.understood.version == current.version else None
        state = _learned(current, self.begun, fresh, self.usage) if fresh else current
        triggers = replace((fresh or state).dialogue.triggers, misses=state.dialogue.triggers.misses + 1)
        rules, confirming = (
            self.config.definition.handoff,
            state.dialogue.question and state.dialogue.question.kind == "confirm",
        )
        offer = rules and not confirming and (self.code == "internal" or offers.keeps_missing(rules, triggers))
        question = (
            Question("person", asked_in=state.last_id) if offer and state.status == "bot" else state.dialogue.question
        )
        failures = {**state.inbox.failures, **dict.fromkeys(self.message_ids, self.code)}
        state = with_problems(state, [Problem("outage", self.message_ids[-1], now(), self.code)])
        return state.with_dialogue(triggers=triggers, question=question).with_inbox(failures=failures)


def _learned(current: Conversation, begun: Conversation, state: Conversation, usage: Usage) -> Conversation:
    """Only what this turn changed is taken from its state; upkeep and new messages may have written meanwhile."""
    for name in begun.facts.keys() - state.facts.keys():
        current = forget(current, name)
    facts = {name: fact for name, fact in state.facts.items() if begun.facts.get(name) is not fact}
    return (
        replace(current, facts={**current.facts, **facts}, intent=state.intent, usage=current.usage + usage)
        .with_review(
            intents=tuple(dict.fromkeys((*current.review.intents, state.intent or OTHER))),
            last={**current.review.last, f"intent:{state.intent or OTHER}": now()},
        )
        .with_dialogue(topic=state.dialogue.topic)
    )
