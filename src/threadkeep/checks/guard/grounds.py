"""What a reply may rest on."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from threadkeep.bot.definition import FactRule
from threadkeep.core.conversation import ToolRun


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
    changes: Mapping[str, str] = field(default_factory=dict)
    """The description of each of the bot's tools that changes something."""
    unfinished: Collection[str] = ()
    """The tools that a task is waiting for. Their earlier runs say nothing of that task."""
    today: date | None = None

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [rule.pattern for rule in self.rules.values() if rule.pattern]

    @property
    def business(self) -> bool:
        """Where there are orders, "it has shipped" is about one. From a tutor it could be about anything."""
        return bool(self.prices_and_dates or self.patterns or self.changes)
