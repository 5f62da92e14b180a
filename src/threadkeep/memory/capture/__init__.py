"""Facts as people type them, caught by code alone."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import regex

from threadkeep.bot.definition import FactRule
from threadkeep.core.cleaning import normalized
from threadkeep.core.conversation import Message
from threadkeep.memory.capture.labels import FactContext
from threadkeep.memory.capture.names import find_names
from threadkeep.memory.capture.values import find_emails, find_identifiers, find_phones
from threadkeep.memory.facts import Facts, current_values, values_to_apply, with_fact
from threadkeep.memory.window import last_words
from threadkeep.search.terms import UNSPACED, with_ascii_digits

__all__ = ["capture", "with_captured"]

MAX_VALUES = 20
"""Of one fact in one message: a pasted spreadsheet is not a thousand things to remember."""
_UNSEEN = regex.compile(r"[\u00ad\u200b\u200e\u200f\u061c\u202a-\u202e\u2060-\u2069\ufeff]")
_HYPHEN = regex.compile(r"[\u2010-\u2012]|(?<=\w)[\p{Pd}\u2212](?=\d)|(?<=\d ?)[\p{Pd}\u2212ー](?= ?\d)")
_RUN_TOGETHER = regex.compile(rf"(?<=[{UNSPACED}])(?=[A-Za-z\d+#])|(?<=[A-Za-z\d])(?=[{UNSPACED}])")


def capture(
    rules: Mapping[str, FactRule], text: str, *, question: str = "", known: Mapping[str, str] = MappingProxyType({})
) -> dict[str, tuple[str, ...]]:
    """The facts in one user message, each with its values: first the one that should be current.

    `question` is what the assistant or operator said last, and `known` holds the current values.
    """
    text = _as_typed_plainly(text)
    found: dict[str, tuple[str, ...]] = {}
    identifiers: set[str] = set()
    # Patterns go first, so that an order number is not also a phone number, nor the "ord" of one a name.
    for name, rule in sorted(rules.items(), key=lambda item: item[1].pattern is None):
        context = FactContext(name, rules, question, known.get(name))
        if rule.pattern:
            values = find_identifiers(rule.pattern, text, context)
            identifiers.update(part for value in values for part in re.findall(r"[a-z]+|\d+", value.lower()))
        elif rule.kind:
            find = {"name": find_names, "email": find_emails, "phone": find_phones}[rule.kind]
            values = [value for value in find(text, context) if value.lower() not in identifiers]
        else:
            continue
        if values:
            found[name] = tuple(dict.fromkeys(values))[:MAX_VALUES]
    return found


def with_captured(rules: Mapping[str, FactRule], facts: Facts, message: Message, earlier: Sequence[Message]) -> Facts:
    """The facts of a message that gets no turn."""
    found = capture(rules, message.text, question=last_words(earlier), known=current_values(facts))
    for name, values in values_to_apply(facts, found, message).items():
        facts = with_fact(facts, name, values, message.id)
    return facts


def _as_typed_plainly(text: str) -> str:
    """Undo what keyboards and phones do to a value: other digits, other hyphens, and marks that do not show."""
    if text.isascii():
        return text
    text = with_ascii_digits(_UNSEEN.sub("", normalized(text)))
    return _RUN_TOGETHER.sub(" ", _HYPHEN.sub("-", text))
