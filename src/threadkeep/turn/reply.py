"""Wording a plan: the model's words if they pass the guard, otherwise the authored ones."""

from dataclasses import dataclass, field, replace

from threadkeep import telemetry
from threadkeep.conversation import Usage, Violation, Wording
from threadkeep.conversations.events import Draft
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.prompt import Prompt
from threadkeep.models import tokens
from threadkeep.models.protocol import Completion, Line, Model
from threadkeep.models.retry import with_retries
from threadkeep.reply.guard import Guard, Stopped
from threadkeep.turn.act import Actor
from threadkeep.turn.brief import Brief
from threadkeep.turn.checker import Checker, Enough
from threadkeep.turn.compose import Memory
from threadkeep.turn.model_calls import MAX_ROUNDS, answer_calls
from threadkeep.turn.plan import Plan
from threadkeep.turn.standards import as_worded, grounds_for, in_place_of


@dataclass(frozen=True)
class Reply:
    plan: Plan
    text: str
    wording: Wording

    @classmethod
    def authored(cls, plan: Plan, wording: Wording = "authored") -> "Reply":
        """An authored answer from articles quotes the best one alone."""
        quoting = replace(plan, sources=plan.sources[:1]) if plan.kind == "articles" else plan
        return cls(quoting, plan.authored, wording)


@dataclass
class Effort:
    """What a turn's wording took. It outlives a failure, so that nothing goes uncounted."""

    usage: Usage = Usage()
    violations: list[Violation] = field(default_factory=list)
    prompt: Prompt | None = None
    model: str | None = None


class Writer:
    def __init__(self, actor: Actor, memory: Memory, draft: Draft, effort: Effort) -> None:
        self._actor, self._memory, self._draft, self._effort = actor, memory, draft, effort
        self._runtime, self._reading = actor.runtime, actor.reading

    async def write(self, plan: Plan) -> Reply:
        models = self._runtime.models
        # A small model adds nothing to a question that the owner worded, and has no tool to try for an article.
        if not plan.worded or (plan.kind in ("ask", "unsure") and not models.main.capable):
            return Reply.authored(plan)
        await self._runtime.models.loaded.wait()
        try:
            return await self._word(plan, models.main)
        except ThreadkeepError as error:
            if not (error.retryable and error.code.startswith("model_") and (plan.authored or models.fallback)):
                raise
            telemetry.report(error, "model", conversation=self._reading.conversation.id, turn=self._reading.message.id)
        if models.fallback and not plan.authored:
            return await self._word(plan, models.fallback)
        return Reply.authored(plan, "outage")

    async def _word(self, plan: Plan, model: Model) -> Reply:
        calls: list[Line] = []
        less, rounds, retried = 0, 0, False
        while True:
            prompt = self._effort.prompt = self._memory.prompt(plan.notes, calls, less)
            try:
                answer = await self._ask(model, prompt, plan)
                if not answer.calls:
                    if plan.kind == "unsure":
                        return Reply.authored(plan)
                    return Reply(as_worded(self._reading, plan, answer.text), answer.text, "model")
                if (rounds := rounds + 1) > MAX_ROUNDS:
                    raise Stopped(Violation("tool_rounds", answer.calls[0].name))
                plan, lines = await answer_calls(self._actor, plan, answer.calls, prompt)
                if not plan.worded:
                    return Reply.authored(plan)
                calls += lines
            except Stopped as stopped:
                self._effort.violations.append(stopped.violation)
                if plan.authored or retried or rounds > MAX_ROUNDS:
                    if not plan.authored:
                        plan = in_place_of(self._runtime.folder, self._reading, stopped.violation)
                    return Reply.authored(plan)
                plan, retried = replace(plan, notes=[*plan.notes, self._runtime.say("prompt_retry")]), True
            except ThreadkeepError as error:
                if error.code != "model_overflow" or less:
                    raise
                less = self._shrinkage(prompt)

    def _shrinkage(self, prompt: Prompt) -> int:
        """Enough off the budget to halve the part of this prompt that can be cut."""
        budget = self._memory.composer.budget
        cuttable = prompt.tokens - budget.fixed
        return max(1, budget.room - max(cuttable // 2, min(budget.room, 60)))

    async def _ask(self, model: Model, prompt: Prompt, plan: Plan) -> Completion:
        self._effort.model = model.name
        return await with_retries(lambda: self._attempt(model, prompt, plan), self._runtime.models.patience)

    async def _attempt(self, model: Model, prompt: Prompt, plan: Plan) -> Completion:
        """One call, with each sentence checked before it is shown."""
        brief = Brief(self._memory, plan, capable=model.capable, business=self._runtime.bot.guard.prices_and_dates)
        checker = Checker(Guard(grounds_for(self._memory, plan, prompt)), brief, self._draft)
        heard: list[str] = []

        def hear(piece: str) -> None:
            heard.append(piece)
            if plan.kind != "unsure":
                checker.feed(piece)

        streaming = self._draft.listener or not model.capable  # A slow model is worth stopping at its first fault.
        with telemetry.span("model", model=model.name):
            try:
                answer = await model.complete(prompt.request, hear if streaming else None)
            except BaseException as cause:
                output = tokens.count("".join(heard))
                if heard:  # Billed, though the provider never said how much.
                    self._effort.usage += self._runtime.models.estimate(model, prompt.tokens, output)
                if isinstance(cause, Enough):
                    return Completion(checker.text, Usage())
                raise
        self._effort.usage += answer.usage
        if answer.calls or plan.kind == "unsure":
            return answer
        return replace(answer, text=checker.finish("" if heard else answer.text, truncated=answer.truncated))
