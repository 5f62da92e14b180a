"""An MCP server's tools as operations. Its hints that a tool is harmless are not read."""

import json
from collections.abc import Callable, Mapping

from mcp import types
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from threadkeep.bot.config import BotConfig
from threadkeep.bot.remote import McpServer
from threadkeep.bot.tools import Tool
from threadkeep.bot.validation import did_you_mean
from threadkeep.core import telemetry
from threadkeep.tools.mcp.connection import Connection
from threadkeep.tools.remote.arguments import Arguments
from threadkeep.tools.remote.tool import Answer, Call, Operation, as_tool


class Server:
    def __init__(
        self, name: str, rules: McpServer, config: BotConfig, on_tools: Callable[[Mapping[str, Tool]], None]
    ) -> None:
        self.rules = rules
        self._config = config
        self._on_tools = on_tools
        self._connection = Connection(name, rules, config.path, self._listed)
        self._offered: list[types.Tool | None] = []

    async def open(self) -> None:
        await self.try_again(self.rules.timeout)

    async def try_again(self, seconds: float) -> None:
        await self._connection.try_to_connect(seconds)

    async def close(self) -> None:
        await self._connection.close()

    def _listed(self, listed: Mapping[str, types.Tool]) -> None:
        """A tool that cannot be used as the bot's author described it is left out, and spoils no other."""
        offered = [listed.get(rules.name or name) for name, rules in self.rules.tools.items()]
        if offered == self._offered:
            return
        self._offered = offered
        tools = {}
        for (name, rules), theirs in zip(self.rules.tools.items(), offered, strict=True):
            try:
                if not theirs:
                    raise ValueError(f"the server has no such tool{did_you_mean(rules.name or name, listed)}")
                tools[name] = as_tool(name, rules, self._operation(theirs), self._config)
            except Exception as error:
                telemetry.log.error("mcp.%s.tools.%s cannot be used: %s", self._connection.name, name, error)
        self._on_tools(tools)

    def _operation(self, tool: types.Tool) -> Operation:
        # An empty registry, since the default one would fetch any URL that a server puts in a $ref.
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(tool.input_schema))
        arguments = Arguments()
        arguments.schemas, arguments.required = arguments.members(arguments.read(tool.input_schema, resolver))

        async def check(call: Call) -> None:
            await self._connection.reach(self.rules.timeout)

        async def send(call: Call) -> Answer:
            return _answer(await self._connection.call(tool, call.arguments))

        return Operation(tool.description or "", arguments, check, send, self.rules.timeout)


def _answer(result: types.CallToolResult) -> Answer:
    texts, data = _texts(result), result.structured_content
    if result.is_error or data is None:
        return Answer("\n\n".join(texts), refusal="the tool reported an error" if result.is_error else "")
    # Servers repeat their structured content as text: whole, or an item at a time.
    repeats = [data]
    if isinstance(data, dict) and data.keys() == {"result"}:  # Older versions of the protocol allow only an object.
        data = data["result"]
    repeats += [data, *data] if isinstance(data, list) else [data]
    own = [text for text in texts if text not in repeats and _json_in(text) not in repeats]
    return Answer("\n\n".join(own), data)


def _json_in(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _texts(result: types.CallToolResult) -> list[str]:
    """Images and sounds are left out."""
    parts = []
    for each in result.content:
        match each.resource if isinstance(each, types.EmbeddedResource) else each:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                parts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                parts.append(f"{name}: {uri}")
    return parts
