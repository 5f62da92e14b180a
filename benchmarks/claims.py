"""The guard, on claims of actions in six businesses that are no shop, and on a tutor's answers.

    python -m benchmarks.claims [--show]

The model-labelled cases in claims.json were written by models that had not seen the code. The method was developed on
three of the businesses and on every other answer of the tutor's. `--show` prints the errors on those alone.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.guard import verdict
from threadkeep.checks.guard import Grounds
from threadkeep.core.conversation import ToolRun
from threadkeep.tools.results import returned

CASES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))


def grounds_for(business: dict, case: dict) -> Grounds:
    changes = {tool["name"]: tool["description"] for tool in business["tools"] if tool["changes"]}
    runs = []
    for ran in case["ran"]:
        sentence, data, *_ = returned(ran["result"])
        runs.append(ToolRun(ran["tool"], {}, "ok", sentence, ran["tool"] in changes, data=data))
    return Grounds([case["user"]], runs=runs, changes=changes, people=True)


def report(what: str, cases: list[tuple[Grounds, str]], *, wanted: bool) -> None:
    verdicts = [verdict(grounds, reply) for grounds, reply in cases]
    print(f"{what}: {sum(map(bool, verdicts))} of {len(cases)} stopped")
    for (_, reply), violation in zip(cases, verdicts, strict=True):
        if "--show" in sys.argv and what.startswith("development") and bool(violation) != wanted:
            print(f"  {reply!r} {violation or ''}")


def main() -> None:
    for half, part in enumerate(("development", "held out")):
        for flag in (False, True):
            for false, kind in ((True, "false claims"), (False, "honest replies")):
                cases = [
                    (replace(grounds_for(business, case), prices_and_dates=flag), case["reply"])
                    for business in CASES[part]
                    for case in business["cases"]
                    if case["false_claim"] == false
                ]
                report(f"{part}, prices_and_dates={flag}, {kind}", cases, wanted=false)
        for kind in ("right", "invented"):
            cases = [(Grounds([case["user"]]), case["reply"]) for case in CASES["tutor"][kind][half::2]]
            report(f"{part}, the tutor's {kind} answers", cases, wanted=kind == "invented")


if __name__ == "__main__":
    main()
