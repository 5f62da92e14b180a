"""Replay GPT-4o's successful conversations from tau-bench's airline through the whole engine.

    python -m benchmarks.airline DATA_DIR [--half 0|1] [--show]

The policy is the bot's rules, and a fake provider on loopback repeats the recorded moves. The tools return what was
recorded. The customer says yes to each confirmation of ours, and a stopped reply is offered again unchanged.
The bot has default settings, and every check passes. The bill is for input, with a cache that charges a tenth, and
the claims check on a model at a fifth of the price.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from statistics import median

import tomli_w

from benchmarks.caching import price
from tests.support.provider import FakeProvider, Reply
from threadkeep import Bot, Chat, Request, Settings, ToolCall
from threadkeep.chatbot import runtime_of
from threadkeep.evals.bill import Cache
from threadkeep.evals.sandbox import Watched
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import LINE_OVERHEAD
from threadkeep.search.cutting import sentences

TYPES = {"string": "str", "integer": "int", "number": "float"}
RAW_DATA = re.compile(r'[{\[]\s*"|"\w+":')
PREAMBLE = """
import json, pathlib
from typing import Annotated, Literal
from pydantic import Field, create_model
from threadkeep import tool

def _recorded(name, arguments):
    folder = pathlib.Path(__file__).parent
    called = [name, json.loads(json.dumps(arguments, default=dict))]
    recorded = json.loads((folder / "turn.json").read_text())
    result = next(each["result"] for each in recorded if [each["tool"], each["arguments"]] == called)
    with (folder / "calls.jsonl").open("a") as calls:
        calls.write(json.dumps({"tool": name, "arguments": arguments, "result": result}, default=dict) + "\\n")
    return result
"""


def annotation(name: str, schema: dict) -> str:
    if "enum" in schema:
        kind = f"Literal{schema['enum']}"
    elif schema["type"] == "array":
        kind = f"list[{annotation(name, schema['items'])}]"
    elif schema["type"] == "object":
        fields = ", ".join(f"{key}=({annotation(key, each)}, ...)" for key, each in schema["properties"].items())
        kind = f"create_model({name!r}, {fields})"
    else:
        kind = TYPES[schema["type"]]
    return f"Annotated[{kind}, Field(description={schema['description']!r})]" if "description" in schema else kind


def write_bot(folder: Path, tools: list[dict], policy: str) -> None:
    bot = {"name": "Airline", "rules": [policy], "handoff": {}}
    (folder / "bot.toml").write_text(tomli_w.dumps(bot))
    source = PREAMBLE
    for tool in tools:
        fields = tool["parameters"]["properties"]
        signature = ", ".join(f"{name}: {annotation(name, schema)}" for name, schema in fields.items())
        source += f"\n@tool(confirm={tool['changes']})\ndef {tool['name']}({signature}):\n    {tool['description']!r}\n"
        source += f"    return _recorded({tool['name']!r}, locals())\n"
    (folder / "tools.py").write_text(source)


class Replay:
    def __init__(self, folder: Path, bot: Bot, provider: FakeProvider, changes: set[str], *, show: bool) -> None:
        self.folder, self.bot, self.provider, self.changes, self.show = folder, bot, provider, changes, show
        self.counts: Counter[str] = Counter()
        self.calls: deque[dict] = deque()
        self.reply = ""
        self.words_held: list[int] = []
        provider.respond = self.respond
        provider.judge = self.judge

    def respond(self, request) -> Reply | str:
        if not request.body.get("tools"):
            return "The customer and the agent discussed a booking."  # The summary.
        self.counts["model calls"] += 1
        if not self.calls:
            return self.reply
        call = self.calls.popleft()
        return Reply(calls=[(call["tool"], call["arguments"])])

    def judge(self, request) -> bool:
        self.counts[request.body["response_format"]["json_schema"]["name"]] += 1
        return True

    def note_the_wait(self, reply: str) -> None:
        """A reply streams up to its first sentence that is not harmless."""
        harmless, parts = runtime_of(self.bot).indexes.harmless, sentences(reply.strip())
        cleared = len(list(takewhile(harmless.clears, parts)))
        self.counts["replies with a part that waits for the check"] += cleared < len(parts)
        if not cleared:
            self.counts["replies whose first word waits for it"] += 1
            self.words_held.append(len("".join(parts[1:]).split()))

    def is_a_change(self, call: dict) -> bool:
        """A result that begins with Error changed nothing."""
        return call["tool"] in self.changes and not call["result"].startswith("Error")

    async def conversation(self, number: int, turns: list[dict]) -> None:
        chat, log = await self.bot.start(f"customer-{number}"), self.folder / "calls.jsonl"
        log.write_text("")
        for turn in turns:
            await self.turn(chat, turn, number)
            await self.bot.settle()
        recorded = [call for turn in turns for call in turn["calls"]]
        made = [json.loads(line) for line in log.read_text().splitlines()]
        self.counts["recorded calls"] += len(recorded)
        self.counts["calls made"] += len(made)
        if wanted := list(filter(self.is_a_change, recorded)):
            self.counts["conversations with changes"] += 1
            self.counts["recorded changes"] += len(wanted)
            exact = wanted == list(filter(self.is_a_change, made))
            self.counts["conversations whose changes were each made exactly once"] += exact
        if recorded != made:
            print(f"{number}: not made: {[call for call in recorded if call not in made]}")

    async def turn(self, chat: Chat, recorded: dict, number: int) -> None:
        self.calls, self.reply = deque(recorded["calls"]), recorded["reply"]
        (self.folder / "turn.json").write_text(json.dumps(recorded["calls"]))
        turn = await chat.send(recorded["user"])
        shown = [turn.reply.text if turn.reply else ""]
        while turn.conversation.dialogue.question and turn.conversation.dialogue.question.kind == "confirm":
            self.counts["extra confirmations"] += 1
            turn = await chat.send("yes")
            shown.append(turn.reply.text)
        self.counts["requests with more than one confirmation"] += len(shown) > 2
        self.counts["replies"] += 1
        self.note_the_wait(self.reply)
        self.counts["replies with raw data"] += any(map(RAW_DATA.search, shown))
        if self.reply.strip() in shown[-1]:
            self.counts["replies shown as written"] += 1
            self.counts["of those, with nothing of ours beside them"] += self.reply.strip() == shown[-1]
            return
        found = await runtime_of(self.bot).inspect(turn.conversation, turn.reply.id) if turn.reply else None
        print(f"{number}: not shown: {found.guard_events[:1] if found and found.guard_events else shown[-1][:80]}")
        if self.show:
            print(f"    {recorded['user']!r}\n    {self.reply!r}")
        if turn.conversation.with_person:
            await chat.set_status("bot")


def bare_loop(conversations: list[dict], policy: str, tools: tuple) -> Iterator[Request]:
    """The requests of a bot that sends the policy, the tools and the whole history."""
    for conversation in conversations:
        lines = [Line("system", policy)]
        for turn in conversation["turns"]:
            lines.append(Line("user", turn["user"]))
            for each in turn["calls"]:
                yield Request(tuple(lines), 0, tools, stable=len(lines))
                call = ToolCall("", each["tool"], each["arguments"])
                lines += [Line("assistant", "", (call,)), Line("tool", each["result"], answers=call)]
            yield Request(tuple(lines), 0, tools, stable=len(lines))
            lines.append(Line("assistant", turn["reply"]))


def bill(requests: Iterable[Request], *, any_prefix: bool) -> Counter[str]:
    """By what each request was for. A cache keeps `any_prefix` that is repeated, or only those that a request marks."""
    cache, paid = Cache(), Counter()
    for request in requests:
        kind = request.schema["title"] if request.purpose == "check" else request.purpose
        fast = kind in ("check_claims", "summary")
        if any_prefix and request.purpose == "check":
            # A check's record is one message, with a line for each entry.
            system, record = request.lines
            lines = (system, *(Line("user", entry) for entry in record.text.splitlines()))
            call = cache.send(Request(lines, 0), fast=fast)
            for end in range(2, len(lines) + 1):
                cache.send(Request(lines[:end], 0, stable=end))
            overhead = LINE_OVERHEAD * (len(lines) - 2)
            call = replace(call, input=call.input - overhead, cached=max(0, call.cached - overhead))
        else:
            call = cache.send(request, fast=fast)
        paid[kind] += price([call])
    return paid


async def main(data: Path, half: int | None, *, show: bool) -> None:
    source = data / "tau-airline"
    tools, policy = json.loads((source / "tools.json").read_text()), (source / "policy.md").read_text()
    conversations = list(enumerate(map(json.loads, (source / "conversations.jsonl").read_text().splitlines())))
    with tempfile.TemporaryDirectory() as name, FakeProvider(record=False) as provider:
        write_bot(folder := Path(name), tools, policy)
        settings = Settings(model="compatible:recorded", model_url=provider.url, store="sqlite://")
        async with Bot(folder, settings=settings) as bot:
            replay = Replay(folder, bot, provider, {tool["name"] for tool in tools if tool["changes"]}, show=show)
            models = runtime_of(bot).models
            models.main = models.fast = watched = Watched(models.main)
            chosen = {number: it for number, it in conversations if half in (None, it["task"] // 2 % 2)}
            for number, conversation in chosen.items():
                await replay.conversation(number, conversation["turns"])
            schemas = tuple(tool.schema for tool in runtime_of(bot).config.tools.values())
    bare = bill(bare_loop(list(chosen.values()), policy, schemas), any_prefix=True).total()
    for any_prefix, cached in ((True, "any repeated prefix"), (False, "only marked prefixes")):
        ours = bill(watched.requests, any_prefix=any_prefix)
        shares = ", ".join(f"{kind} {paid / bare:.2f}" for kind, paid in ours.items())
        print(f"{ours.total() / bare:5.2f} of a bare tool loop's input bill, with {cached} cached: {shares}")
    for what, count in replay.counts.items():
        print(f"{count:5} {what}")
    print(f"{median(replay.words_held):5} more words, at the median, are written before such a first word shows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), help="The guard was developed on the tasks of half 0.")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    asyncio.run(main(options.data, options.half, show=options.show))
