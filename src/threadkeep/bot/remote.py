"""What `bot.toml` may say about remote tools: those of MCP servers, and the operations of REST APIs."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from threadkeep.bot.code import Code
from threadkeep.bot.tools import TIMEOUT, Failed, Tool
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import ToolSchema

USER_VALUE = re.compile(r"\$\{(user\.[^{}]+)\}")
"""In an API's header, the signed-in user's id or one of their attributes."""
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FUNCTION = r"^[A-Za-z_][\w.]*:[A-Za-z_]\w*$"
_URL = r"^(https?://|\$\{)\S+$"
_HEADER_NAME = r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"


class RemoteTool(BaseModel):
    """The author's rules for one tool."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = None
    """The service's name for it, if the bot's is another."""
    description: str | None = None
    read_only: bool = False
    confirm: str | None = Field(None, min_length=1)
    """The question, or the name of a function in the bot's folder."""
    approve: bool | Annotated[str, Field(pattern=_FUNCTION)] = False
    repeatable: bool = False
    bind: dict[str, str] = {}
    fields: tuple[str, ...] | None = Field(None, min_length=1)
    show_errors: bool = False

    @field_validator("bind")
    @classmethod
    def _to_the_user(cls, bind: dict[str, str]) -> dict[str, str]:
        for argument, source in bind.items():
            if not re.fullmatch(r"user\.\S+", source):
                raise ValueError(f"{argument} should be bound to user.id, or to an attribute such as user.email")
        return bind

    @model_validator(mode="after")
    def _reads_or_changes(self) -> Self:
        if self.read_only and (self.confirm or self.approve or self.repeatable):
            raise ValueError("confirm, approve and repeatable are for a tool that is not read_only")
        return self

    @property
    def functions(self) -> list[str]:
        """The functions of the bot's folder that it names, each as "file:function"."""
        return [each for each in (self.confirm, self.approve) if isinstance(each, str) and re.match(_FUNCTION, each)]


class Service(BaseModel):
    """What an MCP server's table and an API's have in common."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str | None = Field(None, pattern=_URL)
    headers: dict[str, str] = {}
    timeout: float = Field(TIMEOUT, gt=0, le=600)
    tools: dict[str, RemoteTool] = Field(min_length=1)

    @field_validator("tools", mode="before")
    @classmethod
    def _names_or_tables(cls, tools: object) -> object:
        return {str(name): {} for name in tools} if isinstance(tools, list) else tools

    @field_validator("tools")
    @classmethod
    def _as_models_name_them(cls, tools: dict[str, RemoteTool]) -> dict[str, RemoteTool]:
        renamed = {}
        for theirs, rules in tools.items():
            name = tool_name(theirs)
            if name in renamed:
                raise ValueError(f"two tools would both be called '{name}'; give one another key, and its name")
            renamed[name] = rules.model_copy(update={"name": rules.name or theirs})
        return renamed

    def with_secrets(self, folder: Path, where: str) -> Self:
        """With each `${NAME}` filled in from the environment or a `.env`, here or in the bot's folder."""
        here, own = (dotenv_values(file, encoding="utf-8-sig") for file in (".env", folder / ".env"))
        known = {**own, **here, **os.environ}

        def value_of(variable: re.Match[str]) -> str:
            value = known.get(variable[1])
            if not value:
                raise ThreadkeepError("invalid_setup", f"{where}: {variable[1]} is not set in the environment or .env")
            return value

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: filled(each) for key, each in value.items()}
            return tuple(map(filled, value)) if isinstance(value, tuple) else value and _VARIABLE.sub(value_of, value)

        whole = self.model_copy(update=filled(self.model_dump(exclude={"tools", "timeout"})))
        if whole.url and not whole.url.startswith(("http://", "https://")):
            raise ThreadkeepError("invalid_setup", f"{where}: {self.url} should start with http:// or https://")
        for name, value in whole.headers.items():
            if not (re.match(_HEADER_NAME, name) and value.isascii() and value.isprintable()):
                raise ThreadkeepError("invalid_setup", f"{where}: headers.{name} holds a character that no header may")
        return whole


class McpServer(Service):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if (self.args or self.env) if self.url else self.headers:
            raise ValueError("args and env go with a command, and headers with a url")
        if any(map(USER_VALUE.search, self.headers.values())):
            raise ValueError("all users share the connection, so a header cannot be one user's; use bind")
        return self


class OpenApi(Service):
    spec: str = Field(min_length=1)
    url: str = Field(pattern=_URL)
    """Never taken from the description, which could send the secrets elsewhere."""
    idempotency_header: str | None = Field(None, pattern=_HEADER_NAME)


def tool_name(theirs: str) -> str:
    """A name such as "orders.get" or "issues/create", in the characters that providers take."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", theirs)[:64] or "_"


def named_functions(code: Code, services: Mapping[str, Service]) -> dict[str, Callable[..., Any]]:
    """The functions that remote tools name for `confirm` or `approve`."""
    functions: dict[str, Any] = {}
    for name in (name for each in services.values() for rules in each.tools.values() for name in rules.functions):
        file, _, attribute = name.partition(":")
        with code.reading(file.removesuffix(".py")) as module:
            functions[name] = getattr(module, attribute, None)
            if not callable(functions[name]):
                raise ValueError(f"bot.toml names a function '{attribute}', which is not in this file")
    return functions


def with_placeholders(own: Mapping[str, Tool], services: Mapping[str, Service]) -> dict[str, Tool]:
    """The bot's tools, with a placeholder for each remote tool until its service has described it.

    A placeholder takes no arguments and only fails, so a customer is never asked to confirm what cannot be done.
    """
    tools = dict(own)
    for table, service in services.items():
        for name, rules in service.tools.items():
            if name in tools:
                raise ValueError(f"{table}.tools.{name}: the bot has another tool of this name")
            tools[name] = _placeholder(table, name, rules.description or name.replace("_", " "))
    return tools


def _placeholder(table: str, name: str, description: str) -> Tool:
    def fail() -> None:
        raise Failed(f"{table} has not offered it")

    schema = ToolSchema(name, description, {"type": "object", "properties": {}})
    return Tool(fail, create_model(name), schema, takes_user=False, proofs=frozenset())
