"""One stack's part of the overhead benchmark. It runs in a process of its own, and prints its figures as JSON."""

import asyncio
import json
import resource
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.mock import prose

SYSTEM = prose(200, 0)
Send = Callable[[str, str], Awaitable[object]]


@asynccontextmanager
async def threadkeep(model: str, store: str, folder: Path, *, shop=False, streamed=False) -> AsyncIterator[Send]:
    from threadkeep import Bot, Settings

    # With the built-in rules, a persona of 150 tokens makes a system prompt of 200.
    memory = '[memory]\nstrategy = "window"\nbudget = 2100'
    (folder / "bot.toml").write_text(f'name = "Bot"\n[personas]\nplain = "{prose(150, 0)}"\n{memory}')
    settings, chats = Settings(model="compatible:mock", model_url=model, store=store), {}
    async with Bot("shop" if shop else folder, settings=settings) as bot:

        async def send(thread: str, text: str) -> None:
            chat = chats[thread] = chats.get(thread) or await bot.start(thread)
            reply = [it async for it in chat.stream(text)][-1].message if streamed else (await chat.send(text)).reply
            assert reply.wording == "model" or shop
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
async def agents_sdk(model: str, store: str, _: Path, *, streamed=False) -> AsyncIterator[Send]:
    from agents import Agent, OpenAIChatCompletionsModel, Runner, SessionSettings, SQLiteSession, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    llm = OpenAIChatCompletionsModel("mock", AsyncOpenAI(base_url=model, api_key="none"))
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
    "Threadkeep, window, streamed": partial(threadkeep, streamed=True),
    "Threadkeep, shop": partial(threadkeep, shop=True),
    "LangGraph": langgraph,
    "LangGraph, exit": partial(langgraph, durability="exit"),
    "Agents SDK": agents_sdk,
    "Agents SDK, streamed": partial(agents_sdk, streamed=True),
}


async def talk(send: Send, thread: str, turns: int) -> list[float]:
    """Each turn's CPU in milliseconds, over all the process's threads. Every tenth message asks a question."""
    spent = []
    for turn in range(1, turns + 1):
        seed = f"{thread} {turn}"  # No text comes twice, which would flatter a cache.
        text = prose(60, seed) if turn % 10 else f"{prose(50, seed)} What did I say about the lake and the hill?"
        started = time.process_time()
        await send(thread, text)
        spent.append(1000 * (time.process_time() - started))
    return spent


async def main(name: str, model: str, store: str, folder: Path) -> None:
    async with STACKS[name](model, store, folder) as send:
        late = (await talk(send, "long", 520))[480:]
        disk = sum(file.stat().st_size for file in folder.glob("*.db*"))
        early = [spent for thread in range(20) for spent in (await talk(send, f"short{thread}", 14))[5:]]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(json.dumps({"early": fmean(early), "late": fmean(late), "disk": disk / 1e6, "memory": memory}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:4], Path(sys.argv[4])))
