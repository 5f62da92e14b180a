"""Replaying transcripts under each strategy, to see what each keeps and costs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import get_args

from threadkeep.bot.folder import Folder
from threadkeep.chat import Chat
from threadkeep.lab.bill import Tokens, full_history, replayed
from threadkeep.lab.forecast import FULL
from threadkeep.lab.questions import Question, held, plain
from threadkeep.lab.replay import Replay
from threadkeep.lab.sandbox import Recorder, sandbox
from threadkeep.lab.transcripts import Transcript
from threadkeep.models.choose import Models
from threadkeep.settings import Settings, Strategy

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


@dataclass(frozen=True)
class Result:
    turns: list[Tokens]
    held: list[bool]
    """For each question, whether the prompt had all of its answer."""
    failed_summaries: int = 0


@dataclass(frozen=True)
class Comparison:
    name: str
    questions: list[Question]
    results: Mapping[str, Result]


async def compare(
    folder: Folder, settings: Settings, models: Models, transcript: Transcript, on_turn: Callable[[], object]
) -> Comparison:
    """The questions are asked after the last turn. A transcript that has none is asked for its facts."""
    results: dict[str, Result] = {}
    fast, questions = models.fast, list(transcript.questions)
    try:
        for strategy in STRATEGIES:
            models.fast = summariser = Recorder(fast)
            async with sandbox(folder, settings.model_copy(update={"memory": strategy}), models) as runtime:
                replay = await Replay.begin(runtime)
                turns = await replayed(replay, transcript.messages, summariser, on_turn=on_turn)
                given = {name: fact for name, fact in replay.conversation.facts.items() if not fact.picked}
                questions = questions or [
                    Question(f"What is my {runtime.bot.label(name)}?", fact.values) for name, fact in given.items()
                ]
                chat, budget = Chat(runtime, replay.conversation), runtime.composers.of(replay.conversation).budget
                kept = [all(await held(chat, question)) for question in questions]
                results[strategy] = Result(turns, kept, len(summariser.requests) - len(summariser.answered))
    finally:
        models.fast = fast
    text = plain(" ".join(message.text for message in transcript.messages))
    kept = [all(plain(words) in text for words in each.evidence) for each in questions]
    full = Result(full_history(budget.fixed, transcript.messages), kept)
    return Comparison(transcript.name, questions, {FULL: full, **results})
