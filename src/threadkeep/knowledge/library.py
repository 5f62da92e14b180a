"""Finding the passages that answer a question, or that there are none."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from threadkeep.knowledge.articles import Passage, load
from threadkeep.knowledge.coverage import destinations, names, overlap, refers_back
from threadkeep.knowledge.vectors import cache_file, embed_cached
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.index import Index, Scores, best
from threadkeep.search.terms import stem, subject_words

__all__ = ["Library", "Passage"]

MAX_FOUND = 3
_QUESTION_CHARACTERS, _EARLIER_CHARACTERS = 1000, 400

# A passage's score is its cosine with the question, and up to this much more for shared words.
_WORDS = 0.3
_CONTEXT = 0.5
_COVERED = 0.25
_FOLLOWS, _IN_HAND = 0.1, 0.4  # A follow-up needs less support when its context scores well.
_RUNNER_UP = 0.8  # Of the best score.
_COVERED_BY_WORDS = 0.6
_PLACE, _LIKE_A_PLACE = "France, Japan, Brazil or another country", 0.33


class Library:
    """A bot's articles. Blocking, and safe to search from several threads.

    A file that cannot be read raises `ThreadkeepError`; `problems` names those that were skipped.
    """

    def __init__(self, folder: Path, embedder: Embedder | None, cache_dir: Path) -> None:
        passages, self.problems = load(folder)
        self._passages, self._texts = list(passages), list(passages.values())
        self._embed = lru_cache(1024)(lambda text: embedder.embed([text])[0] if embedder else None)
        self._index = Index()
        for text in self._texts:
            self._index.add(text)
        self._has_vectors = embedder is not None
        if embedder:
            for row, vector in enumerate(embed_cached(embedder, self._texts, cache_file(cache_dir, folder))):
                self._index.set_vector(row, vector)

    def __len__(self) -> int:
        return len(self._passages)

    def find(self, text: str, earlier: Sequence[str], vector: Vectors | None) -> list[Passage]:
        """Up to three passages, best first; none if the articles do not cover the question.

        `earlier` holds the last few messages, oldest first, and `vector` is the embedding of `text`.
        """
        text, vector = text[:_QUESTION_CHARACTERS], vector if self._has_vectors else None
        if not self._passages or not (subject_words(text) or (earlier and refers_back(text))):
            return []
        scores = own = self._scores(text, vector)
        leans = bool(earlier) and (refers_back(text) or len(subject_words(text)) < 2)
        if earlier:
            context = [message[:_EARLIER_CHARACTERS] for message in earlier[-2:]]
            before = np.mean([self._scores(past, None if vector is None else self._embed(past)) for past in context], 0)
            scores = own + _CONTEXT * before * (1 if leans else 0.5)
        rows = best(scores, MAX_FOUND)
        rows = [row for row in rows if scores[row] >= _RUNNER_UP * scores[rows[0]]]
        support = max((self._support(text, vector, row) for row in rows), default=0.0)
        if support < (_FOLLOWS if leans and scores.max() >= _IN_HAND else _COVERED) or self._names_a_stranger(
            text, rows
        ):
            return []
        return [self._passages[row] for row in rows]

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

    def _names_a_stranger(self, text: str, rows: list[int]) -> bool:
        """Whether it asks about a name or a place of which the articles say nothing."""

        def unknown(word: str) -> bool:
            return stem(word) not in self._index and not any(overlap(word, self._texts[row]) for row in rows)

        return any(map(unknown, names(text))) or any(unknown(w) and self._is_place(w) for w in destinations(text)[:3])

    def _is_place(self, word: str) -> bool:
        vector = self._embed(word)
        return vector is not None and float(vector @ self._embed(_PLACE)) >= _LIKE_A_PLACE
