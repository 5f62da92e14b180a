"""A tool's arguments: checked by its signature, kept as JSON, and handed to it in their own types."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from threadkeep.bot.tools import Tool
from threadkeep.core.cleaning import Clean
from threadkeep.tools.schemas import DROP, Schema, allows, rewritten

MAX_CHARACTERS = 10_000
"""Of one argument, as JSON."""
NAMES_AN_IDENTIFIER = re.compile(r"(?:^|_)(?:ids?|ref|reference)$")

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Checked:
    valid: Arguments
    errors: Mapping[str, str]
    """What is wrong with each of the others. It never repeats a value."""


def check(tool: Tool, arguments: Arguments, clean: Clean) -> Checked:
    """A name that the tool does not have is ignored, and a null that it does not take counts as not given."""
    given = {name: value for name, value in arguments.items() if name in tool.fields}
    with suppress(RecursionError):  # What is nested so deeply stays as it is, and is refused below.
        given = rewritten(given, tool.schema.parameters, _as_meant)
    errors = {name: fault for name, value in given.items() if (fault := _unstorable(value, clean))}
    refused = set(errors)
    try:
        typed(tool, {name: value for name, value in given.items() if name not in refused})
    except ValidationError as error:
        for each in error.errors():
            name, *path = map(str, each["loc"])
            refused.add(name)
            if given.get(name) is not None:
                where = f"{'.'.join(path)}: " if path else ""
                errors.setdefault(name, where + each["msg"].removeprefix("Value error, "))
    return Checked({name: value for name, value in given.items() if name not in refused}, errors)


def typed(tool: Tool, arguments: Arguments) -> dict[str, Any]:
    """Every parameter's value in its own type. Raises ValidationError."""
    # A default need not fit its own annotation, as in `email: str = None`.
    chosen = {name: value for name, value in arguments.items() if not _is_default(tool, name, value)}
    values = [value for _, value in tool.parameters.model_validate(chosen)]
    return dict(zip(tool.fields, values, strict=True))


def canonical(tool: Tool, arguments: Arguments) -> dict[str, Any]:
    """Valid arguments and the defaults, in the one JSON spelling that each value has: 10 for "10"."""
    values = typed(tool, arguments)
    spelt = to_jsonable_python(values, fallback=str)
    try:
        if typed(tool, spelt) == values:
            return dict(spelt)
    except ValidationError:
        pass
    return dict(arguments)  # A validator that transforms its value must not get to do so twice.


def comparable(tool: Tool, arguments: Arguments) -> dict[str, Any]:
    """Equal for two spellings of one request. The letter case of an identifier makes no difference."""
    try:
        values = typed(tool, arguments)
    except ValidationError:  # The tool has changed since these were stored.
        values = dict(arguments)
    return {
        name: value.strip().casefold() if isinstance(value, str) and any(map(str.isdigit, value)) else value
        for name, value in values.items()
    }


def _as_meant(value: object, forms: Sequence[Schema]) -> object:
    """Models write null for a value that they mean to leave out, and an object or a list as a string of JSON."""
    if value is None and not allows(forms, "null"):
        return DROP
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")) and not allows(forms, "string"):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _is_default(tool: Tool, name: str, value: object) -> bool:
    field = tool.fields.get(name)
    if field is None or field.is_required():
        return False
    default = to_jsonable_python(field.default, fallback=str)
    return type(value) is type(default) and value == default


def _unstorable(value: object, clean: Clean) -> str | None:
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) > MAX_CHARACTERS:
        return f"it is longer than {MAX_CHARACTERS:,} characters"
    return None if clean(text) == text and "\\u0000" not in text else "it holds something that may not be stored"
