"""Trying the draft of the guidance inside a running server: a chat with it, and replays of real conversations.

Each runs in a sandbox, so nothing is stored with the real conversations, sent to anyone or counted. The bot's hooks
are left out, since they can do anything.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from difflib import SequenceMatcher
from functools import partial

from threadkeep.bot.config import BotConfig
from threadkeep.bot.guidance import Guidance
from threadkeep.chat import Chat
from threadkeep.console.inspection import Inspection
from threadkeep.console.publishing import as_articles
from threadkeep.core import telemetry
from threadkeep.core.conversation import Turn, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.cases import Case, files_of
from threadkeep.evals.rehearsal import Answer, play
from threadkeep.evals.sandbox import sandbox
from threadkeep.evals.stand_ins import RecordedResults, without_changes
from threadkeep.knowledge.indexes import Indexes
from threadkeep.models.choose import Models
from threadkeep.models.sharing import watched_until
from threadkeep.models.tokens import count
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Record
from threadkeep.stores.transfer import export_lines, import_lines

GUEST = "guest:trial"
MAX_TRIAL_TURNS = 50
TRIAL_LASTS = timedelta(days=1)
_TRIAL = "trial"
_VERDICT_TOKENS = 300


@dataclass(frozen=True)
class ComparedTurn:
    say: str
    should: str | None
    old: Answer
    new: Answer | None
    """None if the replay ended before this turn."""


@dataclass(frozen=True)
class Comparison:
    turns: list[ComparedTurn]
    difference: float
    """From 0, if every reply is as it was, to 1, if the bot did something else or shared no word with it."""
    passed: bool | None
    """None unless it is a saved test."""
    reason: str
    not_run: list[str]
    """The calls that had no recorded result."""
    cost: float | None


class Trials:
    """One for each worker. A chat's state is in the store, so any worker can take its next message."""

    def __init__(self, live: Runtime) -> None:
        self._live = live
        self._indexed: tuple[object, Indexes] | None = None
        self._indexing = asyncio.Lock()

    async def say(
        self, guidance: Guidance, id: str | None, text: str, user: str | None
    ) -> tuple[str, Turn, Inspection | None]:
        """Take one turn of the chat with this id, or of a new one with this user. Lookups really run."""
        store = self._live.store
        saved = await store.read_record(_TRIAL, id) if id else None
        if id and not saved:
            raise ThreadkeepError("not_found", "That trial has ended. Start a new one.")
        async with self._sandbox(guidance, self._live.models, adapt=without_changes) as runtime:
            if saved:
                await import_lines(runtime.store, saved.value["lines"])
                conversation = await runtime.conversations.read(None, saved.value["conversation"])
            else:
                conversation = await runtime.starter.begin(user or GUEST)
            if conversation.turns >= MAX_TRIAL_TURNS:
                raise ThreadkeepError("too_large", f"A trial may have {MAX_TRIAL_TURNS} messages. Start a new one.")
            turn = await Chat(runtime, conversation).send(text)
            await runtime.jobs.finish()
            inspection = await runtime.inspect(turn.conversation, turn.reply.id) if turn.reply else None
            value = {"conversation": conversation.id, "lines": [line async for line in export_lines(runtime.store)]}
        record = Record(_TRIAL, id or secrets.token_hex(16), value, conversation.user, now() + TRIAL_LASTS)
        if not await store.write_record(saved, record):
            raise ThreadkeepError("conflict", "That trial has gone on elsewhere. Start a new one.")
        return record.name, turn, inspection

    async def replay(self, guidance: Guidance, case: Case) -> Comparison:
        """Send the customer's messages again, and set the new replies beside those that they got. No tool runs."""
        recorded = RecordedResults(case.runs, case.verified)
        script = case.script(case.persona if case.persona in self._live.bot.personas else None)
        files = await files_of(self._live.conversations, case)
        nobody_waits = asyncio.Event()
        nobody_waits.set()
        with watched_until(nobody_waits):  # On the embedded model, customers come first.
            outcome = await play(partial(self._sandbox, guidance), self._live.models, script, recorded, files=files)
        if outcome.error:
            raise outcome.error
        answers = dict(enumerate(outcome.answers))
        turns = [
            ComparedTurn(
                past.message.text_with_attachments, past.should, Answer.of(past.reply, past.trace), answers.get(at)
            )
            for at, past in enumerate(case.turns)
        ]
        is_test = any(turn.should for turn in turns)
        reason = outcome.verdict.reason if outcome.verdict and outcome.verdict.ok != bool(outcome.faults) else ""
        return Comparison(
            turns,
            difference=max(map(_difference, turns), default=0),
            passed=not outcome.faults if is_test else None,
            reason=reason or "; ".join(outcome.faults),
            not_run=recorded.not_run,
            cost=outcome.usage.cost,
        )

    def estimate(self, guidance: Guidance, case: Case) -> float | None:
        """About what a replay costs: what the conversation used, and the instructions, with nothing cached."""
        models = self._live.models
        used = [turn.trace.usage for turn in case.turns]
        added = max(0, count(guidance.instructions) - count(self._live.guidance.in_use.instructions))
        transcript = sum(count(turn.message.text + turn.reply.text) for turn in case.turns)
        verdicts = sum(bool(turn.should) for turn in case.turns)
        tokens = sum(usage.input + added for usage in used) + verdicts * (transcript + _VERDICT_TOKENS)
        return models.estimate(models.main, tokens, sum(usage.output for usage in used) + verdicts * 50).cost

    @asynccontextmanager
    async def _sandbox(
        self, guidance: Guidance, models: Models, *, adapt: Callable[[BotConfig], BotConfig]
    ) -> AsyncIterator[Runtime]:
        live = self._live
        await live.models.loaded.wait()
        config = _cut_off(live.guidance.checked(guidance))
        indexes = await self._indexes_with(guidance.answers)
        with telemetry.uncounted():
            async with sandbox(config, live.settings, models, adapt=adapt, indexes=indexes) as runtime:
                yield runtime

    async def _indexes_with(self, answers: Mapping[str, str]) -> Indexes:
        live = self._live
        if answers == live.guidance.in_use.answers:
            return live.indexes
        async with self._indexing:
            made_of = (live.indexes.library, answers)
            if not self._indexed or self._indexed[0] != made_of:
                indexes = await asyncio.to_thread(lambda: live.indexes.with_written(as_articles(answers)))
                self._indexed = made_of, indexes
            return self._indexed[1]


def _cut_off(config: BotConfig) -> BotConfig:
    """The bot without its hooks, and with no services to connect to: it has their tools already."""
    no_services: dict[str, object] = {"mcp": {}, "openapi": {}}
    return config.changed(lambda it: replace(it, definition=it.definition.model_copy(update=no_services), hooks={}))


def _difference(turn: ComparedTurn) -> float:
    old = turn.old
    new = turn.new
    if not new or (set(old.tools), old.handed_over) != (set(new.tools), new.handed_over):
        return 1
    return 1 - SequenceMatcher(None, old.text.split(), new.text.split()).ratio()
