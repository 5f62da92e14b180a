"""Writing the question that a change waits on, so that it shows all that a yes agrees to."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from threadkeep.bot.config import BotConfig
from threadkeep.bot.tools import Tool
from threadkeep.bot.wordings import blanks
from threadkeep.core.conversation import ToolRun, now
from threadkeep.tools.things import Things, kind_of, spaced


def digest(config: BotConfig, run: ToolRun, user: str, own: str) -> str:
    """It differs for another user, and whenever the question would. `own` is what a `confirm` function returned."""
    tools = (each.tools[run.tool] for each in config.by_language.values())
    words = own or [tool.confirm if isinstance(tool.confirm, str) else tool.title for tool in tools]
    terms = json.dumps([run.tool, run.arguments, user, words], sort_keys=True, default=str)
    return hashlib.sha256(terms.encode()).hexdigest()[:32]


def question(
    config: BotConfig, tool: Tool, values: Mapping[str, Any], from_model: Collection[str], own: str, things: Things
) -> str:
    """The author's question, or else ours, and under it the arguments that it does not show. `values` are typed."""
    stated = {
        name: value
        for name, value in values.items()
        if name not in tool.proofs and not (_is_empty(value) and _is_empty_by_default(tool, name))
    }
    chosen = {name: value for name, value in stated.items() if name in from_model}
    if isinstance(tool.confirm, str):
        own, left_out = _Readable().vformat(tool.confirm, (), values), chosen.keys() - blanks(tool.confirm)
    else:
        left_out = set(_not_in(own, chosen, things) if own else stated)
    shown = {name: value for name, value in stated.items() if name in left_out}
    labels = {name: _label(config, name, shown) for name in shown}
    details = listed({labels[name]: _named(name, value, things) for name, value in shown.items()})
    if own:
        return config.say("confirm_details", question=own, arguments=details) if details else own
    title = tool.title
    # A description that begins with the verb of the tool's name is an order, and so fits into an English sentence.
    is_an_order = title.lower().split()[:1] == spaced(tool.name).split()[:1] and config.language.code == "en"
    wording, action = ("confirm", title[0].lower() + title[1:]) if is_an_order else ("confirm_listed", title)
    return re.sub(r"\n{3,}", "\n\n", config.say(wording, action=action, arguments=details)).strip()


def zone_note(config: BotConfig, values: Mapping[str, Any], theirs: str | None) -> str:
    """The line that names the bot's time zone, if a time in the arguments has none and the customer's is another."""
    ours = config.definition.timezone
    moments = [each for each in _leaves(values) if isinstance(each, date | time)]
    if not (ours and theirs and any(isinstance(each, datetime | time) and not each.tzinfo for each in moments)):
        return ""
    days = [each for each in moments if isinstance(each, date)] or [now()]
    noons = (datetime.combine(day, time(12)) for day in days)
    differs = any(ZoneInfo(ours).utcoffset(noon) != ZoneInfo(theirs).utcoffset(noon) for noon in noons)
    return config.say("confirm_zone", zone=ours.rpartition("/")[2].replace("_", " ")) if differs else ""


def spelled(config: BotConfig, values: Mapping[str, Any]) -> str:
    """The arguments within a sentence: "order number ORD-4471"."""
    return ", ".join(f"{config.definition.label(name)} {readable(value)}" for name, value in values.items()) or "that"


def listed(values: Mapping[str, Any]) -> str:
    """One line for each value. A record's fields, and the records of a list, have lines of their own under it."""
    lines = []
    for name, value in values.items():
        parts = _plain(value)
        if isinstance(parts, dict) and _fields(parts):
            lines += [f"- {name}:", *(f"  - {field}" for field in _fields(parts))]
        elif isinstance(parts, list) and any(isinstance(_plain(each), dict) for each in parts):
            lines += [f"- {name}:", *(f"  - {readable(part)}" for part in parts)]
        else:
            lines.append(f"- {name}: {readable(value)}")
    return "\n".join(lines)


def readable(value: object) -> str:
    """Any value on one line, as a person would write it."""
    match value := _plain(value):
        case None | [] | "":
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
            return ", ".join(_fields(value)) or "none"
        case list():
            return ", ".join(map(_nested, value))
    return " ".join(str(value).split()).replace("](", "] (")  # As a link, it would hide a part of itself.


class _Readable(Formatter):
    def get_field(self, field_name: str, args: object, kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        return kwargs[field_name], field_name  # A remote tool's argument may have a dot in its name.

    def format_field(self, value: object, format_spec: str) -> str:
        return format(value, format_spec) if format_spec and value is not None else readable(value)


def _label(config: BotConfig, name: str, among: Collection[str]) -> str:
    if name in config.definition.facts:
        return config.definition.label(name)
    kind = kind_of(name)
    return kind if kind and kind not in map(spaced, among) else spaced(name) or name


def _named(name: str, value: object, things: Things) -> object:
    """The value, with the name of whatever each identifier in it stands for."""
    match value := _plain(value):
        case dict():
            return {key: _named(str(key), each, things) for key, each in value.items()}
        case list():
            return [_named(name, each, things) for each in value]
    kind = kind_of(name)
    known = things.name_of(kind, value) if kind else None
    return f"{known} ({value})" if known else value


def _fields(record: Mapping[Any, Any]) -> list[str]:
    return [f"{spaced(str(key))}: {_nested(each)}" for key, each in record.items() if not _is_empty(each)]


def _is_empty(value: object) -> bool:
    return value is None or value == ""


def _is_empty_by_default(tool: Tool, name: str) -> bool:
    """Emptying any other argument is a choice, which has to be shown."""
    return not tool.fields[name].is_required() and _is_empty(tool.fields[name].default)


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


def _not_in(question: str, values: Mapping[str, Any], things: Things) -> Iterator[str]:
    """Each stretch of the text shows one value at most, so the 4 of "4 March" is not also the number of guests."""
    text = question
    parts = [(name, part, _spellings(part)) for name, value in values.items() for part in _parts(value)]
    for name, part, spellings in sorted(parts, key=lambda each: -max(map(len, each[2]), default=0)):
        either = "|".join(map(re.escape, spellings)) or "(?!)"
        text, shown = re.subn(rf"(?i)(?<![\w:-])(?<!\d[.,])(?:{either})(?![\w-]|[.,:]\d)", "\0", text, count=1)
        kind = kind_of(name)
        if not (shown or (kind and things.is_described(kind, part, question, list(_parts(values[name]))))):
            yield name


def _parts(value: object) -> Iterator[object]:
    for each in _leaves(value):
        yield from (each.date(), each.time()) if isinstance(each, datetime) else (each,)


def _leaves(value: object) -> Iterator[object]:
    value = _plain(value)
    if isinstance(value, dict) and value:
        yield from (leaf for each in value.values() if not _is_empty(each) for leaf in _leaves(each))
    elif isinstance(value, list) and value:
        yield from (leaf for each in value for leaf in _leaves(each))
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
