"""Holding a wording to what was decided. One that breaks no hard rule can still fail to say it, or say more."""

import re

from threadkeep.models.tokens import is_english
from threadkeep.search.terms import terms
from threadkeep.turn.compose import Memory
from threadkeep.turn.plan import Plan
from threadkeep.understanding.capture import asks_for, last_words
from threadkeep.understanding.cues import refers_back

MOST_OWN_WORDS = 0.34
LEAST_OF_A_LOOKUP = 0.6
MANNERS = frozenset(
    terms(
        "hello hi thanks please sorry apologise apologize hear understand frustration inconvenience patience happy "
        "glad help assist today currently expected according records asking mentioned told said"
    )
)
_FOR_THE_BUSINESS = re.compile(
    r"\b(?:we|our|they|ship|deliver|refund|return|exchang|replac|cancel|polic|warrant|discount|pric|charg|stock|website"
    r"|stor|open|order|account)(?:e|e?s|p?ed|p?ing|y|ies|ments?)?\b|\d",
    re.IGNORECASE,
)
_EMPTY_PROMISE = re.compile(r"\b(?:let me|i['’]ll|i will) (?:check|look|see|try|make sure|find)|\bhold on\b", re.I)
_ECHO_CHARACTERS = 40


class Brief:
    """A small model may only retell a lookup or an article, and in free talk may not speak for a business."""

    def __init__(self, memory: Memory, plan: Plan, *, capable: bool, business: bool) -> None:
        reading = memory.reading
        self._plan, self._rules = plan, memory.composer.folder.definition.facts
        self._retelling = not capable and (plan.kind in ("lookup", "recite", "articles") or bool(plan.sources))
        self._watched = self._retelling or (business and not capable)
        self._asked = set(terms(reading.message.text)) if self._watched or plan.kind == "lookup" else set()
        self._known = set(terms(" ".join(" ".join(fact.values) for fact in reading.conversation.facts.values())))
        self._source = set(terms(_given(memory, plan))) if self._watched else set()
        self._last_reply = (
            last_words(reading.earlier) if self._watched and not refers_back(reading.message.text) else ""
        )

    def is_met_by(self, text: str) -> bool:
        plan = self._plan
        if not text or text.endswith(":") or any(value.casefold() not in text.casefold() for value in plan.must_hold):
            return False
        if plan.question and plan.question.fact:
            return asks_for(plan.question.fact, self._rules[plan.question.fact], text)
        if plan.kind == "lookup" and not self._retelling and is_english(text):  # A translation shares no words.
            return not set(terms(text)).isdisjoint(set(terms(plan.authored)) - self._asked - self._known)
        if not self._retelling or plan.kind in ("recite", "talk"):
            return True
        said, news = set(terms(text)), self._source - self._asked
        if plan.kind == "articles":
            return bool(said & news)
        return len(said & news) >= LEAST_OF_A_LOOKUP * len(news) and self._source & self._asked <= said

    def is_left_by(self, sentence: str) -> bool:
        """Whether it echoes the last reply, or brings a promise, a number or too many words of its own."""
        if self._watched and self._plan.kind == "talk":
            echo = len(sentence) >= _ECHO_CHARACTERS and sentence.strip() in self._last_reply
            if echo or _EMPTY_PROMISE.search(sentence):
                return True
        if not (self._retelling or (self._watched and _FOR_THE_BUSINESS.search(sentence) and "?" not in sentence)):
            return False
        said = set(terms(sentence)) - MANNERS - self._known
        own = said - self._source
        return len(own) > MOST_OWN_WORDS * len(said) or any(term.isdigit() for term in own)


def _given(memory: Memory, plan: Plan) -> str:
    """What a small model has to go on."""
    reading = memory.reading
    given = [f"{each.source.title} {each.text}" for each in reading.passages or () if each.source in plan.sources]
    if plan.kind == "talk":
        given += [each.text for each in (*reading.earlier, reading.message) if each.role != "assistant"]
        given += [memory.recalled, *(run.result for run in reading.conversation.runs)]
    return " ".join(given) or plan.authored
