"""Kernel ridge regression from a message to one score per intent.

A score is near 1 beside an intent's examples and falls to 0 away from them, however few intents there are. That is
what lets one rule reject off-topic messages for every bot, which probabilities that must sum to 1 cannot.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threadkeep.search.embedder import Vectors

Floats = NDArray[np.float64]

MAX_ANCHORS = 2000
"""A message is compared with at most this many examples. Any others still shape the weights."""

_LETTERS_SHARE = 0.15
_SHARPNESS = 1.5
_RIDGE = 0.1
_FLOOR_SHARE, _LOWEST_FLOOR, _HIGHEST_FLOOR = 0.375, 0.18, 0.3


class Fit(NamedTuple):
    """What training yields, as plain arrays."""

    anchors: NDArray[np.intp]
    """Which of the training texts a message is compared with."""
    vectors: Vectors
    weights: Vectors
    floor: Floats
    """The least score at which a message fits."""


class Letters:
    """The TF-IDF cosine between a message and each of some texts, over runs of three to five characters.

    It sees through typos, and knows jargon that the embedder does not.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        counts = [_runs(text) for text in texts]
        self._texts_with = Counter(run for count in counts for run in count)
        postings = defaultdict(list)
        for row, count in enumerate(counts):
            for run, weight in self._weigh(count).items():
                postings[run].append((row, weight))
        self._postings = {run: np.array(entries) for run, entries in postings.items()}

    def likeness(self, text: str) -> NDArray[np.float64]:
        shared = {run: weight for run, weight in self._weigh(_runs(text)).items() if run in self._postings}
        if not shared:
            return np.zeros(self._size)
        rows, weights = np.concatenate([self._postings[run] for run in shared]).T
        weights = weights * np.repeat(list(shared.values()), [self._texts_with[run] for run in shared])
        return np.bincount(rows.astype(np.intp), weights, self._size).astype(np.float64)

    def _weigh(self, counts: Counter[str]) -> dict[str, float]:
        weights = {
            run: (1 + math.log(count)) * (1 + math.log((1 + self._size) / (1 + self._texts_with.get(run, 0))))
            for run, count in counts.items()
        }
        length = math.hypot(*weights.values())
        return {run: weight / length for run, weight in weights.items()}


def _runs(text: str) -> Counter[str]:
    words = [f" {word} " for word in re.findall(r"\w+", text.casefold().replace("'", "").replace("’", ""))]
    return Counter(word[at : at + size] for word in words for size in (3, 4, 5) for at in range(len(word) - size + 1))


def likeness(letters: Letters, vectors: Vectors, text: str, vector: Vectors) -> Floats:
    """How like each anchor a text is, from 0 to 1. Vectors of no dimensions leave it to the letters."""
    by_letters = letters.likeness(text)
    if not vector.size:
        return by_letters
    return _LETTERS_SHARE * by_letters + (1 - _LETTERS_SHARE) * (vectors @ vector)


def kernel(likenesses: Floats) -> Floats:
    return np.asarray(np.expm1(_SHARPNESS * likenesses) / np.expm1(_SHARPNESS))


def train(texts: Sequence[str], vectors: Vectors, targets: Floats) -> Fit:
    """`targets` has a row per text, with a 1 in the column of its intent if it has one."""
    anchors = np.linspace(0, len(texts) - 1, min(len(texts), MAX_ANCHORS)).round().astype(np.intp)
    letters, anchor_vectors = Letters([texts[row] for row in anchors]), vectors[anchors]
    rows = np.array([kernel(likeness(letters, anchor_vectors, *pair)) for pair in zip(texts, vectors, strict=True)])
    jitter = 1e-6 * np.eye(len(anchors))  # Repeated examples would make the system singular.
    solver = np.linalg.solve(rows.T @ rows + _RIDGE * rows[anchors] + jitter, rows.T)
    weights = solver @ targets
    leverage = np.einsum("ij,ji->i", rows, solver)
    return Fit(anchors, anchor_vectors, weights.astype(np.float32), _floor(rows @ weights, targets, leverage))


def _floor(scores: Floats, targets: Floats, leverage: Floats) -> Floats:
    """A share of what a typical example scores when left out: the denser the examples, the higher the bar."""
    rows, columns = targets.nonzero()
    left_out = (scores[rows, columns] - leverage[rows]) / (1 - leverage[rows])
    return np.asarray(np.clip(_FLOOR_SHARE * np.median(left_out), _LOWEST_FLOOR, _HIGHEST_FLOOR))
