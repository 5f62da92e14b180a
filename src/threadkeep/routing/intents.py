"""Which intent a message expresses."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from threadkeep.conversation import OTHER
from threadkeep.search.embedder import Embedder, Vectors


@dataclass(frozen=True)
class Guess:
    intent: str
    fits: bool
    sure: bool
    score: float


class Router:
    def __init__(self, examples: Mapping[str, Sequence[str]], embedder: Embedder | None, cache_dir: Path) -> None:
        self._examples = [(intent, text) for intent, texts in examples.items() for text in texts]
        self._vectors = embedder.embed([text for _, text in self._examples]) if embedder else None

    def classify(self, text: str, vector: Vectors | None) -> Guess:
        if self._vectors is not None and vector is not None:
            scores = (self._vectors @ vector).tolist()
        else:
            words = set(text.lower().split())
            known = [set(example.lower().split()) for _, example in self._examples]
            scores = [len(words & other) / len(words | other) for other in known]
        if not scores:
            return Guess(OTHER, False, False, 0.0)
        score = max(scores)
        return Guess(self._examples[scores.index(score)][0], score >= 0.45, score >= 0.6, score)


def normalise_label(answer: str, intents: Collection[str]) -> str:
    """The one intent that a model's free-form answer names, else `other`."""
    said = _spaced(answer[:1000])
    named = []
    for intent in sorted(intents, key=len, reverse=True):
        if said == _spaced(intent):
            return intent
        if re.search(rf"(?<! not)(?<! not a)(?<! not an){_spaced(intent)}", said):
            named.append(intent)
            said = said.replace(_spaced(intent), " ")
    return named[0] if len(named) == 1 and not said.startswith(f" {OTHER} ") else OTHER


def _spaced(text: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return f" {' '.join(words)} "
