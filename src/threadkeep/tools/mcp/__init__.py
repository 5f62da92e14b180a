"""The tools of MCP servers. Once a server has described one, it is a `Tool` like any other."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Tool
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.tools.mcp.connection import Connection

TURN_WAITS_SECONDS = 3


class Servers:
    """`use` is given the folder anew whenever its tools change, and may refuse it as `invalid_setup`."""

    def __init__(self, config: BotConfig, use: Callable[[BotConfig], None]) -> None:
        self._config, self._use = config, use
        self._usable: Mapping[str, Tool] = {}
        self._offered: dict[str, Mapping[str, Any]] = {}
        self._connections: dict[str, Connection] = {}
        for name, rules in config.definition.mcp.items():
            from threadkeep.tools.mcp import connection  # The SDK takes a second or two to import.

            rules = rules.with_secrets(config.path, f"{config.path / 'bot.toml'}: mcp.{name}")
            self._connections[name] = connection.Connection(name, rules, config.path, partial(self._adopt, name))

    async def open(self) -> None:
        """Give each server its timeout to describe its tools. One that does not is tried again at each turn."""
        await asyncio.gather(*(each.try_to_connect(each.rules.timeout) for each in self._connections.values()))

    async def catch_up(self) -> None:
        """Ask each server again that has a tool which cannot be used, since nothing else would call it."""
        lacking = (each for each in self._connections.values() if each.rules.tools.keys() - self._usable.keys())
        await asyncio.gather(*(each.try_to_connect(min(TURN_WAITS_SECONDS, each.rules.timeout)) for each in lacking))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._connections.values()))

    def _adopt(self, server: str, listed: Mapping[str, Any]) -> None:
        """A tool that cannot be used as the bot's author described it is left as its stand-in."""
        from threadkeep.tools.mcp.tool import as_tool

        connection, tools = self._connections[server], dict(self._usable)
        offered = {name: listed[it] for name, r in connection.rules.tools.items() if (it := r.name or name) in listed}
        if offered == self._offered.get(server):
            return
        self._offered[server] = offered
        for name in connection.rules.tools:
            try:
                tools[name] = as_tool(connection, name, listed)
            except ValueError as error:
                tools.pop(name, None)
                telemetry.log.error("mcp.%s.tools.%s cannot be used: %s", server, name, error)
        try:
            self._use(self._config.with_tools(lambda each: each.language.translated(tools)))
            self._usable = tools
        except ThreadkeepError as error:
            telemetry.log.error("The tools of mcp.%s cannot be used: %s", server, error.message)
