"""Which intent a message expresses."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from threadkeep.core import cache
from threadkeep.core.conversation import OTHER
from threadkeep.language.classifier import Fit, Letters, kernel, likeness, train
from threadkeep.language.cues import is_small_talk, without_introduction
from threadkeep.search.embedder import Embedder, Vectors

MAX_CHARACTERS = 2000
"""Of a message; the embedder reads about as far."""

_TRAINING_VERSION = 1
"""Raise it with any change to training, so that cached results are not reused."""

_UNRELATED = files(__package__).joinpath("unrelated.txt").read_text("utf-8").splitlines()
_CLAIMED = 0.6
"""Small talk this close to an intent belongs to it: a bot may have an intent for greetings."""

_SURE_MARGIN = 0.12
_IDENTIFIER = re.compile(
    r"(?P<about>\b(?:where is|where['’]?s|on|of|track) )?"
    r"(?<![\w#.+-])(?:[\w.+-]+@[\w.-]+\w|#?(?:[^\W\d]{1,8}[-_]?\d{3}|\d{4})[\w-]*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Guess:
    intent: str
    """The best intent, whether or not it fits."""
    fits: bool
    sure: bool
    """It fits clearly enough to override the topic in hand."""
    score: float
    """About 1 for one of the intent's own examples, and about 0 for an unrelated message."""
    ranked: tuple[str, ...] = ()
    """All the intents, the likeliest first."""


class Router:
    """Blocking to build: it trains once for a set of examples, and from then on loads the result from `cache_dir`."""

    def __init__(self, examples: Mapping[str, Sequence[str]], embedder: Embedder | None, cache_dir: Path) -> None:
        self._embedder = embedder
        self._intents = [intent for intent, texts in examples.items() if texts]
        if not self._intents:
            return
        self._thing = _usual_thing([text for texts in examples.values() for text in texts])
        # An intent's name is often its best example.
        groups = [[*examples[intent], _spaced(intent).strip()] for intent in self._intents]
        texts = [self._subject(text) for group in groups for text in group]
        labels = [column for column, group in enumerate(groups) for _ in group]
        inputs = json.dumps([_TRAINING_VERSION, embedder and embedder.kind.model, texts, labels, _UNRELATED])
        path = cache_dir / f"intents-{hashlib.sha256(inputs.encode()).hexdigest()[:32]}.safetensors"
        self._fit = _load(path) or _save(path, self._train(texts, labels))
        candidates = texts + _UNRELATED
        self._letters = Letters([candidates[row] for row in self._fit.anchors])

    def classify(self, text: str) -> Guess:
        if not self._intents:
            return Guess(OTHER, fits=False, sure=False, score=0.0)
        subject = self._subject(text)
        vector = self._embed([subject])[0]
        nearness = kernel(likeness(self._letters, self._fit.vectors, subject, vector))
        scores = nearness.astype(np.float32) @ self._fit.weights
        best = int(scores.argmax())
        score, floor = float(scores[best]), float(self._fit.floor)
        rival = float(np.delete(scores, best).max(initial=floor))
        only_identifiers = set(re.findall(r"[^\W\d]+", subject)) <= {"it"} and subject != text
        fits = score >= floor and not only_identifiers and (score >= _CLAIMED or not is_small_talk(text))
        ranked = tuple(self._intents[column] for column in np.argsort(-scores))
        return Guess(self._intents[best], fits, fits and score >= rival + _SURE_MARGIN, score, ranked)

    def _subject(self, text: str) -> str:
        """The text without the names and identifiers that would pull its vector away from what it is about."""
        text = text[:MAX_CHARACTERS]
        return _IDENTIFIER.sub(
            lambda match: f"{match['about']}{self._thing}" if match["about"] else "it",
            without_introduction(text) or text,
        )

    def _train(self, texts: list[str], labels: list[int]) -> Fit:
        """Small talk and off-topic questions are learnt as fitting no intent, unless an intent has claimed them."""
        candidates = texts + _UNRELATED
        vectors, letters = self._embed(candidates), Letters(texts)
        rows = np.array(
            [
                row
                for row, text in enumerate(candidates)
                if row < len(texts) or likeness(letters, vectors[: len(texts)], text, vectors[row]).max() < _CLAIMED
            ]
        )
        targets = np.zeros((len(rows), len(self._intents)))
        targets[np.arange(len(labels)), labels] = 1
        fit = train([candidates[row] for row in rows], vectors[rows], targets)
        return fit._replace(anchors=rows[fit.anchors])

    def _embed(self, texts: Sequence[str]) -> Vectors:
        return self._embedder.embed(texts) if self._embedder else np.empty((len(texts), 0), np.float32)


def _usual_thing(examples: Sequence[str]) -> str:
    """What this bot's users most call theirs, and so what "where is ORD-4471" is likely to mean: "my order"."""
    things = Counter(re.findall(r"\bmy \w+", " | ".join(examples).lower()))
    return things.most_common(1)[0][0] if things else "it"


def _load(path: Path) -> Fit | None:
    try:
        arrays = safetensors.numpy.load(cache.read(path))
    except SafetensorError:
        return None
    return Fit(**arrays)


def _save(path: Path, fit: Fit) -> Fit:
    with suppress(OSError):  # A read-only disk costs a training at each start, and nothing else.
        cache.write(path, safetensors.numpy.save(fit._asdict()))
    return fit


def _spaced(text: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return f" {' '.join(words)} "
