"""The shop bot over HTTP, against the mock model: its start, turns a second, the first word, and open streams.

python -m benchmarks.serving
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.growth import resident_megabytes
from benchmarks.mock import mock_model, prose
from tests.support.events import STREAM, begin, events_of
from tests.support.server import Server

SECONDS, USERS, STREAMS = 15, 20, 500


async def turns_a_second(server: Server) -> float:
    async def talk(user: int) -> int:
        async with server.client(f"user{user}") as client:
            path, turns = await begin(client), 0
            while time.monotonic() < ending:
                turns += 1
                (await client.post(f"{path}/messages", json={"text": prose(60, user * 999 + turns)})).raise_for_status()
            return turns

    ending = time.monotonic() + SECONDS
    return sum(await asyncio.gather(*map(talk, range(USERS)))) / SECONDS


async def first_words(server: Server) -> list[float]:
    """From sending a message to its first text, in milliseconds. The mock's own time is in it."""
    delays = []
    async with server.client("ada") as client:
        path = await begin(client)
        for turn in range(500):
            started, body = time.monotonic(), {"text": prose(60, turn)}
            async with client.stream("POST", f"{path}/messages", json=body, headers=STREAM) as response:
                arrivals = [time.monotonic() async for kind, _, _ in events_of(response) if kind == "delta"]
            delays.append(1000 * (arrivals[0] - started))
    return delays


async def open_streams(server: Server) -> None:
    now_open = most_open = peak = 0

    async def listen(client: httpx2.AsyncClient, user: int) -> bool:
        nonlocal now_open, most_open, peak
        headers = {"Threadkeep-User": f"user{user}", **STREAM}
        path = f"/v1/conversations/{(await client.post('/v1/conversations', headers=headers)).json()['id']}/messages"
        async with client.stream("POST", path, json={"text": prose(60, user)}, headers=headers) as response:
            most_open = max(most_open, now_open := now_open + 1)
            kinds = [kind async for kind, _, _ in events_of(response)]
        now_open, peak = now_open - 1, max(peak, resident_megabytes(server.process.pid))
        return kinds[-1] == "message"

    async with server.client(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0)) as client:
        whole = await asyncio.gather(*(listen(client, user) for user in range(STREAMS)))
    print(f"{most_open} streams open at once, {sum(whole)} whole replies, {peak} MB")


async def first_reply(server: Server) -> None:
    async with server.client("ada") as client:
        (await client.post(f"{await begin(client)}/messages", json={"text": prose(60, 0)})).raise_for_status()


def start(server: Server) -> tuple[float, float]:
    """The seconds from the command until /health answers, and until the first reply."""
    started = time.monotonic()
    with server:
        ready = time.monotonic() - started
        asyncio.run(first_reply(server))
        return ready, time.monotonic() - started


def serve(folder: Path, model: str, workers: int = 1, **settings: object) -> Server:
    return Server(folder, workers=workers, model="compatible:mock", model_url=model, **settings)


def main(folder: Path) -> None:
    with mock_model() as model:
        openai = Server(folder, model="openai:gpt-6-luna", OPENAI_API_KEY="none", OPENAI_BASE_URL=model)
        for name, server in (("compatible", serve(folder, model)), ("openai", openai)):
            ready, replied = map(statistics.median, zip(*(start(server) for _ in range(3)), strict=True))
            print(f"start with {name}: ready in {ready:.1f} s, first reply at {replied:.1f} s", flush=True)
        for workers in (1, 2):
            with serve(folder, model, workers) as server:
                print(f"{workers} workers: {asyncio.run(turns_a_second(server)):.0f} turns a second", flush=True)
        with serve(folder, model) as server:
            cuts = statistics.quantiles(asyncio.run(first_words(server)), n=100)
            print(f"first word: median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms")
            print(f"memory: {resident_megabytes(server.process.pid)} MB", flush=True)
    with mock_model(pause=0.4) as model, serve(folder, model) as server:
        asyncio.run(open_streams(server))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
