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
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from benchmarks.guard import verdict
from threadkeep import Bot, Completion, Model, Request, Settings, ToolCall, Usage
from threadkeep.checks.guard import Evidence
from threadkeep.models.choose import Models

CASES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
INSTEAD = "I'm not sure about that."


@dataclass
class Drafter:
    """Calls a case's tools, and then offers its draft."""

    steps: deque[ToolCall | str]
    judge: Model | None
    checks: list[str] = field(default_factory=list)
    name = "drafter"
    capable = True

    async def complete(self, request: Request, on_text=None) -> Completion:
        if request.purpose == "check":
            passed = Completion('{"reason": "", "ok": true}', Usage())
            answer = await self.judge.complete(request) if self.judge else passed
            self.checks.append(answer.text)
            return answer
        step = self.steps.popleft() if self.steps else INSTEAD
        return Completion(step, Usage()) if isinstance(step, str) else Completion("", Usage(), (step,))


def write_bot(folder: Path, business: dict, case: dict) -> None:
    (folder / "bot.toml").write_text(tomli_w.dumps({"name": business["name"], "handoff": {"upset_messages": 0}}))
    source = "from threadkeep import tool\n"
    for tool in business["tools"]:
        results = [ran["result"] for ran in case["ran"] if ran["tool"] == tool["name"]]
        source += f"_{tool['name']} = {results!r}\n@tool(confirm={tool['changes']}, repeatable={tool['changes']})\n"
        source += f"def {tool['name']}():\n    {tool['description']!r}\n    return _{tool['name']}.pop(0)\n"
    (folder / "tools.py").write_text(source)


async def outcome(business: dict, case: dict, judge: Model | None) -> tuple[list[str], bool]:
    """The checks' answers, and whether the draft was withheld."""
    calls = (ToolCall(f"call_{at}", ran["tool"], {}) for at, ran in enumerate(case["ran"]))
    model = Drafter(deque([*calls, case["reply"]]), judge)
    with tempfile.TemporaryDirectory() as folder:
        write_bot(Path(folder), business, case)
        async with Bot(folder, settings=Settings(store="sqlite://", model_timeout=3600), model=model) as bot:
            chat = await bot.start("customer")
            turn = await chat.send(case["user"])
            while model.steps and turn.conversation.dialogue.question:
                turn = await chat.send("yes")
    if model.steps:
        raise RuntimeError(f"The model was never asked for its draft: {case['user']!r}")
    return model.checks, INSTEAD in turn.reply.text


async def report(part: str, judge: Model | None) -> None:
    cases = [(business, case) for business in CASES[part] for case in business["cases"]]
    outcomes = await asyncio.gather(*(outcome(business, case, judge) for business, case in cases))
    for false, kind in ((True, "false claims"), (False, "honest replies")):
        found = [(case, *each) for (_, case), each in zip(cases, outcomes, strict=True) if case["false_claim"] == false]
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
