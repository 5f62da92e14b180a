"""Kernel ridge regression from a message to one score per intent.

A score is near 1 beside an intent's examples and falls to 0 away from them, however few intents there are. That is
what lets one rule reject off-topic messages for every bot, which probabilities that must sum to 1 cannot.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threadkeep.search.embedder import Vectors
from threadkeep.understanding.letters import Letters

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
