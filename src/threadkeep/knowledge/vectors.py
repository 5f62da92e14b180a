"""The articles' vectors, kept on disk so that only changed text is embedded again."""

import hashlib
import logging
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from threadkeep.search.embedder import DIMENSIONS, MODEL, Embedder, Vectors

_RECORD = np.dtype([("key", "S64"), ("vector", "<f4", DIMENSIONS)])

log = logging.getLogger(__name__)


def embed_cached(embedder: Embedder, texts: Sequence[str], file: Path) -> Vectors:
    """One vector per text. The file is rewritten to hold these alone; a damaged one is built again."""
    try:
        known = {record["key"]: record["vector"] for record in np.fromfile(file, _RECORD)}
    except OSError:
        known = {}
    records = np.empty(len(texts), _RECORD)
    for row, text in enumerate(texts):
        key = _digest(MODEL + text).encode()
        records[row] = key, known[key] if key in known else embedder.embed([text])[0]
    if set(records["key"]) != set(known):
        _save(records.tobytes(), file)
    return records["vector"]


def cache_file(cache_dir: Path, folder: Path) -> Path:
    return cache_dir / f"knowledge-{_digest(str(folder.resolve()))[:16]}.vectors"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _save(data: bytes, file: Path) -> None:
    draft = file.with_suffix(f".{uuid.uuid4().hex}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(file)
    except OSError as error:
        log.warning("The articles will be embedded again at the next start: %s", error)
