"""The input bill of a long live chat beside that of two simple bots, and how much evidence its questions had.

    python -m benchmarks.caching DATA_DIR tuning|held-out|all [TURNS]

LoCoMo's conversations are played through the engine, one after another if one is too short. Every tenth message is a
question about what has been said so far. The replies are the transcript's, and each summary is a blank of the largest
size. A token that is read from the cache costs a tenth, and one of the fast model's a fifth.
"""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, cycle, groupby, islice, pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.recall import HALVES, holds, locomo, plain, playing
from threadkeep import Request
from threadkeep.conversations.begin import PastMessage
from threadkeep.evals.bill import Cache, Call
from threadkeep.evals.replay import Replay
from threadkeep.evals.traffic import PastTurn
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import count_line

WINDOW, READ, FAST = 1500, 0.1, 0.2
START = datetime(2026, 1, 1, tzinfo=UTC)
LIFETIME, LIVE, SLOW = 300, 20, 1200
"""Seconds: of the cache, between messages in a live chat, and after a pause on a messenger."""
PAUSES = {"live": 0, "one message in five after the cache has expired": 0.2, "every message after that": 1}
Said = tuple[str, str, Sequence[str]]
"""A message, its reply, and its evidence if it is a question."""


class Recording(Cache):
    def send(self, request: Request, *rest: object, **options: bool) -> Call:
        self.last = request
        return super().send(request, *rest, **options)


def talk(cases: Sequence) -> Iterator[Said]:
    number, heard = 0, set()
    for messages, questions in cycle(cases):
        waiting = Random(number).sample(questions, len(questions))
        runs = [(role, [it["text"] for it in run]) for role, run in groupby(messages, lambda it: it["role"])]
        for (role, asked), (_, answered) in pairwise(runs):
            if role == "user":
                heard.update(asked + answered)
                yield "\n".join(asked), "\n".join(answered), ()
                number += 1
            if role == "user" and number % 9 == 0:
                question = next((it for it in waiting if heard.issuperset(it.evidence)), waiting[0])
                waiting.remove(question)
                yield question.text, "Let me think.", question.evidence if heard.issuperset(question.evidence) else ()


def price(calls: Sequence[Call], read: float = READ) -> float:
    return sum((call.input - (1 - read) * call.cached) * (FAST if call.fast else 1) for call in calls)


def simple(system: Line, said: Sequence[Said], times: Sequence[datetime], window: float) -> list[Call]:
    """A bot with our instructions and no tools, which sends as much of the history as fits its window."""
    cache, history, calls, held = Cache(LIFETIME), [], [], 0
    for (text, reply, _), at in zip(said, times, strict=True):
        history.append(Line("user", text))
        held += count_line(history[-1])
        while held > window:
            held -= count_line(history.pop(0)) + count_line(history.pop(0))
        calls.append(cache.send(Request((system, *history), 0, stable=len(history) + 1), at=at))
        history.append(Line("assistant", reply))
        held += count_line(history[-1])
    return calls


async def ours(folder: Path, said: Sequence[Said], times: Sequence[datetime]) -> tuple[list[Call], list[bool], Line]:
    cache, calls, found = Recording(LIFETIME), [], []
    async with playing(folder) as (runtime, summariser):
        replay = Replay(runtime, await runtime.starter.begin("reader"))
        for (text, reply, evidence), at in zip(said, times, strict=True):
            replies = [PastMessage(role="assistant", text=reply, at=at)]
            calls += await replay.turn(PastTurn(PastMessage(role="user", text=text, at=at), replies, [0]), cache)
            prompt = plain("\n".join(line.text for line in cache.last.lines))
            found += [holds(prompt, plain(each)) for each in evidence]
        calls += [Cache().send(request, fast=True) for request in summariser.requests]
        return calls, found, runtime.prefixes.of().lines[0]


async def main(data: Path, half: str, lengths: Sequence[int], folder: Path) -> None:
    (folder / "bot.toml").write_text('name = "Friend"')
    cases = list(locomo(data))[HALVES[half]]
    for turns in lengths:
        starts = range(len(cases) if turns < 400 else 1)
        chats = [list(islice(talk(cases[first:] + cases[:first]), turns)) for first in starts]
        for name, share in PAUSES.items():
            chance = Random(0)
            pauses = (timedelta(seconds=SLOW if chance.random() < share else LIVE) for _ in range(turns - 1))
            times = list(accumulate(pauses, initial=START))
            calls, found, full, sliding = [], [], [], []
            for said in chats:
                made, held, system = await ours(folder, said, times)
                calls += made
                found += held
                full += simple(system, said, times, float("inf"))
                sliding += simple(system, said, times, WINDOW)
            for label, read in ((name, READ), ("no cache", 1))[: 1 if share else 2]:
                cost = price(calls, read)
                print(
                    f"{turns} turns, {label}: {cost / turns / len(chats):.0f} a turn; "
                    f"{cost / price(full, read):.2f} of the whole history, {cost / price(sliding, read):.2f} of a "
                    f"sliding window; evidence {sum(found) / len(found):.1%} of {len(found)}",
                    flush=True,
                )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), sys.argv[2], [*map(int, sys.argv[3:])] or [200, 1000], Path(scratch)))
