"""Many users, a failing model, killed workers and a store that restarts or hangs, all on loopback; then an audit.

    python -m benchmarks.drills [sqlite] [postgres] [redis] [--users 200] [--messages 50] [--kills 10] [--phones 20]

Each user sends two messages at a time, drops one stream in ten, resends one message in ten, and resends after any
failure, as the page does. Each also asks for one change, confirms it, and then tries to have it made again. Every other
change needs approval, and three of the staff then press at once, one of them at times to decline. The model leads.
Kills, restarts and hangs are timed to come while a change is running. It exits with 1 if the audit finds a fault, or a
store takes over 30 minutes.

Further users write on WhatsApp. Each of their messages is delivered until it is acknowledged, and one in ten twice, and
every reply must reach their phone.
"""

import argparse
import asyncio
import contextlib
import os
import random
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx2

from benchmarks.mock import prose
from tests.support.databases import KINDS, Postgres, Redis
from tests.support.events import STREAM, begin
from tests.support.messengers import FakeWhatsApp
from tests.support.provider import Failure, FakeProvider, Received, Reply
from tests.support.server import Server, free_port
from tests.support.serving import serving
from threadkeep.bot.config import TEMPLATES

MOST_SECONDS = 1800
SHORT_HANG, LONG_HANG = 7, 25
"""Seconds. A turn's lease outlasts the first, and not the second."""
POSTED_WITHIN = 240
RETRIED = ("interrupted", "store_unavailable")
"""After these failures a phone is told nothing, and still waits for its reply."""
FAULTS = ("lost", "stored twice", "unanswered", "answered twice", "out of order", "misplaced", "stuck", "not posted")
FAULTS += ("never asked to confirm", "changed twice", "changed unrecorded", "recorded unchanged", "ready in a hang")
FAULTS += ("approval lost", "changed unapproved", "decided both ways", "decision untold")
TOOL = '''

@tool(confirm="Shall I add a credit to account {account}?", approve=lambda account: int(account[3:]) % 2)
def add_credit(account: str) -> str:
    """Add a goodwill credit to an account."""
    import time

    with open("credits.txt", "a") as credits:
        print(account, os.getpid(), os.path.exists(f"{account}.approved"), file=credits)
    time.sleep(1)
    return f"I've added a credit to account {account}."
'''
"""Unlike the shop's refund, it has no defence of its own against running twice."""
_chance = random.Random(0)


def model(request: Received) -> Reply | Failure:
    if _chance.random() < 0.1:
        return _chance.choice([*map(Failure, ("overload", "server", "rate_limit")), Reply(prose(40, 0), cut=True)])
    role, last = request.lines[-1]
    if role == "user" and request.body.get("tools") and (asked := re.search(r"credit to account (\S+)\.\Z", last)):
        return Reply(calls=[("add_credit", {"account": asked[1]})])
    return Reply(prose(90, str(_chance.random())))


@dataclass
class Customer:
    number: int
    client: httpx2.AsyncClient
    path: str
    sent: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By each message's key: how many had been sent before it and its twin, and its text."""
    phone: str | None = None
    """Their number, if they write on WhatsApp."""

    @property
    def account(self) -> str:
        return f"AC-{7000 + self.number}"


class Drill:
    def __init__(self, size: argparse.Namespace, folder: Path, server: Server, database: Postgres | Redis | None):
        self.size, self.folder, self.server, self.database = size, folder, server, database
        self.counts: Counter[str] = Counter(dict.fromkeys(FAULTS, 0))
        self.notes = 0
        self.decisions: dict[str, set[bool]] = {}
        """By account: each decision that the server has accepted."""
        self.whatsapp = FakeWhatsApp()

    async def run(self, whatsapp_port: int) -> None:
        customers = []
        async with contextlib.AsyncExitStack() as stack, asyncio.timeout(MOST_SECONDS):
            for number in range(self.size.users):
                client = await stack.enter_async_context(self.server.client(f"user{number}", timeout=120))
                customers.append(Customer(number, client, await begin(client)))
            await stack.enter_async_context(serving(self.whatsapp.app, whatsapp_port))
            self.whatsapp.bot = await stack.enter_async_context(self.server.client(timeout=120))
            for number in range(self.size.users, self.size.users + self.size.phones):
                phone = str(447700900000 + number)
                client = self.server.client(f"guest:whatsapp-{phone}", timeout=120)
                customers.append(Customer(number, await stack.enter_async_context(client), "", phone=phone))
            talking = asyncio.gather(self.wreck(), *map(self.talk, customers))
            await asyncio.gather(talking, self.staff(talking))
            await self.until_ready()
            for customer in customers:
                await self.audit(customer)

    async def talk(self, customer: Customer) -> None:
        pairs = self.size.messages // 2
        for pair in range(pairs):
            if pair == customer.number % pairs:
                await self.have_a_change_made(customer)
            await self.say(customer, *(f"Note {2 * pair + n} from user{customer.number}." for n in (0, 1)))
            self.notes += 2

    async def have_a_change_made(self, customer: Customer) -> None:
        """It ends with a request for the change that is already recorded. In an outage, a request goes unheard."""
        confirmed = False
        for _ in range(5):
            state = await self.say(customer, f"Please add a credit to account {customer.account}.")
            if state["question"] == "confirm":
                confirmed = bool(await self.say(customer, "yes"))
            if state["changes"]:
                break
        self.counts["never asked to confirm"] += not confirmed

    async def say(self, customer: Customer, *texts: str) -> dict:
        """Send them at once, and return the conversation as the last answer gives it."""
        if customer.phone:
            return await self.say_on_whatsapp(customer, texts)
        before = len(customer.sent)
        keyed = {f"message-{before + n}": text for n, text in enumerate(texts)}
        customer.sent |= {key: (before, text) for key, text in keyed.items()}
        return (await asyncio.gather(*(self.send(customer, key, text) for key, text in keyed.items())))[-1]

    async def send(self, customer: Customer, key: str, text: str) -> dict:
        request, headers = {"url": f"{customer.path}/messages", "json": {"text": text}}, {"Idempotency-Key": key}
        dropping, resending = _chance.random() < 0.1, _chance.random() < 0.1 or text == "yes"
        while True:
            try:
                if dropping:
                    dropping, self.counts["dropped streams"] = False, self.counts["dropped streams"] + 1
                    async with customer.client.stream("POST", **request, headers=headers | STREAM):
                        continue
                response = await customer.client.post(**request, headers=headers)
            except httpx2.TransportError:
                self.counts["broken connections"] += 1
            else:
                if response.is_success and not resending:
                    self.counts["accepted"] += 1
                    return response.json()["conversation"]
                error = response.json().get("error")
                assert not error or error["retryable"], error
                resending = resending and bool(error)
                self.counts[error["code"] if error else "resends"] += 1
            await asyncio.sleep(_chance.uniform(0.1, 1))

    async def say_on_whatsapp(self, customer: Customer, texts: tuple[str, ...]) -> dict:
        """Deliver them at once, and wait until the phone has the last reply."""
        before = len(customer.sent)
        ids = {f"wamid.{customer.phone}.{before + n}": text for n, text in enumerate(texts)}
        customer.sent |= {f"whatsapp-{id}": (before, text) for id, text in ids.items()}
        sender = {"from": customer.phone, "from_user_id": None}
        await asyncio.gather(*(self.deliver(self.whatsapp.says(text, id=id, **sender)) for id, text in ids.items()))
        deadline = time.monotonic() + POSTED_WITHIN
        while True:
            await asyncio.sleep(0.5)
            with contextlib.suppress(httpx2.HTTPError):
                if not customer.path:
                    listed = (await customer.client.get("/v1/conversations")).raise_for_status().json()
                    [found] = listed["conversations"]
                    customer.path = f"/v1/conversations/{found['id']}"
                state = (await customer.client.get(customer.path)).raise_for_status().json()
                busy = state["pending"] or any(it["error"]["code"] in RETRIED for it in state["failures"])
                if (
                    not (busy or self.not_posted(customer, await self.messages(customer)))
                    or time.monotonic() > deadline
                ):
                    return state

    async def deliver(self, event: dict) -> None:
        for _ in range(2 if _chance.random() < 0.1 else 1):
            while True:
                with contextlib.suppress(httpx2.TransportError):
                    if await self.whatsapp.deliver(event) == 200:
                        break
                self.counts["deliveries retried"] += 1
                await asyncio.sleep(_chance.uniform(0.1, 1))
        self.counts["accepted on WhatsApp"] += 1

    def not_posted(self, customer: Customer, messages: list[dict]) -> int:
        """How many replies the phone lacks, when it is read in order."""
        posts = (post["shown"] for post in self.whatsapp.posts if post["to"] == customer.phone)
        replies = [it["text"].split() for it in messages if it["role"] == "assistant"]
        return sum(not any(post.split()[: len(words)] == words for post in posts) for words in replies)

    async def messages(self, customer: Customer) -> list[dict]:
        messages, after = [], 0
        while after is not None:
            response = await customer.client.get(f"{customer.path}/messages", params={"after": after})
            page = response.raise_for_status().json()
            messages, after = messages + page["messages"], page["next"]
        return messages

    async def staff(self, talking: asyncio.Future) -> None:
        """Decide on all that waits, until the customers have finished and nothing does."""
        async with self.server.client(timeout=120) as client:
            while True:
                finished = talking.done()
                waiting = (await self.insist(client, "GET", "/v1/approvals")).json()["approvals"]
                if finished and not waiting:
                    return
                await asyncio.gather(*(self.decide(client, each) for each in waiting), asyncio.sleep(0.5))

    async def decide(self, client: httpx2.AsyncClient, approval: dict) -> None:
        account = approval["arguments"]["account"]
        presses = _chance.choice([(True, True, True), (False, True, True), (True, False, True), (False, False, False)])
        if any(presses):
            (self.folder / f"{account}.approved").touch()
        path = f"/v1/approvals/{approval['id']}"
        answers = await asyncio.gather(*(self.insist(client, "POST", path, json={"approved": it}) for it in presses))
        accepted = {press for press, answer in zip(presses, answers, strict=True) if answer.is_success}
        self.counts["decided both ways"] += len(accepted) != 1
        self.counts["approved" if True in accepted else "declined"] += 1
        self.decisions.setdefault(account, set()).update(accepted)

    async def insist(self, client: httpx2.AsyncClient, method: str, path: str, **request) -> httpx2.Response:
        while True:
            with contextlib.suppress(httpx2.TransportError):
                response = await client.request(method, path, **request)
                if response.status_code < 500:
                    return response
            await asyncio.sleep(_chance.uniform(0.1, 1))

    async def wreck(self) -> None:
        """Spread over the run by its progress, and only ever at the processes that the drill started."""
        steps = ["kill"] * self.size.kills + ["short hang", "long hang"] + ["restart"] * (2 if self.database else 0)
        random.Random(1).shuffle(steps)
        for number, step in enumerate(steps):
            while self.notes < number * (self.size.users + self.size.phones) * self.size.messages / (len(steps) + 1):
                await asyncio.sleep(0.2)
            await self.until_ready()
            changing = await self.worker_that_starts_a_change()
            if step == "restart":
                await asyncio.to_thread(self.database.restart)
            elif step == "kill":
                os.kill(changing if changing in self.workers else self.workers[0], signal.SIGKILL)
            else:
                await self.hang(LONG_HANG if step == "long hang" else SHORT_HANG)
            self.counts.update({f"{step}s": 1, "of these, during a change": bool(changing)})

    async def until_ready(self) -> None:
        async with self.server.client() as client:
            while True:
                with contextlib.suppress(httpx2.TransportError):
                    if (await client.get("/health/ready")).is_success:
                        return
                await asyncio.sleep(0.2)

    async def worker_that_starts_a_change(self) -> int | None:
        before, deadline = len(self.credits), time.monotonic() + 20
        while len(self.credits) == before < self.size.users + self.size.phones and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return int(self.credits[-1][1]) if len(self.credits) > before else None

    async def hang(self, seconds: float) -> None:
        with self.database.frozen() if self.database else _locked(self.folder / "threadkeep.db"):
            ending = asyncio.create_task(asyncio.sleep(seconds))
            if seconds == LONG_HANG:
                async with self.server.client(timeout=seconds) as client:
                    try:
                        self.counts["ready in a hang"] += (await client.get("/health/ready")).status_code != 503
                    except httpx2.TimeoutException:
                        self.counts["ready in a hang"] += 1
            await ending

    @property
    def credits(self) -> list[list[str]]:
        """For each run of the tool, in its own words: the account, the worker, and whether anyone had approved yet."""
        file = self.folder / "credits.txt"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    @property
    def workers(self) -> list[int]:
        pid = self.server.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [int(it) for it in children if "spawn_main" in Path(f"/proc/{it}/cmdline").read_text()]

    async def audit(self, customer: Customer) -> None:
        deadline = time.monotonic() + POSTED_WITHIN
        while True:  # A decision whose worker was killed waits for its lease to lapse.
            state = (await customer.client.get(customer.path)).json()
            messages, sent = await self.messages(customer), customer.sent
            is_busy = state["pending"] or (customer.phone and self.not_posted(customer, messages))
            if not (is_busy and customer.account in self.decisions) or time.monotonic() > deadline:
                break
            await asyncio.sleep(0.5)
        asked = [it for it in messages if it["role"] == "user"]
        replies = Counter(id for it in messages if it["reply_to"] for id in it["burst"] or [it["reply_to"]])
        # A phone has no Retry button. It is told of the failure, and that is its answer.
        told = {it["message_id"] for it in state["failures"] if customer.phone and it["error"]["code"] not in RETRIED}
        stored = Counter((it["key"], it["text"]) for it in asked)
        meant = {(key, text) for key, (_, text) in sent.items()}
        # A pair may land either way round, but it and its replies must all come before the next pair.
        step = {it["id"]: sent.get(it["key"], (-1,))[0] for it in asked}
        order = [step[it["reply_to"] or it["id"]] for it in messages if (it["reply_to"] or it["id"]) in step]
        runs = [approved == "True" for account, _, approved in self.credits if account == customer.account]
        ran, decisions = len(runs), self.decisions.get(customer.account, set())
        news = [
            it
            for it in messages
            if it["role"] == "assistant" and not it["reply_to"] and "our team has" in it["text"].lower()
        ]
        outcomes = Counter(change["outcome"] for change in state["changes"])
        found = {
            "lost": len(meant - stored.keys()),
            "stored twice": sum(times > 1 for times in stored.values()),
            "unanswered": sum(it["id"] not in {*replies, *told} for it in asked),
            "answered twice": sum(times > 1 for times in replies.values()),
            "out of order": order != sorted(order),
            "misplaced": len(stored.keys() - meant),
            "stuck": bool(state["pending"] or len(state["failures"]) > len(told)),
            "not posted": customer.phone is not None and self.not_posted(customer, messages),
            "told of a failure": len(told),
            "changed twice": ran > 1,
            "changed unrecorded": ran > outcomes["ok"] + outcomes["unknown"],
            "recorded unchanged": outcomes["ok"] > ran,
            "approval lost": outcomes["waiting"] or (True in decisions and not (ran or outcomes["unknown"])),
            "changed unapproved": customer.number % 2 and ran and not (all(runs) and True in decisions),
            "decision untold": bool(decisions) and not news,
            "changes made": ran,
            "unknown and made": min(ran, outcomes["unknown"]),
            "unknown and not made": max(0, outcomes["unknown"] - ran),
        }
        self.counts.update({name: int(count) for name, count in found.items()})
        if faults := [name for name in FAULTS if found.get(name)]:
            print(f"{', '.join(faults)}, in {state}", *messages, sep="\n  ", flush=True)


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[None]:
    """SQLite hangs when another program holds its write lock."""
    with contextlib.closing(sqlite3.connect(file, timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def drill(kind: str, size: argparse.Namespace) -> int:
    """Returns the number of faults."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bot = shutil.copytree(TEMPLATES["shop"], folder / "shop")
        (bot / "tools.py").write_text((bot / "tools.py").read_text() + TOOL)
        database = stack.enter_context({"postgres": Postgres, "redis": Redis}.get(kind, contextlib.nullcontext)())
        provider = stack.enter_context(FakeProvider(record=False))
        provider.respond = model
        port = free_port()
        whatsapp = FakeWhatsApp().settings(f"http://127.0.0.1:{port}")
        server = Server(folder, provider, bot=bot, workers=2, store=database and database.new_url(), **whatsapp)
        it, started = Drill(size, folder, stack.enter_context(server), database), time.monotonic()
        asyncio.run(it.run(port))
        print(f"{kind}, {time.monotonic() - started:.0f} s: {dict(it.counts)}", flush=True)
        return sum(it.counts[name] for name in FAULTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=KINDS, metavar="STORE")
    for option, default in {"--users": 200, "--messages": 50, "--kills": 10, "--phones": 20}.items():
        parser.add_argument(option, type=int, default=default)
    given = parser.parse_args()
    if unknown := set(given.kinds) - set(KINDS):
        parser.error(f"there is no store called {unknown.pop()}")
    sys.exit(bool(sum(drill(kind, given) for kind in given.kinds)))
