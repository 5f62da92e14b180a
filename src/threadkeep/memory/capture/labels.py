"""What the words around a value, and the question before it, say that the value is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from threadkeep.bot.definition import FactRule
from threadkeep.memory.asking import NUMBER, asks_for, subjects, terms

REACH = 60
"""Characters either side of a value in which a label or a negation can stand."""

_PHONE = "phone|telephone|cellphone|mobile|cell|tel|call|text|reach|whatsapp"
# Numbers that customers quote whether or not a bot declares them.
_COMMON = (
    f"{_PHONE}|fax|order|account|acct|member|membership|customer|user|username|card|pin|password|zip|zipcode|postcode"
    "|postal|tracking|invoice|serial|ssn|item|product|sku|model|promo|coupon|ticket|routing|extension"
)
_LINK = (
    r"(?:[\s:#=.,()'’\"*–—-]"
    rf"|\b(?:{NUMBER}|is|was|are|s|its?|be|should|would|me|at|on|to|the|my|new|ending in|ending|not|with|under)\b)*"
)
_LISTED_AFTER = r"(?:\b(?:your|and|or|also|(?<!'s )(?<!her )(?<!his )full)|,)"
_QUESTION_END = 2000


@dataclass(frozen=True)
class FactContext:
    """One fact, in the state of the conversation in which a message arrives."""

    name: str
    rules: Mapping[str, FactRule]
    question: str
    known: str | None

    @cached_property
    def asked(self) -> bool:
        """More lenient than `asks_for`: people ask in fragments and with typos, and here a doubt costs little."""
        rule, question = self.rules[self.name], self.question[-_QUESTION_END:].lower()
        term = terms(self.name, rule)
        listed = rf"{_LISTED_AFTER} (?:the )?{term}(?:'?s)?(?:\W*$|[,.?]| (?:and|or|please)\b)"
        states_it = self.known and self.known.lower() in question
        return asks_for(self.name, rule, question) or bool(not states_it and re.search(listed, question, re.MULTILINE))

    @cached_property
    def raised(self) -> bool:
        """Whether the question so much as mentions the fact or its known value."""
        question = self.question[-_QUESTION_END:].lower()
        return bool(re.search(rf"\b(?:{self._own})\b", question) or (self.known and self.known.lower() in question))

    @cached_property
    def rival_asked(self) -> bool:
        """Whether the question is after some other number."""
        others = rf"\b(?!(?:{self._own})\b)(?:(?:{self._any}) ?(?:{NUMBER}\b|#)|(?:phone|zip|pin|postcode)\b)"
        return not self.asked and bool(re.search(others, self.question[-_QUESTION_END:].lower()))

    def label(self, text: str, start: int, end: int) -> Literal["own", "rival"] | None:
        """Whose label is attached to `text[start:end]`, as in "order no. 4471" or "4471 is my PIN"."""
        before, after = text[max(0, start - REACH) : start].lower(), text[end : end + REACH].lower()
        label = re.search(rf"\b({self._any})s?(?:_?{NUMBER})?(?![^\W_]){_LINK}$", before) or re.match(
            rf" ?(?:\(|(?:is|was|for) (?:my|the) )({self._any})\b", after
        )
        if not label:
            return None
        return "own" if re.fullmatch(self._own, label[1]) else "rival"

    @cached_property
    def _own(self) -> str:
        return _labels(self.name, self.rules[self.name])

    @cached_property
    def _any(self) -> str:
        return "|".join([*(_labels(name, rule) for name, rule in self.rules.items() if rule.pattern), _COMMON])


def _labels(name: str, rule: FactRule) -> str:
    return _PHONE if rule.kind == "phone" or "phone" in name else subjects(name, rule)
