"""A bot's tools: the public functions of its `tools.py`."""

import ast
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from pydantic.fields import FieldInfo

from threadkeep.bot.code import Code
from threadkeep.bot.reach import reached_from
from threadkeep.bot.validation import did_you_mean
from threadkeep.bot.wordings import check_blanks
from threadkeep.core import telemetry
from threadkeep.core.conversation import Attachment, User, is_private
from threadkeep.models.protocol import ToolSchema

Function = TypeVar("Function", bound=Callable[..., Any])
Confirm = bool | str | Callable[..., Any]
Approve = bool | Callable[..., Any]

USER = "user"
CONTEXT = "context"
TIMEOUT = 10.0
_FileName = Annotated[str, Field(description="The name of a file that the user has attached.")]
_BY_NAME: dict[object, object] = {
    Attachment: _FileName,
    Attachment | None: _FileName | None,
    list[Attachment]: Annotated[list[_FileName], Field(min_length=1)],
}
"""How a model gives an argument of each of these types."""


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


@dataclass(frozen=True)
class Pending:
    """Return it from a change that is under way elsewhere. The user is told `text`, and later how it came out."""

    text: str = ""


@dataclass
class ToolContext:
    """What a tool that takes `context: ToolContext` knows of its conversation. `facts` are as the user gave them."""

    user: User
    facts: Mapping[str, str] = field(default_factory=dict)
    conversation_id: str = ""
    language: str = "en"
    timezone: str | None = None

    def verify(self, customer_id: str, attributes: Mapping[str, str] | None = None) -> User:
        """Note that a guest has proved to be this customer. They are the `user` for the rest of the conversation.

        Someone who is signed in or verified already cannot become another customer, and the call is refused.
        """
        id = str(customer_id)
        given = dict(attributes or {})
        if customer_id is None or not (0 < len(id.strip()) <= 255 and id.isprintable()) or User(id).guest:
            raise ValueError("a customer's id must be 1 to 255 printable characters, and no guest's")
        if any(is_private(name) or not isinstance(value, str) for name, value in given.items()):
            raise ValueError("a verified customer's attributes must be strings, and cannot be private")
        if self.user.guest:
            self.user = self.user.verified_as(id, given)
        elif self.user.id != id:
            raise AnotherCustomer
        return self.user


class Missing(Exception):
    """Raise it in a tool to have the bot ask for a parameter or a fact, by its name, and then try again."""


class Refused(Exception):
    """Raise it in a tool to give the user this text, word for word, in place of a result."""


class Denied(Refused):
    """A refusal because the user's proof did not match. A few of these lock further attempts for a day."""


class AnotherCustomer(Exception):
    """A tool has verified a customer other than the one whom the conversation serves."""


class NotSignedIn(Exception):
    """An argument or a header of a remote tool is bound to the user, who is a guest."""


class Failed(Exception):
    """The tool surely changed nothing. `hint` is for the log, and `detail` for a model. Only remote tools raise it."""

    def __init__(self, hint: str, detail: str = "") -> None:
        self.hint = hint
        self.detail = detail


def tool(
    *,
    confirm: Confirm | None = None,
    approve: Approve = False,
    timeout: float = TIMEOUT,
    repeatable: bool = False,
    key: str | None = None,
    only_for: Callable[[User], object] | None = None,
) -> Callable[[Function], Function]:
    """Make a function a tool.

    `confirm=False` marks a lookup, which runs at once. A tool that changes something waits for the user's yes, and runs
    at most once: give True, the question with `{argument}` blanks, or a function of its arguments that returns it.
    With `approve`, staff must approve it after that yes: give True, or a function that says whether, or why.
    With `repeatable`, the same change may be made again, after a new question that says it was made before.
    `key` names a parameter that is given the same text on every attempt at one change, as a payment API wants.
    `only_for` is given the user, and says whether the tool is offered to them.
    """
    options: dict[str, object] = {"confirm": confirm, "approve": approve, "timeout": timeout, "repeatable": repeatable}
    options |= {"key": key, "only_for": only_for}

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
    takes_context: bool = False
    may_deny: bool = False
    """Whether its code names `Denied`."""
    attachments: Mapping[str, bool] = field(default_factory=dict)
    """The parameters that take attachments, each with whether it takes a list of them."""
    confirm: Confirm = False
    approve: Approve = False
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
        return {each.alias or name: each for name, each in self.parameters.model_fields.items()}

    @property
    def required(self) -> list[str]:
        return [name for name, each in self.fields.items() if each.is_required()]


def load_tools(code: Code) -> Mapping[str, Tool]:
    with code.reading("tools") as module:
        public = {key: value for key, value in vars(module).items() if not key.startswith("_")}
        functions = {key: value for key, value in public.items() if inspect.isfunction(inspect.unwrap(value))}
        ours = {key: function for key, function in functions.items() if function.__module__ == module.__name__}
        options = [vars(function).get("tool_options", {}) for function in ours.values()]
        serving = [function for each in options for function in each.values() if callable(function)]
        asked_for = {each for file in code.files() for each in _asked_for(file)}
        return {key: _describe(key, function, asked_for) for key, function in ours.items() if function not in serving}


def check_parameters(where: str, function: Callable[..., Any], arguments: Collection[str]) -> None:
    """Raises ValueError unless the function needs only the tool's arguments, the user and the context."""
    known = (*arguments, USER, CONTEXT)
    for name, parameter in inspect.signature(function).parameters.items():
        is_needed = parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if is_needed and name not in known:
            raise ValueError(f"{where} cannot be given '{name}'{did_you_mean(name, known)}")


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
    signature = inspect.signature(function).parameters
    hints = get_type_hints(function, include_extras=True)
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
    approve = options.get("approve")
    if not (approve is None or isinstance(approve, bool) or callable(approve)) or (approve and not options["confirm"]):
        raise ValueError(f"{name}: approve must be True or a function, and needs confirm")
    misnamed = [key for key in signature if hints.get(key) is ToolContext and key != CONTEXT]
    if misnamed:
        raise ValueError(f"{name}: a ToolContext parameter must be called {CONTEXT}, and not {misnamed[0]}")
    takes_context = hints.get(CONTEXT) is ToolContext
    files = {key: hints[key] == list[Attachment] for key in signature if hints.get(key) in list(_BY_NAME)}
    hints |= {key: _BY_NAME[hints[key]] for key in files}
    fields: dict[str, Any] = {
        key: (hints.get(key, str), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in signature.items()
        if key not in (USER, options.get("key"), CONTEXT if takes_context else None)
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
    own = {option: options[option] for option in ("confirm", "approve") if callable(options.get(option))}
    for option, each in own.items():
        check_parameters(f"{name}: its {option} function", each, fields)
    named = (thing for each in (function, *own.values()) for thing in reached_from(each))
    may_deny = any(type(thing) is type and issubclass(thing, Denied) for thing in named)
    description = inspect.getdoc(function) or name.replace("_", " ")
    proofs = frozenset(
        key for key, each in parameters.model_fields.items() if key in asked_for and not each.is_required()
    )
    described = ToolSchema(name, description, schema)
    return Tool(function, parameters, described, USER in signature, proofs, takes_context, may_deny, files, **options)
