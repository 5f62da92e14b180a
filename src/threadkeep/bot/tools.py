"""A bot's tools: the public functions of its `tools.py`."""

import ast
import importlib.util
import inspect
import secrets
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model, field_validator
from pydantic.fields import FieldInfo

from threadkeep import telemetry
from threadkeep.bot.wordings import check_blanks
from threadkeep.errors import ThreadkeepError
from threadkeep.models.protocol import ToolSchema

Function = TypeVar("Function", bound=Callable[..., Any])
Confirm = bool | str | Callable[..., Any]

USER = "user"
TIMEOUT = 10.0


class Missing(Exception):
    """Raise it in a tool to have the bot ask for a parameter or a fact, by its name, and then try again."""


class Refused(Exception):
    """Raise it in a tool to give the user this text, word for word, in place of a result."""


class Denied(Refused):
    """A refusal because the user's proof did not match. A few of these lock further attempts for a day."""


class NotSignedIn(Exception):
    """An argument of an MCP tool is bound to the user, who is a guest."""


class Failed(Exception):
    """The tool surely changed nothing. `hint` is for the log, and `detail` for a model. Only MCP tools raise it."""

    def __init__(self, hint: str, detail: str = "") -> None:
        self.hint, self.detail = hint, detail


def tool(
    *, confirm: Confirm = False, timeout: float = TIMEOUT, repeatable: bool = False
) -> Callable[[Function], Function]:
    """Set a tool's options.

    Set `confirm` on any tool that changes something: it then waits for the user's yes, and runs at most once. Give
    True, the question with `{argument}` blanks, or a function that takes the tool's arguments and returns the question.
    With `repeatable`, the same change may be made again, after a new question that says it was made before.
    """

    def mark(function: Function) -> Function:
        vars(function)["tool_options"] = {"confirm": confirm, "timeout": timeout, "repeatable": repeatable}
        return function

    return mark


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    parameters: type[BaseModel]
    schema: ToolSchema
    takes_user: bool
    proofs: frozenset[str]
    """The optional parameters that it may raise `Missing` for. Only the customer or code can give their values."""
    confirm: Confirm = False
    timeout: float = TIMEOUT
    repeatable: bool = False
    translated_title: str | None = None
    check: Callable[..., Any] | None = None
    """Called with a change's arguments before its question is asked, and may refuse it."""

    @property
    def name(self) -> str:
        return self.schema.name

    @property
    def title(self) -> str:
        """What it does, for a customer: the first sentence of its description."""
        opening = " ".join(self.schema.description.partition("\n\n")[0].split())
        return self.translated_title or opening.partition(". ")[0].rstrip(".")

    @property
    def fields(self) -> Mapping[str, FieldInfo]:
        return self.parameters.model_fields

    @property
    def required(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.is_required()]


def load_tools(file: Path) -> Mapping[str, Tool]:
    name = f"threadkeep_tools_{secrets.token_hex(4)}"
    spec = importlib.util.spec_from_file_location(name, file, submodule_search_locations=[str(file.parent)])
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        public = {key: value for key, value in vars(module).items() if not key.startswith("_")}
        ours = {key: f for key, f in public.items() if inspect.isfunction(inspect.unwrap(f)) and f.__module__ == name}
        files = [each.__file__ for key, each in list(sys.modules.items()) if key.partition(".")[0] == name]
        asked_for = {each for source in filter(None, files) for each in _asked_for(Path(source))}
        tools = {key: _describe(key, function, asked_for) for key, function in ours.items()}
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        where = f"{file}, line {lines[-1]}" if lines else file
        cause = str(error).partition("\n")[0]
        raise ThreadkeepError("invalid_setup", f"{where}: {type(error).__name__}: {cause}") from None
    questions = [each.confirm for each in tools.values()]
    return {key: each for key, each in tools.items() if each.function not in questions}


def _asked_for(file: Path) -> Iterator[str]:
    """The names in `Missing("…")`. They must be known before a call, which could bring a proof from elsewhere."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(Missing.__name__):
            yield from (str(each.value) for each in node.args if isinstance(each, ast.Constant))


def _validated(value: object, validate: Callable[[object], object]) -> object:
    """Whatever an author's validator raises, it is the value that fails, and not the turn."""
    try:
        return validate(value)
    except ValueError:
        raise
    except Refused as refusal:
        raise ValueError(str(refusal)) from None
    except Exception as error:
        telemetry.report(error, "tool validator")
        raise ValueError("it is not in a form that can be used") from None


def _describe(name: str, function: Callable[..., Any], asked_for: set[str]) -> Tool:
    signature, hints = inspect.signature(function).parameters, get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        key: (hints.get(key, str), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in signature.items()
        if key != USER and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    validators: dict[str, Any] = {"_validated": field_validator("*", mode="wrap")(_validated)}
    parameters = create_model(name, __config__=config, __validators__=validators, **fields)
    schema = parameters.model_json_schema()
    for shape in (schema, *schema.get("$defs", {}).values()):
        for part in (shape, *shape.get("properties", {}).values()):
            part.pop("title", None)  # Titles repeat the names, and every prompt would pay for them.
    options = vars(function).get("tool_options", {})
    if isinstance(options.get("confirm"), str):
        check_blanks(name, options["confirm"], set(fields))
    description = inspect.getdoc(function) or name.replace("_", " ")
    proofs = frozenset(
        key for key, field in parameters.model_fields.items() if key in asked_for and not field.is_required()
    )
    return Tool(function, parameters, ToolSchema(name, description, schema), USER in signature, proofs, **options)
