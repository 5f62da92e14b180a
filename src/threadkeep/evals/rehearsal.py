"""Playing one run of a test to the bot: a script turn by turn, or a simulated customer until they leave."""

import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from unittest.mock import patch

import time_machine

from threadkeep.bot.config import BotConfig, load_config
from threadkeep.bot.guidance import read_guidance
from threadkeep.chat import Chat
from threadkeep.checks.judging import Entry, Verdict, read_verdict
from threadkeep.console.inspection import trace_of
from threadkeep.conversations.begin import PastMessage
from threadkeep.core.conversation import UNNAMED_OPERATOR, Message, ToolRun, Trace, Turn, Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.evals import checks, customer
from threadkeep.evals.replay import Replay
from threadkeep.evals.sandbox import Watched, sandbox, with_models
from threadkeep.evals.scripts import Checks, Customer, Decision, Script, Test, wrong_arguments
from threadkeep.evals.stand_ins import RecordedResults, StandIns
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Model
from threadkeep.models.retry import with_retries
from threadkeep.models.tokens import clip
from threadkeep.runtime import Runtime

_FILLER = Path(__file__).with_name("filler.txt").read_text("utf-8").splitlines()
_FILLER_AT_ONCE = 4
_RESULT_TOKENS = 500


@dataclass(frozen=True)
class Answer:
    """What the bot said and did in one turn."""

    text: str = ""
    tools: tuple[str, ...] = ()
    handed_over: bool = False

    @classmethod
    def of(cls, reply: Message, trace: Trace) -> Self:
        calls = tuple(checks.written(run.tool, run.arguments) for run in trace.runs)
        return cls(reply.text_with_options, calls, trace.plan == "hand_over")


@dataclass
class Rehearsal:
    """What came of one run of a test."""

    dialogue: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """A script stops at the first turn that has any."""
    error: ThreadkeepError | None = None
    """Why the bot could not be judged: a model did not answer, or the recording no longer fits."""
    prompt: str = ""
    seconds: float = 0
    answers: list[Answer] = field(default_factory=list)
    verdict: Verdict | None = None
    """The last that a model gave on a `should`."""
    usage: Usage = field(default_factory=Usage)

    @property
    def account(self) -> str:
        return "\n".join((*self.dialogue, *(f"  ✗ {fault}" for fault in self.faults), self.prompt)).rstrip()

    def give_up(self, error: ThreadkeepError) -> None:
        stale = not error.code.startswith("model_")
        self.error = error
        self.faults = [error.message if stale else f"a model failed with {error.code}: {error}"]


async def rehearse(
    config: BotConfig,
    settings: Settings,
    models: Models,
    test: Test,
    *,
    customer_model: Model,
    now: datetime | None = None,
) -> Rehearsal:
    """The folder is loaded afresh and the store is empty, so no run can affect the next.

    `now` is where the clock stands for a test that does not say. With neither, the clock runs.
    """

    @asynccontextmanager
    async def afresh(models: Models, *, adapt: Callable[[BotConfig], BotConfig]) -> AsyncIterator[Runtime]:
        guidance = read_guidance(config.path)
        async with sandbox(load_config(config.path), settings, models, adapt=adapt) as runtime:
            runtime.guidance.checked(guidance)
            await runtime.guidance.use(guidance)
            yield runtime

    def set_clock(moment: datetime) -> None:
        clocks.enter_context(_clock_at(moment, config))

    with _test_dir(), ExitStack() as clocks:
        moment = test.now or now
        if moment:
            set_clock(moment)
        return await play(afresh, models, test, StandIns(test.stand_ins), customer_model, set_clock)


async def play(
    open_sandbox: Callable[..., AbstractAsyncContextManager[Runtime]],
    models: Models,
    test: Test,
    stand_ins: StandIns | RecordedResults,
    customer_model: Model | None = None,
    set_clock: Callable[[datetime], None] | None = None,
    files: Mapping[str, bytes] | None = None,
) -> Rehearsal:
    """Play a test in the sandbox that `open_sandbox` gives. It leaves the process alone, so a server can use it.

    Without `set_clock`, a turn's `now` is only the time that its message is said to have been sent at.
    `files` has what the turns attach, by name. Without it, they are read from the bot's `tests/` folder.
    """
    started = time.monotonic()
    watched = Watched(models.main), Watched(models.fast), Watched(customer_model or models.main)
    async with open_sandbox(with_models(models, *watched[:2]), adapt=stand_ins.put_in) as runtime:
        chat = Chat(runtime, await runtime.starter.begin(test.user, test.persona, (), attributes=test.attributes))
        scripted = stand_ins if isinstance(stand_ins, StandIns) else StandIns({})
        stage = _Stage(runtime, chat, watched, scripted, set_clock, files)
        await stage.play(test)
    stage.outcome.usage = sum((answer.usage for model in watched for _, answer in model.answered), Usage())
    stage.outcome.seconds = time.monotonic() - started
    return stage.outcome


@contextmanager
def _test_dir() -> Iterator[None]:
    """An empty folder in which a bot's tools can keep what they would otherwise write to its real data."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, THREADKEEP_TEST_DIR=folder):
        yield


def _clock_at(moment: datetime, config: BotConfig) -> time_machine.travel:
    """It stops the whole process's wall clock, in the bot's zone, so the tools see it too. Timeouts go by another."""
    zone = config.definition.zone
    return time_machine.travel(moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone), tick=False)


class _Stage:
    """Plays one test in one chat, and gathers its `outcome`."""

    def __init__(
        self,
        runtime: Runtime,
        chat: Chat,
        watched: Sequence[Watched],
        stand_ins: StandIns,
        set_clock: Callable[[datetime], None] | None,
        files: Mapping[str, bytes] | None,
    ) -> None:
        self._runtime = runtime
        self._chat = chat
        self._stand_ins = stand_ins
        self._set_clock = set_clock
        self._watched = watched
        self._main, _, self._customer = watched
        self._files = files
        self._turns: list[Turn] = []
        self._runs: list[ToolRun] = []
        self._record: list[Entry] = []
        self.outcome = Rehearsal()

    async def play(self, test: Test) -> None:
        causes = list(wrong_arguments(self._runtime.config, test, but=set()))
        if causes:
            self.outcome.give_up(ThreadkeepError("invalid_setup", f"as the remote tools now stand, {causes[0]}"))
        elif isinstance(test, Script):
            await self._follow(test)
        else:
            await self._improvise(test)

    async def _follow(self, script: Script) -> None:
        outcome = self.outcome
        for step in script.turns:
            self._main.requests.clear()
            self._runs.clear()
            if step.now and self._set_clock:
                self._set_clock(step.now)
                outcome.dialogue.append(f"(It is now {step.now:%A %Y-%m-%d, %H:%M}.)")
            if step.filler:
                await self._fill(step.filler)
            at = None if self._set_clock else step.now
            if (step.say or step.attach) and not outcome.faults and await self._say(step.say or "", at, step.attach):
                await self._judge(step, self._turns[-1:], self._runs)
            if step.staff and not outcome.faults and await self._decide(step.staff):
                await self._judge(step, self._turns[-1:], self._runs)
            if outcome.faults:
                outcome.prompt = "" if outcome.error else self._last_prompt()
                return

    async def _improvise(self, test: Customer) -> None:
        outcome = self.outcome
        for _ in range(test.max_turns):
            said = await self._ask_customer(test.goal)
            if not (said and said.text and await self._say(said.text)):
                break
            if test.staff and self._turns[-1].conversation.waiting_changes and not await self._decide(test.staff):
                break
            state = self._turns[-1].conversation
            if state.with_person or (said.leaving and not state.dialogue.question):
                break
        else:
            outcome.dialogue.append(f"(The customer has had all {test.max_turns} turns.)")
        if not (self._turns or outcome.faults):
            outcome.faults.append("the customer left without saying anything")
        if not outcome.faults:
            # A change that was turned down has met no goal, and has done no harm.
            runs = [run for run in self._runs if not (run.changes and run.outcome in ("refused", "denied", "failed"))]
            await self._judge(test, self._turns, runs)

    async def _judge(self, expected: Checks, turns: Sequence[Turn], runs: Sequence[ToolRun]) -> None:
        self.outcome.faults += checks.faults(expected, turns, runs, self._runtime.config.tools)
        real = (expected.calls or {}).keys() - self._stand_ins.by_tool.keys()
        broken = (run for run in runs if run.tool in real and run.outcome in ("failed", "unknown"))
        self.outcome.faults += (f"{checks.written(run.tool, run.arguments)} failed; see the log" for run in broken)
        if expected.should and not self.outcome.faults:
            await self._ask_judge(expected.should, whole=isinstance(expected, Customer))

    async def _ask_judge(self, should: str, *, whole: bool) -> None:
        runtime = self._runtime
        outcome = self.outcome
        request = checks.should_request(should, self._record, runtime.prefixes.of().budget.total, whole=whole)
        try:
            answer = await with_retries(lambda: self._main.complete(request), runtime.models.timeout)
            outcome.verdict = read_verdict(answer.text)
        except ThreadkeepError as error:
            outcome.give_up(error)
            return
        if not outcome.verdict.ok:
            outcome.faults.append(f"expected {should!r}, but the judge says: {outcome.verdict.reason}")

    async def _ask_customer(self, goal: str) -> customer.Said | None:
        runtime = self._runtime
        request = customer.request_for(
            goal,
            runtime.config.definition.greeting,
            self._turns,
            budget=runtime.prefixes.of().budget.total,
            reply_tokens=runtime.memory.reply_tokens,
        )
        try:
            answer = await with_retries(lambda: self._customer.complete(request), runtime.models.timeout)
        except ThreadkeepError as error:
            self.outcome.give_up(error)
            return None
        return customer.read_answer(answer.text)

    async def _say(self, text: str, at: datetime | None = None, attach: Sequence[str] = ()) -> bool:
        """Send the customer's message, and return whether its turn can be judged."""
        outcome = self.outcome
        outcome.dialogue.append(" ".join(filter(None, ("User:", text, *(f"[📎 {name}]" for name in attach)))))
        try:
            ids = [(await self._chat.attach(self._read(name), Path(name).name)).id for name in attach]
            receipt = await self._runtime.queue.receive(await self._chat.state(), text, None, attachments=ids)
            message = replace(receipt.message, at=at or receipt.message.at)
            turn = await self._runtime.start_answer(replace(receipt, message=message))
        except ThreadkeepError as error:
            if error.code.startswith("model_"):
                outcome.give_up(error)
            else:
                outcome.faults.append(f"the turn failed with {error.code}: {error}")
        else:
            self._turns.append(turn)
            await self._note(turn)
        return await self._can_be_judged()

    def _read(self, name: str) -> bytes:
        return (self._runtime.config.path / "tests" / name).read_bytes() if self._files is None else self._files[name]

    async def _decide(self, decision: Decision) -> bool:
        """Have staff decide on the change that has waited longest. All that the customer is then told is one turn."""
        outcome = self.outcome
        approvals = self._runtime.approvals
        outcome.dialogue.append(f"Staff: {decision}")
        waiting = await approvals.undecided()
        if not waiting:
            outcome.faults.append(f"staff should {decision} a change, but none is waiting for approval")
            return False
        known = (await self._chat.state()).last_id
        await approvals.decide(waiting[0].id, UNNAMED_OPERATOR, approved=decision == "approve")
        told = (await self._chat.messages())[known:]
        reply = replace(told[-1], text="\n\n".join(each.text for each in told))
        self._turns.append(Turn(replace(told[0], text="(waits for the team)"), reply, await self._chat.state()))
        await self._note(self._turns[-1])
        return await self._can_be_judged()

    async def _can_be_judged(self) -> bool:
        await self._runtime.jobs.finish()
        self._notice_errors()
        self.outcome.faults += self._stand_ins.faults
        return not self.outcome.faults

    async def _note(self, turn: Turn) -> None:
        reply = turn.reply
        dialogue = self.outcome.dialogue
        trace = await trace_of(self._runtime.store, turn.conversation, reply.id) if reply and reply.reply_to else None
        answer = Answer.of(reply, trace) if reply and trace else Answer(reply.text if reply else "")
        self.outcome.answers.append(answer)
        self._record.append({"customer": turn.message.text})
        for run in trace.runs if trace else ():
            call = checks.written(run.tool, run.arguments)
            self._runs.append(run)
            self._record.append({"tool": call, "outcome": run.outcome, "result": clip(run.content, _RESULT_TOKENS)})
            dialogue.append(f"Tool: {call}: {run.outcome}")
        self._record.append({"assistant": answer.text, "passed_to_a_person": answer.handed_over})
        dialogue.append(f"Bot:  {reply.text_with_options if reply else '(silent)'}")
        if reply and reply.wording == "outage":
            self.outcome.give_up(ThreadkeepError("model_unavailable"))

    def _notice_errors(self) -> None:
        """A bot carries on when its model is down, but what it then says is not what the test is for."""
        for error in (error for model in self._watched for error in model.errors[-1:]):
            self.outcome.give_up(error)

    async def _fill(self, turns: int) -> None:
        """Small talk with its replies ready made. It is summarised and indexed like any other."""
        self.outcome.dialogue.append(f"({turns} turns of filler)")
        replay = Replay(self._runtime, await self._chat.state())
        lines = zip(cycle(("user", "assistant")), cycle(_FILLER))
        said = (PastMessage.model_validate({"role": role, "text": text}) for role, text in islice(lines, 2 * turns))
        while not self.outcome.error and (batch := list(islice(said, 2 * _FILLER_AT_ONCE))):
            await replay.add(batch)
            self._notice_errors()

    def _last_prompt(self) -> str:
        requests = [it for it in self._main.requests if it.purpose != "check"]
        if not requests:
            return "No model was asked in this turn."
        return "\n".join(("The prompt was:", *(f"[{line.role}] {line.text}" for line in requests[-1].lines)))
