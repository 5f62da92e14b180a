"""Every call that one turn makes to a model: within one deadline, counted, and with its words checked."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from threadkeep.checks.guard import Grounds, Guard, Stopped
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, ModelCall, Passage, Usage, Violation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.checker import Checker, Enough
from threadkeep.engine.outline import Fidelity, Outline
from threadkeep.engine.reply import Reply
from threadkeep.memory.context import Context
from threadkeep.memory.facts import is_lasting
from threadkeep.memory.prompt import Prompt
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Completion, Model, Request
from threadkeep.models.retry import with_retries

T = TypeVar("T")

TIMEOUTS_A_TURN = 2
"""A turn's deadline, in model timeouts: enough for the main model to use up one, and the fallback another."""

Watch = Callable[[Coroutine[Any, Any, Completion]], Awaitable[Completion]]


class Meter(Protocol):
    """Makes calls within the spend caps, and sums what they used."""

    usage: Usage
    calls: list[ModelCall]

    async def complete(self, model: Model, request: Request, on_text: Callable[[str], None] | None) -> Completion: ...


@dataclass
class Work:
    """What a turn's calls took. It outlives a failure, so that nothing goes uncounted."""

    meter: Meter
    violations: list[Violation] = field(default_factory=list)
    prompt: Prompt | None = None
    passages: tuple[Passage, ...] = ()
    model: str | None = None


class Writer:
    """`watch` runs a call, and ends it early if the turn is overtaken."""

    def __init__(self, models: Models, context: Context, reply: Reply, work: Work, watch: Watch) -> None:
        self.context, self.model = context, models.main
        self.models, self._reply, self._work, self._watch = models, reply, work, watch
        self._deadline: float | None = None
        self._budget_cut = 0
        self.failure: ThreadkeepError | None = None

    @property
    def in_outage(self) -> bool:
        """A wrong key or an empty account is no outage, and is never masked as one."""
        return bool(self.failure and self.failure.retryable and self.failure.code.startswith("model_"))

    def give_up(self, error: ThreadkeepError) -> None:
        """Go on without the model that has just failed. What is no model's failure is raised again."""
        if not error.code.startswith(("model_", "spend_")):
            raise error
        if error is not self.failure:
            self.failure = error
            if self.in_outage:
                telemetry.report(
                    error, "model", turn=self.context.message.id, conversation=self.context.conversation.id
                )

    def fall_back(self) -> bool:
        """In an outage, change to the fallback model for the rest of the turn, if there is one that is yet untried."""
        if not (self.in_outage and self.models.fallback) or self.model is self.models.fallback:
            return False
        self.model, self.failure = self.models.fallback, None
        return True

    async def unless_down(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make the call, and again if an outage leaves a fallback model that can do the same work."""
        try:
            return await call()
        except ThreadkeepError as error:
            self.give_up(error)
            if not (self.models.fallback and self.models.fallback.capable >= self.model.capable and self.fall_back()):
                raise
        return await call()

    def note(self, violation: Violation) -> None:
        self._work.violations.append(violation)

    async def ask(self, request: Request) -> str:
        """A side question, whose answer no customer sees."""
        return (await self._patiently(lambda: self.complete(self.model, request))).text

    async def write(self, state: Conversation, outline: Outline) -> Completion:
        """The model's checked words and its calls. Raises Stopped if it has no calls and its words broke a rule."""
        prompt = self._work.prompt = await self.context.prompt(state, outline.beside, self._budget_cut)
        shown = "\n".join(line.text for line in prompt.request.lines)
        self._work.passages = tuple(each for each in outline.passages if each.text[:200] in shown)
        try:
            return await self._patiently(lambda: self._attempt(state, outline, prompt))
        except Stopped as stopped:
            self.note(stopped.violation)
            raise
        except ThreadkeepError as error:
            if error.code != "model_overflow" or self._budget_cut:
                raise
        # Take enough off the budget to halve the part of this prompt that can be cut.
        budget = self.context.composer.budget
        self._budget_cut = max(1, budget.room - max((prompt.tokens - budget.fixed) // 2, min(budget.room, 60)))
        return await self.write(state, outline)

    def check(self, state: Conversation, outline: Outline, text: str) -> str:
        """Words that the model gave as an argument of its last call, or nothing if they break a rule."""
        assert self._work.prompt
        try:
            return self._checker(state, outline, self._work.prompt, shown=False).finish(text, truncated=False)
        except Stopped as stopped:
            self.note(stopped.violation)
            return ""

    async def complete(
        self, model: Model, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        """One attempt, with no deadline of its own."""
        with telemetry.span("model", model=model.name):
            return await self._work.meter.complete(model, request, on_text)

    async def _patiently(self, attempt: Callable[[], Awaitable[Completion]]) -> Completion:
        async def call() -> Completion:
            await self.models.loaded.wait()
            moment, timeout = asyncio.get_running_loop().time(), self.models.timeout
            self._deadline = self._deadline or moment + TIMEOUTS_A_TURN * timeout
            if moment >= self._deadline:
                raise ThreadkeepError("model_timeout", hint="the turn ran out of time; see THREADKEEP_MODEL_TIMEOUT")
            self._work.model = self.model.name
            return await with_retries(attempt, min(timeout, self._deadline - moment))

        return await self._watch(call())

    async def _attempt(self, state: Conversation, outline: Outline, prompt: Prompt) -> Completion:
        """One call, with each sentence checked before it is shown."""
        checker, heard, fault = self._checker(state, outline, prompt), list[str](), None
        request = prompt.request if self.model.capable else replace(prompt.request, tools=())
        self._reply.show()

        def hear(piece: str) -> None:
            nonlocal fault
            heard.append(piece)
            if fault or outline.kind == "unsure":
                return
            try:
                checker.feed(piece)
            except Stopped as stopped:
                if not self.model.capable:  # A slow model is worth stopping at its first fault.
                    raise
                fault = stopped  # "I'll cancel that" may yet be followed by the call that makes it true.

        try:
            streaming = self._reply.listener or not self.model.capable
            answer = await self.complete(self.model, request, hear if streaming else None)
        except Enough:
            return Completion(checker.text, Usage())
        if outline.kind == "unsure":
            return replace(answer, text="")
        if not (streamed := bool(heard) and "".join(heard).strip() == answer.text.strip()):
            checker, fault = self._checker(state, outline, prompt) if heard else checker, None
        try:
            if fault:
                raise fault
            return replace(answer, text=checker.finish("" if streamed else answer.text, truncated=answer.truncated))
        except Stopped as stopped:
            if answer.calls:
                return replace(answer, text="")
            stopped.text = answer.text
            raise

    def _checker(self, state: Conversation, outline: Outline, prompt: Prompt, *, shown: bool = True) -> Checker:
        reply, fidelity = self._reply, Fidelity(outline, self.context, state, capable=self.model.capable)
        show = (lambda text: reply.show(outline.opening, text)) if shown and reply.listener else None
        guard, bot = Guard(self._grounds(state, outline, prompt)), self.context.composer.config.definition
        return Checker(guard, fidelity, reply.followed_by(outline.opening), show, bot.clean)

    def _grounds(self, state: Conversation, outline: Outline, prompt: Prompt) -> Grounds:
        """The model's own words in this turn, and the guard's repeating of them, are no source."""
        context, config = self.context, self.context.composer.config
        bot, lines, stable = config.definition, prompt.request.lines, prompt.request.stable
        told = [line.text for at, line in enumerate(lines) if at <= stable or line.answers]
        operators = [
            message.text for message in context.earlier if message.role == "operator" or message.wording == "code"
        ]
        just_run = {run.tool for run in state.changes_for(context.message.id)}
        asking = (outline.asks, state.dialogue.question and state.dialogue.question.fact)
        return Grounds(
            sources=[*told, context.message.text, bot.greeting or ""],
            rules=bot.facts,
            known={
                name: fact.values
                for name, fact in state.facts.items()
                if name not in asking and is_lasting(bot, name, fact)
            },
            runs=state.dialogue.runs,
            articles=[
                *(f"{each.heading}\n{each.text}" for each in outline.passages),
                *operators,
                *state.memory.promises,
            ],
            instructions=context.composer.instructions,
            prices_and_dates=bot.guard.prices_and_dates,
            people=bot.handoff is not None,
            changes={name: tool.schema.description for name, tool in config.tools.items() if tool.confirm},
            unfinished={task.tool for task in state.dialogue.tasks if task.tool and not task.refused} - just_run,
            today=context.message.at.astimezone(bot.zone).date(),
        )
