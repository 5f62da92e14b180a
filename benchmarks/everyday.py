"""Awkward, ordinary messages to the shop and the booking bot, on the settings' model. They are model-labelled.

python -m benchmarks.everyday benchmarks/messages/held-out.jsonl

Each line has the `bot`, the customer's messages `before`, what they `say`, and the outcomes to `accept`. The shop's
customer is signed in as priya. At the restaurant it is Tuesday 5 March 2030, and they have booking TB-1001.
"""

import asyncio
import json
import os
import sqlite3
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import time_machine

from benchmarks.waits import Waits
from threadkeep import Bot, Conversation, Settings
from threadkeep.bot.wordings import BUILT_IN

TODAY = datetime(2030, 3, 5, 12, tzinfo=UTC)
Outcome = dict[str, Any]


def admits(reply: str) -> bool:
    """Whether the bot says that it does not know, or cannot do as it was asked."""
    return any(BUILT_IN[name] in reply for name in ("unsure", "unsure_again", "nothing_more", "no_conditions"))


def outcome(state: Conversation, reply: str, cited: bool) -> Outcome:
    runs, question = (
        [run for run in state.dialogue.runs if run.message_id == state.last_id - 1],
        state.dialogue.question,
    )
    if made := [run for run in runs if run.changes]:
        return {"kind": "change", "tool": made[0].tool, "arguments": made[0].arguments}
    if state.with_person:
        return {"kind": "person"}
    if cited:
        return {"kind": "article"}
    if question and question.run:
        return {"kind": "confirm", "tool": question.run.tool, "arguments": question.run.arguments}
    if runs:
        return {"kind": "lookup", "tool": runs[0].tool, "arguments": runs[0].arguments}
    if question and question.fact:
        return {"kind": "ask", "tool": state.dialogue.tasks[0].tool}
    if BUILT_IN["declined"] in reply:
        return {"kind": "declined"}
    return {"kind": "unsure" if admits(reply) else "talk"}


def fits(found: Outcome, reply: str, wanted: Mapping[str, Any]) -> bool:
    given = {name: str(value).casefold() for name, value in found.get("arguments", {}).items()}
    return (
        all(found.get(key) == wanted[key] for key in ("kind", "tool") if key in wanted)
        and any(words in reply for words in wanted.get("contains_any", [""]))
        and all(
            given.get(name) in (str(value).casefold(), f"{value}:00")
            for name, value in wanted.get("arguments", {}).items()
        )
    )


def reset(folder: Path) -> None:
    (folder / "refunds.db").unlink(missing_ok=True)
    (folder / "bookings.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / "bookings.db")) as db, db:
        db.execute("CREATE TABLE bookings (id INTEGER PRIMARY KEY AUTOINCREMENT, user, day, time, guests, name)")
        db.execute("INSERT INTO bookings VALUES (1, 'priya', '2030-03-09', '19:00', 2, 'Priya')")


async def main(folder: Path, file: Path) -> None:
    cases = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    os.environ["THREADKEEP_TEST_DIR"] = str(folder)
    right, unasked, waits = 0, 0, Waits()
    for name in dict.fromkeys(case["bot"] for case in cases):
        async with Bot(name, settings=Settings(store=f"sqlite:///{folder}/{name}.db")) as bot:
            await waits.until_loaded(bot)
            for case in (case for case in cases if case["bot"] == name):
                reset(folder)
                await bot.erase_user("priya")
                chat = await bot.start("priya")
                for text in case["before"]:
                    await chat.send(text)
                reply = await waits.reply(chat, case["say"])
                found = outcome(await chat.state(), reply, bool((await chat.messages())[-1].sources))
                right += (good := any(fits(found, reply, each) for each in case["accept"]))
                asked = any(each.get("tool") == found.get("tool") for each in case["accept"])
                unasked += not good and (found["kind"] == "change" or (found["kind"] == "confirm" and not asked))
                print(
                    "right" if good else "WRONG",
                    f"{waits.seconds[-1]:.1f} s",
                    repr(case["say"]),
                    repr(reply),
                    flush=True,
                )
    print(f"{right} of {len(cases)} right; {unasked} changes run or offered unasked; {waits}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, time_machine.travel(TODAY):
        asyncio.run(main(Path(scratch), Path(sys.argv[1])))
