"""Playing a scripted conversation to the bot, and checking each turn."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from threadkeep.begin import PastMessage, begin
from threadkeep.bot.folder import load_folder
from threadkeep.chat import Chat
from threadkeep.conversation import Turn
from threadkeep.desk.inspection import inspect
from threadkeep.errors import ThreadkeepError
from threadkeep.lab.replay import Replay
from threadkeep.lab.sandbox import Recorder, sandbox
from threadkeep.lab.scripts import Script, Step
from threadkeep.models.choose import Models
from threadkeep.runtime import Runtime
from threadkeep.settings import Settings

_FILLER = Path(__file__).with_name("filler.txt").read_text("utf-8").splitlines()
_FILLER_AT_ONCE = 4


@dataclass
class Rehearsal:
    dialogue: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Of the last turn played: a conversation stops at the first that fails."""
    prompt: str = ""
    seconds: float = 0

    @property
    def account(self) -> str:
        return "\n".join((*self.dialogue, *(f"  ✗ {fault}" for fault in self.faults), self.prompt)).rstrip()


async def rehearse(path: Path, settings: Settings, models: Models, script: Script) -> Rehearsal:
    """The folder is loaded afresh and the store is empty, so no run can affect the next."""
    outcome, main, started = Rehearsal(), models.main, time.monotonic()
    models.main = recorder = Recorder(main)
    try:
        async with _test_dir(), sandbox(load_folder(path), settings, models) as runtime:
            chat = Chat(runtime, await begin(runtime, script.user, script.persona, ()))
            for step in script.turns:
                recorder.requests.clear()
                await _play(runtime, chat, step, outcome)
                if outcome.faults:
                    lines = recorder.requests[-1].lines if recorder.requests else ()
                    shown = "".join(f"\n[{line.role}] {line.text}" for line in lines)
                    outcome.prompt = f"The prompt was:{shown}" if shown else "No model was asked in this turn."
                    break
    finally:
        models.main = main
    outcome.seconds = time.monotonic() - started
    return outcome


@asynccontextmanager
async def _test_dir() -> AsyncIterator[None]:
    """An empty folder in which a bot's tools can keep what they would otherwise write to its real data."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, THREADKEEP_TEST_DIR=folder):
        yield


async def _play(runtime: Runtime, chat: Chat, step: Step, outcome: Rehearsal) -> None:
    if step.filler:
        await _fill(Replay(runtime, await chat.state()), step.filler)
        outcome.dialogue.append(f"({step.filler} turns of filler)")
    if not step.say:
        return
    outcome.dialogue.append(f"User: {step.say}")
    try:
        turn = await chat.send(step.say)
    except ThreadkeepError as error:
        outcome.faults.append(f"the turn failed with {error.code}: {error}")
        return
    outcome.dialogue.append(f"Bot:  {turn.reply.text if turn.reply else '(silent)'}")
    runs = (await inspect(runtime.store, turn.conversation, turn.reply.id)).tool_runs if turn.reply else ()
    outcome.faults += _faults(step, turn, [run.tool for run in runs])
    await runtime.jobs.finish()


async def _fill(replay: Replay, turns: int) -> None:
    """Small talk with its replies ready made. It is summarised and indexed like any other."""
    lines = zip(cycle(("user", "assistant")), cycle(_FILLER))
    said = (PastMessage.model_validate({"role": role, "text": text}) for role, text in islice(lines, 2 * turns))
    while batch := list(islice(said, 2 * _FILLER_AT_ONCE)):
        await replay.add(batch)


def _faults(step: Step, turn: Turn, tools: list[str]) -> Iterator[str]:
    state, reply = turn.conversation, turn.reply.text if turn.reply else ""
    titles = [source.title for source in turn.reply.sources] if turn.reply else []

    def has(words: str) -> bool:
        return words.casefold().replace("’", "'") in reply.casefold().replace("’", "'")

    yield from (f"the reply should contain {words!r}" for words in step.contains if not has(words))
    yield from (f"the reply should not contain {words!r}" for words in step.lacks if has(words))
    if step.contains_any and not any(map(has, step.contains_any)):
        yield f"the reply should contain one of {list(step.contains_any)}"
    for name, wanted in step.facts.items():
        if (value := state.facts[name].value if name in state.facts else "") != wanted:
            yield f"the fact {name} should be {wanted!r}, but is {value!r}"
    for kind, expected, found in (("intent", step.intent, state.intent), ("status", step.status, state.status)):
        if expected and expected != found:
            yield f"the {kind} should be {expected}, but is {found}"
    if step.tools is not None and set(step.tools) != set(tools):
        yield f"the tools called should be {list(step.tools)}, but are {tools}"
    if step.sources is not None and not (set(step.sources) <= set(titles) and bool(step.sources) == bool(titles)):
        yield f"the sources should include {list(step.sources) or 'nothing'}, but are {titles}"
