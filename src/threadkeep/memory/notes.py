"""The notes that tell a model what a conversation holds: its summary, facts, tools' results and the time."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic_core import from_json, to_json

from threadkeep.bot.config import BotConfig
from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Conversation, Fact, Message, ToolRun
from threadkeep.memory.facts import earlier_values, is_lasting
from threadkeep.memory.log import Kind, Note
from threadkeep.models.tokens import clip, count
from threadkeep.search.cutting import spans

STUBS = 8
"""So many lookups, and as many changes, are listed once their results have left the prompt."""
STUB_TOKENS = 60
NO_TIME = Note("notes", key="today")
"""Put beside a message, this leaves the date and the time out."""
_MINUTES_EXACT = 15

_LEAST_TOKENS = 40
_TEXT_ITEM = (80, 400)


def once(key: str, text: str, kind: Kind = "notes") -> Note:
    """A note that is told again only when its text changes."""
    return Note(kind, text, key, digest(text))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def call_id(run: ToolRun) -> str:
    """For a call that code made. A change that waited for staff stands in two turns, and no id may stand twice."""
    return digest(f"{run.id} {run.message_id}")[:9]


def standing_notes(config: BotConfig, state: Conversation, message: Message) -> Iterator[Note]:
    """All that a model should know of the state. A prompt takes only those that it does not hold already."""
    say = config.say
    if state.summary.text:
        yield once("summary", say("prompt_summary", text=state.summary.text), "summary")
    if promises := [f'- "{promise}"' for promise in state.memory.promises]:
        yield once("promises", "\n".join((say("prompt_promises"), *promises)))
    # An attribute may be a fact under two names, and is told once.
    facts = {
        _fact(config, name, fact): name
        for name, fact in state.facts.items()
        if fact.picked or is_lasting(config.definition, name, fact)
    }
    for text, name in facts.items():
        note = Note("facts", text, name, state.facts[name].at.isoformat())
        yield note
        yield replace(note, text=_history(config, name, state.facts[name]), first_only=True)
    earlier = [run for run in state.dialogue.runs if run.message_id != message.id and run.tool in config.tools]
    for changes in (False, True):
        for run in [run for run in earlier if run.changes == changes and run.content][-STUBS:]:
            yield stub(config, run, STUB_TOKENS)
    yield _today(config, state, message)
    if message.page:
        yield once("page", say("prompt_page", page=message.page))


def result(config: BotConfig, run: ToolRun, tokens: int, start: int = 1) -> Note:
    """What a tool returned, as the answer to its call."""
    return Note("results", cut(run, tokens, config.say, start), f"{run.id} {start}", run.outcome)


def stub(config: BotConfig, run: ToolRun, tokens: int) -> Note:
    """The same, for where the call is not in the prompt. A change's arguments may have been forgotten since."""
    arguments = "" if run.changes else json.dumps(run.arguments, ensure_ascii=False, separators=(",", ":"))
    heading = config.say("prompt_result", tool=run.tool, arguments=clip(arguments, STUB_TOKENS), outcome=run.outcome)
    note = result(config, run, tokens)
    return replace(note, text=f"{heading} {note.text}")


def fact_text(config: BotConfig, conversation: Conversation, note: Note) -> str:
    """The text of a stored note on a fact, or nothing if that value has been forgotten."""
    fact = conversation.facts.get(note.key)
    versions = (*fact.history, fact) if fact else ()
    for at, version in enumerate(versions):
        if version.at.isoformat() == note.version:
            told = _history if note.first_only else _fact
            return told(config, note.key, replace(version, history=versions[:at]))
    return ""


def _fact(config: BotConfig, name: str, fact: Fact) -> str:
    say, label = config.say, config.definition.label(name)
    if fact.picked:
        return f'{say("prompt_picked")} {name}: "{fact.value}"'
    return say("prompt_fact", label=label, value=" and ".join(fact.values))


def _history(config: BotConfig, name: str, fact: Fact) -> str:
    values = earlier_values(config.definition, name, fact)
    label = config.definition.label(name)
    return config.say("prompt_fact_history", label=label, values=", ".join(values)) if values else ""


def _today(config: BotConfig, state: Conversation, message: Message) -> Note:
    """The business's time, and the customer's where that is another."""

    def told(wording: str, zone: ZoneInfo) -> str:
        local = message.at.astimezone(zone)
        return config.say(wording, weekday=f"{local:%A}", date=local.date(), time=f"{local:%H:%M}", zone=zone)

    ours = config.definition.zone
    theirs = ZoneInfo(state.customer.timezone) if state.customer.timezone else ours
    text = told("prompt_today", ours)
    if message.at.astimezone(theirs).utcoffset() != message.at.astimezone(ours).utcoffset():
        text += " " + told("prompt_their_day", theirs)
    return replace(NO_TIME, text=text, version=f"{int(message.at.timestamp()) // (60 * _MINUTES_EXACT)} {theirs}")


def cut(run: ToolRun, tokens: int, say: Wordings, start: int = 1) -> str:
    """The result from item `start` on, cut only at whole items. It says what was left out, and how to read on."""
    if start == 1 and run.whole_in:
        return say("prompt_read_on", id=run.id, next=1)
    if start == 1 and _size(run.content, tokens) <= tokens:
        return run.content
    opening, items, closing, separator = _items(run.content)
    total, start = len(items), min(max(start, 1), len(items))

    def mark(last: int) -> str:
        left = total - (last - start + 1)
        more = " " + say("prompt_read_on", id=run.id, next=last + 1) if last < total and run.id else ""
        return say("prompt_cut", first=start, last=last, total=total, left=left) + more

    room = tokens - count(mark(total - 1) + opening + closing) - 2 * len(str(total))
    last = start - 1
    for item in items[start - 1 :]:
        size = _size(item, room) + 1
        if size > room:
            break
        room -= size
        last += 1
    if last >= start:
        return f"{opening}{separator.join(items[start - 1 : last])}{closing}\n{mark(last)}"
    # Not even one item fits. A larger share may hold it later, unless this was already the largest.
    if room < _LEAST_TOKENS:
        return f"{say('prompt_left_out', total=total)} {say('prompt_read_on', id=run.id, next=start)}"
    return f"{opening}{clip(items[start - 1], room)}{closing}\n{mark(start)}"


def _size(text: str, most: int) -> int:
    """Its tokens, or just more than `most` if it is plainly longer."""
    return most + 1 if len(text) > 4 * max(most, 0) else count(text)


class _Items(NamedTuple):
    opening: str
    items: Sequence[str]
    closing: str
    separator: str


@lru_cache(16)
def _items(content: str) -> _Items:
    """Text is cut at lines and sentences. Data is cut in the list or the table that holds most of it."""
    try:
        data = from_json(content)
    except ValueError:
        data = None
    if not (isinstance(data, list | dict) and data):
        return _Items("", [content[start:end] for start, end in spans(content, *_TEXT_ITEM)], "", "")
    opening, closing = "", ""
    while True:
        (left, right), values = ("[]", data) if isinstance(data, list) else ("{}", list(data.values()))
        keys = [""] * len(data) if isinstance(data, list) else [f"{_dump(key)}:" for key in data]
        items = [key + _dump(value) for key, value in zip(keys, values, strict=True)]
        at = max(range(len(items)), key=lambda each: len(items[each]))
        rest = items[:at] + items[at + 1 :]
        is_wrapper = len(items) == 1 or (isinstance(data, dict) and sum(map(len, rest)) < min(len(items[at]), 400))
        if not (is_wrapper and isinstance(values[at], list | dict) and values[at]):
            return _Items(opening + left, items, right + closing, ",")
        opening, closing, data = opening + left + ",".join([*rest, keys[at]]), right + closing, values[at]


def _dump(value: object) -> str:
    return to_json(value).decode()
