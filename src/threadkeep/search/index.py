"""A growing index of texts, searched by words (BM25) and by vectors."""

import math
from array import array
from collections import Counter

import numpy as np

from threadkeep.search.embedder import DIMENSIONS, Vectors
from threadkeep.search.terms import terms

Scores = Vectors

MAX_QUERY_TERMS = 64
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_MEANING = 0.65
_TERM_BYTES = 250


class Index:
    """Texts are numbered from 0 as they are added. Threads may search together, but not during a change."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # For each term: row, count, row, count, ...
        self._lengths = array("f")
        self._vectors: Vectors = np.empty((0, DIMENSIONS), np.float32)
        self._vector_rows = array("q")
        self._entries = 0

    def __len__(self) -> int:
        return len(self._lengths)

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return self._vectors.nbytes + 8 * self._entries + _TERM_BYTES * len(self._postings)

    def add(self, text: str) -> None:
        counts = Counter(terms(text))
        for term, times in counts.items():
            self._postings.setdefault(term, array("i")).extend((len(self), times))
        self._lengths.append(counts.total())
        self._entries += len(counts)

    def set_vector(self, row: int, vector: Vectors) -> None:
        held = len(self._vector_rows)
        if held == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.empty((held // 2 + 8, DIMENSIONS), np.float32)])
        self._vectors[held] = vector
        self._vector_rows.append(row)

    def by_words(self, text: str) -> Scores:
        """Each row's BM25 score for the text's rarest `MAX_QUERY_TERMS` terms."""
        scores = np.zeros(len(self), np.float32)
        known = [self._postings[term] for term in dict.fromkeys(terms(text)) if term in self._postings]
        if not known:
            return scores
        lengths = np.array(self._lengths, np.float32)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / lengths.mean())
        for postings in sorted(known, key=len)[:MAX_QUERY_TERMS]:
            rows, times = np.array(postings).reshape(-1, 2).T
            rarity = math.log(1 + (len(self) - len(rows) + 0.5) / (len(rows) + 0.5))
            scores[rows] += rarity * times * (_SATURATION + 1) / (times + damping[rows])
        return scores

    def by_meaning(self, vector: Vectors | None) -> Scores:
        """Each row's cosine with the vector: NaN where either is missing."""
        scores = np.full(len(self), np.nan, np.float32)
        if vector is not None:
            # Not `@`: on a large index BLAS starts threads, which then spin.
            scores[np.array(self._vector_rows)] = np.einsum("ij,j", self._vectors[: len(self._vector_rows)], vector)
        return scores


def blend(by_words: Scores, by_meaning: Scores) -> Scores:
    """A weighted mean of each row's two standard scores. A row with no vector is judged by its words alone."""
    scores = standardised(by_words)
    known = ~np.isnan(by_meaning)
    if known.any():
        scores[known] = (1 - _MEANING) * scores[known] + _MEANING * standardised(by_meaning[known])
    return scores


def standardised(scores: Scores) -> Scores:
    return np.asarray((scores - scores.mean()) / (scores.std() + 1e-6), np.float32)


def best(scores: Scores, limit: int) -> list[int]:
    """The rows with the highest scores, best first."""
    rows = np.argpartition(-scores, limit)[:limit] if len(scores) > limit else np.arange(len(scores))
    return [int(row) for row in rows[np.lexsort((-rows, -scores[rows]))]]
