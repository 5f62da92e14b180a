"""Finding the passages that answer a question, or that there are none."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from threadkeep.knowledge.articles import Passage, load
from threadkeep.knowledge.coverage import addresses_us, destinations, names, offerings, overlap, refers_back
from threadkeep.knowledge.vectors import cache_file, embed_cached
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.index import Index, Scores, best
from threadkeep.search.terms import stem, subject_words

__all__ = ["Library", "Passage"]

MAX_FOUND = 3
_QUESTION_CHARACTERS, _EARLIER_CHARACTERS = 1000, 400

# A passage's score is its cosine with the question, and up to this much more for shared words.
_WORDS = 0.4
_CONTEXT = 0.8
_PLAIN, _LEFT_BEHIND = 0.6, 0.5
_RUNNER_UP = 0.7  # Of the best score.
# The support that a passage needs. One that the conversation has in hand needs less, and least for a follow-up.
# A question put to the business needs most, since all of a shop's articles sound a little like one.
_ADDRESSED, _COVERED, _RELATED, _FOLLOWS = 0.33, 0.25, 0.2, 0.1
_IN_HAND = 0.4
_SYNONYM = 0.55
_COVERED_BY_WORDS = 0.6
_PLACE, _LIKE_A_PLACE = "France, Japan, Brazil or another country", 0.33


class Library:
    """A bot's articles. Blocking, and safe to search from several threads.

    A file that cannot be read raises `ThreadkeepError`; `problems` names those that were skipped.
    """

    def __init__(self, folder: Path, embedder: Embedder | None, cache_dir: Path) -> None:
        passages, self.problems = load(folder)
        self._passages, self._texts = list(passages), list(passages.values())
        self._embedder = embedder
        self._index = Index()
        for text in self._texts:
            self._index.add(text)
        if embedder:
            for row, vector in enumerate(embed_cached(embedder, self._texts, cache_file(cache_dir, folder))):
                self._index.set_vector(row, vector)

    def __len__(self) -> int:
        return len(self._passages)

    def find(self, text: str, earlier: Sequence[str], vector: Vectors | None) -> list[Passage]:
        """Up to three passages, best first; none if the articles do not cover the question.

        `earlier` holds the last few messages, oldest first, and `vector` is the embedding of `text`.
        """
        text, vector = text[:_QUESTION_CHARACTERS], vector if self._embedder else None
        if not self._passages or not (subject_words(text) or (earlier and refers_back(text))):
            return []
        own, in_hand = self._scores(text, vector), np.zeros(len(self), np.float32)
        leans = bool(earlier) and (refers_back(text) or len(subject_words(text)) < 2)
        if context := [message[:_EARLIER_CHARACTERS] for message in earlier[-2:]]:
            in_hand = np.mean(
                [self._scores(past, None if vector is None else self._embed(past)) for past in context], 0
            )
        # The context cannot lift a passage that the question's own words have plainly left behind.
        scores = own + _CONTEXT * in_hand * (own >= (own.max() - _LEFT_BEHIND if own.max() >= _PLAIN else -1))
        rows = best(scores, MAX_FOUND)
        rows = [row for row in rows if scores[row] >= _RUNNER_UP * scores[rows[0]]]
        usual = _ADDRESSED if addresses_us(text) else _COVERED
        needed = np.where(in_hand >= _IN_HAND, _FOLLOWS if leans else _RELATED, usual)
        if not any(self._support(text, vector, row) >= needed[row] for row in rows) or self._lacks(text, rows):
            return []
        return [self._passages[row] for row in rows]

    def _embed(self, text: str) -> Vectors | None:
        return self._embedder.embed([text])[0] if self._embedder else None

    def _scores(self, text: str, vector: Vectors | None) -> Scores:
        by_words = self._index.by_words(text)
        by_words /= max(float(by_words.max()), 1e-6) + 2  # A best match that is weak stays weak.
        return by_words if vector is None else _WORDS * by_words + self._index.by_meaning(vector)

    def _support(self, text: str, vector: Vectors | None, row: int) -> float:
        """How well the passage fits the question itself, on a scale that does not depend on the other passages."""
        shared = overlap(text, self._texts[row])
        if vector is None:
            return shared * _COVERED / _COVERED_BY_WORDS
        return float(self._index.by_meaning(vector)[row]) + _WORDS * shared**2

    def _lacks(self, text: str, rows: list[int]) -> bool:
        """Whether it asks about a name, a place or an offering of which the articles say nothing."""

        def unknown(words: list[str]) -> list[str]:
            strange = [word for word in words[:3] if stem(word) not in self._index]
            return [word for word in strange if not any(overlap(word, self._texts[row]) for row in rows)]

        return (
            0 < len(unknown(names(text))) == len(names(text)[:3])
            or any(self._likeness(word, [_PLACE]) >= _LIKE_A_PLACE for word in unknown(destinations(text)))
            or any(
                self._likeness(word, set(subject_words(self._texts[rows[0]]))) < _SYNONYM
                for word in unknown(offerings(text))
            )
        )

    def _likeness(self, word: str, others: Collection[str]) -> float:
        """The word's best cosine with any of the others."""
        if not self._embedder:
            return 0
        return float((self._embedder.embed(list(others)) @ self._embedder.embed([word])[0]).max(initial=0))
