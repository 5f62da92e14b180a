"""Tasks from the Schema-Guided Dialogue set: how many end in the right call after one yes, on the settings' model.

python -m benchmarks.sgd DATA_DIR/sgd/tasks.json [tuning|held-out|all] [MOST_PER_ACTION]
python -m benchmarks.sgd benchmarks/tasks.json

The second file has model-written tasks for other services. The bot has a file's actions as typed functions, and no
example phrases. The first half of each action's cases is for tuning, and the second is held out.
"""

import asyncio
import json
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import time_machine

from benchmarks.waits import Waits
from threadkeep import Bot, Settings

TODAY = datetime(2019, 3, 1, 8, tzinfo=UTC)
HEAD = """import datetime as dt
from typing import Annotated, Literal
from pydantic import Field
from threadkeep import tool
"""


def function(task: dict[str, Any]) -> str:
    parameters = []
    for each in sorted(task["parameters"], key=lambda each: not each["required"]):
        named = next((f"dt.{kind}" for kind in ("date", "time") if kind in each["name"].split("_")), "str")
        choices = each.get("choices")
        kind = "bool" if choices == ["True", "False"] else f"Literal{choices}" if choices else named
        optional = ("", "") if each["required"] else (" | None", " = None")
        field = f"Field(description={each['description']!r})"
        parameters.append(f"{each['name']}: Annotated[{kind}{optional[0]}, {field}]{optional[1]}")
    signature = f"def {task['action']}({', '.join(parameters)}) -> str:"
    return f"@tool(confirm=True)\n{signature}\n    {task['description']!r}\n    return 'Done.'\n"


def is_right(given: dict[str, Any], wanted: dict[str, dict[str, str]]) -> bool:
    """Each argument is the set's value or the customer's words for it, and there is no other."""
    found = {name: str(value).casefold() for name, value in given.items() if value is not None}
    return found.keys() == wanted.keys() and all(
        found[name] in (each["value"].casefold(), each["words"].casefold(), each["value"] + ":00")
        for name, each in wanted.items()
    )


async def main(folder: Path, file: Path, part: str = "all", most: str = "100") -> None:
    tasks = json.loads(file.read_text("utf-8"))
    (folder / "bot.toml").write_text('name = "Helper"\n')
    (folder / "tools.py").write_text("\n".join((HEAD, *map(function, tasks))))
    scores, waits = [], Waits()
    async with Bot(folder, settings=Settings(store=f"sqlite:///{folder}/store.db")) as bot:
        await waits.until_loaded(bot)
        for task in tasks:
            half = len(task["cases"]) // 2
            cases = task["cases"][{"tuning": slice(half), "held-out": slice(half, None), "all": slice(None)}[part]]
            for case in cases[: int(most)]:
                chat = await bot.start(f"{task['action']}-{case['id']}")
                said = [(text, await waits.reply(chat, text)) for text in case["messages"]]
                await chat.send("yes")
                made = [(run.tool, dict(run.arguments)) for run in (await chat.state()).dialogue.runs if run.changes]
                right = len(made) == 1 and made[0][0] == task["action"] and is_right(made[0][1], case["arguments"])
                scores.append(right)
                print("right" if right else f"WRONG {said}\n  {made}\n  {case['arguments']}", case["id"], flush=True)
    print(f"{sum(scores)} of {len(scores)} ended in the right call; {waits}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, time_machine.travel(TODAY):
        asyncio.run(main(Path(scratch), Path(sys.argv[1]), *sys.argv[2:]))
