"""A BERT encoder in NumPy, so that a model's published weights run without PyTorch."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

Floats = NDArray[np.float32]

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    """Call it with a text's tokens, for a vector of each. Thread-safe."""

    def __init__(self, weights: str, config: str) -> None:
        self._config = json.loads(Path(config).read_bytes())
        file: Any = safe_open(weights, "numpy")
        # The vocabulary is four fifths of the file, and stays on disk.
        self._weights = {name: file.get_tensor(name) for name in file.keys() if name != _WORDS}  # noqa: SIM118
        self._words = file.get_slice(_WORDS)
        self._threads, self._lock = ThreadpoolController(), threading.Lock()

    def __call__(self, tokens: Sequence[int]) -> Floats:
        # Further BLAS threads spin while idle. The limit is the whole process's, so callers take turns to set it.
        with self._lock, self._threads.limit(limits=1, user_api="blas"):
            states = np.concatenate([self._words[token : token + 1] for token in tokens])
            states += self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
            states += self._weights["embeddings.token_type_embeddings.weight"][0]
            states = self._normed("embeddings", states)
            for number in range(self._config["num_hidden_layers"]):
                states = self._layer(f"encoder.layer.{number}", states)
            return states

    def _layer(self, name: str, states: Floats) -> Floats:
        shape = (len(states), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{name}.attention.self.{part}", states).reshape(shape).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        scores = np.exp(scores - scores.max(axis=2, keepdims=True))
        heard = (scores @ value / scores.sum(axis=2, keepdims=True)).swapaxes(0, 1).reshape(states.shape)
        states = self._normed(
            f"{name}.attention.output", states + self._linear(f"{name}.attention.output.dense", heard)
        )
        wide = _gelu(self._linear(f"{name}.intermediate.dense", states))
        return self._normed(f"{name}.output", states + self._linear(f"{name}.output.dense", wide))

    def _linear(self, name: str, states: Floats) -> Floats:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normed(self, name: str, states: Floats) -> Floats:
        spread = np.sqrt(states.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (states - states.mean(axis=1, keepdims=True)) / spread
        return np.asarray(
            standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        )


def _gelu(x: Floats) -> Floats:
    """The usual approximation by tanh, since NumPy has no error function."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
