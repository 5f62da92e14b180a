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
WORDS, _CODE, _QUOTATION = 0.4, 0.6, 0.2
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
        self.texts: list[str] = []
        self._passages, self._articles = Index(), Index()
        for article in articles:
            # An address costs many of the embedder's few tokens, and says little.
            self.texts += (texts := [re.sub(r" \(https?://\S+\)", "", entry.text) for entry in article])
            self._articles.add("\n".join(texts))
        for text in self.texts:
            self._passages.add(text)
        self._article_of = np.repeat(np.arange(len(articles)), [len(article) for article in articles])
        self._codes = Codes(self.texts)
        if embedder:
            headings = [entry.heading for article in articles for entry in article]
            self._vectors = np.ascontiguousarray(embed_cached(embedder, [*self.texts, *headings], cache))

    def knows(self, term: str) -> bool:
        return term in self._passages

    def by_meaning(self, vector: Vectors) -> Scores:
        # Not `@`: on a large index BLAS starts threads, which then spin.
        whole, heading = np.einsum("ij,j", self._vectors, vector).reshape(2, -1)
        return np.asarray(whole + _HEADING * np.maximum(0, heading - whole))

    def scores(self, text: str, vector: Vectors | None) -> Scores:
        own, around = _scaled(self._passages.by_words(text)), _scaled(self._articles.by_words(text))
        by_words = (1 - _ARTICLE) * own + _ARTICLE * around[self._article_of]
        return np.asarray(by_words if vector is None else WORDS * by_words + self.by_meaning(vector), np.float32)

    def exactly(self, text: str) -> Scores:
        """What each passage gains for holding the question's codes, or the words that it quotes."""
        gains = np.zeros(len(self.texts), np.float32)
        for rows in self._codes.holding(text):
            gains[rows] = np.maximum(gains[rows], _CODE * min(1, _RARE / len(rows)) ** 0.5)
        for row in best(self._passages.by_words(text), _READ_CLOSELY):
            gains[row] += _QUOTATION * quotation(text, self.texts[row])
        return gains


def _scaled(by_words: Scores) -> Scores:
    return by_words / (float(by_words.max()) + 2)  # A best match that is weak stays weak.
