"""Sentence vectors from a small local model: one for English, and a larger one for many languages."""

import os
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

DIMENSIONS = 384
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")

Vectors = NDArray[np.float32]
Encoder = Callable[[Sequence[int]], Vectors]
"""From a text's tokens to a vector for each."""


class Kind(NamedTuple):
    """Vectors of two kinds cannot be compared, so whatever keeps one also keeps its model's name or number."""

    number: int
    model: str
    max_tokens: int


ENGLISH = Kind(1, "Xenova/all-MiniLM-L6-v2", 256)
MULTILINGUAL = Kind(2, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 128)


class Embedder:
    """Blocking and thread-safe: call it off the event loop."""

    def __init__(self, kind: Kind) -> None:
        from tokenizers import Tokenizer, Truncation

        self.kind = kind
        tokenizer = Tokenizer.from_file(_fetch(kind, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(kind.max_tokens)
        self._tokenizer = tokenizer.compile()
        self._encode = _english() if kind == ENGLISH else _multilingual()
        # Routing, articles and recall each want the same message's vector, at different times.
        self._vector = lru_cache(4096)(self._compute)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector per text, from its first tokens."""
        vectors = [self._vector(text[: self.kind.max_tokens * 8]) for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), DIMENSIONS)

    def token_vectors(self, text: str) -> Vectors:
        """A vector for each of the text's first tokens, between one that marks its start and one that marks its end."""
        return self._encode(self._tokenizer.encode(text).ids)

    def reads(self, text: str) -> bool:
        """To the English model, any two texts in another script are much alike."""
        return self.kind != ENGLISH or 2 * len(_LATIN.findall(text[:1000])) >= len(_LETTER.findall(text[:1000]))

    def _compute(self, text: str) -> Vectors:
        """One at a time: a model that quantises per batch would make a vector depend on its neighbours."""
        return unit(self.token_vectors(text).mean(axis=0))


def unit(vector: Vectors) -> Vectors:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def _english() -> Encoder:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it reports its use to Microsoft.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Further threads spin while idle, which starves the embedded model.
    session = onnxruntime.InferenceSession(_fetch(ENGLISH, "onnx/model_quantized.onnx"), options)

    def encode(tokens: Sequence[int]) -> Vectors:
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(None, inputs)[0][0])

    return encode


def _multilingual() -> Encoder:
    from threadkeep.search.bert import Bert

    return Bert(_fetch(MULTILINGUAL, "model.safetensors"), _fetch(MULTILINGUAL, "config.json"))


def _fetch(kind: Kind, file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(kind.model, file)
    return cached if isinstance(cached, str) else hf_hub_download(kind.model, file)


def kind_for(languages: Sequence[str]) -> Kind:
    return ENGLISH if set(languages) == {"en"} else MULTILINGUAL


def load_embedder(kind: Kind = ENGLISH) -> Embedder:
    """The process's one embedder of this kind, downloaded on first use."""
    return _loaded(kind)


_loaded = cache(Embedder)
