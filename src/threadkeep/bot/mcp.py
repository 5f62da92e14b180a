"""What `bot.toml` may say about MCP servers, and the tools that stand in for theirs until they have answered."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model, field_validator, model_validator

from threadkeep.bot.tools import TIMEOUT, Failed, Tool
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import ToolSchema

_VARIABLE = re.compile(r"\$\{(\w+)\}")
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class McpTool(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = None
    """The server's name for it, if the bot's is another."""
    description: str | None = None
    read_only: bool = False
    confirm: str | None = Field(None, min_length=1)
    repeatable: bool = False
    bind: dict[str, Literal["user.id"]] = {}
    show_errors: bool = False

    @model_validator(mode="after")
    def _reads_or_changes(self) -> Self:
        if self.read_only and (self.confirm or self.repeatable):
            raise ValueError("confirm and repeatable are for a tool that is not read_only")
        return self


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = Field(None, pattern=r"^(https?://|\$\{)\S+$")
    headers: dict[str, str] = {}
    timeout: float = Field(TIMEOUT, gt=0, le=600)
    tools: dict[ToolName, McpTool] = Field(min_length=1)

    @field_validator("tools", mode="before")
    @classmethod
    def _names_or_tables(cls, tools: object) -> object:
        return {str(name): {} for name in tools} if isinstance(tools, list) else tools

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if (self.args or self.env) if self.url else self.headers:
            raise ValueError("args and env go with a command, and headers with a url")
        return self

    def with_secrets(self, folder: Path, where: str) -> Self:
        """With each `${NAME}` filled in from the environment or a `.env`, here or in the bot's folder."""
        here, own = (dotenv_values(file, encoding="utf-8-sig") for file in (".env", folder / ".env"))
        known = {**own, **here, **os.environ}

        def value_of(variable: re.Match[str]) -> str:
            if not (value := known.get(variable[1])):
                raise ThreadkeepError("invalid_setup", f"{where}: {variable[1]} is not set in the environment or .env")
            return value

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: filled(each) for key, each in value.items()}
            return tuple(map(filled, value)) if isinstance(value, tuple) else value and _VARIABLE.sub(value_of, value)

        whole = self.model_copy(update=filled(self.model_dump(include={"command", "args", "env", "url", "headers"})))
        if whole.url and not whole.url.startswith(("http://", "https://")):
            raise ThreadkeepError("invalid_setup", f"{where}: {self.url} should start with http:// or https://")
        return whole


def with_stand_ins(own: Mapping[str, Tool], servers: Mapping[str, McpServer]) -> dict[str, Tool]:
    """A stand-in takes no arguments and only fails, so a customer is never asked to confirm what cannot be done."""
    tools = dict(own)
    for server, rules in servers.items():
        for name, each in rules.tools.items():
            if name in tools:
                raise ValueError(f"mcp.{server}.tools.{name}: the bot has another tool of this name")
            tools[name] = _stand_in(server, name, each.description or name.replace("_", " "))
    return tools


def _stand_in(server: str, name: str, description: str) -> Tool:
    def fail() -> None:
        raise Failed(f"the MCP server '{server}' has not offered it")

    schema = ToolSchema(name, description, {"type": "object", "properties": {}})
    return Tool(fail, create_model(name), schema, takes_user=False, proofs=frozenset())
