"""How near `threadkeep cost --from-store` comes to the bill, when the same traffic is really played.

    python -m benchmarks.forecast DATA_DIR tuning|held-out [MIX ...]

Each mix is played three times against the fake provider on Anthropic's wire, once under each strategy. The forecast
sees only one of those stores, and is compared with all three bills. The two halves share no conversation.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise
from pathlib import Path
from unittest.mock import patch

from benchmarks.airline import write_bot
from benchmarks.recall import locomo
from tests.support.command import threadkeep
from tests.support.provider import FakeProvider, Received, Reply
from threadkeep import Bot
from threadkeep.models.tokens import clip

STRATEGIES = ("window", "summary", "recall")
MAIN, FAST = (2, 10, 0.2, 2.5), (0.1, 0.5, 0.01, 0.125)
SHORTEST_CACHED = 1024
ORDERS = ("ORD-4471", "ORD-4417", "ORD-5023", "ORD-3108")


@dataclass(frozen=True)
class Said:
    text: str
    reply: str
    calls: Sequence[dict] = ()
    """Each has a `tool`, its `arguments` and, for the airline, its `result`."""


Traffic = list[tuple[str, list[Said]]]


class Biller:
    """Repeats the recorded moves, and bills as the fake provider does, with the tools' descriptions and a cache added.

    It reads only the wire. A prompt is cached up to each of its breakpoints, and the longest prefix held is read.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, set()
        self.calls, self.reply, self.plain, self.cached, self.count = deque(), "", 0.0, 0.0, 0

    @staticmethod
    def blocks(request: Received) -> Iterator[tuple[str, bool]]:
        contents = [request.body.get("tools", []), request.body.get("system", [])]
        for content in (*contents, *(message["content"] for message in request.body["messages"])):
            for block in [{"text": content}] if isinstance(content, str) else content:
                bare = {key: value for key, value in block.items() if key != "cache_control"}
                yield block.get("text") or json.dumps(bare), "cache_control" in block

    @classmethod
    def tokens(cls, request: Received) -> int:
        return sum(len(text) // 4 + 4 for text, _ in cls.blocks(request))

    def __call__(self, request: Received) -> Reply:
        prefix, size, read, marked, new = request.body["model"], 0, 0, 0, set()
        for text, breakpoint in self.blocks(request):
            prefix, size = hash((prefix, text)), size + len(text) // 4 + 4
            read = size if prefix in self.cache else read
            if breakpoint and size >= SHORTEST_CACHED:
                marked = size
                new.add(prefix)
        self.cache |= new
        written, reply = max(0, marked - read), self.answer(request)
        input, output, cached, write = FAST if "haiku" in request.body["model"] else MAIN
        answered = (len(reply.text) // 4 + 1) * output
        self.plain += (size * input + answered) / 1e6
        self.cached += ((size - read - written) * input + read * cached + written * write + answered) / 1e6
        self.count += 1
        return replace(reply, cached=read, written=written)

    def answer(self, request: Received) -> Reply:
        if request.check:
            return Reply('{"reason": "It says only what the conversation supports.", "ok": true}')
        if "haiku" in request.body["model"]:
            return Reply(clip(" ".join(request.lines[-1][1].split()), 120))
        if not request.body.get("tools") or not self.calls:
            return Reply(self.reply)
        call = self.calls.popleft()
        return Reply(calls=[(call["tool"], call["arguments"])])


def lines(file: Path, half: int) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()][half::2]


def paired(messages: list[tuple[bool, str]]) -> list[Said]:
    """Each run of the user's messages, with the run of answers after it."""
    runs = [(user, " ".join(text for _, text in run)) for user, run in groupby(messages, lambda each: each[0])]
    return [Said(text, reply) for (user, text), (_, reply) in pairwise(runs) if user]


def long_talk(data: Path, number: int, turns: int) -> list[Said]:
    messages, _ = next(islice(locomo(data), number, None))
    return paired([(each["role"] == "user", each["text"].partition(": ")[2]) for each in messages])[:turns]


def shop(data: Path, half: int, folder: Path) -> tuple[str, Traffic]:
    """Short support chats and one long one. Every fourth turn names an order, and the model looks it up."""
    rows = lines(data / "abcd/dev.jsonl", half)[:14]
    chats = [
        paired([(it["party"] == "customer", it["text"]) for it in row["turns"] if it["party"] != "action"])
        for row in rows
    ]
    chats.append(long_talk(data, half, 150))
    for number, chat in enumerate(chats):
        for at in range(number % 4, len(chat), 4):
            order = ORDERS[(number + at // 4) % 4]
            lookup = {"tool": "look_up_order", "arguments": {"order_id": order}}
            chat[at] = Said(f"{chat[at].text} ({order})", chat[at].reply, [lookup])
    return "shop", [(f"customer-{number}", chat) for number, chat in enumerate(chats)]


def airline(data: Path, half: int, folder: Path) -> tuple[str, Traffic]:
    """GPT-4o's own tool calls and their results. The last customer has had six such conversations in one."""
    source = data / "tau-airline"
    write_bot(folder, json.loads((source / "tools.json").read_text()), (source / "policy.md").read_text())
    chats = [
        [Said(it["user"], it["reply"] or "Done.", it["calls"]) for it in row["turns"]]
        for row in lines(source / "conversations.jsonl", half)[:14]
    ]
    chats[8:] = [[said for chat in chats[8:] for said in chat]]
    return str(folder), [(f"customer-{number}", chat) for number, chat in enumerate(chats)]


def tutor(data: Path, half: int, folder: Path) -> tuple[str, Traffic]:
    """Long answers and no tools. Each student comes back, and the bot recalls their earlier lessons."""
    rows = [row for row in lines(data / "mtrag/reference.jsonl", 0) if len(row["input"]) >= 9][half::2][:12]
    chats = [paired([(each["speaker"] == "user", each["text"]) for each in row["input"]]) for row in rows]
    chats.append(long_talk(data, 2 + half, 150))
    return "study-buddy", [(f"student-{number % 5}", chat) for number, chat in enumerate(chats)]


async def play(bot_name: str, traffic: Traffic, biller: Biller) -> None:
    async with Bot(bot_name) as bot:
        for user, turns in traffic:
            chat = await bot.start(user)
            for said in turns:
                biller.calls, biller.reply = deque(said.calls), said.reply
                (biller.folder / "turn.json").write_text(json.dumps(said.calls))
                state = (await chat.send(said.text)).conversation
                if state.dialogue.question and state.dialogue.question.kind == "confirm":
                    state = (await chat.send("yes")).conversation
                if crashed := [run.tool for run in state.dialogue.runs if run.outcome in ("failed", "unknown")]:
                    sys.exit(f"The traffic did not play as recorded, since {crashed[0]} failed.")
                if state.with_person:
                    await chat.set_status("bot")
                await bot.settle()


def main(data: Path, half: int, mixes: list[str], folder: Path, provider: FakeProvider) -> None:
    os.environ.update(ANTHROPIC_API_KEY="none", ANTHROPIC_BASE_URL=provider.origin)
    os.environ["THREADKEEP_MODEL"] = "anthropic:claude-sonnet-5-5"
    prices = ("--price", ",".join(map(str, MAIN)), "--fast-price", ",".join(map(str, FAST)))
    for mix in (each for each in (shop, airline, tutor) if not mixes or each.__name__ in mixes):
        bot, traffic = mix(data, half, folder)
        billers = {strategy: Biller(folder) for strategy in STRATEGIES}
        for strategy, biller in billers.items():
            provider.respond = provider.judge = biller
            os.environ.update(
                THREADKEEP_MEMORY=strategy, THREADKEEP_STORE=f"sqlite:///{folder}/{mix.__name__}-{strategy}.db"
            )
            asyncio.run(play(bot, traffic, biller))
        turns, calls = sum(len(chat) for _, chat in traffic), billers["recall"].count
        print(f"{mix.__name__}: {len(traffic)} conversations, {turns} turns, {calls} calls", flush=True)
        for served in ("recall", "window"):
            os.environ["THREADKEEP_STORE"] = f"sqlite:///{folder}/{mix.__name__}-{served}.db"
            found = json.loads(threadkeep("cost", bot, "--from-store", "--json", *prices).output)["strategies"]
            errors = (
                f"{name} {found[name]['monthly_cost'] / 30 / it.plain - 1:+.1%} "
                f"(cached {found[name]['monthly_cost_with_caching'] / 30 / it.cached - 1:+.1%})"
                for name, it in billers.items()
            )
            print(f"  from the store of {served}:", ", ".join(errors), flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        FakeProvider(record=False) as fake,
        patch.object(Received, "tokens", property(Biller.tokens)),
    ):
        main(Path(sys.argv[1]), ("tuning", "held-out").index(sys.argv[2]), sys.argv[3:], Path(scratch), fake)
