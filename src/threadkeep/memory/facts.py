"""Keeping facts: one current value each, with the values that it replaced."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from threadkeep.bot.definition import Definition
from threadkeep.core.conversation import Conversation, Fact, Message, now
from threadkeep.search.terms import mentions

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
    if old and (old.signed_in or (old.values == (value, *also) and old.picked == picked)):
        return facts
    history = (*old.history, replace(old, history=())) if old else ()
    if len(history) > MAX_HISTORY:
        # People ask for the first, as they do for the last. Many go at once, since that forces a compaction.
        history = (history[0], *history[-MAX_HISTORY // 2 :])
    return {**facts, name: Fact(value, message_id, now(), tuple(also), history, picked)}


def without_fact(conversation: Conversation, name: str) -> Conversation:
    """A task that had taken the value gives it up too, and a lookup that was made with it is dropped."""
    dialogue, fact = conversation.dialogue, conversation.facts.get(name)
    values = fact.all_values if fact else ()
    tasks = (replace(task, arguments=_without(task.arguments, name)) for task in dialogue.tasks)
    runs = (run for run in dialogue.runs if run.changes or not any(it in values for it in run.arguments.values()))
    without = replace(conversation, facts=_without(conversation.facts, name))
    return without.with_dialogue(tasks=tuple(tasks), runs=tuple(runs))


def is_lasting(bot: Definition, name: str, fact: Fact) -> bool:
    """Whether it holds beyond the task that it was given for. The day of one booking says nothing of the next."""
    rule = bot.facts.get(name)
    return not fact.picked and (fact.message_id is None or bool(rule and (rule.kind or rule.pattern or rule.remember)))


def earlier_values(bot: Definition, name: str, fact: Fact) -> list[str]:
    """The values that the user gave before this one, the first first. An earlier name was nearly always a mistake."""
    rule = bot.facts.get(name)
    if not is_lasting(bot, name, fact) or (rule and rule.kind == "name"):
        return []
    given = list(dict.fromkeys(value for old in fact.history if not old.picked for value in old.values))
    return given if set(given) - set(fact.values) else []


def is_newer(fact: Fact | None, message: Message) -> bool:
    """Whether the fact was given after this message, so that a late or retried turn must leave it alone."""
    if fact is None:
        return False
    return fact.at > message.at if fact.message_id is None else fact.message_id > message.id


def values_to_apply(facts: Facts, found: Captured, message: Message, asked: str | None = None) -> Captured:
    """The values that should take effect. One that an operator corrected does so only if it was `asked` for."""
    kept = {}
    for name, values in found.items():
        wrong = set() if name == asked else _corrected_away(facts.get(name))
        if asked and name != asked:
            wrong |= set(found.get(asked, ()))  # Two facts may have one pattern.
        values = tuple(it for it in values if it not in wrong)
        if values and not is_newer(facts.get(name), message):
            kept[name] = values
    return kept


def _corrected_away(fact: Fact | None) -> set[str]:
    if not (fact and fact.corrected):
        return set()
    replaced = (old for old, new in pairwise((*fact.history, fact)) if new.corrected)
    return {value for old in replaced for value in old.values} - set(fact.values)


def current_values(facts: Facts) -> dict[str, str]:
    return {name: fact.value for name, fact in facts.items()}


def as_of(facts: Facts, moment: datetime) -> Facts:
    versions = {name: [old for old in (*fact.history, fact) if old.at <= moment] for name, fact in facts.items()}
    return {name: replace(known[-1], history=tuple(known[:-1])) for name, known in versions.items() if known}


def superseded(facts: Facts, message: Message) -> Iterator[str]:
    """The facts for which this message gives only a value that has since been replaced."""
    text = [message.text]
    for name, fact in facts.items():
        stale = [old for old in fact.history if old.value not in fact.values]
        gives_stale = any(old.message_id == message.id or mentions(text, old.value) for old in stale)
        if gives_stale and not mentions(text, fact.value):
            yield name


def _without(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != name}
