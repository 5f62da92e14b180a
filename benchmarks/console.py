"""How long the console's requests take at 50,000 conversations, on each store, and how well it groups questions.

    python -m benchmarks.console DATA [FOLDER] [STORE...]

The conversations are ABCD's chats over and over, each with an order number of its own, spread evenly over 89 days.
Each has its subflow as its topic, and an outcome drawn at random.
They are written into SQLite in the format of release 1.0, so that opening it also times the migration. Postgres and
Redis then get a copy of its rows, with only the transcripts that a request reads. CPU time is that of this process and
the database's together, which Linux's /proc tells. With a FOLDER,
the SQLite file is kept there for the next run.
"""

import asyncio
import json
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from datetime import timedelta
from itertools import combinations, cycle
from pathlib import Path
from statistics import median

import httpx2
import psycopg
import redis

from tests.stores.test_released import RELEASES, restore
from tests.support.databases import KINDS, Postgres, Redis
from threadkeep import Bot, Conversation, Fact, Message, ScriptedModel, Settings, Usage, create_app
from threadkeep.console.grouping import by_meaning
from threadkeep.core.conversation import Assessment, Feedback, Handoff, Problem, ToolRun, now
from threadkeep.search.embedder import load_embedder
from threadkeep.stores import store_at
from threadkeep.stores.records import encode, id_at, labels, position

CONVERSATIONS, WAITING, HELD, DAYS, ROUNDS = 50_000, 500, 50, 89, 3
TABLES = ("conversations", "messages", "labels", "words", "tallies")
READ = "WHERE conversation IN (SELECT conversation FROM threadkeep_labels WHERE label = 'problem:unanswered')"
LAST_WEEK = (now() - timedelta(days=7)).strftime("%Y-%m-%dT%H:%MZ")
REQUESTS = {
    "The queue": "queue",
    "Search: part of one order number": "conversations?q=7000123",
    "Search: a word that is in none": "conversations?q=xylophone",
    "Search: a common word": "conversations?q=order",
    "Search: four common words that never meet": "conversations?q=stain+password+promo+jeans",
    "Search: a word in none, and a status": "conversations?q=xylophone&status=resolved",
    "Search: a word in none, and a date": f"conversations?q=xylophone&since={LAST_WEEK}",
    "Search: a status and an intent that never meet": "conversations?status=resolved&intent=account_access",
    "The overview of 30 days": "overview?days=30",
    "The overview of 90 days": "overview?days=90",
    "The conversations behind a figure": "overview/conversations?figure=unresolved",
    "The topics in use": "topics",
}


def conversations(data: Path):
    chance, chats = random.Random(0), list(map(json.loads, (data / "abcd/dev.jsonl").read_text().splitlines()))
    for number, chat in zip(range(CONVERSATIONS), cycle(chats)):
        at, order = now() - timedelta(days=DAYS) * (1 - number / CONVERSATIONS), f"ORD-{7_000_000 + number}"
        said = [turn for turn in chat["turns"] if turn["party"] != "action"]
        roles = {"customer": "user", "agent": "assistant"}
        messages = [Message(id, roles[turn["party"]], turn["text"], at) for id, turn in enumerate(said, 1)]
        left = CONVERSATIONS - number
        status = (
            "human" if left <= HELD else "waiting" if left <= HELD + WAITING else chance.choice(("bot", "resolved"))
        )
        status = "bot" if status == "resolved" and chat["flow"] == "account_access" else status
        with_person = status in ("human", "waiting")
        state = Conversation(
            f"{chance.getrandbits(128):032x}",
            f"guest:{chance.getrandbits(96):024x}",
            at,
            at,
            status=status,
            intent=chat["flow"],
            facts={name: Fact(value, 1, at) for name, value in (chat["facts"] | {"order_id": order}).items()},
            usage=Usage(9000, 4000, 400, 0.02),
            title=messages[0].text[:80],
            last_id=len(messages),
            handoff=Handoff("requested", at, "Dana" if status == "human" else None) if with_person else None,
        )
        run = ToolRun(f"tool_{number % 5}", {"order_id": order}, "ok", "It has shipped.", id="1.1", at=at)
        handed_over = with_person or number % 8 == 0
        outcome = (
            "handed_over" if handed_over else chance.choices(("resolved", "abandoned", "unresolved"), (7, 1, 2))[0]
        )
        topic = re.sub(r"(_how|_other)?_\d$", "", chat["subflow"]).replace("_", " ").capitalize()
        state = state.with_dialogue(runs=(run,)).with_review(
            intents=(chat["flow"], "other"),
            problems=(Problem("unanswered", 2, at),) if number % 10 == 0 else (),
            handoffs=int(handed_over),
            assessment=Assessment(outcome, topic, "The customer asked, and the bot gave what it had.", at),
            feedback=Feedback(outcome == "resolved", at) if chance.random() < 0.2 else None,
        )
        yield state, messages


async def open_once(url: str) -> None:
    await (store := store_at(url)).open()
    await store.close()


def fill_sqlite(data: Path, file: Path) -> None:
    restore(RELEASES[0], f"sqlite:///{file}")
    with closing(sqlite3.connect(file)) as db, db:
        for it, messages in conversations(data):
            db.execute("INSERT INTO threadkeep_conversations VALUES (?, 0, NULL, ?)", (it.id, encode(it).decode()))
            rows = [(it.id, message.id, encode(message).decode()) for message in messages]
            db.executemany("INSERT INTO threadkeep_messages VALUES (?, ?, NULL, ?)", rows)
            db.executemany(
                "INSERT INTO threadkeep_labels VALUES (?, ?, ?)", [(n, position(it), it.id) for n in labels(it)]
            )
        [(count,)] = db.execute("SELECT count(*) FROM threadkeep_messages")
    started = time.process_time()
    asyncio.run(open_once(f"sqlite:///{file}"))
    print(f"{count:,} messages; the migration took {time.process_time() - started:.0f} CPU seconds", flush=True)


def copy_to_postgres(db: sqlite3.Connection, url: str) -> None:
    with psycopg.connect(url) as connection:
        for table in TABLES:
            with connection.cursor().copy(f"COPY threadkeep_{table} FROM STDIN") as copy:
                for row in db.execute(f"SELECT * FROM threadkeep_{table} {READ * (table == 'messages')}"):
                    copy.write_row(row)
        connection.execute("ANALYZE")  # As autovacuum would have, in a store that grew over months.


def copy_to_redis(db: sqlite3.Connection, url: str) -> None:
    hashes, lists, sets = defaultdict(dict), defaultdict(list), defaultdict(dict)
    for id, revision, _, record in db.execute("SELECT * FROM threadkeep_conversations"):
        hashes[f"conversation:{id}"] |= {"revision": revision, "record": record}
    for place, part, written_at, words in db.execute("SELECT * FROM threadkeep_words"):
        hashes[f"words:{id_at(place)}"][part] = words
        hashes[f"conversation:{id_at(place)}"]["written_at"] = written_at
    for slot, name, _, total in db.execute("SELECT * FROM threadkeep_tallies"):
        hashes[f"count:day:{slot // 96}"][f"{slot}:{name}"] = total
    for id, record in db.execute(
        f"SELECT conversation, record FROM threadkeep_messages {READ} ORDER BY conversation, id"
    ):
        lists[f"messages:{id}"].append(record)
    for label, place, _ in db.execute("SELECT * FROM threadkeep_labels"):
        sets[f"label:{label}"][place] = 0
    with redis.Redis.from_url(url, socket_timeout=600) as client, client.pipeline(transaction=False) as pipe:
        for key, fields in hashes.items():
            pipe.hset(f"threadkeep:{key}", mapping=fields)
        for key, records in lists.items():
            pipe.rpush(f"threadkeep:{key}", *records)
        for key, places in sets.items():
            pipe.zadd(f"threadkeep:{key}", places)
        pipe.execute()


def cpu_seconds(server: int | None) -> float:
    """The server's own, its living children's, and those of the children that have ended."""
    ticks = 0
    for id in [server, *Path(f"/proc/{server}/task/{server}/children").read_text().split()] if server else ():
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{id}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


async def measure(kind: str, url: str, server: int | None = None) -> None:
    async with Bot("study-buddy", settings=Settings(store=url, api_key="key", ttl=None), model=ScriptedModel()) as bot:
        transport, headers = httpx2.ASGITransport(create_app(bot)), {"Authorization": "Bearer key"}
        client = httpx2.AsyncClient(transport=transport, base_url="http://bot/v1/", headers=headers)
        for name, path in REQUESTS.items():
            times, before = [], cpu_seconds(server)
            for _ in range(ROUNDS):
                started = time.perf_counter()
                answer = (await client.get(path)).raise_for_status().json()
                times.append(1000 * (time.perf_counter() - started))
            cpu = 1000 * (cpu_seconds(server) - before) / ROUNDS
            found = answer if isinstance(answer, list) else answer.get("waiting_total", answer.get("conversations"))
            found = len(found) if isinstance(found, list) else found
            print(f"{kind} | {name} | {found} found | {cpu:.0f} ms CPU, {median(times):.0f} elapsed", flush=True)


def report_grouping(data: Path) -> None:
    """Whether questions that share a group share an intent. `ALIKE` was chosen on the validation split."""
    rows = random.Random(0).sample(json.loads((data / "clinc150/data_full.json").read_text())["test"], 500)
    groups = asyncio.run(by_meaning([text for text, _ in rows], load_embedder()))
    together = [rows[a][1] == rows[b][1] for group in groups for a, b in combinations(group, 2)]
    alike = sum(a[1] == b[1] for a, b in combinations(rows, 2))
    print(f"Grouping: precision {sum(together) / len(together):.0%}, recall {sum(together) / alike:.0%}, over pairs")


def main(data: str, folder: str | None = None, *kinds: str) -> None:
    if not kinds:
        report_grouping(Path(data))
    with tempfile.TemporaryDirectory() as temporary:
        if not (file := Path(folder or temporary, "console.db")).exists():
            fill_sqlite(Path(data), file)
        for kind in kinds or KINDS:
            if kind == "sqlite":
                asyncio.run(measure(kind, f"sqlite:///{file}"))
                continue
            with (Postgres if kind == "postgres" else Redis)() as server, closing(sqlite3.connect(file)) as db:
                asyncio.run(open_once(url := server.new_url()))
                (copy_to_postgres if kind == "postgres" else copy_to_redis)(db, url)
                asyncio.run(measure(kind, url, server.process_id))


if __name__ == "__main__":
    main(*sys.argv[1:])
