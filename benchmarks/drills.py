"""Many users, a failing model, killed workers and a restarted database, all on loopback; then an audit of the store.

    python -m benchmarks.drills [sqlite] [postgres] [redis]

Each user sends two messages at a time, drops one stream in ten, resends one message in ten, and resends after any
failure, as the page does. It exits with 1 if the audit finds a fault, or a store takes over 20 minutes.
"""

import asyncio
import contextlib
import os
import random
import signal
import ssl
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx2

from benchmarks.mock import mock_model
from benchmarks.serving import serve
from tests.support.databases import KINDS, Postgres, Redis
from tests.support.events import STREAM, begin
from tests.support.server import Server

USERS, MESSAGES, KILLS, RESTARTS, MOST_SECONDS = 200, 50, 10, 2, 1200
FAULTS = ("lost", "stored twice", "unanswered", "answered twice", "out of order", "misplaced", "stuck")


class Drill:
    def __init__(self, server: Server, database: Postgres | Redis | None) -> None:
        self.server, self.database = server, database
        self.counts: Counter[str] = Counter(dict.fromkeys(FAULTS, 0))
        self.chance = random.Random(0)

    async def run(self) -> None:
        trust = ssl.create_default_context()
        async with contextlib.AsyncExitStack() as stack, asyncio.timeout(MOST_SECONDS):
            users = [self.server.client(f"user{n}", verify=trust, timeout=120) for n in range(USERS)]
            users = [await stack.enter_async_context(client) for client in users]
            paths = [await begin(client) for client in users]
            await asyncio.gather(self.wreck(), *map(self.talk, users, paths))
            for client, path in zip(users, paths, strict=True):
                await self.audit(client, path)

    async def talk(self, client: httpx2.AsyncClient, path: str) -> None:
        texts = [f"Note {n} from {client.headers['threadkeep-user']}." for n in range(MESSAGES)]
        for at in range(0, MESSAGES, 2):
            await asyncio.gather(*(self.send(client, path, text) for text in texts[at : at + 2]))

    async def send(self, client: httpx2.AsyncClient, path: str, text: str) -> None:
        request = {"url": f"{path}/messages", "json": {"text": text}}
        key, dropping, resending = {"Idempotency-Key": text}, self.chance.random() < 0.1, self.chance.random() < 0.1
        while True:
            try:
                if dropping:
                    dropping, self.counts["dropped streams"] = False, self.counts["dropped streams"] + 1
                    async with client.stream("POST", **request, headers=key | STREAM):
                        continue
                response = await client.post(**request, headers=key)
            except httpx2.TransportError:
                self.counts["broken connections"] += 1
            else:
                if response.is_success and not resending:
                    self.counts["accepted"] += 1
                    return
                error = response.json().get("error")
                assert not error or error["retryable"], error
                resending = False
                self.counts[error["code"] if error else "resends"] += 1
            await asyncio.sleep(self.chance.uniform(0.1, 1))

    async def wreck(self) -> None:
        """Spread over the run by its progress, and only ever at the server's own children."""
        steps = ["kill"] * KILLS
        for number in range(RESTARTS if self.database else 0):
            steps.insert(3 + 5 * number, "restart")
        for number, step in enumerate(steps, 1):
            while self.counts["accepted"] < number * USERS * MESSAGES / (len(steps) + 1):
                await asyncio.sleep(0.2)
            if step == "restart":
                await asyncio.to_thread(self.database.restart)
            else:
                pid = self.server.process.pid
                children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                workers = [int(it) for it in children if "spawn_main" in Path(f"/proc/{it}/cmdline").read_text()]
                os.kill(workers[0], signal.SIGKILL)
            self.counts[f"{step}s"] += 1

    async def audit(self, client: httpx2.AsyncClient, path: str) -> None:
        messages, after = [], 0
        while after is not None:
            page = (await client.get(f"{path}/messages", params={"after": after})).json()
            messages, after = messages + page["messages"], page["next"]
        asked = [it for it in messages if it["role"] == "user"]
        replies = Counter(it["reply_to"] for it in messages if it["reply_to"])
        texts, state = Counter(it["text"] for it in asked), (await client.get(path)).json()
        sent = {f"Note {n} from {state['user']}." for n in range(MESSAGES)}
        # A pair may land either way round, but it and its replies must all come before the next pair.
        pair = {it["id"]: int(it["text"].split()[1]) // 2 for it in asked}
        order = [pair[it["reply_to"] or it["id"]] for it in messages]
        found = (
            len(sent - texts.keys()),
            sum(times > 1 for times in texts.values()),
            sum(it["id"] not in replies for it in asked),
            sum(times > 1 for times in replies.values()),
            order != sorted(order),
            len(texts.keys() - sent),
            bool(state["pending"] or state["failures"]),
        )
        self.counts.update(dict(zip(FAULTS, map(int, found), strict=True)))


def main(kinds: list[str]) -> None:
    faults = 0
    for kind in kinds:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            database = stack.enter_context({"postgres": Postgres, "redis": Redis}.get(kind, contextlib.nullcontext)())
            model, store = stack.enter_context(mock_model(failures=0.1)), database and database.new_url()
            drill, started = (
                Drill(stack.enter_context(serve(folder, model, 2, store=store)), database),
                time.monotonic(),
            )
            asyncio.run(drill.run())
            print(f"{kind}, {time.monotonic() - started:.0f} s: {dict(drill.counts)}", flush=True)
            faults += sum(drill.counts[name] for name in FAULTS)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(sys.argv[1:] or list(KINDS))
