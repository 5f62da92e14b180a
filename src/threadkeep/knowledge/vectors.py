"""The articles' vectors, kept on disk so that only changed text is embedded again."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from threadkeep.core import cache, telemetry
from threadkeep.search.embedder import DIMENSIONS, Embedder, Vectors

_RECORD = np.dtype([("key", "S64"), ("vector", "<f4", DIMENSIONS)])


def embed_cached(embedder: Embedder, texts: Sequence[str], file: Path) -> Vectors:
    """One vector per text. The file is rewritten to hold these alone; a damaged one is built again.

    Workers take turns, so that the first one embeds a change and the others find it done.
    """
    with contextlib.ExitStack() as turn:
        with contextlib.suppress(OSError):
            turn.enter_context(FileLock(file.with_suffix(".lock")))
        known = _load(file)
        before = set(known)
        records = np.empty(len(texts), _RECORD)
        for row, text in enumerate(texts):
            key = _digest(embedder.kind.model + text).encode()
            if key not in known:
                known[key] = embedder.embed([text])[0]
            records[row] = key, known[key]
        if set(records["key"]) != before:
            _save(records.tobytes(), file)
    return records["vector"]


def cache_file(cache_dir: Path, folder: Path) -> Path:
    return cache_dir / f"knowledge-{_digest(str(folder.resolve()))[:16]}.vectors"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _load(file: Path) -> dict[bytes, Vectors]:
    data = cache.read(file)
    stored = np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize)
    return dict(zip(stored["key"], stored["vector"], strict=True))


def _save(data: bytes, file: Path) -> None:
    try:
        cache.write(file, data)
    except OSError as error:
        telemetry.log.warning("The articles will be embedded again at the next start: %s", error)
