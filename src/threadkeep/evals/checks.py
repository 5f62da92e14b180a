"""Judging what a bot said and did against what a test expects."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from threadkeep.bot.tools import Tool
from threadkeep.checks.judging import Entry, check_request
from threadkeep.core.conversation import ToolRun, Turn
from threadkeep.evals.scripts import Calls, Checks
from threadkeep.models.protocol import Request
from threadkeep.tools.arguments import comparable

_JUDGING = Path(__file__).with_name("should.txt").read_text("utf-8").strip()


def faults(checks: Checks, turns: Sequence[Turn], runs: Sequence[ToolRun], tools: Mapping[str, Tool]) -> Iterator[str]:
    """Each check that fails, in words. All the replies count together, and the state is that after the last."""
    runs = [run for run in runs if run.reached_its_tool]
    state = turns[-1].conversation
    replies = [turn.reply for turn in turns if turn.reply]
    said = _plain("\n".join(reply.text_with_options for reply in replies))
    subject = "reply" if len(turns) == 1 else "replies"
    titles = [source.title for reply in replies for source in reply.sources]
    called = [run.tool for run in runs]

    yield from (f"the {subject} should contain {words!r}" for words in checks.contains if _plain(words) not in said)
    yield from (f"the {subject} should not contain {words!r}" for words in checks.lacks if _plain(words) in said)
    if checks.contains_any and not any(_plain(words) in said for words in checks.contains_any):
        yield f"the {subject} should contain one of {list(checks.contains_any)}"
    for name, wanted in checks.facts.items():
        value = state.facts[name].value if name in state.facts else ""
        if value != wanted:
            yield f"the fact {name} should be {wanted!r}, but is {value!r}"
    for kind, expected, found in (("intent", checks.intent, state.intent), ("status", checks.status, state.status)):
        if expected and expected != found:
            yield f"the {kind} should be {expected}, but is {found}"
    if checks.procedure is not None and checks.procedure != (state.dialogue.procedure or ""):
        yield f"the open procedure should be {checks.procedure or 'none'}, but is {state.dialogue.procedure or 'none'}"
    waiting = sorted(run.tool for run in state.waiting_changes)
    if checks.waiting is not None and sorted(checks.waiting) != waiting:
        yield f"the changes waiting for approval should be {list(checks.waiting)}, but are {waiting}"
    if checks.tools is not None and set(checks.tools) != set(called):
        yield f"the tools called should be {list(checks.tools)}, but are {called}"
    sources = checks.sources
    if sources is not None and not (set(sources) <= set(titles) and bool(sources) == bool(titles)):
        yield f"the sources should include {list(sources) or 'nothing'}, but are {titles}"
    if checks.calls is not None:
        yield from _wrong_calls(checks.calls, runs, tools)


def should_request(should: str, record: Sequence[Entry], tokens: int, *, whole: bool) -> Request:
    """The request that asks a model whether the last turn, or the `whole` conversation, did what it should."""
    judged = "the whole conversation" if whole else "the assistant's last reply, with the tools that it called for it"
    return check_request("check_test", _JUDGING, "", record, [{"judge": judged, "should": should}], tokens)


def fits(tool: Tool, arguments: Mapping[str, object], expected: Mapping[str, object]) -> bool:
    """Whether a call has the expected values, each read as the tool reads it. Other arguments may have any value."""
    return comparable(tool, {**arguments, **expected}) == comparable(tool, arguments)


def written(tool: str, arguments: Mapping[str, object]) -> str:
    values = (f"{name}={json.dumps(value, ensure_ascii=False, default=str)}" for name, value in arguments.items())
    return f"{tool}({', '.join(values)})"


def _wrong_calls(calls: Calls, runs: Sequence[ToolRun], tools: Mapping[str, Tool]) -> Iterator[str]:
    """Each expected call must be made, and no change besides. A change that was refused before its yes is no call."""
    for name, tool in tools.items():
        expected = calls.get(name, ())
        made = [run for run in runs if run.tool == name and (run.changes or not tool.confirm)]
        paired = _paired([[at for at, run in enumerate(made) if fits(tool, run.arguments, it)] for it in expected])
        others = [written(name, run.arguments) for at, run in enumerate(made) if at not in paired]
        for at in (at for at in range(len(expected)) if at not in paired.values()):
            instead = f"the bot called {others.pop(0)}" if others else "the bot made no such call"
            yield f"{written(name, expected[at])} should be called, but {instead}"
        if tool.confirm or (name in calls and not expected):
            yield from (f"{call} should not be called" for call in others)


def _paired(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """For each run, the expected call that it stands for. A loose call gives way to one that has no other run."""
    paired: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        for run in candidates[call]:
            if run not in tried:
                tried.add(run)
                if run not in paired or place(paired[run], tried):
                    paired[run] = call
                    return True
        return False

    for call in range(len(candidates)):
        place(call, set())
    return paired


def _plain(text: str) -> str:
    return text.casefold().replace("’", "'")
