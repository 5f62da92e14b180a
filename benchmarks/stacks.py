"""One stack's part of the overhead benchmark, in a process of its own.

It says when it is ready, and then takes a few turns for each line that it reads. Its last line is its figures.
"""

import asyncio
import json
import resource
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks.mock import WORDS, prose

SYSTEM = prose(200, 0)
OPENAI_MODEL = "gpt-6-luna"
Send = Callable[[str, str], Awaitable[object]]


@asynccontextmanager
async def threadkeep(
    model: str, store: str, folder: Path, *, shop=False, streamed=False, responses=False
) -> AsyncIterator[Send]:
    from threadkeep import Bot, Settings

    # With the built-in rules, a persona of 150 tokens makes a system prompt of 200.
    memory = '[memory]\nstrategy = "window"\nbudget = 2100'
    (folder / "bot.toml").write_text(f'name = "Bot"\n[personas]\nplain = "{prose(150, 0)}"\n{memory}')
    openai = {"model": f"openai:{OPENAI_MODEL}", "openai_base_url": model, "openai_api_key": "none"}
    named = openai if responses else {"model": "compatible:mock", "model_url": model}
    settings, chats = Settings(store=store, **named), {}  # A model that the settings name leads the conversation.
    async with Bot("shop" if shop else folder, settings=settings) as bot:

        async def send(thread: str, text: str) -> None:
            chat = chats[thread] = chats.get(thread) or await bot.start(thread)
            reply = [it async for it in chat.stream(text)][-1].message if streamed else (await chat.send(text)).reply
            assert reply.wording == "model"
            if shop:
                await bot.settle()

        yield send


@asynccontextmanager
async def langgraph(model: str, store: str, _: Path, *, durability: str | None = None) -> AsyncIterator[Send]:
    from langchain_core.messages import SystemMessage, trim_messages
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph

    llm = ChatOpenAI(model="mock", base_url=model, api_key="none")

    async def reply(state: MessagesState) -> dict:
        recent = trim_messages(state["messages"], max_tokens=1500, token_counter="approximate", start_on="human")
        return {"messages": [await llm.ainvoke([SystemMessage(SYSTEM), *recent])]}

    kind = AsyncSqliteSaver if store.startswith("sqlite") else AsyncPostgresSaver
    async with kind.from_conn_string(store.removeprefix("sqlite:///")) as saver:
        await saver.setup()
        graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(checkpointer=saver)
        yield lambda thread, text: graph.ainvoke(
            {"messages": [("user", text)]}, {"configurable": {"thread_id": thread}}, durability=durability
        )


@asynccontextmanager
async def agents_sdk(model: str, store: str, _: Path, *, streamed=False, responses=False) -> AsyncIterator[Send]:
    import agents
    from agents import Agent, Runner, SessionSettings, SQLiteSession
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    api = agents.OpenAIResponsesModel if responses else agents.OpenAIChatCompletionsModel
    llm = api(OPENAI_MODEL if responses else "mock", AsyncOpenAI(base_url=model, api_key="none"))
    agent, sessions = Agent("Bot", instructions=SYSTEM, model=llm), {}

    async def send(thread: str, text: str) -> None:
        if thread not in sessions:
            path = store.removeprefix("sqlite:///")
            sessions[thread] = SQLiteSession(thread, path, session_settings=SessionSettings(limit=20))
        if streamed:
            result = Runner.run_streamed(agent, text, session=sessions[thread])
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, text, session=sessions[thread])
        assert result.final_output

    yield send


STACKS = {
    "Threadkeep, window": threadkeep,
    "Agents SDK": agents_sdk,
    "Threadkeep, window, streamed": partial(threadkeep, streamed=True),
    "Agents SDK, streamed": partial(agents_sdk, streamed=True),
    "Threadkeep, shop": partial(threadkeep, shop=True),
    "Threadkeep, shop, all questions": partial(threadkeep, shop=True),
    "Threadkeep, window, Responses": partial(threadkeep, responses=True),
    "Agents SDK, Responses": partial(agents_sdk, responses=True),
    "Threadkeep, window, Responses, streamed": partial(threadkeep, responses=True, streamed=True),
    "Agents SDK, Responses, streamed": partial(agents_sdk, responses=True, streamed=True),
    "LangGraph": langgraph,
    "LangGraph, exit": partial(langgraph, durability="exit"),
}


async def talk(send: Send, thread: str, turns: range, questions_every: int = 10) -> list[float]:
    """Each turn's CPU in milliseconds, over all the process's threads."""
    spent = []
    for turn in turns:
        seed = f"{thread} {turn}"  # No text comes twice, which would flatter a cache.
        question = f"{prose(50, seed)} What did I say about the {' and the '.join(Random(seed).sample(WORDS, 2))}?"
        text = prose(60, seed) if turn % questions_every else question
        started = time.process_time()
        await send(thread, text)
        spent.append(1000 * (time.process_time() - started))
    return spent


async def wait_for_the_others() -> None:
    print(flush=True)
    await asyncio.to_thread(sys.stdin.readline)


async def main(name: str, model: str, store: str, folder: Path) -> None:
    early, late = [], []
    async with STACKS[name](model, store, folder) as send:
        take = partial(talk, send, questions_every=1 if "all questions" in name else 10)
        await take("long", range(1, 461))
        for first in range(461, 541, 10):
            await wait_for_the_others()
            late += await take("long", range(first, first + 10))
        disk = sum(file.stat().st_size for file in folder.glob("*.db*"))
        for thread in range(20):
            await wait_for_the_others()
            early += (await take(f"short{thread}", range(1, 15)))[5:]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(json.dumps({"early": fmean(early), "late": fmean(late), "disk": disk / 1e6, "memory": memory}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:4], Path(sys.argv[4])))
