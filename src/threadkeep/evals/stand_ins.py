"""Tools that give what a test says, or what they once gave, in place of running."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Failed, Missing, Pending, Refused, Tool, ToolResult
from threadkeep.core.conversation import Attachment, ToolRun, User
from threadkeep.evals.checks import fits, written
from threadkeep.evals.scripts import StandIn

NOT_RECORDED = "(Not run: the real conversation has no result for this call.)"
NOT_CHANGED = "(This is a trial. In a real conversation the change would now be made.)"


@dataclass
class StandIns:
    by_tool: Mapping[str, Sequence[StandIn]]
    faults: list[str] = field(default_factory=list)
    """The calls that no stand-in fitted. The real tool never runs for them either."""

    def put_in(self, config: BotConfig) -> BotConfig:
        return config.with_tools(
            lambda it: {name: self._standing_in(it.tools[name], each) for name, each in self.by_tool.items()}
        )

    def _standing_in(self, tool: Tool, choices: Sequence[StandIn]) -> Tool:
        def choose(given: Mapping[str, Any]) -> StandIn:
            arguments = {name: value for name, value in given.items() if name in tool.fields}
            for each in choices:
                if fits(tool, arguments, each.when):
                    return each
            self.faults.append(f"no stand-in fits the call {written(tool.name, arguments)}")
            raise Failed("no stand-in fits the call")

        def run(**given: Any) -> object:
            chosen = choose(given)
            if chosen.fails:
                raise RuntimeError("the stand-in fails, as its test says")
            result = chosen.refuses or chosen.returns
            if chosen.options:
                result = ToolResult(result, options=chosen.options, then=chosen.then)
            if chosen.refuses:
                raise Refused(result)
            return result

        def ask(**given: Any) -> str | None:
            return choose(given).question

        return replace(tool, function=run, confirm=ask if choices[0].question else tool.confirm)


@dataclass
class RecordedResults:
    """Every tool gives what it gave in a real conversation. None of the bot's own code runs for any call."""

    runs: Sequence[ToolRun]
    verified: User | None = None
    """Whom the guest proved to be. The first call to succeed of a tool that could verify them does so."""
    not_run: list[str] = field(default_factory=list)
    """The calls that have no recorded result."""
    _used: set[int] = field(default_factory=set)

    def put_in(self, config: BotConfig) -> BotConfig:
        return config.with_tools(lambda it: {name: self._standing_in(tool) for name, tool in it.tools.items()})

    def _standing_in(self, tool: Tool) -> Tool:
        def run(**given: Any) -> object:
            arguments = _own(tool, given)
            at = self._find(tool, arguments, changes=bool(tool.confirm))
            verified = self.verified if tool.takes_context and given["context"].user.guest else None
            result: object = {"verified": True}  # A turn that verifying made start over has no record of that call.
            if at is not None:
                self._used.add(at)
                result = _as_it_came(self.runs[at])
            elif tool.confirm or not verified:
                self.not_run.append(written(tool.name, arguments))
                raise Refused(NOT_RECORDED)
            if verified:
                given["context"].verify(verified.id, verified.attributes)
            return result

        def check(**given: Any) -> str:
            """A change that was refused before its question is refused there again."""
            at = self._find(tool, _own(tool, given), changes=False)
            if at is not None and at not in self._used and self.runs[at].outcome in ("refused", "denied"):
                self._used.add(at)
                _as_it_came(self.runs[at])
            return tool.name

        def ask(**given: Any) -> object:
            """The question that the tool's own function wrote. Data in its place has ours asked."""
            return next((it.terms.text for it in self._like(tool, given) if it.terms), {"question": None})

        def needs_approval(**given: Any) -> bool:
            return any(it.approval for it in self._like(tool, given))

        return replace(
            tool,
            function=run,
            check=check if tool.confirm else None,
            confirm=ask if callable(tool.confirm) else tool.confirm,
            approve=needs_approval if callable(tool.approve) else tool.approve,
        )

    def _like(self, tool: Tool, given: Mapping[str, Any]) -> list[ToolRun]:
        return [run for run in self.runs if run.tool == tool.name and fits(tool, run.arguments, _own(tool, given))]

    def _find(self, tool: Tool, arguments: Mapping[str, Any], *, changes: bool) -> int | None:
        """The same call's results are given in their order, and then the last again."""
        same = []
        proved = []
        for at, run in enumerate(self.runs):
            if (
                run.tool == tool.name
                and run.outcome not in ("forbidden", "waiting")
                and fits(tool, run.arguments, arguments)
            ):
                proved += [name for name in tool.proofs if run.arguments.get(name) and not arguments.get(name)]
                same += [at] if run.changes == changes and fits(tool, arguments, run.arguments) else []
        if proved and not same:
            raise Missing(proved[0])  # The real tool asked for it, which left no run.
        return next((at for at in same if at not in self._used), same[-1] if same else None)


def without_changes(config: BotConfig) -> BotConfig:
    """The same bot, whose changes are asked about as usual and then never made."""

    def pretend(**_: Any) -> str:
        return NOT_CHANGED

    return config.with_tools(
        lambda it: {name: replace(tool, function=pretend) for name, tool in it.tools.items() if tool.confirm}
    )


def _own(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _named(value) for name, value in given.items() if name in tool.fields and value is not None}


def _named(value: object) -> object:
    """A tool is given files, but its runs record only their names."""
    if isinstance(value, list):
        return [_named(each) for each in value]
    return value.name if isinstance(value, Attachment) else value


def _as_it_came(run: ToolRun) -> object:
    """Return or raise what makes a run like this one."""
    if run.outcome in ("failed", "unknown"):
        raise Failed("it failed in the conversation that is replayed")
    if run.outcome == "pending":
        return Pending(run.result)
    result: object = run.data if run.outcome == "not_found" else run.content
    if run.worded and run.data:
        options = {option.label: option.arguments for option in run.options}
        then = next((option.tool for option in run.options), None)
        result = ToolResult(run.result, data=json.loads(run.data).get("not_for_the_user"), options=options, then=then)
    if run.outcome in ("refused", "denied"):
        raise Refused(result if run.worded else run.result)
    return result
