"""Whether a change has been made, or tried, before."""

import re
from collections.abc import Iterable, Sequence

from threadkeep.bot.tools import Tool
from threadkeep.core.conversation import OPEN, ToolRun
from threadkeep.tools.arguments import NAMES_AN_IDENTIFIER, comparable

_LEAST_IDENTIFIER = 3


def made_before(tool: Tool, run: ToolRun, runs: Sequence[ToolRun]) -> ToolRun | None:
    """The earlier change that this run would make again, if that one still stands. `runs` are oldest first.

    A change stands until the same tool changes the same thing again, or another change acts on what it created, as
    when a booking is cancelled. One that waits, is pending or has an unknown outcome always stands.
    """
    wanted = comparable(tool, run.arguments)

    def same(earlier: ToolRun, names: Iterable[str]) -> bool:
        values = comparable(tool, earlier.arguments)
        return earlier.tool == run.tool and all(values.get(name) == wanted.get(name) for name in names)

    made = [each for each in runs if each.changes and each.outcome in ("ok", *OPEN)]
    for earlier in made:
        # While it is open, an optional argument such as a proof does not make it another request.
        if earlier.outcome in OPEN and same(earlier, tool.required):
            return earlier
    for at, earlier in reversed(list(enumerate(made))):
        if same(earlier, tool.required[:1]):
            undone = any(_acts_on(later, earlier) for later in made[at + 1 :] if later.outcome == "ok")
            return earlier if same(earlier, tool.fields) and not undone else None
    return None


def key_to_reuse(tool: Tool, run: ToolRun, runs: Sequence[ToolRun]) -> str | None:
    """That of the last attempt at this very change, unless it went through: a service would then drop the new one."""

    def request(each: ToolRun) -> dict[str, object]:
        return {name: value for name, value in comparable(tool, each.arguments).items() if name not in tool.proofs}

    attempts = [each for each in runs if each.key and each.tool == run.tool and request(each) == request(run)]
    return next((each.key for each in attempts[-1:] if each.outcome != "ok" and not each.undone), None)


def is_blocked(tool: Tool, earlier: ToolRun | None) -> bool:
    return earlier is not None and not (tool.repeatable and earlier.outcome == "ok")


def _acts_on(later: ToolRun, earlier: ToolRun) -> bool:
    """Whether it is about an identifier that the earlier change gave out: its first argument, or one named as such."""
    subjects = (
        str(value)
        for at, (name, value) in enumerate(later.arguments.items())
        if not at or NAMES_AN_IDENTIFIER.search(name)
    )
    return later.tool != earlier.tool and any(_gave_out(earlier, subject) for subject in subjects)


def _gave_out(run: ToolRun, subject: str) -> bool:
    """An identifier that it was given itself does not count."""
    if not (subject.isdigit() or len(subject) >= _LEAST_IDENTIFIER):
        return False
    whole = re.compile(rf"(?<![\w:.-]){re.escape(subject)}(?![\w:-]|\.\d)", re.IGNORECASE)
    return bool(whole.search(run.content)) and not whole.search(str(list(run.arguments.values())))
