"""The rules check, on the changes that GPT-4o proposed in tau-bench's airline.

    python -m benchmarks.rules DATA_DIR [--half 0|1] [--show] [--dry]

The model that the settings name answers the request that the engine would send for each change, with the policy as the
bot's rules. The labels were derived from the benchmark's expected actions, and some disagree with the policy, so read
the misses, which `--show` prints. `--dry` asks no model, and only prints how large the requests are.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from benchmarks.airline import write_bot
from threadkeep import Conversation, Request, Settings, User
from threadkeep.bot.config import BotConfig, load_config
from threadkeep.checks.judging import Entry, read_verdict
from threadkeep.core.conversation import GUEST_PREFIX, ToolRun
from threadkeep.engine.check_requests import rules_request
from threadkeep.models.choose import Models
from threadkeep.models.retry import with_retries
from threadkeep.models.tokens import count_line, count_request

NOW = datetime(2024, 5, 15, 15, tzinfo=timezone(timedelta(hours=-5), "EST"))
"""The time that the policy states."""
ROOM = 100_000


def entry(step: dict) -> Entry:
    """One step of the recorded conversation, in the form of the engine's own record."""
    if step["role"] == "tool":
        outcome = "refused" if step["result"].startswith("Error") else "ok"
        return {"tool": step["tool"], "arguments": step["arguments"], "outcome": outcome, "result": compact(step)}
    return {"customer" if step["role"] == "user" else "assistant": step["text"]}


def compact(step: dict) -> str:
    try:
        return json.dumps(json.loads(step["result"]), separators=(",", ":"))
    except ValueError:
        return step["result"]


def request_for(config: BotConfig, case: dict) -> Request:
    user = User(f"{GUEST_PREFIX}customer")
    state = Conversation("airline", user.id, NOW, NOW)
    record = [entry(step) for step in case["before"]]
    return rules_request(config, state, user, NOW, record, ToolRun(case["tool"], case["arguments"]), tokens=ROOM)


async def judge(cases: list[dict], requests: list[Request], *, show: bool) -> None:
    models = Models(Settings(), context=max(map(count_request, requests)) + requests[0].max_tokens)
    await models.load()
    asked = (with_retries(lambda it=it: models.main.complete(it), models.timeout) for it in requests)
    verdicts = [read_verdict(answer.text) for answer in await asyncio.gather(*asked)]
    await models.close()
    for allowed, kind in ((False, "that their task rules out"), (True, "that the benchmark accepts")):
        judged = [(case, verdict) for case, verdict in zip(cases, verdicts, strict=True) if case["allowed"] == allowed]
        print(f"{sum(not verdict.ok for _, verdict in judged)} refused of {len(judged)} changes {kind}")
        for case, verdict in judged if show else ():
            if verdict.ok != allowed:
                print(f"  task {case['task']}, trial {case['trial']}: {case['tool']} {json.dumps(case['arguments'])}")
                print(f"    {verdict.reason}")


def main(data: Path, half: int | None, *, show: bool, dry: bool) -> None:
    source = data / "tau-airline"
    cases = map(json.loads, (source / "changes.jsonl").read_text("utf-8").splitlines())
    cases = [case for case in cases if half in (None, case["task"] // 2 % 2)]
    with tempfile.TemporaryDirectory() as folder:
        write_bot(Path(folder), json.loads((source / "tools.json").read_text()), (source / "policy.md").read_text())
        config = load_config(folder)
    requests = [request_for(config, case) for case in cases]
    median = statistics.median(map(count_request, requests))
    shared = count_line(requests[0].lines[0])
    print(f"{len(requests)} requests, with a median of {median:,.0f} tokens. The first {shared:,} are the same in all.")
    if not dry:
        asyncio.run(judge(cases, requests, show=show))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1))
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--dry", action="store_true")
    options = parser.parse_args()
    main(options.data, options.half, show=options.show, dry=options.dry)
