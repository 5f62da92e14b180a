"""What a question's words say about whether a passage can answer it."""

import re
from difflib import get_close_matches

from threadkeep.search.terms import stem, subject_words, terms

_TYPO = 0.8
_NAME = re.compile(r"(?<=[a-z] )(?![A-Z][a-z]+days?\b)[A-Z][a-z]{2,}\b")
_DESTINATION = re.compile(r"\b(?:to|in|from) (?:the )?([^\W\d]{2,})", re.IGNORECASE)
_OFFERING = re.compile(
    r"\b(?:(?:do|does) (?:you|u|the \w+) (?:also |guys )?(?:sell|offer|have|do|accept|take|stock|carry|provide|charge)"
    r"|(?:is|are) there|pay (?:with|in|by))(?: [\w-]+){0,3}? (\w+)(?= (?:on|for|in|at|with|near|to)\b|\W*$)",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|their|those|these|ones?|he|she|his|her|mean|meant)\b"
    r"|^\W*(?:and|but|also|what about|how about|what if)\b|[它那这呢]",
    re.IGNORECASE,
)


def overlap(question: str, passage: str) -> float:
    """The share of the question's words that the passage holds, typos allowed."""
    asked, held = set(map(stem, subject_words(question))), set(terms(passage))
    return sum(term in held or bool(get_close_matches(term, held, 1, _TYPO)) for term in asked) / max(1, len(asked))


def names(question: str) -> list[str]:
    """The words that are capitalised within a sentence, weekdays aside, unless every word is."""
    return [] if question.istitle() else subject_words(" ".join(_NAME.findall(question)))


def destinations(question: str) -> list[str]:
    """The words that stand where a place would, as people seldom capitalise in a chat."""
    return subject_words(" ".join(_DESTINATION.findall(question)))


def offerings(question: str) -> list[str]:
    """The last word of what it asks whether there is: "sofas" in "do you sell leather sofas?"."""
    return subject_words(" ".join(_OFFERING.findall(question)))


def addresses_us(question: str) -> bool:
    return bool(re.search(r"\b(?:(?:do|are) (?:you|u)|your|ur)\b", question, re.IGNORECASE))


def refers_back(question: str) -> bool:
    return bool(_REFERS_BACK.search(question))
