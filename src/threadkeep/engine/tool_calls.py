"""The reader for a capable model, which reads the message and makes the moves by native tool calls."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threadkeep.checks.guard import Stopped
from threadkeep.core.conversation import Conversation, Passage, ToolRun, Violation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import authored, moves, tasks
from threadkeep.engine.built_in import built_in_name, fixed_replies, shortlist
from threadkeep.engine.calls import BadCall, Calls
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Call, Move, Result, Speak
from threadkeep.engine.notes import beside_the_message
from threadkeep.engine.outline import Outline
from threadkeep.engine.rounds import Rounds
from threadkeep.engine.verdict import verdict
from threadkeep.engine.writer import Writer
from threadkeep.local.decide import decide
from threadkeep.local.rules import RulesReader
from threadkeep.memory.prompt import Beside
from threadkeep.memory.results import CallResult, Round
from threadkeep.models.protocol import Completion, ToolCall, ToolSchema
from threadkeep.search.embedder import Embedder

MAX_ROUNDS = 24
_ENDS_THE_TURN = {"hand_over", "no_answer", "offer_person", "fixed_reply"}


class ToolCallReader:
    """`rules` takes over if the model fails."""

    def __init__(
        self, incoming: Incoming, writer: Writer, calls: Calls, rules: RulesReader, embedder: Embedder | None
    ) -> None:
        self._incoming, self._writer, self._calls, self._rules, self._embedder = (
            incoming,
            writer,
            calls,
            rules,
            embedder,
        )
        self._config, self._say = incoming.config, incoming.config.say
        self._beside: Beside | None = None
        """Fixed at the first round, so that each later prompt only adds to the one before."""
        self._rounds = Rounds(calls, self._say)
        self._passages: list[Passage] = []
        self._results: list[Result] = []
        self._latest: list[Result] = []
        self._unread = False
        """Whether the model has yet to see the message, or the answer to a call of its own that made no move."""
        self._declined = self._ended = self._using_rules = False

    async def read(self, state: Conversation) -> Sequence[Move]:
        try:
            agreed = await self._writer.unless_down(partial(verdict, self._incoming, self._writer))
        except ThreadkeepError as error:
            return await self._without_model(state, error)
        answer = moves.Agree() if agreed else moves.Decline(quietly=True)
        first = self._sure_lookups(state) if agreed is None else [answer]
        self._unread, self._declined = bool(first), agreed is False
        return first or await self._lead(state)

    async def go_on(self, state: Conversation, results: Sequence[Sequence[Result]]) -> Sequence[Move]:
        if self._using_rules:
            return await self._rules.go_on(state, results)
        if self._ended:
            return []
        latest = self._latest = [result for each in results for result in each]
        self._results += latest
        self._passages += [passage for each in latest if isinstance(each, moves.Found) for passage in each.passages]
        called = {built_in_name(self._config, call.name) for call in self._rounds.end(results)}
        unread, self._unread = self._unread, False
        if any(run.outcome in ("failed", "unknown") for run in _changes(latest)):
            return []
        if unread or any(map(_is_for_the_model, latest)):
            return await self._lead(state)
        if called & _ENDS_THE_TURN and not authored.open_lack(state, latest):
            return self._end(authored.told(self._incoming, state, latest, lists=False))
        if _is_confirming(state) and latest and all(map(_needs_no_words, latest)):
            untold = any(run.needs_words for run in _changes(self._results))
            return self._end(
                [Speak(self._rounds.said, "model") if self._rounds.said else Speak(self._say("done") * untold)]
            )
        return await self._lead(state) if called or latest else []

    async def _lead(self, state: Conversation) -> Sequence[Move]:
        """Ask the model until it makes a move. Words that the guard stops are sent back once, with the reason."""
        rounds = self._rounds.done
        while len(rounds) < MAX_ROUNDS:
            outline = await self._outline(state)
            try:
                answer = await self._writer.unless_down(partial(self._writer.write, state, outline))
            except Stopped as stopped:
                if any(each.fault for each in rounds):
                    return self._give_up(state, stopped.violation)
                fault = self._say(f"fault_{stopped.violation.rule}", words=stopped.violation.words[:200])
                rounds.append(Round(stopped.text.strip() or "…", fault=self._say("prompt_repair", fault=fault)))
                continue
            except ThreadkeepError as error:
                return await self._without_model(state, error)
            if not answer.calls:
                return self._end(self._spoken(state, outline, answer))
            if made := await self._rounds.begin(answer, partial(self._move, state, outline)):
                self._unread = len(made) < len(answer.calls)
                return [*made, *self._words_for_an_offer(state, outline, answer)]
        self._writer.note(violation := Violation("tool_rounds", ""))
        return self._give_up(state, violation)

    async def _move(self, state: Conversation, outline: Outline, call: ToolCall) -> Move | CallResult:
        """A call that changes nothing and needs no effect is answered here. Raises BadCall."""
        given = {name: str(value) for name, value in call.arguments.items() if value is not None}
        match built_in_name(self._config, call.name):
            case "hand_over":
                return moves.HandOver()
            case "offer_person":
                return moves.OfferPerson()
            case "no_answer":
                text = self._writer.check(state, outline, given["reply"]) if given.get("reply") else self._rounds.said
                return moves.NoAnswer(text, "model" if text else "authored")
            case "fixed_reply" if (name := given.pop("name", "")) in fixed_replies(self._config):
                return await self._calls.fixed_reply(state, name, given)
            case "search_articles":
                return moves.Search(given.get("query") or self._incoming.message.text)
            case "look_back":
                return moves.LookBack(given.get("query") or self._incoming.message.text)
            case "drop_task":
                tool = given.get("tool") if given.get("tool") in self._config.tools else None
                if not (task := tasks.named(state.dialogue.tasks, tool, value := given.get("value", ""))):
                    raise BadCall("no such task is unfinished")
                return moves.Decline(task.tool, quietly=True, value=value)
            case "forget" if given.get("fact") in state.facts:
                return moves.Forget(given["fact"])
            case "read_result" if run := next((run for run in state.dialogue.runs if run.id == given.get("id")), None):
                return CallResult(
                    call, run=run, start=int(start) if (start := given.get("start", "")).isdecimal() else 1
                )
            case "find_tools" if self._beside:
                self._beside = replace(self._beside, tools=await self._tools(state, given.get("query", "")))
                return CallResult(call, ", ".join(tool.name for tool in self._beside.tools or ()))
            case "fixed_reply" | "forget" | "read_result":
                raise BadCall("there is none of that name")
        return await self._calls.move(state, call)

    def _words_for_an_offer(self, state: Conversation, outline: Outline, answer: Completion) -> list[Move]:
        """What the model has to say before a person is offered or fetched."""
        for call in answer.calls:
            if built_in_name(self._config, call.name) in ("offer_person", "hand_over"):
                reply = call.arguments.get("reply")
                return [Speak(self._writer.check(state, outline, str(reply)) if reply else answer.text, "model")]
        return []

    def _spoken(self, state: Conversation, outline: Outline, answer: Completion) -> list[Move]:
        sources = outline.sources(self._incoming.message.text, answer.text)
        looked_up = any(isinstance(each, moves.Ran) for each in self._results)
        kind = "lookup" if looked_up else "articles" if sources else "talk"
        said: list[Move] = [Speak(outline.opening, missed=True), Speak(answer.text, "model", kind, sources)]
        said += [Speak(self._say("cut_short"), kind=kind)] if answer.truncated else []
        # Only a tool knows that it wants a proof, so the question for one is never left out.
        lacking = authored.open_lack(state, self._results)
        if lacking and lacking.task.tool and lacking.names[0] in self._config.tools[lacking.task.tool].proofs:
            asked = "?" in answer.text or self._config.definition.label(lacking.names[0]) in answer.text
            said += [] if asked else [authored.ask(self._incoming, state, lacking)]
        return said

    async def _outline(self, state: Conversation) -> Outline:
        if not self._beside:
            text = " ".join(each.text[:500] for each in (*self._incoming.earlier[-2:], self._incoming.message))
            if self._incoming.search:
                self._passages[:0] = await asyncio.to_thread(lambda: self._incoming.candidates)
            beside = beside_the_message(self._incoming, state, self._results)
            if self._declined and (question := self._incoming.question):
                beside = replace(beside, notes=[*beside.notes, self._say("prompt_declined", question=question.text)])
            self._beside = replace(beside, tools=await self._tools(state, text))
        # A refusal is promised word for word, unless the model finds another way.
        refusals = (run.result for run in authored.untold(self._latest) if run.outcome in ("refused", "denied"))
        beside = replace(self._beside, rounds=tuple(self._rounds.done))
        return Outline("lead", beside, passages=self._passages, opening="\n\n".join(dict.fromkeys(refusals)))

    async def _tools(self, state: Conversation, text: str) -> tuple[ToolSchema, ...] | None:
        """None if all of the bot's tools fit."""
        if not (tokens := self._writer.context.composer.shortlist_tokens):
            return None
        tools, first = list(self._config.tools.values()), [task.tool or "" for task in state.dialogue.tasks[:1]]
        return await asyncio.to_thread(shortlist, tools, text, self._embedder, first=first, tokens=tokens)

    def _sure_lookups(self, state: Conversation) -> list[Move]:
        """A lookup that the message is sure to need is made ahead, which spares the turn a second call."""
        guess = self._incoming.guess
        intent = self._config.definition.intents.get(guess.intent)
        tool = self._config.tools.get(intent.tool or "") if intent and guess.sure else None
        if not tool or tool.confirm or tool.proofs or any(task.tool == tool.name for task in state.dialogue.tasks):
            return []
        call = Call(tool.name, intent=guess.intent)
        return [call] if tasks.is_ready(self._config, call, state.facts) else []

    def _give_up(self, state: Conversation, violation: Violation) -> Sequence[Move]:
        if self._results and (told := authored.told(self._incoming, state, self._results, lists=False)):
            return self._end(told)
        if _changes(self._results) or _is_confirming(state):
            return self._end([])
        if not (instead := authored.in_place_of(self._incoming, violation)):
            outline = decide(self._incoming)
            if isinstance(outline, Outline) and outline.kind in ("articles", "recite"):
                instead = authored.as_written(outline)
        return self._end([instead or moves.NoAnswer()])

    async def _without_model(self, state: Conversation, error: ThreadkeepError) -> Sequence[Move]:
        """The rules read the message only if nothing has been done about it yet. A change is told whatever failed."""
        self._writer.give_up(error)
        if all(isinstance(each, moves.Found) for each in self._results):
            self._using_rules = True
            return await self._rules.read(state)
        if not (self._writer.in_outage or _changes(self._results) or _is_confirming(state)):
            raise error
        return self._end([*authored.told(self._incoming, state, self._results, lists=False, wording="outage")])

    def _end(self, last: Sequence[Move]) -> Sequence[Move]:
        self._ended = True
        return last


def _is_for_the_model(result: Result) -> bool:
    """Only a model can tell the customer what a search found, or what data says."""
    return isinstance(result, moves.Found) or (isinstance(result, moves.Ran) and result.run.data is not None)


def _needs_no_words(result: Result) -> bool:
    return isinstance(result, moves.Waiting) or (isinstance(result, moves.Ran) and not authored.untold([result]))


def _changes(results: Sequence[Result]) -> list[ToolRun]:
    return [each.run for each in results if isinstance(each, moves.Ran) and each.run.changes]


def _is_confirming(state: Conversation) -> bool:
    return bool(state.dialogue.question and state.dialogue.question.run)
