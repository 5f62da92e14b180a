"""Telling a question from a remark with the embedder, since many people type no question mark."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from threadkeep.search.embedder import Embedder, Vectors, unit

_CLAUSE_END = re.compile(r"[,:;] |[，：；]")
_RIDGE = 3.0
_OPENING = 0.7
"""The weight of how a sentence opens, beside that of its meaning."""


class Sentence(NamedTuple):
    vector: Vectors
    asks: float
    """About 0.5 if it asks for something that may have been said before, and about -0.5 for a remark or small talk."""


def read(embedder: Embedder, sentence: str) -> Sentence:
    """A sentence is read by its longest clause, so that a few words ahead of a question do not hide it."""
    centre, direction = learn(embedder)
    vector, opening = _features(embedder, max(_CLAUSE_END.split(sentence), key=len))
    return Sentence(vector, float((np.concatenate([vector, opening]) - centre) @ direction))


@cache
def learn(embedder: Embedder) -> tuple[Vectors, Vectors]:
    """Ridge regression on the examples: their centre, and the direction from the remarks to the questions."""
    examples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    texts = (*examples["questions"], *examples["remarks"])
    features = np.array([np.concatenate(_features(embedder, text)) for text in texts])
    targets = np.repeat([1, -1], [len(examples["questions"]), len(examples["remarks"])])
    centre = features.mean(axis=0)
    centred = features - centre
    weights = np.linalg.solve(centred @ centred.T + _RIDGE * np.eye(len(targets)), targets)
    return centre, (weights @ centred).astype(np.float32)


def _features(embedder: Embedder, sentence: str) -> tuple[Vectors, Vectors]:
    """Its meaning, and what sets its first token apart. Its closing mark is left off, so that it decides nothing."""
    tokens = embedder.token_vectors(sentence.strip().rstrip(".?!？؟。 "))
    meaning = tokens.mean(axis=0)
    return unit(meaning), _OPENING * unit(tokens[1] - meaning)
