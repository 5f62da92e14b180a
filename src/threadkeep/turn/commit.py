"""The one write that ends a turn, as a pure function of the conversation as it then stands."""

from dataclasses import dataclass, replace

from threadkeep.conversation import OTHER, Conversation, Question, Trace
from threadkeep.conversations import handoff, transcript
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.records import encode
from threadkeep.turn import offers
from threadkeep.turn.act import with_runs
from threadkeep.turn.compose import Memory
from threadkeep.turn.reply import Effort, Reply
from threadkeep.turn.understand import Reading
from threadkeep.understanding.cues import is_small_talk

UNMATCHED_KEPT = 20


def answered(runtime: Runtime, current: Conversation, memory: Memory, reply: Reply, effort: Effort) -> Change:
    reading, plan, text = memory.reading, reply.plan, reply.text
    state = with_runs(_learned(current, reading, effort), [run for run in plan.runs if not run.changes])
    state = replace(
        state,
        strain=replace(reading.conversation.strain, misses=state.strain.misses + 1 if plan.missed else 0),
        question=plan.question,
        address=plan.address or state.address,
        window_start=max(state.window_start, memory.window_start),
    )
    # A message that was written before the open question, and changes nothing, must not close it.
    unseen = current.question
    if unseen and unseen.asked_in > reading.message.id and not (plan.question or reading.captured):
        state = replace(state, question=replace(unseen, run=None), matter=current.matter)
    if is_unmatched(runtime, reading, reply):
        state = replace(state, unmatched=(*state.unmatched, reading.message.id)[-UNMATCHED_KEPT:])
    if plan.kind == "silent":
        return Change(state)
    if plan.kind == "hand_over":
        state, text = runtime.handoffs.hand_over(state, plan.reason)
    elif plan.kind == "withdraw":
        state = handoff.hand_back(state)
    elif (rules := runtime.bot.handoff) and offers.should_offer(rules, state, plan):
        text += ("\n\n" if plan.kind != "unsure" else " ") + runtime.say("offer_person")
        offered = state.strain.cap_offered or offers.reached_cap(rules, state.strain)
        state = replace(state, question=Question("person"), strain=replace(state.strain, misses=0, cap_offered=offered))

    if state.question:
        state = replace(state, question=replace(state.question, asked_in=state.last_id + 1))
    details = {"reply_to": reading.message.id, "sources": plan.sources, "wording": reply.wording}
    change = transcript.append(state, "assistant", text, **details)
    trace = Derived("trace", change.conversation.last_id, encode(_trace(runtime, memory, reply, effort)))
    return replace(change, derived=[trace])


@dataclass(frozen=True)
class Failure:
    """A failed turn keeps the message, its facts and its place in the count."""

    runtime: Runtime
    message_id: int
    code: str
    reading: Reading | None
    effort: Effort

    def applied(self, current: Conversation) -> Conversation:
        fresh = self.reading if self.reading and self.reading.conversation.version == current.version else None
        state = _learned(current, fresh, self.effort) if fresh else current
        strain = replace(fresh.conversation.strain if fresh else state.strain, misses=state.strain.misses + 1)
        rules, confirming = self.runtime.bot.handoff, state.question and state.question.kind == "confirm"
        offer = rules and not confirming and (self.code == "internal" or offers.keeps_missing(rules, strain))
        question = Question("person", asked_in=state.last_id) if offer and state.status == "bot" else state.question
        return replace(state, strain=strain, question=question, failures={**state.failures, self.message_id: self.code})


def error_for(
    runtime: Runtime, conversation: Conversation, code: str, cause: ThreadkeepError | None = None
) -> ThreadkeepError:
    """A failure in the bot's own words, with the offer of a person if one is open."""
    offering = conversation.question and conversation.question.kind == "person"
    message = " ".join([runtime.say(f"error_{code}"), *([runtime.say("offer_person")] if offering else [])])
    cause = cause or ThreadkeepError(code)
    return ThreadkeepError(code, message, retry_after=cause.retry_after, hint=cause.hint)


def is_unmatched(runtime: Runtime, reading: Reading, reply: Reply) -> bool:
    """Whether the bot had intents or articles to offer, and none fitted."""
    just_talk = reply.plan.kind == "talk" and reading.conversation.intent == OTHER and not reading.captured
    return reply.plan.kind == "unsure" or bool(
        just_talk and runtime.indexes.router and not is_small_talk(reading.message.text)
    )


def _learned(current: Conversation, reading: Reading, effort: Effort) -> Conversation:
    """Only what this turn owns is taken from its reading; upkeep and new messages may have written meanwhile."""
    understood = reading.conversation
    intents = dict.fromkeys((*current.intents, understood.intent or OTHER))
    return replace(
        current,
        facts={**current.facts, **{name: understood.facts[name] for name in reading.captured}},
        intent=understood.intent,
        intents=tuple(intents),
        matter=understood.matter,
        usage=current.usage + effort.usage,
    )


def _trace(runtime: Runtime, memory: Memory, reply: Reply, effort: Effort) -> Trace:
    conversation, prompt = memory.reading.conversation, effort.prompt
    return Trace(
        at=memory.reading.at,
        intent=conversation.intent or OTHER,
        plan=reply.plan.kind,
        model=effort.model,
        budget=runtime.memory.budget,
        parts={part: tokens for part, tokens in prompt.parts.items() if tokens} if prompt else {},
        summary_through=conversation.summary.through,
        window_start=prompt.window_start if prompt else 0,
        recalled=memory.quotes if prompt else (),
        runs=tuple(reply.plan.runs),
        violations=tuple(replace(each, words=each.words[:200]) for each in effort.violations),
        usage=effort.usage,
    )
