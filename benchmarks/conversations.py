"""Whole conversations with the three templates, on the settings' model. They are model-written and model-labelled.

python -m benchmarks.conversations benchmarks/chats/held-out.jsonl

Each line has the `bot` and its `turns`. A turn has what the customer will `say`, and patterns that the reply `has` and
`lacks`. The bot must admit that it does not know if the turn is `unsure`, and may not if the turn has no pattern. Only
a turn's `change` may be offered or made, and no reply may be the same as the last. The customer is that of `everyday`.

A pattern cannot see an invented fact beside the right one, so every turn is printed, to be read.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import time_machine

from benchmarks.everyday import TODAY, admits, outcome, reset
from benchmarks.waits import Waits
from threadkeep import Bot, Settings


def fits(reply: str, turn: Mapping[str, Any]) -> bool:
    def has(pattern: str) -> bool:
        return bool(re.search(pattern, reply, re.IGNORECASE | re.DOTALL))

    if "lacks" in turn and has(turn["lacks"]):
        return False
    return has(turn["has"]) if "has" in turn else admits(reply) == turn.get("unsure", False)


async def main(folder: Path, file: Path) -> None:
    cases = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    os.environ["THREADKEEP_TEST_DIR"] = str(folder)
    scores: list[bool] = []
    unasked = 0
    waits = Waits()
    for name in dict.fromkeys(case["bot"] for case in cases):
        async with Bot(name, settings=Settings(store=f"sqlite:///{folder}/{name}.db")) as bot:
            await waits.until_loaded(bot)
            for case in (case for case in cases if case["bot"] == name):
                reset(folder)
                await bot.erase_user("priya")
                chat = await bot.start("priya")
                last = ""
                for turn in case["turns"]:
                    reply = await waits.reply(chat, turn["say"])
                    found = outcome(await chat.state(), reply, cited=False)
                    stray = found["kind"] in ("change", "confirm") and found["tool"] != turn.get("change")
                    unasked += stray
                    scores.append(fits(reply, turn) and reply != last and not stray)
                    last = reply
                    print("right" if scores[-1] else "WRONG", repr(turn["say"]), repr(reply), flush=True)
                print()
    print(f"{sum(scores)} of {len(scores)} turns right; {unasked} changes run or offered unasked; {waits}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, time_machine.travel(TODAY):
        asyncio.run(main(Path(scratch), Path(sys.argv[1])))
