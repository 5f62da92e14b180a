"""Telling a question from a remark by its meaning, since many people type no question mark."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np

from threadkeep.search.embedder import Embedder, Vectors

_RIDGE = 1.0


def questioning(embedder: Embedder, vectors: Vectors) -> Vectors:
    """For each sentence's vector, about 0.3 if it asks for something, and about -0.3 if it is a remark."""
    centre, direction = learn(embedder)
    return np.asarray(np.vecdot(vectors - centre, direction))


@cache
def learn(embedder: Embedder) -> tuple[Vectors, Vectors]:
    """Ridge regression on the examples: their centre, and the direction from the remarks to the questions."""
    examples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    vectors = embedder.embed([text.rstrip(".?!") for text in (*examples["questions"], *examples["remarks"])])
    targets = np.repeat([1, -1], [len(examples["questions"]), len(examples["remarks"])])
    centred = vectors - (centre := vectors.mean(axis=0))
    weights = np.linalg.solve(centred @ centred.T + _RIDGE * np.eye(len(targets)), targets)
    return centre, (weights @ centred).astype(np.float32)
