"""How long one user's turns take while six histories are imported: `python -m benchmarks.imports [MESSAGES]`."""

import asyncio
import random
import statistics
import sys
import tempfile
import time

from tests.support.puppet import Puppet
from threadkeep import Bot, Settings

IMPORTS = 6
WORDS = "the parcel came late and my sister said that we should ask about a new lamp for her room in May".split()


def history(length, seed):
    pick = random.Random(seed).choices
    return [{"role": ("user", "assistant")[at % 2], "text": " ".join(pick(WORDS, k=60))} for at in range(length)]


async def report(name, bot, until):
    seconds = []
    while not until.done():
        started = time.perf_counter()
        await (await bot.start("ada")).send("Is there a warranty?")
        seconds.append(time.perf_counter() - started)
        await asyncio.sleep(0.1)
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    print(f"{name}: {len(seconds)} turns, median {median:.3f} s, 95% {slow:.3f} s, slowest {max(seconds):.3f} s")


async def main(length=5000):
    histories = [history(length, seed) for seed in range(IMPORTS)]
    with tempfile.TemporaryDirectory() as folder:
        async with Bot("shop", settings=Settings(store=f"sqlite:///{folder}/bot.db"), model=Puppet()) as bot:
            await report("Alone", bot, asyncio.create_task(asyncio.sleep(3)))
            started = time.perf_counter()
            imports = asyncio.gather(*(bot.start(f"user {n}", messages=each) for n, each in enumerate(histories)))
            await report("Beside the imports", bot, imports)
            await imports
            print(f"The imports took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
