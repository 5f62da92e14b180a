"""The shop bot on the real embedded model. Run it on an idle machine: each part takes ten minutes or more.

python -m benchmarks.embedded page                  ten chats in Chromium, of 33 turns and a restart
python -m benchmarks.embedded abcd DATA_DIR [MOST]  twenty real chats through the HTTP API, with time and memory
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from playwright.async_api import async_playwright, expect

from benchmarks.waits import Waits
from tests.pages.driving import ask, installed_browser
from tests.support.events import STREAM, begin, events_of
from tests.support.server import Server
from threadkeep.bot.definition import FactRule
from threadkeep.memory.asking import asks_for

WARMING_SECONDS = 90
CUSTOMERS = zip(
    ("Priya", "Marcus", "Ines", "Oluwaseun", "Mei", "Bob", "Siobhan", "Dmitri", "Fatima", "Joaquín"),
    (4471, 4417, 3108, 5023, 1209, 8830, 7052, 2946, 6118, 9375),
    strict=True,
)
ASIDES = (
    "It's raining here today.|I just made some tea.|My cat is asleep on the sofa.|How much is the desk lamp?|Nice.|I "
    "like brass things.|My sister is visiting next week.|We might go hiking.|Is there a warranty?|Good to know.|I'm "
    "cooking pasta tonight.|I can never get the sauce right.|The neighbours are noisy again.|Ha, true.|I started a "
    "new book.|It is about sailing.|Do you offer gift wrapping?|Thanks.|My kitchen is quite small.|I painted it last "
    "spring.|The garden needs weeding.|I keep putting it off.|Are the mugs dishwasher safe?|Great.|Work has been "
    "busy.|I could use a holiday.|Somewhere warm, ideally.|The sun just came out.|Lovely.|Anyway."
).split("|")


async def page(folder: Path) -> None:
    server = Server(folder, command=[Path("scripts/start").absolute()])
    expect.set_options(timeout=600_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=installed_browser())
        for name, number in CUSTOMERS:
            window, order = await browser.new_page(reduced_motion="reduce"), f"ORD-{number}"
            with server:
                await window.goto(server.url)
                await ask(window, f"Hi, I'm {name}. I'm having trouble with order {order}.")
                second = await (await ask(window, "It never arrived.")).inner_text()
                for text in ASIDES:
                    await ask(window, text)
            with server:
                await window.reload()
                await window.get_by_text("Anyway.", exact=True).wait_for()
                last = await (await ask(window, "Which order was I asking about?")).inner_text()
            asked = asks_for("order_id", FactRule(description="order number"), second)
            print("pass" if order in last and not asked else "FAIL", repr(second), repr(last), flush=True)
            await window.close()


async def abcd(folder: Path, data: str, most: str = "20") -> None:
    chats = [json.loads(line) for line in Path(data, "abcd/dev.jsonl").read_text("utf-8").splitlines()[::50][:20]]
    counts: Counter[str] = Counter()
    waits = Waits()
    with Server(folder) as server:
        await asyncio.sleep(WARMING_SECONDS)
        for number, chat in enumerate(chats[: int(most)]):
            async with server.client(f"guest:{number}", timeout=600) as client:
                path = await begin(client)
                for text in (turn["text"] for turn in chat["turns"] if turn["party"] == "customer"):
                    started = time.monotonic()
                    async with client.stream("POST", f"{path}/messages", json={"text": text}, headers=STREAM) as it:
                        events = [(kind, data, time.monotonic() - started) async for kind, data, _ in events_of(it)]
                    counts.update(["turns", *(kind for kind, _, _ in events if kind in ("error", "reset"))])
                    kind, reply, _ = events[-1]
                    print(f"{number} > {text}\n{number} < {reply.get('text')}", flush=True)
                    if kind != "message":
                        continue
                    seen = (await client.get(f"{path}/messages/{reply['id']}/inspection")).json()
                    counts.update([f"{reply['wording']} wording", *(each["rule"] for each in seen["guard_events"])])
                    counts.update({name: seen["usage"][name] for name in ("input", "cached")})
                    waits.seconds += [wait for kind, _, wait in events if kind == "delta"][:1]
                    print(f"{number}   {waits.seconds[-1]:.1f} s, {reply['wording']} wording", flush=True)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    print(dict(counts), f"{waits}; at most {int(status.partition('VmHWM:')[2].split()[0]) * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run({"page": page, "abcd": abcd}[sys.argv[1]](Path(scratch), *sys.argv[2:]))
