"""A turn's CPU at 1,000 and 10,000 messages, and a worker's memory as conversations pass through it.

python -m benchmarks.growth DATA_DIR
"""

import asyncio
import re
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.mock import mock_model
from benchmarks.recall import locomo
from threadkeep import Bot, Settings

TURNS = 70


def resident_megabytes(pid: int | str = "self") -> int:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1000


async def main(data: Path, folder: Path, model: str) -> None:
    cases = list(locomo(data))
    messages, questions = [it for said, _ in cases for it in said], [it.text for it in cases[0][1]]
    settings = Settings(model="compatible:mock", model_url=model, store=f"sqlite:///{folder}/store.db")
    (folder / "bot.toml").write_text('name = "Friend"')
    async with Bot(folder, settings=settings) as bot:
        for first, size in enumerate((1000, 10_000)):
            chat = await bot.start("reader", messages=list(islice(cycle(messages), size)))
            await chat.send("Hello again.")
            await bot.settle()  # The imported backlog is summarised once, and is no part of a turn's cost.
            started = time.process_time()
            for question in questions[first::2][:TURNS]:
                await chat.send(question)
                await bot.settle()
            print(f"{size:,} messages: {(time.process_time() - started) / TURNS * 1000:.1f} ms a question", flush=True)
        for number in range(1, 3001):
            chat = await bot.start(f"user{number}", messages=messages[number % 2000 :][:6])
            await chat.send(questions[number % len(questions)])
            if number % 1000 == 0:
                print(f"after {number:,} conversations: {resident_megabytes()} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, mock_model() as url:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch), url))
