"""An async function that blocks holds up nobody else, and async functions keep their clients."""

import asyncio
import sys
import threading
from types import ModuleType

import pytest

from tests.support.leading import LEADS, call
from tests.support.puppet import said
from threadkeep.tools import calling, hooks

TOOLS = """
import asyncio, sys
import gate
from threadkeep import tool

_connection = None

@tool(confirm=False, timeout=0.5)
async def stuck() -> str:
    gate.wait()
    return "Too late."

async def nap() -> str:
    await asyncio.sleep(0.01)
    return "Rested."

async def _echo(port):
    global _connection
    _connection = _connection or await asyncio.open_connection("127.0.0.1", port)
    reader, writer = _connection
    writer.write(b"Echoed.\\n")
    return (await reader.readline()).decode()

async def first() -> str:
    return await _echo(gate.port)

async def second() -> str:
    return await _echo(gate.port)

async def programs() -> str:
    reader, writer = gate.connection
    writer.write(b"Shared.\\n")
    return (await reader.readline()).decode()

async def leave() -> str:
    sys.exit(1)
"""
HOOKS = """
import gate

async def on_message(text):
    if text == "hook":
        gate.wait()
"""


@pytest.fixture
async def gate(monkeypatch):
    """A module for the bot to import, whose `wait` blocks until the gate is opened, with an echo server."""

    async def echo(reader, writer):
        while line := await reader.readline():
            writer.write(line)

    gate = ModuleType("gate")
    reached, opened = threading.Event(), threading.Event()
    gate.reached, gate.open, gate.wait = reached, opened.set, lambda: (reached.set(), opened.wait(30))
    server = await asyncio.start_server(echo, "127.0.0.1")
    gate.port = server.sockets[0].getsockname()[1]
    monkeypatch.setitem(sys.modules, "gate", gate)
    monkeypatch.setattr(calling, "BLOCKED_SECONDS", 0.1)
    monkeypatch.setattr(hooks, "SECONDS", 0.5)
    yield gate
    opened.set()
    server.close()


@pytest.fixture
async def ask(gate, open_bot, write_bot, model):
    """Has a new customer call the tool that their message names, and gives the reply."""
    folder = write_bot(LEADS, TOOLS)
    (folder / "hooks.py").write_text(HOOKS)
    bot = await open_bot(folder)
    model.respond = lambda request: request.lines[-1].text if request.lines[-1].answers else call(said(request))

    async def ask(tool):
        return (await (await bot.start("ada")).send(tool)).reply.text

    return ask


@pytest.mark.parametrize(("message", "name"), [("stuck", "tool stuck"), ("hook", "hook on_message")])
async def test_one_that_blocks_times_out_is_named_and_holds_up_nobody(ask, gate, eventually, caplog, message, name):
    blocked = asyncio.create_task(ask(message))
    await eventually(gate.reached.is_set)
    assert await ask("nap") == "Rested."
    assert "Too late" not in await blocked
    assert f"{name} is async, but blocks" in caplog.text and f"{name} took more than 0.5 seconds" in caplog.text


async def test_tools_share_a_connection_before_during_and_after_a_block(ask, gate, eventually):
    assert await asyncio.gather(ask("first"), ask("nap")) == ["Echoed.", "Rested."]
    await ask("stuck")
    during = asyncio.create_task(ask("second"))
    assert await ask("nap") == "Rested."
    gate.open()
    assert [await during, await ask("first")] == ["Echoed."] * 2


async def test_a_tool_can_use_what_the_program_opened_on_its_own_loop(ask, gate):
    gate.connection = await asyncio.open_connection("127.0.0.1", gate.port)
    assert await ask("programs") == "Shared."
    gate.connection[1].close()


async def test_a_tool_that_exits_ends_no_loop(ask):
    assert "couldn't do that" in await ask("leave")
    assert await ask("nap") == "Rested."
