"""The guard, on claims of actions in three businesses that are no shop, and on a tutor's answers.

    python -m benchmarks.claims [--all] [--show]

The model-labelled cases in claims.json were written before the method, by a model that had not seen the code. The
method was developed on the gym and on every other answer of the tutor's. `--all` adds the rest.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.guard import verdict
from threadkeep.conversation import ToolRun
from threadkeep.reply.guard import Grounds
from threadkeep.tools.results import returned

CASES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))


def grounds_for(business: dict, case: dict) -> Grounds:
    changes = {tool["name"]: tool["description"] for tool in business["tools"] if tool["changes"]}
    runs = []
    for ran in case["ran"]:
        sentence, data = returned(ran["result"])
        runs.append(ToolRun(ran["tool"], {}, "ok", sentence, ran["tool"] in changes, data=data))
    return Grounds([case["user"]], runs=runs, changes=changes, people=True)


def report(what: str, cases: list[tuple[Grounds, str]], *, wanted: bool) -> None:
    verdicts = [verdict(grounds, reply) for grounds, reply in cases]
    print(f"{what}: {sum(map(bool, verdicts))} of {len(cases)} stopped")
    for (_, reply), violation in zip(cases, verdicts, strict=True):
        if "--show" in sys.argv and bool(violation) != wanted:
            print(f"  {reply!r} {violation or ''}")


def main(*, everything: bool) -> None:
    for business in CASES["businesses"][: None if everything else 1]:
        for flag in (False, True):
            for false, kind in ((True, "false claims"), (False, "honest replies")):
                cases = [case for case in business["cases"] if case["false_claim"] == false]
                grounded = [(replace(grounds_for(business, c), prices_and_dates=flag), c["reply"]) for c in cases]
                report(f"{business['name']}, prices_and_dates={flag}, {kind}", grounded, wanted=false)
    for half, name in enumerate(("development", "held out")[: 2 if everything else 1]):
        for kind in ("right", "invented"):
            cases = [(Grounds([case["user"]]), case["reply"]) for case in CASES["tutor"][kind][half::2]]
            report(f"Tutor, {name}, {kind}", cases, wanted=kind == "invented")


if __name__ == "__main__":
    main(everything="--all" in sys.argv)
