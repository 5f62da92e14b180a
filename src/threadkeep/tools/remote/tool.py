"""The one path from a remote operation to a `Tool`. The bot's author decides what it may do, and never the service."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_jsonable_python

from threadkeep.bot.config import BotConfig
from threadkeep.bot.remote import RemoteTool
from threadkeep.bot.tools import USER, Failed, NotSignedIn, Refused, Tool, check_parameters
from threadkeep.bot.validation import did_you_mean
from threadkeep.bot.wordings import check_blanks
from threadkeep.core.conversation import User
from threadkeep.models.protocol import ToolSchema
from threadkeep.tools.remote.arguments import Arguments
from threadkeep.tools.remote.parameters import for_a_model, parameters_of
from threadkeep.tools.schemas import Schema, rewritten

MAX_DESCRIPTION_CHARACTERS = 1000
_KEY = "idempotency key"
"""No argument has this name, since none has a space."""


@dataclass(frozen=True)
class Call:
    arguments: dict[str, Any]
    """As JSON, by the service's own names, with those that are bound."""
    user: User | None
    key: str | None
    """The same on every attempt at one change."""


@dataclass(frozen=True)
class Answer:
    text: str = ""
    data: object = None
    refusal: str = ""
    """If the service declined and changed nothing, a line for the log. `text` is then its reason."""


@dataclass(frozen=True)
class Operation:
    """Something that a service can do. Its functions raise `Failed` only if it surely did not run."""

    description: str
    arguments: Arguments
    check: Callable[[Call], Awaitable[object]]
    """Fails if the call could not be sent now, so that nobody is asked to agree to it."""
    send: Callable[[Call], Awaitable[Answer]]
    timeout: float
    takes_user: bool = False
    takes_key: bool = False


def as_tool(name: str, rules: RemoteTool, operation: Operation, config: BotConfig) -> Tool:
    """Raises ValueError if the operation is not what `bot.toml` takes it for. A time with no offset is the bot's."""
    theirs = list(operation.arguments.schemas)
    for argument in rules.bind.keys() - theirs:
        raise ValueError(f"it has no argument '{argument}' to bind{did_you_mean(argument, theirs)}")
    takes_user = operation.takes_user or bool(rules.bind)
    names = _names_for_a_model([each for each in theirs if each not in rules.bind], [USER] if takes_user else [])
    check_blanks("confirm", rules.confirm or "", set(names))
    for function in rules.functions:
        check_parameters(function, config.functions[function], names)
    schema = operation.arguments.schema_of(names)
    binding = parameters_of(name, operation.arguments.schema_of({each: each for each in rules.bind}))

    def call_with(given: dict[str, Any]) -> Call:
        user = given.pop(USER) if takes_user else None
        key = given.pop(_KEY, None)
        values = {each: value for each, value in given.items() if value is not None or each in schema["required"]}
        values = rewritten(to_jsonable_python(values), schema, partial(_with_offset, config.definition.zone))
        arguments = {names[each]: value for each, value in values.items()}
        if user:
            try:
                bound = binding.model_validate({each: value_of(user, it) for each, it in rules.bind.items()})
            except ValidationError:
                raise Failed("the user's id or attribute does not fit the argument that is bound to it") from None
            arguments |= bound.model_dump(mode="json", by_alias=True)
        return Call(arguments, user, key)

    async def check(**given: Any) -> str:
        await operation.check(call_with(given))
        return name

    async def run(**given: Any) -> object:
        answer = await operation.send(call_with(given))
        if not answer.refusal:
            return _result(answer, rules.fields)
        raise Refused(answer.text) if rules.show_errors else Failed(answer.refusal, answer.text)

    description = rules.description or operation.description.strip()[:MAX_DESCRIPTION_CHARACTERS]
    return Tool(
        run,
        parameters_of(name, schema),
        ToolSchema(name, description or name.replace("_", " "), for_a_model(schema)),
        takes_user=takes_user,
        proofs=frozenset(),
        confirm=False if rules.read_only else config.functions.get(rules.confirm or "", rules.confirm or True),
        approve=config.functions[rules.approve] if isinstance(rules.approve, str) else rules.approve,
        timeout=2 * operation.timeout + 1,  # One to reach the service, and one for its answer.
        repeatable=rules.repeatable,
        key=_KEY if operation.takes_key and not rules.read_only else None,
        check=check,
    )


def value_of(user: User, source: str) -> str:
    """What a source such as "user.id" or "user.email" stands for, in `bind` or in a header."""
    if user.guest:
        raise NotSignedIn
    attribute = source.removeprefix("user.")
    value = user.id if attribute == "id" else user.attributes.get(attribute)
    if not value:
        raise Failed(f"the user's sign-in has no attribute '{attribute}'")
    return value


def _names_for_a_model(theirs: Sequence[str], reserved: Iterable[str]) -> dict[str, str]:
    """Each argument under a name that providers take, which is its own where it can be."""
    names: dict[str, str] = {}
    taken = set(reserved)
    for argument in theirs:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", argument.rstrip("]"))[:60] or "_"
        while name in taken or (name != argument and name in theirs):
            name += "_"
        names[name] = argument
        taken.add(name)
    return names


def _with_offset(zone: tzinfo, value: object, forms: Sequence[Schema]) -> object:
    """JSON Schema's date-time must have an offset, and a customer's "at three" has none."""
    if isinstance(value, str) and any(form.get("format") == "date-time" for form in forms):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            return value if moment.tzinfo else moment.replace(tzinfo=zone).isoformat()
    return value


def _result(answer: Answer, fields: Sequence[str] | None) -> object:
    """What a Python tool would return. With `fields`, nothing but those."""
    if fields:
        data = answer.data
        if data is None:
            with suppress(ValueError):
                data = from_json(answer.text)
        return _picked(data, [field.split(".") for field in fields])
    if answer.data is None:
        return answer.text or None
    return {"text": answer.text, "data": answer.data} if answer.text else answer.data


def _picked(data: object, paths: Sequence[Sequence[str]]) -> object:
    """The data with only what the paths lead to. A path goes through every item of a list."""
    if not all(paths):
        return data
    if isinstance(data, list):
        return [_picked(item, paths) for item in data]
    if not isinstance(data, Mapping):
        return None
    onward = {key: [path[1:] for path in paths if path[0] == key] for key in data}
    return {key: _picked(data[key], rest) for key, rest in onward.items() if rest}
