"""Scoring every passage against a question."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from threadkeep.knowledge.exact import Codes, quotation
from threadkeep.knowledge.vectors import embed_cached
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.index import Index, Scores, best

# A passage's score is its cosine with the question, and up to this much more for shared words, a code and a quotation.
_WORDS, _CODE, _QUOTATION = 0.4, 0.6, 0.2
_HEADING = 0.5
"""The weight of its heading alone, where that is nearer than the whole: an FAQ's question often is."""
_ARTICLE = 0.3
"""The weight of the words in the rest of its article."""
_RARE = 3
"""A code that is in more passages than this counts for less."""
_READ_CLOSELY = 30


class Entry(NamedTuple):
    text: str
    heading: str


class Ranking:
    """Passages are numbered as they are given, article by article. Safe to search from several threads."""

    def __init__(self, articles: Sequence[Sequence[Entry]], embedder: Embedder | None, cache: Path) -> None:
        self._texts: list[str] = []
        self._passages = Index()
        self._articles = Index()
        for article in articles:
            # An address costs many of the embedder's few tokens, and says little.
            texts = [re.sub(r" \(https?://\S+\)", "", entry.text) for entry in article]
            self._texts += texts
            self._articles.add("\n".join(texts))
        for text in self._texts:
            self._passages.add(text)
        self._article_of = np.repeat(np.arange(len(articles)), [len(article) for article in articles])
        self._codes = Codes(self._texts)
        numbers: dict[str, int] = {}
        self._heading_of = np.array([numbers.setdefault(it.heading, len(numbers)) for each in articles for it in each])
        if embedder:
            vectors = np.ascontiguousarray(embed_cached(embedder, [*self._texts, *numbers], cache))
            self._vectors = vectors[: len(self._texts)]
            self._headings = vectors[len(self._texts) :]

    def scores(self, question: str, vector: Vectors | None) -> Scores:
        own = self._passages.by_words(question)
        meaning = None
        if vector is not None:
            whole = _cosines(self._vectors, vector)
            meaning = whole + _HEADING * np.maximum(0, _cosines(self._headings, vector)[self._heading_of] - whole)
        exact = np.zeros(len(self._texts), np.float32)
        for rows, sureness in self._codes.holding(question):
            exact[rows] = np.maximum(exact[rows], _CODE * sureness * min(1, _RARE / len(rows)) ** 0.5)
        for row in best(own, _READ_CLOSELY):
            exact[row] += _QUOTATION * quotation(question, self._texts[row])
        return _sum(self._by_words(question, own), meaning) + exact

    def nearness(self, messages: Sequence[str], vectors: Vectors | None) -> Scores:
        """Each passage's mean score for some messages, by their words and their meaning alone."""
        by_words = np.mean([self._by_words(text, self._passages.by_words(text)) for text in messages], 0)
        return _sum(by_words, None if vectors is None else _cosines(self._vectors, vectors.mean(0)))

    def _by_words(self, text: str, own: Scores) -> Scores:
        around = _scaled(self._articles.by_words(text))[self._article_of]
        return np.asarray((1 - _ARTICLE) * _scaled(own) + _ARTICLE * around, np.float32)


def _sum(by_words: Scores, by_meaning: Scores | None) -> Scores:
    return np.asarray(by_words if by_meaning is None else _WORDS * by_words + by_meaning, np.float32)


def _cosines(vectors: Vectors, vector: Vectors) -> Scores:
    return np.asarray(np.vecdot(vectors, vector))  # Not `@`: on a large index BLAS starts threads, which then spin.


def _scaled(by_words: Scores) -> Scores:
    return by_words / (float(by_words.max()) + 2)  # A best match that is weak stays weak.
