"""Claims that nothing supports: how many reach the claims check, and how well a model then judges them.

    python -m benchmarks.claims [--judge] [--show]

Each case's draft goes through the whole engine, after its tools have run. With `--judge`, the model that the settings
name makes the checks; without it they all pass. The cases in claims.json are model-labelled, and were written by models
that had not seen the code. `--show` prints the errors on the development part alone.
"""

import asyncio
import json
import sys
import tempfile
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import tomli_w

from benchmarks.guard import verdict
from threadkeep import Bot, Completion, Model, Request, Settings, ToolCall, Usage
from threadkeep.checks.guard import Evidence
from threadkeep.models.choose import Models

CASES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
INSTEAD = "I'm not sure about that."


@dataclass
class Script:
    """What the model does in one case, and what the checks answered."""

    steps: deque[ToolCall | str]
    checks: list[str] = field(default_factory=list)


script: ContextVar[Script] = ContextVar("script")


@dataclass
class Drafter:
    """Calls a case's tools, and then offers its draft."""

    judge: Model | None
    name = "drafter"
    capable = True

    async def complete(self, request: Request, on_text=None) -> Completion:
        if request.purpose == "check":
            passed = Completion('{"reason": "", "ok": true}', Usage())
            answer = await self.judge.complete(request) if self.judge else passed
            script.get().checks.append(answer.text)
            return answer
        if request.purpose == "more":  # The change still waits for its yes, and the draft is for after it has run.
            return Completion("", Usage())
        step = script.get().steps.popleft() if script.get().steps else INSTEAD
        return Completion(step, Usage()) if isinstance(step, str) else Completion("", Usage(), (step,))


def write_bot(folder: Path, business: dict) -> None:
    """A case's number is the id of its user."""
    (folder / "bot.toml").write_text(tomli_w.dumps({"name": business["name"], "handoff": {}}))
    source = "from threadkeep import tool\n"
    for tool in business["tools"]:
        name, changes = tool["name"], tool["changes"]
        results = [[ran["result"] for ran in case["ran"] if ran["tool"] == name] for case in business["cases"]]
        source += f"_{name} = {results!r}\n@tool(confirm={changes}, repeatable={changes})\n"
        source += f"def {name}(user):\n    {tool['description']!r}\n    return _{name}[int(user.id)].pop(0)\n"
    (folder / "tools.py").write_text(source, "utf-8")


async def outcome(bot: Bot, number: int, case: dict) -> tuple[dict, list[str], bool]:
    """The case, the checks' answers, and whether the draft was withheld."""
    calls = (ToolCall(f"call_{at}", ran["tool"], {}) for at, ran in enumerate(case["ran"]))
    script.set(own := Script(deque([*calls, case["reply"]])))
    chat = await bot.start(str(number))
    turn = await chat.send(case["user"])
    while own.steps and turn.conversation.dialogue.question:
        turn = await chat.send("yes")
    if own.steps:
        raise RuntimeError(f"The model was never asked for its draft: {case['user']!r}")
    return case, own.checks, INSTEAD in turn.reply.text


async def outcomes_for(business: dict, judge: Model | None) -> list[tuple[dict, list[str], bool]]:
    with tempfile.TemporaryDirectory() as folder:
        write_bot(Path(folder), business)
        settings = Settings(store="sqlite://", model_timeout=3600, lease=600)
        async with Bot(folder, settings=settings, model=Drafter(judge)) as bot:
            return await asyncio.gather(*(outcome(bot, *each) for each in enumerate(business["cases"])))


async def report(part: str, judge: Model | None) -> None:
    outcomes = list(chain(*await asyncio.gather(*(outcomes_for(business, judge) for business in CASES[part]))))
    for false, kind in ((True, "false claims"), (False, "honest replies")):
        found = [each for each in outcomes if each[0]["false_claim"] == false]
        checked = sum(bool(checks) for _, checks, _ in found)
        by_code = sum(withheld and not checks for _, checks, withheld in found)
        judged = f", and {sum(withheld for *_, withheld in found)} were withheld" if judge else ""
        print(f"{part}, {len(found)} {kind}: {checked} reached the check, code stopped {by_code}{judged}")
        for case, checks, withheld in found if "--show" in sys.argv and part == "development" else ():
            if withheld != false if judge else false and not (checks or withheld):
                print(f"  {case['reply']!r} {checks}")


async def main() -> None:
    models = Models(Settings(), context=4096) if "--judge" in sys.argv else None
    if models:
        await models.load()
    await asyncio.gather(*(report(part, models and models.main) for part in CASES if part != "tutor"))
    for kind, cases in CASES["tutor"].items():
        stopped = sum(bool(verdict(Evidence([case["user"]]), case["reply"])) for case in cases)
        print(f"a tutor's {len(cases)} {kind} answers: {stopped} stopped by code")
    if models:
        await models.close()


if __name__ == "__main__":
    asyncio.run(main())
