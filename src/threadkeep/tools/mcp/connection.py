"""One worker's connection to one MCP server, which is made again whenever it is needed and not there."""

import asyncio
import contextlib
import json
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, Tool

from threadkeep.bot.remote import McpServer
from threadkeep.bot.tools import Failed
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.tls import authorities

STARTING_SECONDS = 60
"""A command may have to download its server first."""
RESTART_PAUSE_SECONDS = 1
MAX_PAGES = 100
_NOT_LET_IN = (401, 403, 429)
_WRONG_URL = "check its url, which must be for streamable HTTP and not for the older SSE"
_ADVICE = {401: "check its headers", 403: "check its headers", 404: _WRONG_URL, 405: _WRONG_URL}


class _NotLetIn(httpx2.RequestError):
    """A call was refused before it reached the tool. The SDK hands this kind of error on, as a cause."""


class Connection:
    """`on_tools` is given the server's tools, by name, each time that they are listed."""

    def __init__(self, name: str, rules: McpServer, folder: Path, on_tools: Callable[[Mapping[str, Tool]], None]):
        self.name, self.rules, self._folder, self._on_tools = name, rules, folder, on_tools
        self._client: Client | None = None
        self._holding: asyncio.Task[None] | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._settled = asyncio.Event()
        self._began = 0.0
        self._calls = 0
        self._problem: str | None = None
        self._refusal: int | None = None
        """The HTTP status of the latest request, if it was refused. The SDK does not pass it on."""

    async def try_to_connect(self, seconds: float) -> None:
        """An attempt that has already taken this long is not waited for again, so a hung server slows one turn."""
        if self._holding and not self._holding.done() and not self._client:
            seconds -= time.monotonic() - self._began
        with contextlib.suppress(Failed):
            await self.reach(seconds)

    async def reach(self, seconds: float) -> tuple[Client, Mapping[str, Tool]]:
        """A client that has just had an answer, or Failed. A change that is sent to a dead one would be in doubt."""
        client = None
        try:
            async with asyncio.timeout(seconds):
                if client := self._client:
                    with contextlib.suppress(Exception):
                        return client, await self._list(client)
                    self._drop(client)
                if client := await self._connect():
                    return client, await self._list(client)
        except TimeoutError:
            if client and not self._calls:  # Otherwise it may only be busy, with a change that must not be cut off.
                self._drop(client)
            self._note("it did not answer in time")
        except Exception as error:
            self._note(self._cause(error))
        raise Failed(f"the MCP server '{self.name}' cannot be used: {self._problem}")

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> CallToolResult:
        """Raises Failed if the tool surely did not run. After any other error it may have."""
        client, listed = await self.reach(self.rules.timeout)
        if tool.name not in listed or listed[tool.name].input_schema != tool.input_schema:
            raise Failed(f"the MCP server '{self.name}' has changed this tool")
        self._calls += 1
        try:
            async with asyncio.timeout(self.rules.timeout):
                return await client.call_tool(tool.name, arguments)
        except Exception as error:
            hint = f"the MCP server '{self.name}': {self._cause(error)}"
            not_understood = isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)
            if not_understood or isinstance(_root(error), _NotLetIn):
                raise Failed(hint) from None
            raise ThreadkeepError("internal", hint=hint) from None
        finally:
            self._calls -= 1

    async def close(self) -> None:
        self._drop(self._client)
        await asyncio.gather(*self._ending, return_exceptions=True)

    async def _connect(self) -> Client | None:
        if not self._holding or self._holding.done():
            if self.rules.command and self._problem and time.monotonic() - self._began < RESTART_PAUSE_SECONDS:
                return None  # A command that fails at once is not run again for every message.
            self._began, self._settled = time.monotonic(), asyncio.Event()
            self._holding = asyncio.create_task(self._hold(self._settled))
        await self._settled.wait()
        return self._client

    async def _hold(self, settled: asyncio.Event) -> None:
        """The SDK's client must be entered and left in one task, and a network error can end that task."""
        client = None
        try:
            async with asyncio.timeout(STARTING_SECONDS) as starting, contextlib.AsyncExitStack() as stack:
                # The SDK checks a result's shape only after the tool has run, which would put a change in doubt.
                client = Client(await self._transport(stack), cache=None, validate_tool_results=False)
                self._client = await stack.enter_async_context(client)
                starting.reschedule(None)
                settled.set()
                await asyncio.Future()
        except Exception as error:
            self._note(self._cause(error))
        finally:
            if self._client is client:
                self._client = None
            settled.set()

    async def _transport(self, stack: contextlib.AsyncExitStack) -> Any:
        it = self.rules
        if it.command:
            command = StdioServerParameters(command=it.command, args=list(it.args), env=it.env, cwd=self._folder)
            return stdio_client(command, sys.__stderr__ or sys.stderr)
        http = httpx2.AsyncClient(
            verify=authorities(), headers=it.headers, timeout=None, event_hooks={"response": [self._read_status]}
        )
        await stack.enter_async_context(http)
        return streamable_http_client(it.url or "", http_client=http, keep_open_on_network_error=True)

    async def _read_status(self, response: httpx2.Response) -> None:
        request = response.request
        if request.method == "POST":
            self._refusal = response.status_code if response.is_error else None
            if self._refusal in _NOT_LET_IN and json.loads(await request.aread()).get("method") == "tools/call":
                raise _NotLetIn("not let in", request=request)

    async def _list(self, client: Client) -> Mapping[str, Tool]:
        tools, cursor = dict[str, Tool](), None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {each.name: each for each in page.tools}
            if not (cursor := page.next_cursor):
                break
        self._note(None)
        self._on_tools(tools)
        return tools

    def _drop(self, client: Client | None) -> None:
        if self._holding and client is self._client:
            self._holding.cancel()
            self._ending.add(self._holding)
            self._holding.add_done_callback(self._ending.discard)
            self._client = self._holding = None

    def _note(self, problem: str | None) -> None:
        """One line for an outage, and one for its end."""
        if problem and not self._problem:
            telemetry.log.warning("The MCP server '%s' cannot be used: %s", self.name, problem)
        elif self._problem and not problem:
            telemetry.log.info("The MCP server '%s' works again", self.name)
        self._problem = problem

    def _cause(self, error: BaseException) -> str:
        """Never its message, which can hold a secret from the URL or a customer's words."""
        error = _root(error)
        if isinstance(error, MCPError | _NotLetIn) and (status := self._refusal):
            return f"it answered HTTP {status}" + (f"; {_ADVICE[status]}" if status in _ADVICE else "")
        if isinstance(error, FileNotFoundError) and self.rules.command:
            return "its command was not found; name only the program there, and put the rest in args"
        return f"{type(error).__name__} {error.code}" if isinstance(error, MCPError) else type(error).__name__


def _root(error: BaseException) -> BaseException:
    while inner := error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__:
        if isinstance(error, TimeoutError | httpx2.HTTPError):
            break
        error = inner
    return error
