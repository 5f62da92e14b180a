"""Facts as people type them, caught by code alone."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from threadkeep.bot.definition import FactRule
from threadkeep.conversation import Message
from threadkeep.memory.facts import Facts, current_values, news, with_fact
from threadkeep.memory.window import last_words
from threadkeep.understanding.capture.labels import Topic
from threadkeep.understanding.capture.names import find_names
from threadkeep.understanding.capture.typed import as_typed_plainly
from threadkeep.understanding.capture.values import find_emails, find_identifiers, find_phones

__all__ = ["capture", "with_captured"]

MAX_VALUES = 20
"""Of one fact in one message: a pasted spreadsheet is not a thousand things to remember."""


def capture(
    rules: Mapping[str, FactRule], text: str, *, question: str = "", known: Mapping[str, str] = MappingProxyType({})
) -> dict[str, tuple[str, ...]]:
    """The facts in one user message, each with its values: first the one that should be current.

    `question` is what the assistant or operator said last, and `known` holds the current values.
    """
    text = as_typed_plainly(text)
    found: dict[str, tuple[str, ...]] = {}
    identifiers: set[str] = set()
    # Patterns go first, so that an order number is not also a phone number, nor the "ord" of one a name.
    for name, rule in sorted(rules.items(), key=lambda item: item[1].pattern is None):
        topic = Topic(name, rules, question, known.get(name))
        if rule.pattern:
            values = find_identifiers(rule.pattern, text, topic)
            identifiers.update(part for value in values for part in re.findall(r"[a-z]+|\d+", value.lower()))
        elif rule.kind:
            find = {"name": find_names, "email": find_emails, "phone": find_phones}[rule.kind]
            values = [value for value in find(text, topic) if value.lower() not in identifiers]
        else:
            continue
        if values:
            found[name] = tuple(dict.fromkeys(values))[:MAX_VALUES]
    return found


def with_captured(rules: Mapping[str, FactRule], facts: Facts, message: Message, earlier: Sequence[Message]) -> Facts:
    """The facts of a message that gets no turn."""
    found = capture(rules, message.text, question=last_words(earlier), known=current_values(facts))
    for name, values in news(facts, found, message).items():
        facts = with_fact(facts, name, values, message.id)
    return facts
