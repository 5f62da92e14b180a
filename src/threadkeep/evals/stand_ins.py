"""Tools that give what a test says, in place of running."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Failed, Refused, Tool, ToolResult
from threadkeep.evals.checks import fits, written
from threadkeep.evals.scripts import StandIn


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
