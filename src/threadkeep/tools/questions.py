"""Writing the question that a change waits on, so that it shows all that a yes agrees to."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from string import Formatter
from typing import Any

from pydantic import BaseModel

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Tool
from threadkeep.bot.wordings import blanks

_INLINE_CHARACTERS = 100


def question(
    config: BotConfig, tool: Tool, values: Mapping[str, Any], from_model: Collection[str], own: str = ""
) -> str:
    """`values` are typed, and `own` is what the tool's `confirm` function returned, if it has one."""
    say, label = config.say, config.definition.label
    if not (own or isinstance(tool.confirm, str)):
        action = tool.translated_title or tool.name.replace("_", " ")
        set_ = {name: value for name, value in values.items() if name in from_model or value not in (None, "")}
        inline = spelled(config, set_) if set_ else ""
        if len(inline) <= _INLINE_CHARACTERS and not any(
            isinstance(_plain(each), list | dict) for each in set_.values()
        ):
            return say("confirm", action=action, arguments=inline).replace(" ()", "")
        return say("confirm_listed", action=action, arguments=listed({label(n): v for n, v in set_.items()}))
    chosen = {
        name: value
        for name, value in values.items()
        if name in set(from_model) - tool.proofs and not (value is None and tool.fields[name].default is None)
    }
    if isinstance(tool.confirm, str):
        own, left_out = _Readable().vformat(tool.confirm, (), values), chosen.keys() - blanks(tool.confirm)
    else:
        left_out = set(_not_in(own, chosen))
    details = listed({label(name): value for name, value in chosen.items() if name in left_out})
    return say("confirm_details", question=own, arguments=details) if details else own


def spelled(config: BotConfig, values: Mapping[str, Any]) -> str:
    """The arguments within a sentence: "order number ORD-4471"."""
    return ", ".join(f"{config.definition.label(name)} {readable(value)}" for name, value in values.items()) or "that"


def listed(values: Mapping[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        if isinstance(items := _plain(value), list) and any(isinstance(_plain(each), dict) for each in items):
            lines += [f"- {name}:", *(f"  - {readable(item)}" for item in items)]
        else:
            lines.append(f"- {name}: {readable(value)}")
    return "\n".join(lines)


def readable(value: object) -> str:
    """Any value on one line, as a person would write it."""
    match value := _plain(value):
        case None | []:
            return "none"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return f"{readable(value.date())} {readable(value.time())} {value:%Z}".rstrip()
        case date():
            return f"{value:%A} {value.isoformat()}"
        case time():
            return value.isoformat("seconds" if value.second else "minutes")
        case dict():
            return ", ".join(f"{str(key).replace('_', ' ')} {_nested(each)}" for key, each in value.items())
        case list():
            return ", ".join(map(_nested, value))
    return " ".join(str(value).split())


class _Readable(Formatter):
    def get_field(self, field_name: str, args: object, kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        return kwargs[field_name], field_name  # A remote tool's argument may have a dot in its name.

    def format_field(self, value: object, format_spec: str) -> str:
        return format(value, format_spec) if format_spec and value is not None else readable(value)


def _nested(value: object) -> str:
    return f"({readable(value)})" if isinstance(_plain(value), list | dict) else readable(value)


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(iter(value))
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    return value.value if isinstance(value, Enum) else value


def _not_in(text: str, values: Mapping[str, Any]) -> Iterator[str]:
    """Each stretch of the text shows one value at most, so the 4 of "4 March" is not also the number of guests."""
    parts = [(name, _spellings(part)) for name, value in values.items() for part in _parts(value)]
    for name, spellings in sorted(parts, key=lambda part: -max(map(len, part[1]), default=0)):
        either = "|".join(map(re.escape, spellings)) or "(?!)"
        text, shown = re.subn(rf"(?i)(?<![\w:-])(?<!\d[.,])(?:{either})(?![\w-]|[.,:]\d)", "\0", text, count=1)
        if not shown:
            yield name


def _parts(value: object) -> Iterator[object]:
    value = _plain(value)
    if isinstance(value, dict | list) and value:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _parts(each)
    elif isinstance(value, datetime):
        yield from (value.date(), value.time())
    else:
        yield value


def _spellings(value: object) -> list[str]:
    match value:
        case bool():
            return []  # The "yes or no" of a question shows no argument.
        case date():
            months = (f"{value:%B}", f"{value:%b}")
            days = (str(value.day), f"{value:%d}")
            return [str(value), *(way for m in months for d in days for way in (f"{d} {m}", f"{m} {d}"))]
        case time():
            return [readable(value), str(value), f"{value:%I:%M %p}", f"{value:%I:%M %p}".lstrip("0")]
        case int() | float() | Decimal():
            ways = (str(value), f"{value:.2f}", f"{value:,.2f}", f"{value:,.0f}", f"{value:.0f}")
            return [way for way in ways if Decimal(way.replace(",", "")) == Decimal(str(value))]
    return [readable(value)]
