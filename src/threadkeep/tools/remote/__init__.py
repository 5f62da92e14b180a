"""The tools of MCP servers and REST APIs. Once its service has described one, it is a `Tool` like any other."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

from threadkeep.bot.config import BotConfig
from threadkeep.bot.remote import Service
from threadkeep.bot.tools import Tool
from threadkeep.bot.wordings import check_blanks
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError

TURN_WAITS_SECONDS = 3


class Source(Protocol):
    """One service. Whenever it learns its tools, it passes those that can be used to the function that it was given."""

    @property
    def rules(self) -> Service: ...

    async def open(self) -> None:
        """Learn the tools, within the service's timeout. Being unable to reach it is no error."""

    async def try_again(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class RemoteTools:
    """`use` is given the bot anew whenever its tools change, and may refuse it as `invalid_setup`."""

    def __init__(self, config: BotConfig, use: Callable[[BotConfig], None]) -> None:
        self._config = config
        self._use = use
        self._usable: dict[str, Mapping[str, Tool]] = {}
        self._sources: dict[str, Source] = {}
        file = config.path / "bot.toml"
        # Each kind's libraries take a second or two to import.
        for name, server in config.definition.mcp.items():
            from threadkeep.tools.mcp.server import Server

            table = f"mcp.{name}"
            server = server.with_secrets(config.path, f"{file}: {table}")
            self._sources[table] = Server(name, server, config, partial(self._adopt, table))
        for name, api in config.definition.openapi.items():
            from threadkeep.tools.openapi.api import Api

            table = f"openapi.{name}"
            api = api.with_secrets(config.path, f"{file}: {table}")
            self._sources[table] = Api(name, api, config, partial(self._adopt, table))

    async def check_descriptions(self) -> None:
        """Raises what is wrong with any API's tools, without starting an MCP server."""
        await asyncio.gather(*(self._sources[f"openapi.{name}"].open() for name in self._config.definition.openapi))

    async def open(self) -> None:
        await asyncio.gather(*(each.open() for each in self._sources.values()))

    async def catch_up(self) -> None:
        """Ask each service again that has a tool which cannot be used, since nothing else would call it."""
        lacking = [it for table, it in self._sources.items() if len(self._usable.get(table, ())) < len(it.rules.tools)]
        await asyncio.gather(*(each.try_again(min(TURN_WAITS_SECONDS, each.rules.timeout)) for each in lacking))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._sources.values()))

    def _adopt(self, table: str, tools: Mapping[str, Tool]) -> None:
        usable = self._usable | {table: tools}
        together = {name: tool for each in usable.values() for name, tool in each.items()}
        try:
            self._use(self._config.with_tools(partial(_translated, together)))
        except ThreadkeepError as error:
            if table.startswith("openapi."):  # A description does not mend itself, as a server may.
                raise
            telemetry.log.error("The tools of %s cannot be used: %s", table, error.message)
        else:
            self._usable = usable


def _translated(tools: Mapping[str, Tool], config: BotConfig) -> Mapping[str, Tool]:
    translated = config.language.translated(tools)
    for name, tool in translated.items():
        try:
            check_blanks(
                f"tools.{name}.confirm", tool.confirm if isinstance(tool.confirm, str) else "", set(tool.fields)
            )
        except ValueError as error:
            raise ThreadkeepError("invalid_setup", f"languages/{config.language.code}.toml: {error}") from None
    return translated
