"""Keeping facts: one current value each, with the values that it replaced."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from threadkeep.conversation import Fact, Message, now

MAX_HISTORY = 20
MAX_VALUES = 5
MAX_CHARACTERS = 500

Facts = Mapping[str, Fact]
Captured = Mapping[str, tuple[str, ...]]


def with_fact(
    facts: Facts, name: str, values: tuple[str, ...], message_id: int | None, *, picked: bool = False
) -> Facts:
    value, *also = (value[:MAX_CHARACTERS] for value in values[:MAX_VALUES])
    old = facts.get(name)
    if old and old.values == (value, *also) and old.picked == picked:
        return facts
    history = (*old.history, replace(old, history=()))[-MAX_HISTORY:] if old else ()
    return {**facts, name: Fact(value, message_id, now(), tuple(also), history, picked)}


def is_newer(fact: Fact | None, message: Message) -> bool:
    """Whether the fact was given after this message, so that a late or retried turn must leave it alone."""
    if fact is None:
        return False
    return fact.at > message.at if fact.message_id is None else fact.message_id > message.id


def current_values(facts: Facts) -> dict[str, str]:
    return {name: fact.value for name, fact in facts.items()}


def as_of(facts: Facts, moment: datetime) -> Facts:
    versions = {name: [old for old in (*fact.history, fact) if old.at <= moment] for name, fact in facts.items()}
    return {name: known[-1] for name, known in versions.items() if known}


def superseded(facts: Facts, message: Message) -> Iterator[str]:
    """The facts for which this message gives only a value that has since been replaced."""
    text = message.text.casefold()
    for name, fact in facts.items():
        stale = [old for old in fact.history if old.value not in fact.values]
        gives_stale = any(old.message_id == message.id or old.value.casefold() in text for old in stale)
        if gives_stale and fact.value.casefold() not in text:
            yield name
