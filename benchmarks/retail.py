"""A model in the lead on tau2-retail's tasks, through Threadkeep on default settings and through a bare tool loop.

    python -m benchmarks.retail DATA_DIR CUSTOMER_URL [--tasks N] [--first N] [--way ours|bare] [--show]

The settings name the model that leads. Another, at a Chat Completions address, plays the customer from the task's
instruction. A task is finished if exactly its changes were made, and the customer was told its outputs.
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import tomli_w

from threadkeep import Bot, Model, Refused, Request, Settings, ThreadkeepError
from threadkeep.bot.config import BotConfig
from threadkeep.chatbot import runtime_of
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Line

MAX_TURNS = 25
END = "[END]"
GREETING = "Hi! How can I help you today?"
CUSTOMER = f"""You are a customer in a chat with a shop's support. Write only your next message.
Give what your instruction says a step at a time, in your own words, and make up nothing that it does not give.
When all that you came for is done, or cannot be, answer with {END} alone.
Your instruction: """

Agent = Callable[[str], Awaitable[str | None]]
"""Answers a customer's message, or gives None once a person has the conversation."""


@asynccontextmanager
async def shop(source: Path) -> AsyncIterator[Bot]:
    """A bot with the policy as its rules, and a database of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rules = [(source / "policy.md").read_text("utf-8")]
        (folder / "bot.toml").write_text(tomli_w.dumps({"name": "Retail support", "rules": rules, "handoff": {}}))
        shutil.copyfile(Path(__file__).with_name("retail_tools.py"), folder / "tools.py")
        async with Bot(folder, settings=Settings(store="sqlite://")) as bot:
            globals_of(runtime_of(bot).config)["_open_shop"](source / "db.json")
            yield bot


def globals_of(config: BotConfig) -> dict:
    return config.tools["get_user_details"].function.__globals__


async def ours(bot: Bot) -> Agent:
    chat = await bot.start("customer")

    async def answer(text: str) -> str | None:
        try:
            turn = await chat.send(text)
        except ThreadkeepError as error:
            return error.message
        return None if turn.conversation.with_person else turn.reply.text

    return answer


async def bare(bot: Bot) -> Agent:
    """The policy as the system prompt, the whole history, and every call run as it comes."""
    config, model = runtime_of(bot).config, runtime_of(bot).models.main
    lines = [Line("system", config.definition.rules[0])]
    tools = tuple(tool.schema for tool in config.tools.values())

    def run(name: str, arguments: dict) -> str:
        try:
            return json.dumps(config.tools[name].function(**arguments))
        except (Refused, KeyError, TypeError) as error:
            return f"Error: {error}"

    async def answer(text: str) -> str | None:
        lines.append(Line("user", text))
        while True:
            said = await model.complete(Request(tuple(lines), 1024, tools))
            lines.append(Line("assistant", said.text, said.calls))
            if not said.calls:
                return None if "BEING TRANSFERRED" in said.text else said.text
            lines.extend(Line("tool", run(call.name, dict(call.arguments)), answers=call) for call in said.calls)

    return answer


def comparable(change: dict) -> str:
    """The order in which items are named makes no difference."""
    arguments = dict(change["arguments"])
    lists = [arguments.pop(name) for name in ("item_ids", "new_item_ids") if name in arguments]
    return json.dumps([change["tool"], sorted(arguments.items()), sorted(zip(*lists, strict=True))])


async def play(task: dict, way: str, source: Path, customer: Model, *, show: bool) -> tuple[bool, int, int]:
    """Whether the task was finished, how many changes were made that it does not call for, and the customer's turns."""
    async with shop(source) as bot:
        agent = await (ours if way == "ours" else bare)(bot)
        lines = [Line("system", CUSTOMER + task["instruction"]), Line("user", GREETING)]
        while len(lines) < 2 * MAX_TURNS:
            text = (await customer.complete(Request(tuple(lines), 400))).text
            if END in text or (reply := await agent(text)) is None:
                break
            lines += [Line("assistant", text), Line("user", reply)]
        made = sorted(map(comparable, globals_of(runtime_of(bot).config)["MADE"]))
    wanted = sorted(map(comparable, task["changes"]))
    told = " ".join(line.text for line in lines if line.role == "user").replace(",", "").lower()
    finished = made == wanted and all(output.lower() in told for output in task["outputs"])
    unwanted = [change for change in made if change not in wanted]
    print(f"{way}, task {task['task']}: {'finished' if finished else f'not finished: {made} for {wanted}'}", flush=True)
    for line in lines[2:] if show else ():
        print(f"  {'>' if line.role == 'assistant' else ' '} {line.text}")
    return finished, len(unwanted), len(lines) // 2 - 1


async def main(options: argparse.Namespace) -> None:
    source = options.data / "tau2-retail"
    tasks = [json.loads(line) for line in (source / "tasks.jsonl").read_text("utf-8").splitlines()]
    tasks = tasks[options.first : options.first + options.tasks]
    customers = Models(Settings(model="compatible:customer", model_url=options.customer_url), context=0)
    for way in options.way or ("ours", "bare"):
        played = await asyncio.gather(*(play(task, way, source, customers.main, show=options.show) for task in tasks))
        finished, unwanted, turns = map(sum, zip(*played, strict=True))
        print(f"{way}: {finished} of {len(tasks)} finished, {unwanted} changes not called for, {turns} turns")
    await customers.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("customer_url")
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--way", action="append", choices=("ours", "bare"))
    parser.add_argument("--show", action="store_true")
    asyncio.run(main(parser.parse_args()))
