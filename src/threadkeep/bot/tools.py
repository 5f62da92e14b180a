"""A bot's tools: the public functions of its `tools.py`."""

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model, field_validator
from pydantic.fields import FieldInfo

from threadkeep.bot.code import Code
from threadkeep.bot.wordings import check_blanks
from threadkeep.core import telemetry
from threadkeep.core.conversation import User
from threadkeep.models.protocol import ToolSchema

Function = TypeVar("Function", bound=Callable[..., Any])
Confirm = bool | str | Callable[..., Any]

USER = "user"
TIMEOUT = 10.0


@dataclass(frozen=True)
class ToolResult:
    """Return it from a tool, or give it to `Refused`, to pass on more than a sentence.

    `text` is for the user, and `data` for the model alone. `options` are for the user to pick from: labels, or each
    label with the arguments that it stands for. Those go to the tool named by `then`, or else to the task in hand.
    """

    text: str
    _: KW_ONLY
    data: object = None
    options: Iterable[object] | Mapping[Any, Mapping[str, Any]] = ()
    then: str | None = None


class Missing(Exception):
    """Raise it in a tool to have the bot ask for a parameter or a fact, by its name, and then try again."""


class Refused(Exception):
    """Raise it in a tool to give the user this text, word for word, in place of a result."""


class Denied(Refused):
    """A refusal because the user's proof did not match. A few of these lock further attempts for a day."""


class NotSignedIn(Exception):
    """An argument or a header of a remote tool is bound to the user, who is a guest."""


class Failed(Exception):
    """The tool surely changed nothing. `hint` is for the log, and `detail` for a model. Only remote tools raise it."""

    def __init__(self, hint: str, detail: str = "") -> None:
        self.hint, self.detail = hint, detail


def tool(
    *,
    confirm: Confirm | None = None,
    timeout: float = TIMEOUT,
    repeatable: bool = False,
    key: str | None = None,
    only_for: Callable[[User], object] | None = None,
) -> Callable[[Function], Function]:
    """Make a function a tool.

    `confirm=False` marks a lookup, which runs at once. A tool that changes something waits for the user's yes, and runs
    at most once: give True, the question with `{argument}` blanks, or a function of its arguments that returns it.
    With `repeatable`, the same change may be made again, after a new question that says it was made before.
    `key` names a parameter that is given the same text on every attempt at one change, as a payment API wants.
    `only_for` is given the user, and says whether the tool is offered to them.
    """
    options = {"confirm": confirm, "timeout": timeout, "repeatable": repeatable, "key": key, "only_for": only_for}

    def mark(function: Function) -> Function:
        vars(function)["tool_options"] = options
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
    key: str | None = None
    only_for: Callable[[User], object] | None = None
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

    @cached_property
    def fields(self) -> Mapping[str, FieldInfo]:
        return {field.alias or name: field for name, field in self.parameters.model_fields.items()}

    @property
    def required(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.is_required()]


def load_tools(code: Code) -> Mapping[str, Tool]:
    with code.reading("tools") as module:
        public = {key: value for key, value in vars(module).items() if not key.startswith("_")}
        functions = {key: value for key, value in public.items() if inspect.isfunction(inspect.unwrap(value))}
        ours = {key: function for key, function in functions.items() if function.__module__ == module.__name__}
        options = [vars(function).get("tool_options", {}) for function in ours.values()]
        serving = [function for each in options for function in each.values() if callable(function)]
        asked_for = {each for file in code.files() for each in _asked_for(file)}
        return {key: _describe(key, function, asked_for) for key, function in ours.items() if function not in serving}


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
    options = vars(function).get("tool_options", {})
    if options.get("confirm") is not False and not options.get("confirm"):
        raise ValueError(
            f"{name} does not say whether it needs the customer's yes. Put @tool(confirm=True) above it if it changes "
            f"something, or @tool(confirm=False) if it only looks something up. If it is no tool, rename it _{name}"
        )
    if options.get("key") and not (options["confirm"] and options["key"] in signature):
        raise ValueError(f"{name}: key must name one of its parameters, and needs confirm")
    if not callable(options.get("only_for") or bool):
        raise ValueError(f"{name}: only_for must be a function of the user")
    fields: dict[str, Any] = {
        key: (hints.get(key, str), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in signature.items()
        if key not in (USER, options.get("key"))
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    validators: dict[str, Any] = {"_validated": field_validator("*", mode="wrap")(_validated)}
    parameters = create_model(name, __config__=config, __validators__=validators, **fields)
    schema = parameters.model_json_schema()
    for shape in (schema, *schema.get("$defs", {}).values()):
        for part in (shape, *shape.get("properties", {}).values()):
            part.pop("title", None)  # Titles repeat the names, and every prompt would pay for them.
    if isinstance(options.get("confirm"), str):
        check_blanks(name, options["confirm"], set(fields))
    description = inspect.getdoc(function) or name.replace("_", " ")
    proofs = frozenset(
        key for key, field in parameters.model_fields.items() if key in asked_for and not field.is_required()
    )
    return Tool(function, parameters, ToolSchema(name, description, schema), USER in signature, proofs, **options)
