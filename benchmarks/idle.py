"""What open widgets cost a server while nobody writes in them: `python -m benchmarks.idle [STORE ...]`.

Each widget is a guest with a token, a conversation and an event stream. The figures are shares of one core, over a
whole minute, since some work comes round only that often. In the second minute another worker has five turns a second
in other conversations, so the store is never still.
"""

import asyncio
import contextlib
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.mock import mock_model, prose
from tests.support.databases import KINDS, Postgres, Redis
from tests.support.server import Server
from threadkeep import Bot, Settings

WIDGETS, SECONDS, TURNS_A_SECOND = 1000, 60, 5


def cpu_seconds(pid: int) -> float:
    """Of the process and all that it has started."""
    times = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    seconds = sum(map(int, times)) / os.sysconf("SC_CLK_TCK")
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(int(child))
    return seconds


async def open_widget(server: Server, client: httpx2.AsyncClient) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    token = (await client.post("/v1/tokens")).raise_for_status().json()["token"]
    started = await client.post("/v1/conversations", headers={"Authorization": f"Bearer {token}"})
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    path = f"/v1/conversations/{started.raise_for_status().json()['id']}/events"
    writer.write(f"GET {path} HTTP/1.1\r\nHost: bot\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    await reader.readuntil(b"event: status")
    return reader, writer


async def share_of_a_core(*pids: int) -> list[float]:
    before, started = [cpu_seconds(pid) for pid in pids], time.monotonic()
    await asyncio.sleep(SECONDS)
    return [(cpu_seconds(pid) - used) / (time.monotonic() - started) for pid, used in zip(pids, before, strict=True)]


async def talk_elsewhere(bot: Bot) -> None:
    chat = await bot.start("ada")
    while True:
        await asyncio.gather(chat.send(prose(20, str(time.time()))), asyncio.sleep(1 / TURNS_A_SECOND))


async def measure(kind: str, server: Server, other: Bot, database: list[int]) -> None:
    async with other, httpx2.AsyncClient(base_url=server.url, timeout=60) as client:
        widgets = [await open_widget(server, client) for _ in range(WIDGETS)]
        worker, *store = await share_of_a_core(server.process.pid, *database)
        talking = asyncio.create_task(talk_elsewhere(other))
        [busy] = await share_of_a_core(server.process.pid)
        assert talking.cancel(), talking.exception()
    for reader, writer in widgets:
        assert b"event: error" not in await reader.read(100_000), "a stream has ended"
        writer.close()
    print(f"| {kind} | {worker:.1%} | {f'{store[0]:.1%}' if store else ''} | {busy:.1%} |", flush=True)


def main(*kinds: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print("| Store | The worker | The store's server | The worker, while another writes |\n|---|---|---|---|")
    for kind in kinds or KINDS:
        with contextlib.ExitStack() as stack:
            folder, model = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(mock_model())
            database = None if kind == "sqlite" else stack.enter_context(Postgres() if kind == "postgres" else Redis())
            url = database.new_url() if database else f"sqlite:///{folder}/store.db"
            settings = {"store": url, "model": "compatible:mock", "model_url": model}
            server = stack.enter_context(Server(folder, visitor_limit="off", **settings))
            (folder / "bot.toml").write_text('name = "Larkspur support"\n[memory]\nstrategy = "window"')
            other = Bot(folder, settings=Settings(**settings))
            asyncio.run(measure(kind, server, other, [database.process_id] if database else []))


if __name__ == "__main__":
    main(*sys.argv[1:])
