"""One tool of an MCP server as a `Tool`. The bot's author decides what it may do; the server's hints are not read."""

from collections.abc import Mapping
from typing import Any

from mcp import types
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from threadkeep.bot.tools import USER, Failed, NotSignedIn, Refused, Tool
from threadkeep.bot.validation import did_you_mean
from threadkeep.bot.wordings import check_blanks
from threadkeep.core.conversation import User
from threadkeep.models.protocol import ToolSchema
from threadkeep.tools.mcp.connection import Connection
from threadkeep.tools.mcp.parameters import only, parameters_of

MAX_DESCRIPTION_CHARACTERS = 1000


def as_tool(connection: Connection, name: str, listed: Mapping[str, types.Tool]) -> Tool:
    """Raises ValueError if the server's tool is not what `bot.toml` takes it for."""
    rules, seconds = connection.rules.tools[name], connection.rules.timeout
    if not (theirs := listed.get(rules.name or name)):
        raise ValueError(f"the server has no such tool{did_you_mean(rules.name or name, listed)}")
    arguments = list(theirs.input_schema.get("properties", {}))
    for argument in rules.bind.keys() - arguments:
        raise ValueError(f"it has no argument '{argument}' to bind{did_you_mean(argument, arguments)}")
    open_ = [each for each in arguments if each not in rules.bind]
    if rules.bind and USER in open_:
        raise ValueError(f"its argument '{USER}' must be bound too")
    check_blanks("confirm", rules.confirm or "", set(open_))
    schema, required = only(theirs.input_schema, open_), theirs.input_schema.get("required", ())
    dialect = theirs.input_schema.get("$schema")
    binding = parameters_of(name, only(theirs.input_schema, list(rules.bind)), dialect)

    def bound(given: dict[str, Any]) -> dict[str, Any]:
        if not rules.bind:
            return {}
        user: User = given.pop(USER)
        if user.guest:
            raise NotSignedIn
        try:
            return dict(binding.model_validate(dict.fromkeys(rules.bind, user.id)))
        except ValidationError:
            raise Failed("the user's id does not fit the argument that is bound to it") from None

    async def check(**given: Any) -> str:
        bound(given)
        await connection.reach(seconds)
        return name

    async def call(**given: Any) -> object:
        values = bound(given) | {key: value for key, value in given.items() if value is not None or key in required}
        result = await connection.call(theirs, to_jsonable_python(values))
        if not result.is_error:
            return _content(result)
        if rules.show_errors:
            raise Refused(_text(result))
        raise Failed("the tool reported an error", _text(result))

    description = rules.description or (theirs.description or "").strip()[:MAX_DESCRIPTION_CHARACTERS]
    return Tool(
        call,
        parameters_of(name, schema, dialect),
        ToolSchema(name, description or name.replace("_", " "), schema),
        takes_user=bool(rules.bind),
        proofs=frozenset(),
        confirm=False if rules.read_only else rules.confirm or True,
        timeout=2 * seconds + 1,  # One to reach the server, and one for its answer.
        repeatable=rules.repeatable,
        check=check,
    )


def _content(result: types.CallToolResult) -> object:
    data = result.structured_content
    if data is None:
        return _text(result) or None
    # Older versions of the protocol allow only an object, so servers put anything else under this key.
    return data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data


def _text(result: types.CallToolResult) -> str:
    """Images and sounds are left out."""
    parts = []
    for each in result.content:
        match each.resource if isinstance(each, types.EmbeddedResource) else each:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                parts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                parts.append(f"{name}: {uri}")
    return "\n\n".join(parts)
