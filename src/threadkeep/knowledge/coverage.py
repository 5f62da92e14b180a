"""Guessing, with no model to ask, whether some passages answer a question. The patterns here know only English."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from threadkeep.knowledge.exact import without_references
from threadkeep.knowledge.ranking import WORDS, Match, Ranking
from threadkeep.language.detection import detector
from threadkeep.search.embedder import ENGLISH, Embedder
from threadkeep.search.index import Scores
from threadkeep.search.terms import stem, subject_words, terms

# The support that a passage needs. One that the conversation has in hand needs less, and least for a follow-up.
# A question put to the business needs most, since all of a shop's articles sound a little like one.
_ADDRESSED, _COVERED, _RELATED, _FOLLOWS = 0.33, 0.25, 0.2, 0.1
_IN_HAND = 0.4
_SYNONYM, _TYPO = 0.55, 0.8
_COVERED_BY_WORDS = 0.6
_ENGLISH_HEAD_START = 3
"""In the language detector's log-likelihood, since a short question says little."""
_PLACE, _LIKE_A_PLACE = "France, Japan, Brazil or another country", 0.33

_ADDRESSES_US = re.compile(r"\b(?:(?:do|are) (?:you|u)|your|ur)\b", re.IGNORECASE)
_DESTINATION = re.compile(r"\b(?:to|in|from) (?:the )?([^\W\d]{2,})", re.IGNORECASE)
_NAME = re.compile(r"(?<=[a-z] )(?![A-Z][a-z]+days?\b)[A-Z][a-z]{2,}\b")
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


class Coverage:
    def __init__(self, ranking: Ranking, embedder: Embedder | None) -> None:
        self._ranking, self._embedder = ranking, embedder

    def covers(self, question: str, match: Match, rows: list[int], in_hand: Scores) -> bool:
        usual = _ADDRESSED if _ADDRESSES_US.search(question) else _COVERED
        eased = _FOLLOWS if refers_back(question) or len(subject_words(question)) < 2 else _RELATED
        support = zip(rows, self._support(question, match, rows), strict=True)
        fits = any(found >= (eased if in_hand[row] >= _IN_HAND else usual) for row, found in support)
        return fits and not (self._lacks(without_references(question), rows) and self._is_english(question))

    def _is_english(self, question: str) -> bool:
        """Only then does an unknown name say anything. German gives every noun a capital, and Warsaw is Varsovie."""
        if not self._embedder or self._embedder.kind == ENGLISH:
            return True
        scores = dict(reversed(detector().rank(question.lower())))
        return bool(scores["en"] + _ENGLISH_HEAD_START >= max(scores.values()))

    def _support(self, question: str, match: Match, rows: list[int]) -> list[float]:
        """How well each passage fits the question itself, on a scale that does not depend on the other passages."""
        shared, exact = [_overlap(question, self._ranking.texts[row]) for row in rows], match.exact
        if (meaning := match.meaning) is None:
            return [share * _COVERED / _COVERED_BY_WORDS + exact[row] for row, share in zip(rows, shared, strict=True)]
        return [meaning[row] + WORDS * share**2 + exact[row] for row, share in zip(rows, shared, strict=True)]

    def _lacks(self, question: str, rows: list[int]) -> bool:
        """Whether it asks about a name, a place or an offering of which the articles say nothing."""
        texts = [self._ranking.texts[row] for row in rows]

        def named(pattern: re.Pattern[str]) -> list[str]:
            return subject_words(" ".join(pattern.findall(question)))[:3]

        def unknown(words: list[str]) -> list[str]:
            strange = [word for word in words if not self._ranking.knows(stem(word))]
            return [word for word in strange if not any(_overlap(word, text) for text in texts)]

        names = [] if question.istitle() else named(_NAME)
        return (
            0 < len(unknown(names)) == len(names)
            or any(self._likeness(word, [_PLACE]) >= _LIKE_A_PLACE for word in unknown(named(_DESTINATION)))
            or any(self._likeness(word, set(subject_words(texts[0]))) < _SYNONYM for word in unknown(named(_OFFERING)))
        )

    def _likeness(self, word: str, others: Collection[str]) -> float:
        """The word's best cosine with any of the others."""
        if not self._embedder:
            return 0
        return float((self._embedder.embed(list(others)) @ self._embedder.embed([word])[0]).max(initial=0))


def refers_back(question: str) -> bool:
    return bool(_REFERS_BACK.search(question))


def _overlap(question: str, passage: str) -> float:
    """The share of the question's words that the passage holds, typos allowed."""
    asked, held = set(map(stem, subject_words(question))), set(terms(passage))
    return sum(term in held or bool(get_close_matches(term, held, 1, _TYPO)) for term in asked) / max(1, len(asked))
