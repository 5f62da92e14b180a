"""Replaying transcripts under each strategy, to see what each keeps and costs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.begin import PastMessage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.engine.preview import foresee
from threadkeep.evals.bill import FULL, Cache, Tariff, TurnBill, bills
from threadkeep.evals.forecast import STRATEGIES
from threadkeep.evals.replay import Replay, Replayed
from threadkeep.evals.sandbox import SETUP_FAILURES, Watched, sandbox, with_models
from threadkeep.evals.traffic import Shares
from threadkeep.evals.transcripts import Question, Transcript
from threadkeep.memory.results import recent
from threadkeep.models.choose import Models
from threadkeep.search.terms import mentions

FAILURES_IN_A_ROW = 3
COMMON_IN_MESSAGES = 4
"""An answer that this many messages hold says little about what was kept."""


@dataclass(frozen=True)
class Result:
    turns: Sequence[TurnBill]
    held: Sequence[bool]
    """For each question, whether the prompt had all of its answer."""
    in_view: int
    """How many turns the window still has word for word, after the last."""


@dataclass(frozen=True)
class Comparison:
    transcript: Transcript
    results: Mapping[str, Result]


@dataclass(frozen=True)
class _Seen:
    turns: list[Replayed]
    held: list[bool]
    in_view: int


async def compare(
    config: BotConfig,
    settings: Settings,
    models: Models,
    transcripts: Sequence[Transcript],
    tariff: Tariff,
    on_turn: Callable[[], object],
) -> tuple[list[Comparison], int]:
    """The comparisons, and the number of calls for a summary that failed. Questions are asked after the last turn."""
    summariser, seen = Watched(models.fast), [dict[str, _Seen]() for _ in transcripts]
    for strategy in STRATEGIES:
        chosen = settings.model_copy(update={"memory": strategy})
        async with sandbox(config, chosen, with_models(models, models.main, summariser)) as runtime:
            for transcript, by_strategy in zip(transcripts, seen, strict=True):
                replay, turns = await Replay.begin(runtime, transcript.chat), []
                for turn in transcript.chat.turns:
                    turns.append(await replay.turn(turn, summariser))
                    _stop_if_hopeless(summariser)
                    on_turn()
                held = [await _is_kept(replay, question) for question in transcript.questions]
                by_strategy[strategy] = _Seen(turns, held, await _in_view(replay))
                await runtime.privacy.erase(replay.conversation)

    shares = Shares.fitted(turn for each in transcripts for turn in each.chat.turns)
    comparisons = []
    for transcript, by_strategy in zip(transcripts, seen, strict=True):
        billed = bills(
            {name: it.turns for name, it in by_strategy.items()}, shares, Cache(lifetime=tariff.cache_lifetime)
        )
        full = Result(billed[FULL], [transcript.answers(each) for each in transcript.questions], len(billed[FULL]))
        results = {name: Result(billed[name], each.held, each.in_view) for name, each in by_strategy.items()}
        comparisons.append(Comparison(transcript, {FULL: full, **results}))
    return comparisons, summariser.failures


def doubts(transcripts: Sequence[Transcript]) -> Iterator[str]:
    """What a reader must know about the questions, before trusting the scores."""
    asked = [(each, question) for each in transcripts for question in each.questions]
    if not asked:
        yield "There are no questions, so what each strategy forgets was not measured. Add some with --questions."
    elif unasked := sum(not each.questions for each in transcripts):
        yield f"{unasked} of the {len(transcripts)} conversations have no question, so only their cost was measured."
    if absent := [question.text for each, question in asked if not each.answers(question)]:
        yield f"No strategy can keep an answer that its conversation never has, as whole words: {_some(absent)}."
    common = [
        question.text
        for each, question in asked
        if all(mentions(each.texts, words) >= COMMON_IN_MESSAGES for words in question.evidence)
    ]
    if common:
        yield f"An answer that is in many messages is too easily kept. Give a longer one for: {_some(common)}."


def _some(questions: Sequence[str]) -> str:
    more = f" and {len(questions) - 3} more" * (len(questions) > 3)
    return ", ".join(f"“{text[:80]}”" for text in questions[:3]) + more


def _stop_if_hopeless(summariser: Watched) -> None:
    errors = summariser.errors
    if errors and (errors[-1].code in SETUP_FAILURES or len(errors) >= FAILURES_IN_A_ROW):
        cause = f"{summariser.name} writes no summaries ({errors[-1].code}: {errors[-1].hint or errors[-1].message})"
        raise ThreadkeepError(errors[-1].code, f"{cause}; mend that, or pass --no-summaries")


async def _is_kept(replay: Replay, question: Question) -> bool:
    """Only what the prompt has from the conversation counts: not the rules, an article or the question's own words."""
    runtime, before = replay.runtime, replay.conversation
    [message] = replay.numbered([PastMessage(role="user", text=question.text)])
    _, prompt, _, quotes = await foresee(runtime, before, message)
    remembered = [
        before.summary.text,
        *(value for fact in before.facts.values() for value in fact.all_values),
        *(run.content for run in recent(before.dialogue.runs, message)),
        *(each.text for each in await runtime.recent(before) if each.id >= prompt.window_start),
    ]
    for quote in quotes:
        [quoted] = await runtime.store.messages(before, quote.message_id - 1, 1)
        remembered.append(quoted.text[quote.start : quote.end])
    *lines, last = (line.text for line in prompt.request.lines)
    shown = [*lines, last.removesuffix(message.text)]
    return all(mentions(remembered, words) and mentions(shown, words) for words in question.evidence)


async def _in_view(replay: Replay) -> int:
    composer = replay.runtime.composers.of(replay.conversation)
    return len(
        composer.budget.stepped(composer.turns(replay.conversation, await replay.runtime.recent(replay.conversation)))
    )
