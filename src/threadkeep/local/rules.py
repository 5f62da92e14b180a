"""The reader that needs no model: code reads the message, and a model, if there is one, only words the reply."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threadkeep.checks.guard import Stopped
from threadkeep.core import telemetry
from threadkeep.core.conversation import OTHER, Conversation, Violation, Wording
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import authored
from threadkeep.engine.calls import Calls
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Move, NoAnswer, OfferChoices, Ran, Result, Speak
from threadkeep.engine.outline import Outline
from threadkeep.engine.rounds import Rounds
from threadkeep.engine.writer import Writer
from threadkeep.language import cues
from threadkeep.language.intents import Guess, normalise_label
from threadkeep.local.decide import decide, instructions
from threadkeep.memory.prompt import Beside
from threadkeep.memory.results import recent
from threadkeep.models.protocol import Completion, Line, Request
from threadkeep.models.tokens import clip, count

MAX_ROUNDS = 3
SETTLE_SECONDS = 10
_UNSURE = re.compile(r"[^.!?]{0,30}\bI(?:['’]m| am) not (?:sure|certain)\b(?!.{150})", re.DOTALL)


class RulesReader:
    """While it words a reply, a capable model may call the bot's tools too, for a few rounds.

    With `lists`, a tool's flat data is set out for the customer when no model words it.
    """

    def __init__(self, incoming: Incoming, writer: Writer, calls: Calls, *, lists: bool) -> None:
        self._incoming, self._writer, self._calls, self._lists = incoming, writer, calls, lists
        self._say = incoming.config.say
        self._outline: Outline | None = None
        self._rounds = Rounds(calls, self._say)
        self._results: list[Result] = []

    async def read(self, state: Conversation) -> Sequence[Move]:
        outage = self._writer.failure is not None
        if self._incoming.search:
            await asyncio.to_thread(lambda: self._incoming.passages)
        decision = decide(self._incoming, outage=outage)
        if isinstance(decision, Outline) and decision.kind == "unsure":
            # Before the bot says that it is not sure, the old turns get their chance to hold the answer.
            await self._writer.context.prompt(state, decision.beside)
            if recalled := self._writer.context.recalled:
                decision = decide(self._incoming, outage=outage, recalled=recalled)
        if isinstance(decision, Outline):
            return await self.word(state, decision)
        if self._writer.failure and not self._writer.in_outage and isinstance(decision[0], OfferChoices):
            raise self._writer.failure  # A list of choices would hide a wrong key from the owner.
        return decision

    async def go_on(self, state: Conversation, results: Sequence[Sequence[Result]]) -> Sequence[Move]:
        called = self._rounds.end(results)
        if not (latest := [result for each in results for result in each]):
            return []
        self._results += latest
        told = authored.told(self._incoming, state, self._results, lists=self._lists, wording=self._wording)
        text = "\n\n".join(move.text for move in told if isinstance(move, Speak))
        ran = [result for result in latest if isinstance(result, Ran)]
        if len(ran) == len(latest) and all(each.run.outcome == "ok" and not each.run.changes for each in ran):
            # Only a lookup that succeeded is reworded. A change, a refusal or a failure goes out word for word.
            if called and self._outline:
                return await self.word(state, replace(self._outline, kind="lookup", authored=text, asks=None))
            intent = self._incoming.config.definition.intents.get(ran[0].intent or "")
            found = "\n\n".join(each.run.result for each in ran if not each.run.needs_words)
            notes = [*instructions(intent), self._say("prompt_lookup", result=found or self._say("prompt_now"))]
            data = [it.run for it in ran if it.run.needs_words or (it.run.worded and self._writer.model.capable)]
            return await self.word(state, Outline("lookup", Beside(notes, data), text))
        lacking, bot = authored.open_lack(state, latest), self._incoming.config.definition
        only_asks = [move.kind for move in told if isinstance(move, Speak)] == ["ask"] and not (called or ran)
        if lacking and only_asks and (name := lacking.names[0]) in bot.facts:
            notes = [self._say("prompt_ask", label=bot.label(name))]
            return await self.word(state, Outline("ask", Beside(notes), text, asks=name))
        return told

    async def word(self, state: Conversation, outline: Outline) -> Sequence[Move]:
        """The model's words if they pass the guard, the calls that it makes, or else the authored wording."""
        writer, retried = self._writer, False
        # A small model adds nothing to a question that the owner worded, and has no tool to try for an article.
        callable_ = writer.model.capable and self._incoming.config.tools
        if (outline.kind == "ask" and not writer.model.capable) or (outline.kind == "unsure" and not callable_):
            return self._authored(outline)
        if writer.model.capable and outline.kind != "lookup":
            outline = replace(
                outline, beside=replace(outline.beside, results=recent(state.dialogue.runs, self._incoming.message))
            )
        while not writer.failure or (not outline.authored and writer.fall_back()):
            self._outline = outline = replace(outline, beside=replace(outline.beside, rounds=tuple(self._rounds.done)))
            try:
                answer = await writer.write(state, outline)
            except Stopped as stopped:
                if outline.authored or retried:
                    return self._stopped(outline, stopped.violation)
                notes, retried = [*outline.beside.notes, self._say("prompt_retry")], True
                outline = replace(outline, beside=replace(outline.beside, notes=notes))
                continue
            except ThreadkeepError as error:
                writer.give_up(error)
                continue
            if not answer.calls:
                return self._spoken(outline, answer)
            if len(self._rounds.done) >= MAX_ROUNDS:
                writer.note(violation := Violation("tool_rounds", answer.calls[0].name))
                return self._stopped(outline, violation)
            if made := await self._rounds.begin(answer, partial(self._calls.move, state)):
                return made
        if outline.authored and writer.in_outage:
            return self._authored(outline)
        raise writer.failure

    def _spoken(self, outline: Outline, answer: Completion) -> Sequence[Move]:
        if outline.kind == "unsure":
            return self._authored(outline)
        if outline.kind == "articles" and _UNSURE.match(answer.text):
            return [NoAnswer(answer.text, "model")]
        sources = outline.sources(self._incoming.message.text, answer.text)
        said = Speak(answer.text, "model", outline.kind, sources, self._asks_again(outline))
        return [said, Speak(self._say("cut_short"), kind=outline.kind)] if answer.truncated else [said]

    def _authored(self, outline: Outline) -> Sequence[Move]:
        if outline.kind == "unsure":
            return [NoAnswer(wording=self._wording)]
        return [replace(authored.as_written(outline, self._wording), missed=self._asks_again(outline))]

    def _stopped(self, outline: Outline, violation: Violation) -> Sequence[Move]:
        if outline.authored:
            return self._authored(outline)
        plain = NoAnswer() if cues.is_question(self._incoming.message.text) else Speak(self._say("noted"))
        return [authored.in_place_of(self._incoming, violation) or plain]

    def _asks_again(self, outline: Outline) -> bool:
        return bool(outline.asks and self._incoming.question and self._incoming.question.fact == outline.asks)

    @property
    def _wording(self) -> Wording:
        return "outage" if self._writer.in_outage else "authored"


async def settled_guess(incoming: Incoming, writer: Writer) -> Guess | None:
    """With `routing.ask_model`, the fast model's label for a message that the classifier is unsure of."""
    bot, text, rules = incoming.config.definition, incoming.message.text, writer.context.composer.budget.rules
    plain = incoming.guess.sure or incoming.question or cues.is_small_talk(text) or cues.is_follow_up(text)
    if not (bot.routing.ask_model and bot.intents) or plain or incoming.conversation.with_person:
        return None
    menu = "\n".join(f"{name}: {'; '.join(intent.examples[:2])}" for name, intent in bot.intents.items())
    task = clip(incoming.config.say("prompt_intent", intents=menu), rules.budget * 3 // 4)
    lines = (Line("system", task), Line("user", clip(text, rules.budget - count(task) - 20)))
    try:
        async with asyncio.timeout(SETTLE_SECONDS):
            answer = await writer.complete(writer.models.fast, Request(lines, rules.reply_tokens, purpose="intent"))
    except (ThreadkeepError, TimeoutError) as error:
        cause = error if isinstance(error, ThreadkeepError) else ThreadkeepError("model_timeout")
        telemetry.report(cause, "intent", conversation=incoming.conversation.id)
        return None
    intent = normalise_label(answer.text, bot.intents)
    return replace(incoming.guess, intent=intent, fits=intent != OTHER, sure=intent != OTHER)
