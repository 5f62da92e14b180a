"""The notes that tell a model what a conversation's state holds: its summary, facts, earlier results and the time."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from zoneinfo import ZoneInfo

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Fact, Message, ToolRun
from threadkeep.memory.facts import earlier_values, is_lasting
from threadkeep.memory.log import Kind, Note
from threadkeep.memory.results import cut
from threadkeep.models.tokens import clip

STUBS = 8
"""So many lookups, and as many changes, are listed once their results have left the prompt."""
STUB_TOKENS = 60
NO_TIME = Note("notes", key="today")
"""Put beside a message, this leaves the date and the time out."""
_MINUTES_EXACT = 15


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
