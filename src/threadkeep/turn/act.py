"""Running the tools that a plan calls for, and turning what they say into the next plan."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from threadkeep import telemetry
from threadkeep.bot.tools import USER, Denied, Missing, Refused, Tool
from threadkeep.conversation import Conversation, Question, ToolRun, User
from threadkeep.conversations.lease import Lease
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import label
from threadkeep.tools.calling import as_text, call
from threadkeep.turn.plan import Plan, ask_for
from threadkeep.turn.understand import Reading

LOOKUPS_KEPT = 5
CHANGES_KEPT = 100
ATTEMPTS_PER_USER = 3
ATTEMPTS_OF_ALL_GUESTS = 10
LOCK_SECONDS = 86400


@dataclass(frozen=True)
class Actor:
    runtime: Runtime
    lease: Lease
    reading: Reading

    async def act(self, plan: Plan) -> Plan:
        """A plan that is ready to be worded."""
        changes = [run for run in self.reading.conversation.runs if run.changes]
        if mine := [run for run in changes if run.message_id == self.reading.message.id]:
            return plan if plan.kind == "silent" else self._told(mine)  # This turn is being tried again.
        if plan.kind not in ("run", "change"):
            return plan
        run = plan.runs[0]
        try:
            if not (tool := self.runtime.folder.tools.get(run.tool)):
                return self._told([replace(run, outcome="failed", result=self.runtime.say("tool_failed"))])
            if not tool.confirm:
                return self._told([await self.look_up(each) for each in plan.runs], plan.notes)
            if earlier := _repeated(tool, run, changes):
                return Plan("say", self.runtime.say("already_done" if earlier.outcome == "ok" else "outcome_unknown"))
            if plan.kind == "change":
                return self._told([await self._change(tool, run)])
            return await self._confirm(tool, run)
        except Missing as missing:
            question = self.reading.question
            return ask_for(self.runtime.folder, str(missing), again=bool(question and question.fact == str(missing)))

    async def look_up(self, run: ToolRun) -> ToolRun:
        tool = self.runtime.folder.tools[run.tool]
        return await self._attempt(tool, tool.function, run)

    async def _confirm(self, tool: Tool, run: ToolRun) -> Plan:
        if callable(tool.confirm):
            checked = await self._attempt(tool, tool.confirm, run)
            if checked.outcome != "ok":
                return self._told([checked])
            text = checked.result
        elif isinstance(tool.confirm, str):
            defaults = {name: field.default for name, field in tool.parameters.model_fields.items()}
            text = tool.confirm.format_map({**defaults, **run.arguments})
        else:
            text = self.runtime.say("confirm", action=run.tool.replace("_", " "), arguments=self._spelled(run))
        return Plan("confirm", text, question=Question("confirm", run=run))

    async def _change(self, tool: Tool, run: ToolRun) -> ToolRun:
        """Recorded with an unknown outcome before it starts, so that no crash or retry can run it twice."""
        unknown = self.runtime.say("outcome_unknown")
        begun = replace(run, changes=True, outcome="unknown", result=unknown, message_id=self.reading.message.id)

        def record(run: ToolRun) -> Callable[[Conversation], Change]:
            def decide(current: Conversation) -> Change:
                return Change(replace(with_runs(current, [run]), question=None))

            return decide

        await self.lease.write(record(begun), begun=self.reading.conversation)
        try:
            ended = await self._attempt(tool, tool.function, begun)
        except Missing as missing:
            wording = ask_for(self.runtime.folder, str(missing)).authored
            ended = replace(begun, outcome="refused", result=wording)
        await self.lease.write(record(ended))
        return ended

    async def _attempt(self, tool: Tool, function: Callable[..., Any], run: ToolRun) -> ToolRun:
        say, conversation = self.runtime.say, self.reading.conversation
        run, started = replace(run, message_id=self.reading.message.id), False
        for earlier in conversation.runs[-1:]:
            if (earlier.tool, earlier.arguments, earlier.outcome) == (run.tool, run.arguments, "denied"):
                return replace(run, outcome="denied", result=earlier.result)  # The same proof is not a new attempt.
        try:
            async with self._limited(tool, run):
                arguments = dict(tool.parameters.model_validate(run.arguments))
                user = {USER: User(conversation.user)} if tool.takes_user else {}
                with telemetry.span("tool", tool=run.tool):
                    started = True
                    result = await call(function, tool.timeout, **arguments, **user)
            text = "" if result is None else as_text(result)
        except Refused as refusal:
            outcome: Any = "denied" if isinstance(refusal, Denied) else "refused"
            return replace(run, outcome=outcome, result=as_text(str(refusal)[:2000]) or say("tool_failed"))
        except Exception as error:
            if isinstance(error, Missing) and str(error) in self.runtime.bot.facts:
                raise
            telemetry.report(error, f"tool {run.tool}", conversation=conversation.id, turn=run.message_id)
            return run if run.changes and started else replace(run, outcome="failed", result=say("tool_failed"))
        if text:
            return replace(run, outcome="ok", result=text if isinstance(result, str) else say("found", result=text))
        if run.changes:
            return replace(run, outcome="ok", result=say("done"))
        return replace(run, outcome="not_found", result=say("not_found", arguments=self._spelled(run)))

    @contextlib.asynccontextmanager
    async def _limited(self, tool: Tool, run: ToolRun) -> AsyncIterator[None]:
        """Count denials against the tool's first argument. Each call is counted first, so a burst cannot slip past."""
        user, store = User(self.reading.conversation.user), self.runtime.store
        subject = str(run.arguments.get(next(iter(tool.parameters.model_fields), ""))).casefold()
        limits = {label("denied", f"{user.id}\n{subject}"): ATTEMPTS_PER_USER} if tool.takes_user else {}
        if tool.takes_user and user.guest:
            limits[label("denied", subject)] = ATTEMPTS_OF_ALL_GUESTS
        locked = [(await store.count(name, 1, LOCK_SECONDS)).total > most for name, most in limits.items()]
        try:
            if any(locked):
                raise Refused(self.runtime.say("locked"))
            yield
        except Denied:
            limits.clear()
            raise
        finally:
            with contextlib.suppress(ThreadkeepError):
                for name in limits:
                    await store.count(name, -1, LOCK_SECONDS)

    def _told(self, runs: Sequence[ToolRun], instructions: Sequence[str] = ()) -> Plan:
        """Only a successful lookup is reworded. A change, a refusal or a failure goes out word for word."""
        text = "\n\n".join(run.result for run in runs)
        return Plan(
            "lookup",
            text,
            worded=all(run.outcome == "ok" and not run.changes for run in runs),
            notes=[*instructions, self.runtime.say("prompt_lookup", result=text)],
            runs=runs,
            missed=any(run.outcome != "ok" for run in runs),
        )

    def _spelled(self, run: ToolRun) -> str:
        return ", ".join(f"{self.runtime.bot.label(name)} {value}" for name, value in run.arguments.items()) or "that"


def _repeated(tool: Tool, run: ToolRun, changes: Sequence[ToolRun]) -> ToolRun | None:
    """The change that this run would make again. One that a later change of the same thing replaced does not count."""

    def same(earlier: ToolRun, names: Iterable[str]) -> bool:
        return all(earlier.arguments.get(name) == run.arguments.get(name) for name in names)

    made = [each for each in changes if each.tool == run.tool and each.outcome in ("ok", "unknown")]
    for earlier in [each for each in made if same(each, tool.required[:1])][-1:]:
        # While the outcome is in doubt, an optional argument such as a proof does not make it another request.
        names = tool.required if earlier.outcome == "unknown" else tool.parameters.model_fields
        return earlier if same(earlier, names) else None
    return None


def with_runs(conversation: Conversation, runs: Sequence[ToolRun]) -> Conversation:
    """Add runs to those that the conversation keeps. A message's change replaces its own earlier record."""
    replaced = {run.message_id for run in runs if run.changes}
    every = [*(run for run in conversation.runs if not (run.changes and run.message_id in replaced)), *runs]
    lookups, changes = ([index for index, run in enumerate(every) if run.changes == kind] for kind in (False, True))
    kept = sorted((*lookups[-LOOKUPS_KEPT:], *changes[-CHANGES_KEPT:]))
    return replace(conversation, runs=tuple(every[index] for index in kept))
