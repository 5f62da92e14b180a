"""Files in the cache folder that can be worked out again. One that has not been used for a month is deleted."""

import contextlib
import re
import time
import uuid
from datetime import timedelta
from pathlib import Path

KEPT_UNUSED = timedelta(days=30)

_OURS = re.compile(r"(?:knowledge|intents)-[0-9a-f]{16,32}\.\w+")
"""The folder may be one that holds other things too."""


def read(file: Path) -> bytes:
    """What the file holds, or nothing if it cannot be read. It is marked as used."""
    data = b""
    with contextlib.suppress(OSError):
        data = file.read_bytes()
        file.touch()
    return data


def write(file: Path, data: bytes) -> None:
    """Replace the file in one step, and delete the unused ones beside it. Raises `OSError`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    _delete_unused(file.parent)
    draft = file.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_bytes(data)
    draft.replace(file)


def _delete_unused(folder: Path) -> None:
    oldest = time.time() - KEPT_UNUSED.total_seconds()
    for file in folder.iterdir():
        with contextlib.suppress(OSError):  # Another worker may be doing the same.
            if _OURS.fullmatch(file.name) and file.stat().st_mtime < oldest:
                file.unlink()
