"""Searches generated text for a message, tool result or model reply that costs far more CPU than prose of its size.

python -m benchmarks.awkward [SECONDS [SEED]]

Each text is a short random unit, repeated to the size, and goes through a whole turn of the shop, led by the model,
with its upkeep. As data, each unit is an item of a list. The units in `KNOWN` come first, and then new ones until
the time is up. `{n}` counts up in a unit.
"""

import asyncio
import functools
import itertools
import json
import logging
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from threadkeep import Bot, Completion, Request, Settings, ThreadkeepError, ToolCall
from threadkeep.bot.config import TEMPLATES
from threadkeep.core.conversation import Usage

SIZES = {"message": 100_000, "result": 100_000, "data": 100_000, "reply": 4000}
"""Characters: the longest message, a result as long in words and as JSON, and a reply at the default output cap."""
MOST = 4
PROSE = (
    "The kettle arrived on a wet morning, and the box was a little dented at one corner. We used it twice before "
    "noticing that the lid does not close. My neighbour has the same one and says that hers has never given trouble. "
)
KNOWN = ["\u0f73", "4 ", "4111 ", "\ufdfa", "a", "1", " ", "\n", ".", "a.", "a@", "A-1 ", "$1 ", "I'm ", "字", "[", "`"]
KNOWN += ["1,", "4111 4112,", "4539148803436467 ", "4539 1488 0343 6467 a", "\n1\n", "a\n", "${n} ", "{n}\n"]
KNOWN += ["[]", "{}", '{"a":1}', "0.5", "null", "[" * 150 + "]" * 150]
ATOMS = [*KNOWN, *"-_/:,'\"()<>*#+=?!\t", "ORD-4417", "http://", "www.", "my name is ", "no ", "order ", "Ada"]
ATOMS += ["\u0301", "é", "😀", "\u200d", "٤", "12 May", "refund ", "has shipped", "human ", "@b.co", "card ", "…"]
TOOL = '''

@tool(confirm=False)
def read_note() -> str:
    """Read the note."""
    return open({path!r}, encoding="utf-8").read()
'''


class Parrot:
    """Calls the tool if told to, and then says `reply` four characters at a time."""

    name, capable, reply, looks_up = "parrot", True, "", False

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if request.purpose == "check":
            return Completion('{"reason": "", "ok": true}', Usage())
        if request.purpose != "reply":
            return Completion("They talked.", Usage())
        if self.looks_up and not request.lines[-1].answers:
            return Completion("", Usage(), (ToolCall("1", "read_note", {}),))
        for start in range(0, len(self.reply), 4) if on_text else ():
            on_text(self.reply[start : start + 4])
        return Completion(self.reply, Usage())


class Shop:
    def __init__(self, scratch: Path) -> None:
        folder, self._note, self._model = scratch / "shop", scratch / "note", Parrot()
        shutil.copytree(TEMPLATES["shop"], folder)
        with (folder / "tools.py").open("a") as tools:
            tools.write(TOOL.format(path=str(self._note)))
        self.bot = Bot(folder, model=self._model, settings=Settings(store="sqlite://"))
        self._users = itertools.count()

    async def seconds(self, place: str, unit: str) -> float:
        """The text opens with the turn's number, so that no cache has seen it."""
        number = next(self._users)
        repeated = (unit.replace("{n}", str(n)) for n in range(1, SIZES[place] // len(unit.replace("{n}", "0")) + 2))
        if place == "data":
            items = [each if is_json(each) else json.dumps(each, ensure_ascii=False) for each in repeated]
            fitting = sum(size < SIZES[place] for size in itertools.accumulate(len(each) + 1 for each in items))
            text = f"[{number},{','.join(items[:fitting])}]"
        else:
            text = (f"So {number} a" + "".join(repeated))[: SIZES[place]]
        self._model.looks_up, self._model.reply = place in ("result", "data"), text if place == "reply" else "I see."
        self._note.write_text(text if self._model.looks_up else "", encoding="utf-8")
        chat, started = await self.bot.start(f"user{number}"), time.process_time()
        try:
            async for _ in chat.stream(text if place == "message" else "What do you make of it all?"):
                pass
        except ThreadkeepError as error:
            print(f"{place} {unit!r} failed: {error.code}")
        await self.bot.settle()
        return time.process_time() - started


@functools.cache
def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def units(rng: random.Random) -> Iterator[str]:
    yield from KNOWN
    while True:
        yield "".join(rng.choices(ATOMS, k=rng.randint(1, 4)))


async def search(shop: Shop, seconds: float, seed: str) -> None:
    async with shop.bot:
        prose = {place: sorted([await shop.seconds(place, PROSE) for _ in range(3)])[1] for place in SIZES}
        found: dict[str, list[tuple[float, str]]] = {place: [] for place in SIZES}
        deadline = time.monotonic() + seconds
        for unit in itertools.takewhile(lambda _: time.monotonic() < deadline, units(random.Random(seed))):
            for place in SIZES:
                if (ratio := await shop.seconds(place, unit) / prose[place]) > MOST:
                    ratio = min(ratio, await shop.seconds(place, unit) / prose[place])  # It may have been an import.
                found[place].append((ratio, unit))
    for place, ratios in found.items():
        worst = ", ".join(f"{unit[:40]!r} {ratio:.1f}×" for ratio, unit in sorted(ratios, reverse=True)[:8])
        over = sum(ratio > MOST for ratio, _ in ratios)
        print(f"{place}: prose {prose[place] * 1000:.0f} ms; {over} of {len(ratios)} over {MOST}×; worst {worst}")


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(search(Shop(Path(scratch)), float((sys.argv[1:] or [60])[0]), (sys.argv[2:] or ["1"])[0]))
