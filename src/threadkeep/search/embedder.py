"""Sentence vectors from a small local model."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
MAX_TOKENS = 256

Vectors = NDArray[np.float32]


class Embedder:
    """Blocking and thread-safe: call it off the event loop."""

    def __init__(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Further threads spin while idle, which starves the embedded model.
        self._session = onnxruntime.InferenceSession(_fetch("onnx/model_quantized.onnx"), options)
        # Routing, articles and recall each want the same message's vector, at different times.
        self._vector = lru_cache(4096)(self._compute)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector per text, from its first `MAX_TOKENS` tokens."""
        vectors = [self._vector(text[: MAX_TOKENS * 8]) for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), DIMENSIONS)

    def _compute(self, text: str) -> Vectors:
        """One at a time: the model quantises per batch, so batching would make a vector depend on its neighbours."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)


def _fetch(file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(MODEL, file)
    return cached if isinstance(cached, str) else hf_hub_download(MODEL, file)


@cache
def load_embedder() -> Embedder:
    """The process's one embedder, downloaded on first use."""
    return Embedder()
