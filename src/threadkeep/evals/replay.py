"""Taking known conversations through the real memory under each strategy, to see what it keeps and what it costs.

Every prompt is the one that a turn would send. What the model and the tools answered is known, so neither is called.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.begin import PastMessage
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings, Strategy
from threadkeep.engine.check_requests import claims_request
from threadkeep.engine.notes import for_the_message
from threadkeep.evals.bill import Bill, Cache, Call, Replayed
from threadkeep.evals.blank import BlankSummariser, blank
from threadkeep.evals.sandbox import SETUP_FAILURES, Watched, sandbox, with_models
from threadkeep.evals.traffic import PastChat, PastTurn, Question, seconds_between
from threadkeep.memory.budget import LEAST_ROOM
from threadkeep.memory.context import Context
from threadkeep.memory.log import Answer, Note, Round
from threadkeep.memory.notes import NO_TIME
from threadkeep.memory.prefix import Prefix
from threadkeep.models.choose import Models
from threadkeep.models.prices import cache_seconds
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import LINE_OVERHEAD, count
from threadkeep.runtime import Runtime
from threadkeep.search.cutting import sentences
from threadkeep.search.terms import mentions
from threadkeep.stores.protocol import Change, Derived

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
"""From the one that forgets the most to the one that forgets the least."""
FULL = "full"
"""The name, beside the strategies, of the same bot if it resent the whole history."""
FAILURES_IN_A_ROW = 3
VERDICT_TOKENS = 40


async def replay(
    config: BotConfig,
    settings: Settings,
    chats: Sequence[PastChat],
    *,
    summariser: Watched | None = None,
    timeout: float | None = None,
    system_tokens: int | None = None,
    gap: float | None = None,
    on_turn: Callable[[], object] = lambda: None,
) -> dict[str, Bill]:
    """The bill of these conversations under each strategy, and under `FULL`.

    With no `summariser`, the summaries are blanks. `gap` is the usual seconds from one conversation to the next.
    """
    named = Models(settings, context=0)
    named.timeout = timeout or named.timeout
    sizes = [chat.summary_tokens for chat in chats if chat.summary_tokens]
    blanks = BlankSummariser(sum(sizes) // len(sizes) if sizes else None, named.fast.capable)
    summariser = summariser or Watched(blanks)
    lifetime = cache_seconds(named.main.name)
    # Conversations are taken to begin at random.
    warm = 1 - math.exp(-min(lifetime, 86_400) / (gap or seconds_between(chats)))

    bills = {}
    for name in (FULL, *STRATEGIES):
        async with sandbox(
            _with_strategy(config, name),
            settings.model_copy(update={"memory": None}),
            with_models(named, named.main, summariser),
            search=any(turn.beside is None for chat in chats for turn in chat.turns),
        ) as runtime:
            if system_tokens:
                runtime.prefixes.change_each(partial(_with_system, system_tokens))
            blanks.most = runtime.prefixes.of().budget.summary
            bills[name] = Bill(
                [await _replayed(runtime, it, Cache(lifetime, warm, it.scale), summariser, on_turn) for it in chats]
            )
    return bills


async def _replayed(
    runtime: Runtime, chat: PastChat, cache: Cache, summariser: Watched, on_turn: Callable[[], object]
) -> Replayed:
    persona = chat.persona if chat.persona in runtime.bot.personas else None
    begun = await runtime.starter.begin(chat.user or "replay", persona, language=chat.language)
    playing = Replay(runtime, begun)
    turns = []
    for turn in chat.turns:
        calls = await playing.turn(turn, cache)
        for request, answer in summariser.answered:
            calls.append(cache.send(request, round(cache.scale.share * count(answer.text)), turn.asked.at, fast=True))
        summariser.answered.clear()
        summariser.requests.clear()
        _stop_if_hopeless(summariser)
        turns.append(calls)
        on_turn()
    kept = [await playing.keeps(question) for question in chat.questions]
    replayed = Replayed(chat.weight, turns, kept, await playing.in_view(), runtime.prefixes.of(begun).budget.fixed)
    if not (chat.user and runtime.memory.scope == "user"):
        await runtime.privacy.erase(playing.conversation)
    return replayed


@dataclass
class Replay:
    """One conversation in a sandbox."""

    runtime: Runtime
    conversation: Conversation

    async def turn(self, turn: PastTurn, cache: Cache) -> list[Call]:
        """Store the turn, and return the calls that it would make."""
        message, *replies = self._numbered([turn.asked, *turn.replies])
        context, state, beside = await self._look(message, turn)
        runs = [replace(run, message_id=message.id, whole_in=None) for run in turn.runs]
        state = with_runs(state, runs)
        rounds = list(turn.rounds)
        calls = []
        for at, output in enumerate(turn.outputs, turn.first_round):
            while rounds and len(turn.rounds) - len(rounds) < at:
                context.add(await self._told_again(rounds.pop(0), turn, context))
            prompt = await context.prompt(state, beside)
            beside = []
            calls.append(cache.send(prompt.request, output, message.at))
        for round in rounds:
            context.add(await self._told_again(round, turn, context))
        draft = replies[0].text if replies else ""
        for output in self._checks(turn, draft) if context.sent else ():
            request = claims_request(self.runtime.config, state, context, draft)
            calls.append(cache.send(request, output, message.at, fast=True))

        replies = [replace(reply, reply_to=message.id) for reply in replies]
        state, derived = context.stored(with_runs(state, [slim(run) for run in runs]), message.id + 1)
        await self._write(state, [message, *replies], derived if replies else ())
        return [*calls, *turn.asides]

    async def add(self, said: Sequence[PastMessage]) -> None:
        """Put messages into the transcript without reading them. The summaries that are due are written on return."""
        await self._write(self.conversation, self._numbered(said))

    async def keeps(self, question: Question) -> bool:
        """Whether the prompt for this question would hold its answer, apart from in the rules or an article."""
        [message] = self._numbered([PastMessage(role="user", text=question.text)])
        context, _, beside = await self._look(message)
        prompt = await context.prompt(self.conversation, beside)
        texts = [note.text for note in prompt.every_note() if note.kind not in ("articles", "notes")]
        texts += [text for turn in prompt.window for text in (turn.asked, turn.answered)]
        return all(mentions(texts, words) for words in question.evidence)

    async def in_view(self) -> int:
        state = self.conversation
        prefix = self.runtime.prefixes.of(state)
        turns = prefix.turns(state, await self.runtime.recent(state))
        return len(prefix.budget.stepped([turn for turn in turns if turn.start > state.summary.through]))

    async def _look(self, message: Message, turn: PastTurn | None = None) -> tuple[Context, Conversation, list[Note]]:
        engine = self.runtime.engine
        _, incoming, context = await engine.look(self.conversation, message, engine.models.main)
        if turn and turn.beside is not None:
            beside = [NO_TIME, *([Note("results", blank(turn.beside, message.id))] if turn.beside else [])]
        else:
            passages = incoming.passages() if not turn or turn.outputs else ()
            beside = list(for_the_message(incoming, incoming.conversation, passages, engine.indexes))
        return context, incoming.conversation, [*beside, *(turn.attachments if turn else ())]

    async def _told_again(self, round: Round, turn: PastTurn, context: Context) -> Round:
        """What a model is told of its calls depends on the room that it has, and on what has left its prompt."""
        runs = {f"{run.id} 1": run for run in turn.runs}

        async def again(note: Note, query: object) -> Note:
            if note.key in runs:
                return context.result(runs[note.key])
            if note.kind == "recalled":
                return await context.look_back(str(query or turn.asked.text)) or Note("notes", "-")
            return Note("results", note.text) if note.kind == "articles" else note

        answers = []
        for answer in round.answers:
            notes = [await again(note, answer.call.arguments.get("query")) for note in answer.notes]
            answers.append(Answer(answer.call, tuple(notes)))
        return replace(round, answers=tuple(answers))

    def _checks(self, turn: PastTurn, draft: str) -> Sequence[int]:
        """The output of each claims check. Where that is not on record, a business checks what is not harmless."""
        if turn.checks is not None:
            return turn.checks
        runtime = self.runtime
        if not (runtime.config.is_business and runtime.models.main.capable):
            return ()
        harmless = runtime.indexes.harmless
        return () if harmless and all(map(harmless.clears, sentences(draft))) else (VERDICT_TOKENS,)

    def _numbered(self, said: Sequence[PastMessage]) -> list[Message]:
        first = self.conversation.last_id + 1
        clean = self.runtime.bot.clean
        return [Message(id, past.role, clean(past.text), past.at or now()) for id, past in enumerate(said, first)]

    async def _write(self, state: Conversation, messages: Sequence[Message], derived: Sequence[Derived] = ()) -> None:
        runtime = self.runtime
        change = Change(replace(state, last_id=messages[-1].id), messages, derived)
        stored = await runtime.conversations.write(self.conversation, change)
        assert stored
        runtime.upkeep.after_turn(stored.conversation, await runtime.recent(stored.conversation))
        self._feed = runtime.conversations.feed(stored.conversation)  # While it is held, so are the recent messages.
        await runtime.jobs.finish()
        self.conversation = self._feed.latest


def _with_strategy(config: BotConfig, name: str) -> BotConfig:
    whole = {"strategy": "window", "budget": 10**9, "messages": None}
    rules = config.definition.memory.model_copy(update=whole if name == FULL else {"strategy": name})
    return replace(config, definition=config.definition.model_copy(update={"memory": rules}))


def _with_system(tokens: int, prefix: Prefix) -> Prefix:
    """So many tokens in place of the bot's own rules, persona and tools."""
    budget = prefix.budget.beside(tokens)
    if budget.room < LEAST_ROOM:
        raise ThreadkeepError("invalid_request", "--system-tokens leaves no room in the bot's memory.budget")
    return replace(prefix, lines=(Line("system", blank(tokens - LINE_OVERHEAD)),), tools=(), budget=budget)


def _stop_if_hopeless(summariser: Watched) -> None:
    errors = summariser.errors
    if errors and (errors[-1].code in SETUP_FAILURES or len(errors) >= FAILURES_IN_A_ROW):
        cause = f"{summariser.name} writes no summaries ({errors[-1].code}: {errors[-1].hint or errors[-1].message})"
        raise ThreadkeepError(errors[-1].code, f"{cause}; mend that, or pass --no-summaries")
