"""The one write that ends a turn, as a pure function of the conversation as it then stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

from threadkeep.bot.config import BotConfig
from threadkeep.conversations import bursts, outbox, transcript
from threadkeep.conversations.corrections import forget
from threadkeep.conversations.handoff import Handoffs, hand_back
from threadkeep.conversations.problems import with_problems
from threadkeep.conversations.runs import with_runs_of_turn
from threadkeep.conversations.spend import Meter
from threadkeep.core.conversation import OTHER, Conversation, Message, Option, Problem, Question, Trace, Usage, now
from threadkeep.engine import offers
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Ending, HandOver, LeaveAddress, LeaveQueue
from threadkeep.engine.reply import Reply
from threadkeep.memory.context import Context
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.records import encode


@dataclass(frozen=True)
class Answered:
    """All that a turn has to store, once its moves have been made."""

    begun: Conversation
    """The conversation as it was stored when the turn began."""
    incoming: Incoming
    state: Conversation
    reply: Reply
    trace: Trace
    context: Context
    ending: Ending | None
    rewritten: str | None = None
    """What the bot's `on_reply` gave in place of the whole text."""
    failed_hooks: Sequence[str] = ()

    @classmethod
    def of(cls, attempt: Attempt, meter: Meter) -> Self:
        state = attempt.state
        incoming = attempt.incoming
        context = attempt.context
        context.add_runs(state)
        trace = Trace(
            at=incoming.at,
            intent=state.intent or OTHER,
            model=attempt.calls.model.name if attempt.calls.was_called else None,
            budget=context.prefix.budget.total,
            summary_through=state.summary.through,
            runs=tuple(run for run in state.dialogue.runs if run.message_id == incoming.message.id),
            violations=tuple(replace(each, words=each.words[:400]) for each in attempt.violations),
            usage=meter.usage,
            calls=tuple(meter.calls),
            moves=tuple(attempt.moves),
            facts=tuple(incoming.conversation.facts),
            guidance_version=incoming.config.guidance_version,
        )
        prompt = context.sent
        if prompt:
            shown = {note.text for note in prompt.every_note() if note.kind == "articles"}
            passages = (each for each in attempt.passages if any(each.text in text for text in shown))
            trace = replace(
                trace,
                parts=prompt.parts,
                window_start=context.marks.window_start,
                marks=context.marks,
                rounds_sent=len(prompt.log.rounds),
                recalled=context.quotes,
                passages=tuple({each.text: each for each in passages}.values()),
                promises=attempt.begun.memory.promises,
                tools=tuple(tool.name for tool in prompt.prefix.tools),
                window_end=attempt.begun.last_id,
                left_out=tuple(ticket.message_id for ticket in attempt.begun.inbox.queue[1:]),
            )
        return cls(attempt.begun, incoming, state, attempt.reply, trace, context, attempt.ending)

    def applied(self, current: Conversation, handoffs: Handoffs) -> Change:
        """The write, given the conversation as it now stands. It is worked out again if another write comes first."""
        message = self.incoming.message
        state = _learned(current, self.begun, self.state, self.trace.usage)
        state = with_problems(state, list(self._problems()))
        if current.with_person and not (self.ending or self.reply.kind):
            return Change(state)
        state = state.with_dialogue(
            tasks=self.state.dialogue.tasks,
            question=self.state.dialogue.question,
            procedure=self.state.dialogue.procedure,
            triggers=self.state.dialogue.triggers,
        )
        state = with_runs_of_turn(state, self.trace.runs, state.last_id + 1)
        state, plan, text = self._ended(state, current, handoffs)
        if message.is_news and not text:
            return Change(state)
        sources = self.reply.sources
        options = self._options(state)
        if self.rewritten is not None:
            if text not in self.rewritten:
                sources = options = ()
            text = self.rewritten
            state = self._as_asked_in(text, state)
        details = {"sources": sources, "wording": self.reply.wording, "burst": message.burst, "options": options}
        change = transcript.append(state, "assistant", text, reply_to=message.id, news_of=message.news_of, **details)
        if message.is_news:
            delay = timedelta(seconds=handoffs.settings.mail_delay)
            change = replace(change, conversation=outbox.with_reply(change.conversation, change.messages[0], delay))
        reply_id = change.conversation.last_id
        state, derived = self.context.stored(change.conversation, reply_id)
        trace = Derived("trace", reply_id, encode(replace(self.trace, plan=plan)))
        return Change(state, change.messages, [trace, *derived])

    def _ended(self, state: Conversation, current: Conversation, handoffs: Handoffs) -> tuple[Conversation, str, str]:
        """The state after the turn's ending, what the inspector calls the reply, and the reply's whole text."""
        say = self.incoming.config.say
        match self.ending:
            case HandOver(reason):
                state, notice = handoffs.hand_over(state, reason)
                return state, "hand_over", self.reply.followed_by(notice)
            case LeaveQueue():
                return hand_back(state), "withdraw", say("back_with_bot")
            case LeaveAddress(address):
                return outbox.with_address(state, address), "say", say("address_noted", address=address)
        return self._with_question(state, current)

    def _with_question(self, state: Conversation, current: Conversation) -> tuple[Conversation, str, str]:
        """The same where the bot keeps the conversation. The question that a yes will answer always comes last."""
        config = self.incoming.config
        message = self.incoming.message
        reply = self.reply
        state = offers.after_reply(config.definition.handoff, state, missed=reply.missed)
        plan = reply.kind or "say"
        text = reply.followed_by()
        if message.is_news and state.dialogue.asks("person") and current.dialogue.asks("confirm"):
            state = state.with_dialogue(question=None)  # The yes to the confirmation may be on its way.
        question = state.dialogue.question
        unseen = current.dialogue.question
        if not question:
            # A message that was written before the open question, and changes nothing, must not close it.
            # Nor must news. After either, a yes has the question asked again.
            is_kept = unseen and (unseen.kind != "person" if message.is_news else unseen.asked_in > message.id)
            if unseen and is_kept and not self.incoming.captured:
                state = state.with_dialogue(question=unseen.lapsed(), topic=current.dialogue.topic)
            return state, plan, text or ("" if message.is_news else config.say("noted"))
        if question.kind == "confirm":
            plan, text = "confirm", reply.followed_by(question.text)
        elif question.kind == "person":
            joint = " " if self.state.dialogue.asks("person") else "\n\n"
            text = f"{text}{joint}{config.say('offer_person')}".strip()
        return state.with_dialogue(question=replace(question, asked_in=state.last_id + 1)), plan, text

    def _options(self, state: Conversation) -> tuple[Option, ...]:
        """The tools' options. There are none beside a yes or no question, or if one label stands for two things."""
        options = tuple(dict.fromkeys(option for run in self.trace.runs for option in run.options))
        asking = state.dialogue.asks("confirm", "person")
        return () if asking or self.ending or len({it.label for it in options}) < len(options) else options

    def _as_asked_in(self, text: str, state: Conversation) -> Conversation:
        """Close this turn's question if the text lacks it. A yes must not answer what the customer was never shown."""
        question = state.dialogue.question
        if not question or question.kind == "fact" or question.asked_in <= state.last_id:
            return state
        asked = question.text or self.incoming.config.say("offer_person")
        return state if asked in text else state.with_dialogue(question=None)

    def _problems(self) -> Iterator[Problem]:
        id = self.incoming.message.id
        trace = self.trace
        if self.reply.wording == "outage":
            yield Problem("outage", id, trace.at)
        elif self.reply.kind == "unsure":
            yield Problem("unanswered", id, trace.at)
        for violation in trace.violations[:1]:
            yield Problem("stopped", id, trace.at, f"{violation.rule}: {violation.words[:80]}".strip(": "))
        for run in [run for run in trace.runs if run.outcome == "forbidden"][:1]:
            yield Problem("forbidden", id, trace.at, f"{run.tool}: {run.content}")
        failed = dict.fromkeys((*(run.tool for run in trace.runs if run.outcome == "failed"), *self.failed_hooks))
        if failed:
            yield Problem("tool_failed", id, trace.at, ", ".join(failed))


@dataclass(frozen=True)
class Failure:
    """A failed turn keeps the message and its facts, so that it can be tried again, and offers a person."""

    config: BotConfig
    message: Message
    code: str
    begun: Conversation
    understood: Conversation | None
    usage: Usage

    def applied(self, current: Conversation) -> Change:
        current = bursts.dequeued(current, self.message)
        fresh = self.understood if self.understood and self.understood.version == current.version else None
        state = _learned(current, self.begun, fresh, self.usage) if fresh else current
        triggers = replace((fresh or state).dialogue.triggers, misses=state.dialogue.triggers.misses + 1)
        question = state.dialogue.question
        if self.config.definition.handoff and state.status == "bot" and not state.dialogue.asks("confirm"):
            question = Question("person", asked_in=state.last_id)
        failures = {**state.inbox.failures, **dict.fromkeys(bursts.ids(self.message), self.code)}
        state = with_problems(state, [Problem("outage", self.message.id, now(), self.code)])
        return Change(state.with_dialogue(triggers=triggers, question=question).with_inbox(failures=failures))


def _learned(current: Conversation, begun: Conversation, state: Conversation, usage: Usage) -> Conversation:
    """`current` with only what this turn changed in `state`. Upkeep and new messages may have written meanwhile."""
    for name in begun.facts.keys() - state.facts.keys():
        current = forget(current, name)
    if state.customer != begun.customer:
        current = current.with_customer(language=state.customer.language, last_language=state.customer.last_language)
    facts = {name: fact for name, fact in state.facts.items() if begun.facts.get(name) is not fact}
    return (
        replace(current, facts={**current.facts, **facts}, intent=state.intent, usage=current.usage + usage)
        .with_review(
            intents=tuple(dict.fromkeys((*current.review.intents, state.intent or OTHER))),
            last={**current.review.last, f"intent:{state.intent or OTHER}": now()},
        )
        .with_dialogue(topic=state.dialogue.topic)
    )
