"""Reading a message: its facts, its intent and its mood, and the articles that bear on it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from threadkeep import telemetry
from threadkeep.conversation import OTHER, Conversation, Message, Question, Usage, now
from threadkeep.errors import ThreadkeepError
from threadkeep.knowledge.library import Passage
from threadkeep.memory.facts import MAX_CHARACTERS, Captured, current_values, is_newer, with_fact
from threadkeep.memory.window import anchor, in_reading_order
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import clip, count
from threadkeep.runtime import Runtime
from threadkeep.search.embedder import Vectors
from threadkeep.understanding.capture import capture, last_words
from threadkeep.understanding.cues import backs_out, is_follow_up, is_question, is_small_talk
from threadkeep.understanding.escalation import is_upset, wants_person
from threadkeep.understanding.intents import Guess, normalise_label
from threadkeep.understanding.matter import choose_intent

MOODS_KEPT = 5
SETTLE_SECONDS = 10
_NO_GUESS = Guess(OTHER, fits=False, sure=False, score=0)


@dataclass(frozen=True)
class Reading:
    """A message understood. `conversation` has its facts, intent and mood applied, and is not yet stored."""

    conversation: Conversation
    message: Message
    earlier: Sequence[Message]
    """The recent transcript in reading order, without the messages that still wait."""
    captured: Captured
    question: Question | None
    """The bot's open question, if this message can be its answer."""
    guess: Guess
    vector: Vectors | None
    passages: Sequence[Passage] | None
    """None when no articles were searched: the bot has none, or this is small talk."""
    usage: Usage = Usage()
    at: datetime = field(default_factory=now)


async def understand(
    runtime: Runtime, conversation: Conversation, recent: Sequence[Message], message: Message, *, ask_model: bool
) -> Reading:
    if not (runtime.indexes.router or runtime.indexes.library or len(message.text) > 2000):
        return read(runtime, conversation, recent, message)
    reading = await asyncio.to_thread(read, runtime, conversation, recent, message)
    if ask_model and runtime.bot.routing.ask_model and _is_unsure(runtime, reading):
        guess, usage = await _ask_model(runtime, reading)
        reading = replace(await asyncio.to_thread(read, runtime, conversation, recent, message, guess), usage=usage)
    return reading


def read(
    runtime: Runtime,
    conversation: Conversation,
    recent: Sequence[Message],
    message: Message,
    guess: Guess | None = None,
) -> Reading:
    """Blocking, and calls no language model."""
    text, waiting = message.text, {message.id, *(ticket.message_id for ticket in conversation.queue)}
    earlier = in_reading_order(each for each in recent if anchor(each) not in waiting)
    question = _open_question(conversation, message)
    searching = runtime.indexes.library and not conversation.with_person and not is_small_talk(text)
    vector = (
        runtime.indexes.embedder.embed([text])[0]
        if runtime.indexes.embedder and (runtime.indexes.router or searching)
        else None
    )
    guess = guess or (runtime.indexes.router.classify(text, vector) if runtime.indexes.router else _NO_GUESS)
    guess = guess if runtime.bot.routing.reject or not runtime.indexes.router else replace(guess, fits=True)

    facts = conversation.facts
    found = capture(runtime.bot.facts, text, question=last_words(earlier), known=current_values(facts))
    if not (guess.sure and guess.intent != conversation.matter):
        found = {**found, **_free_answer(runtime, question, text)}
    captured = {name: values for name, values in found.items() if not is_newer(facts.get(name), message)}
    for name, values in captured.items():
        facts = with_fact(facts, name, values, message.id)

    intent = choose_intent(runtime.folder, conversation, text, guess, captured) if runtime.indexes.router else OTHER
    matter = intent if intent != OTHER else conversation.matter if conversation.matter and is_small_talk(text) else None
    strain = conversation.strain
    if runtime.bot.handoff and not conversation.with_person and message.id > strain.through:
        moods = (*strain.moods, is_upset(text))[-MOODS_KEPT:]
        strain = replace(strain, turns=strain.turns + 1, moods=moods, through=message.id)
    context = [each.text for each in earlier[-4:]]
    passages = runtime.indexes.library.find(text, context, vector) if runtime.indexes.library and searching else None
    understood = replace(conversation, facts=facts, intent=intent, matter=matter, strain=strain)
    return Reading(understood, message, earlier, captured, question, guess, vector, passages)


def _open_question(conversation: Conversation, message: Message) -> Question | None:
    question = conversation.question
    if not question or question.asked_in >= message.id:
        return None
    # A message whose turn failed may have been the no, and the "ok" after it may be meant for the error.
    overtaken = any(question.asked_in < id < message.id for id in conversation.failures)
    return replace(question, run=None) if overtaken else question


def _free_answer(runtime: Runtime, question: Question | None, text: str) -> Captured:
    """A fact with no kind or pattern takes the user's whole answer, when the bot has just asked for it."""
    name = question.fact if question and question.fact else ""
    rule = runtime.bot.facts.get(name)
    if not rule or rule.kind or rule.pattern or len(text) > MAX_CHARACTERS or is_question(text):
        return {}
    return {} if backs_out(text) or wants_person(text) else {name: (text.strip(),)}


def _is_unsure(runtime: Runtime, reading: Reading) -> bool:
    text = reading.message.text
    plain_enough = reading.guess.sure or reading.question or is_small_talk(text) or is_follow_up(text)
    return bool(runtime.indexes.router) and not plain_enough and not reading.conversation.with_person


async def _ask_model(runtime: Runtime, reading: Reading) -> tuple[Guess, Usage]:
    intents, budget = runtime.bot.intents, runtime.memory.budget
    menu = "\n".join(f"{name}: {'; '.join(intent.examples[:2])}" for name, intent in intents.items())
    task = clip(runtime.say("prompt_intent", intents=menu), budget * 3 // 4)
    lines = (Line("system", task), Line("user", clip(reading.message.text, budget - count(task) - 20)))
    try:
        async with asyncio.timeout(SETTLE_SECONDS):
            answer = await runtime.models.fast.complete(Request(lines, runtime.memory.reply_tokens, purpose="intent"))
    except (ThreadkeepError, TimeoutError) as error:
        cause = error if isinstance(error, ThreadkeepError) else ThreadkeepError("model_timeout")
        telemetry.report(cause, "intent", conversation=reading.conversation.id)
        return reading.guess, Usage()
    intent = normalise_label(answer.text, intents)
    return Guess(intent, fits=intent != OTHER, sure=intent != OTHER, score=reading.guess.score), answer.usage
