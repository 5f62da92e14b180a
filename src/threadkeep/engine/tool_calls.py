"""The reader for a model that leads: it reads the message itself, and makes its moves by calling tools."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial

from threadkeep.bot.config import BotConfig
from threadkeep.bot.wordings import Wordings
from threadkeep.checks.guard import Stopped
from threadkeep.core.conversation import Violation
from threadkeep.engine import authored, evidence, moves, notes, tasks
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.built_in import ENDS_THE_TURN, built_in_name, fixed_replies
from threadkeep.engine.certain import sure_lookup
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Move, Result, Speak
from threadkeep.engine.verdict import verdict
from threadkeep.engine.vetting import BadCall, Vetting
from threadkeep.engine.writer import Writer
from threadkeep.memory.log import Answer, Note, Round
from threadkeep.models.protocol import Completion, ToolCall
from threadkeep.search.cutting import QUESTION_MARKS

MAX_ROUNDS = 24
MAX_CALLS_A_ROUND = 20
_FULLY_TOLD = ("waiting", "pending", "withdrawn", "lapsed")
"""After a change with one of these outcomes, a model has nothing to add."""


class ToolCallReader:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._writer = Writer(attempt)
        self._vetting = Vetting(attempt)

    @property
    def _incoming(self) -> Incoming:
        """Its language may change during the turn."""
        return self._attempt.incoming

    @property
    def _config(self) -> BotConfig:
        return self._incoming.config

    @property
    def _say(self) -> Wordings:
        return self._config.say

    async def read(self) -> None:
        attempt = self._attempt
        question = self._incoming.question
        agreed = await verdict(attempt)
        if agreed is None:
            # A lookup that the message is sure to need is made ahead, which spares the turn a second call.
            ahead = sure_lookup(self._incoming)
            ready = [call for call in ahead if tasks.is_ready(self._config, call, attempt.state.facts)]
            await self._lead(await attempt.make(*ready))
        elif agreed:
            results = await attempt.make(moves.Agree())
            if not await self._end_in_our_words():
                await self._lead(results)
        else:
            declined = Note("notes", self._say("prompt_declined", question=question and question.text))
            await self._lead(await attempt.make(moves.Decline(quietly=True)), declined)

    async def go_on(self, results: Sequence[Result]) -> None:
        # The result of an approved change is news, and neither the approver nor the customer should wait for more.
        told = (*_FULLY_TOLD, "ok") if self._incoming.message.is_news else _FULLY_TOLD
        if all(map(_needs_no_words, results)) and any(run.outcome in told for run in self._attempt.changes):
            return
        if results and not await self._end_with(results, ""):
            await self._lead(results)

    async def _lead(self, results: Sequence[Result], *remarks: Note) -> None:
        """Ask the model until it replies, or its calls end the turn. A draft that is stopped goes back to it once."""
        attempt = self._attempt
        if attempt.indexes.library:
            attempt.passages += await asyncio.to_thread(self._incoming.passages)
        beside = [*notes.for_the_message(self._incoming, attempt.state, attempt.passages, attempt.indexes), *remarks]
        for _ in range(MAX_ROUNDS):
            attempt.context.add_runs(attempt.state, lambda run: notes.advice(self._config, run))
            # A refusal is promised word for word, unless the model finds another way.
            refusals = (run.result for run in authored.untold(results) if run.outcome in ("refused", "denied"))
            opening = "\n\n".join(dict.fromkeys(refusals))
            answer = await self._writer.ask(beside, opening)
            attempt.follow_language(answer.text)
            beside = []
            if answer.calls:
                known = len(attempt.results)
                if await self._round(answer):
                    return
                if self._is_forbidden_again():
                    break
                results = attempt.results[known:] or results
                continue
            try:
                await self._reply(opening, await self._writer.checked(answer), truncated=answer.truncated)
                return
            except Stopped:
                if len(attempt.violations) > 1:
                    break
        else:
            attempt.violations.append(Violation("tool_rounds", ""))
        await self._give_up()

    async def _round(self, answer: Completion, said: str = "") -> bool:
        """Make the moves that the calls stand for, and log what the model is told of each. True ends the turn."""
        attempt = self._attempt
        known = len(attempt.results)
        offered = len(tasks.in_question(attempt.state))
        answers: list[Answer] = []
        made: list[ToolCall] = []
        for at, call in enumerate(answer.calls):
            try:
                if at >= MAX_CALLS_A_ROUND:
                    raise BadCall(f"a round may have {MAX_CALLS_A_ROUND} calls at most")
                move = await self._move(call)
            except BadCall as cause:
                move = Note("notes", self._say("prompt_bad_call", cause=cause))
            if isinstance(move, Note):
                answers.append(Answer(call, (move,)))
            else:
                # Words for the customer come first, and are checked once the round's other moves have been made.
                came_of_it = [] if isinstance(move, moves.NoAnswer) else await attempt.make(move, gather=False)
                answers.append(Answer(call, tuple(self._told(came_of_it))))
                made.append(call)
        attempt.context.add(Round(answer.text, tuple(answers), reasoning=answer.reasoning))
        await attempt.gather()

        results = attempt.results[known:]
        last = next((call for call in made if built_in_name(self._config, call.name) in ENDS_THE_TURN), None)
        if last and (attempt.ending or (len(made) == len(answers) and not any(map(_is_for_the_model, results)))):
            return await self._end_as_called(last, answer.text, results)
        if await self._end_in_our_words():
            return True
        if len(made) < len(answers):
            return False
        said = answer.text or said
        has_proposed = len(tasks.in_question(attempt.state)) > offered and all(map(_needs_no_words, results))
        # Some models make one call at a time, and the customer should be asked once for the whole request.
        if has_proposed and (len(made) == 1 or (self._lacks_own_question() and not said)):
            more = await self._writer.ask_for_more()
            if more.calls:
                return await self._round(more, said)
            if self._lacks_own_question():
                said = said or more.text
        return await self._end_with(results, said)

    def _lacks_own_question(self) -> bool:
        """Whether a change has only our question, which lists its arguments. A model must say what they come to."""
        tasks_asked = tasks.in_question(self._attempt.state)
        return any(self._config.tools[task.tool].confirm is True for task in tasks_asked if task.tool)

    async def _move(self, call: ToolCall) -> Move | Note:
        """The move that a call stands for, or the answer to one that only reads the conversation. Raises BadCall."""
        state, context = self._attempt.state, self._attempt.context
        given = {name: str(value) for name, value in call.arguments.items() if value is not None}
        query = given.get("query") or self._incoming.message.text
        match built_in_name(self._config, call.name):
            case "hand_over":
                return moves.HandOver(given["reason"] if given.get("reason") in ("upset", "rule") else "requested")
            case "offer_person":
                return moves.OfferPerson()
            case "no_answer":
                return moves.NoAnswer()
            case "fixed_reply" if given.get("name") in fixed_replies(self._config):
                return await self._vetting.fixed_reply(given.pop("name"), given)
            case "open_procedure" if given.get("name") in self._config.procedures:
                return moves.OpenProcedure(given["name"])
            case "search_articles":
                return moves.Search(query)
            case "look_back":
                return await context.look_back(query) or Note("notes", self._say("prompt_nothing_found"))
            case "drop_task":
                tool = given.get("tool") if given.get("tool") in self._config.tools else None
                value = given.get("value", "")
                task = tasks.named(state.dialogue.tasks, tool, value)
                if task:
                    return moves.Decline(task.tool, quietly=True, value=value)
                waiting = tasks.named(state.waiting_changes, tool, value)
                if waiting:
                    return moves.Withdraw(waiting.id)
                raise BadCall("no such task is unfinished")
            case "forget" if given.get("fact") in state.facts:
                return moves.Forget(given["fact"])
            case "read_result":
                start = int(given["start"]) if given.get("start", "").isdecimal() else 1
                if given.get("id") in context.attached.texts:
                    return context.attached.part(self._say, given["id"], context.prefix.budget.result, start)
                for run in state.dialogue.runs:
                    if run.id == given.get("id") and run.tool in self._config.tools:
                        return context.result(await context.whole(run), start)
                raise BadCall("there is no result with that id")
            case "fixed_reply" | "forget" | "open_procedure":
                raise BadCall("there is none of that name")
        return await self._vetting.tool_call(call)

    def _told(self, results: Sequence[Result]) -> Iterable[Note]:
        """What came of a call. Any further results are of the tasks that it made way for."""
        attempt, say = self._attempt, self._say
        match next(iter(results), None):
            case moves.Ran(run, intent):
                yield attempt.context.result(run)
                yield from notes.advice(self._config, run, intent)
            case moves.Lacking(_, names, errors):
                causes = "; ".join(f"{name}: {errors.get(name, 'missing')}" for name in names)
                yield Note("notes", say("prompt_lacking", causes=causes))
            case moves.Waiting():
                yield Note("notes", say("prompt_waiting"))
            case moves.OpenProcedure(name):
                yield notes.procedure(self._config, name)
            case moves.Found(passages):
                attempt.passages += passages
                found = [notes.article(self._config, each, attempt.indexes) for each in passages]
                new = [note for note in found if not attempt.context.is_held(note)]
                yield from new or [Note("notes", say("prompt_nothing_new" if found else "prompt_nothing_found"))]
            case None:
                yield Note("notes", say("prompt_call_done"))

    async def _end_with(self, results: Sequence[Result], said: str) -> bool:
        """End the turn if the results leave the model nothing to add: the question for a yes says the rest."""
        attempt = self._attempt
        if await self._end_in_our_words():
            return True
        if not (attempt.is_confirming and results and all(map(_needs_no_words, results))):
            return False
        words = await self._writer.aside(said)
        untold = any(run.needs_words and run.outcome == "ok" for run in attempt.changes)
        await attempt.make(Speak(words, "model") if words else Speak(self._say("done") if untold else ""))
        return True

    async def _end_as_called(self, call: ToolCall, said: str, results: Sequence[Result]) -> bool:
        """End the turn with the fixed reply, the person or the admission that the model called for, if it can end."""
        attempt = self._attempt
        name = built_in_name(self._config, call.name)
        if authored.open_lack(attempt.state, results) and not attempt.ending:
            return False
        words = "" if name == "fixed_reply" else await self._writer.aside(str(call.arguments.get("reply") or said))
        attempt.follow_language(words)
        await attempt.make(*authored.told(self._incoming, attempt.state, results))
        if name == "no_answer":
            await attempt.make(moves.NoAnswer(words, "model" if words else "authored"))
        else:
            await attempt.make(Speak(words, "model"))
        return True

    async def _reply(self, opening: str, text: str, *, truncated: bool) -> None:
        """Say the model's checked words, with their sources and whatever code has to add."""
        attempt = self._attempt
        runs = attempt.runs
        elsewhere = "\n".join((self._incoming.message.text, *(run.content[:20_000] for run in runs)))
        indexes = attempt.indexes
        find = partial(evidence.sources_of, text, attempt.passages, elsewhere, indexes.embedder, indexes.harmless)
        sources = await asyncio.to_thread(find) if attempt.passages else ()
        kind = "lookup" if runs else "articles" if sources else "talk"
        await attempt.make(Speak(opening, missed=True), Speak(text, "model", kind, sources))
        if truncated:
            await attempt.make(Speak(self._say("cut_short"), kind=kind))
        if attempt.forbidden and not text.endswith(QUESTION_MARKS):  # A refusal may be wrong, and is no dead end.
            await attempt.make(moves.OfferPerson())
        # Only a tool knows that it wants a proof, so the question for one is never left out.
        lacking = authored.open_lack(attempt.state, attempt.results)
        if lacking and lacking.task.tool and lacking.names[0] in self._config.tools[lacking.task.tool].proofs:
            label = self._config.definition.label(lacking.names[0])
            if not any(sign in text for sign in (label, *QUESTION_MARKS)):
                await attempt.make(authored.ask(self._incoming, attempt.state, lacking))

    async def _give_up(self) -> None:
        """No draft has passed, so the reply is what the tools said, or an admission."""
        attempt = self._attempt
        told = authored.told(self._incoming, attempt.state, attempt.results)
        if told:
            await attempt.make(*told, *([moves.OfferPerson()] if attempt.forbidden else []))
        elif not (attempt.changes or attempt.is_confirming):
            recited = attempt.violations[-1].rule == "instructions"
            await attempt.make(Speak(self._say("no_instructions")) if recited else moves.NoAnswer())

    def _is_forbidden_again(self) -> bool:
        """Whether the rules check has refused one change twice. A change is known by its tool and first argument."""
        changes = [(run.tool, str(list(run.arguments.values())[:1])) for run in self._attempt.forbidden]
        return len(set(changes)) < len(changes)

    async def _end_in_our_words(self) -> bool:
        """End the turn in our own words, if a change has failed or may have, or a person has been called for."""
        attempt = self._attempt
        if not (attempt.ending or any(run.outcome in ("failed", "unknown") for run in attempt.changes)):
            return False
        changes = [moves.Ran(run) for run in attempt.changes]
        await attempt.make(*authored.told(self._incoming, attempt.state, changes))
        return True


def _is_for_the_model(result: Result) -> bool:
    """Only a model can tell the customer what a search found, or what data says."""
    if isinstance(result, moves.Ran):
        return result.run.data is not None
    return isinstance(result, moves.Found | moves.OpenProcedure)


def _needs_no_words(result: Result) -> bool:
    told = isinstance(result, moves.Ran) and result.run.data is None and not authored.untold([result])
    return told or isinstance(result, moves.Waiting)
