"""What a reply may rest on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from threadkeep.bot.definition import FactRule
from threadkeep.conversation import ToolRun


@dataclass(frozen=True, slots=True)
class Grounds:
    sources: Sequence[str]
    """Every text that an identifier may come from."""
    rules: Mapping[str, FactRule] = field(default_factory=dict)
    known: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The facts that must not be asked for. Some may have no rule."""
    runs: Sequence[ToolRun] = ()
    """Recent tool runs, oldest first."""
    articles: Sequence[str] = ()
    """The articles and operators' words in the prompt."""
    instructions: str = ""
    prices_and_dates: bool = False
    people: bool = False
    """Whether a person can be offered at all."""

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [rule.pattern for rule in self.rules.values() if rule.pattern]
