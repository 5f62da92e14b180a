"""Telling apart what a tool returned: a sentence, which a customer may be shown, or data, which is for a model."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from threadkeep.bot.tools import ToolResult
from threadkeep.core.cleaning import Clean, clean
from threadkeep.core.conversation import Option
from threadkeep.tools.questions import readable

MAX_CHARACTERS = 2_000_000
MAX_ITEMS = 200_000
MAX_SENTENCE_CHARACTERS = 20_000
"""A longer text is data."""
MAX_OPTIONS, MAX_LABEL_CHARACTERS = 50, 100
_PRINTED = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:|^\[[("']""")
"""Data that is no JSON as a whole: Python's `str` of it, or JSON after a few words."""


class Returned(NamedTuple):
    sentence: str = ""
    data: str | None = None
    worded: bool = False
    """True when it has data, and yet the sentence is the tool's own."""
    options: tuple[Option, ...] = ()


def returned(value: object, clean: Clean = clean) -> Returned:
    """Raises ValueError past the limits. Call it on the tool's own thread: a cursor may be read on no other."""
    if isinstance(value, ToolResult):
        return _in_parts(value, clean)
    if isinstance(value, str):
        text = clean(_limited(value)).strip()
        value = _parsed(text)
        if value is None:
            is_data = len(text) > MAX_SENTENCE_CHARACTERS or (text.endswith(("}", "]")) and _PRINTED.search(text))
            return Returned(data=text) if is_data else Returned(text)
    elif value is None:
        return Returned()
    else:
        value = _as_json(value)
    data = clean(_limited(json.dumps(value, ensure_ascii=False, separators=(",", ":"))))
    return Returned(data=data)


def _in_parts(result: ToolResult, clean: Clean) -> Returned:
    """A model is shown all the parts, as one piece of data."""
    if not (isinstance(result.text, str) and 0 < len(result.text.strip()) <= MAX_SENTENCE_CHARACTERS):
        raise ValueError(f"a ToolResult's text must have 1 to {MAX_SENTENCE_CHARACTERS:,} characters")
    text, options = clean(result.text).strip(), _options(result, clean)
    if result.data is None and not options:
        return Returned(text)
    parts = {
        "for_the_user": text,
        "options_shown_as_buttons": {it.label: it.arguments for it in options if it.arguments}
        or [it.label for it in options]
        or None,
        "options_are_for": result.then,
        "not_for_the_user": result.data,
    }
    data = returned({name: part for name, part in parts.items() if part is not None}, clean).data
    return Returned(text, data, True, options)


def _options(result: ToolResult, clean: Clean) -> tuple[Option, ...]:
    given = result.options
    labels = list(islice(given, MAX_OPTIONS + 1))
    if isinstance(given, str) or len(labels) > MAX_OPTIONS:
        raise ValueError(f"a ToolResult's options must be a list or a dict of at most {MAX_OPTIONS}")
    if result.then and not isinstance(given, Mapping):
        raise ValueError("a ToolResult with `then` needs its options as a dict, with the arguments for each label")
    options: dict[str, Option] = {}
    for each in labels:
        label = clean(readable(each))
        if not 0 < len(label) <= MAX_LABEL_CHARACTERS:
            raise ValueError(f"an option's label must have 1 to {MAX_LABEL_CHARACTERS} characters")
        arguments = returned(dict(given[each]), clean).data if isinstance(given, Mapping) else None
        options.setdefault(label.casefold(), Option(label, json.loads(arguments or "{}"), result.then))
    return tuple(options.values())


def _limited(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the result has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return text


def _parsed(text: str) -> object:
    try:
        return json.loads(text, parse_constant=lambda _: None) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _as_json(value: Any) -> Any:
    """Rows keep their columns' names, and a decimal keeps its digits."""
    if type(value) in (str, int):  # A result may hold 200,000 of these.
        return value
    if type(value) is list and len(value) <= MAX_ITEMS:
        return list(map(_as_json, value))
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, Enum)):
        return None if isinstance(value, float) and not math.isfinite(value) else value
    if isinstance(value, bytes | bytearray | memoryview):
        return f"({len(value)} bytes)"
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if hasattr(value, "_asdict"):
        return _as_json(value._asdict())
    if is_dataclass(value):
        return {field.name: _as_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping) or hasattr(value, "keys"):
        return {str(key): _as_json(value[key]) for key in value.keys()}  # noqa: SIM118  A row iterates over its values.
    if isinstance(value, Iterable) and not isinstance(value, Enum):
        items = list(islice(value, MAX_ITEMS + 1))
        if len(items) > MAX_ITEMS:
            raise ValueError(f"the result has more than {MAX_ITEMS:,} items")
        return list(map(_as_json, items))
    return to_jsonable_python(value, fallback=_described)


def _described(thing: object) -> object:
    """An ORM's object has nothing to say for itself but its attributes, of which some lead to other rows."""
    if type(thing).__str__ is not object.__str__ or not hasattr(thing, "__dict__"):
        return str(thing)
    own = {name: value for name, value in vars(thing).items() if not name.startswith("_")}
    return to_jsonable_python(own, fallback=str)
