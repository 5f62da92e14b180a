"""Having llama.cpp read a prompt's fixed beginning before it is needed, which takes a CPU up to a minute for each.

What it has worked out is saved, so that a later start only loads it.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import httpx2

from threadkeep.core.errors import ThreadkeepError
from threadkeep.local.forms import post, prompt_of
from threadkeep.models.protocol import Request

FILES_KEPT = 16
"""A bot needs up to ten, of 10 to 100 MB each. Only two differ from one bot to the next."""


def folder_for(model: Path, cache_dir: Path) -> Path:
    """Where the prefixes that this very file has read are saved. Those that were used longest ago are deleted."""
    identity = f"{model.resolve()} {model.stat().st_mtime_ns} {version('xllamacpp')}"
    folder = cache_dir / "prefixes" / _digest(identity)
    with suppress(OSError):  # A cache that cannot be written only makes each start slower.
        folder.mkdir(parents=True, exist_ok=True)
        for old in sorted(folder.parent.glob("*/*"), key=lambda file: -file.stat().st_mtime)[FILES_KEPT:]:
            old.unlink()
    return folder


async def restore(server: httpx2.AsyncClient, prefixes: Sequence[Request], folder: Path) -> list[Request]:
    """Load those that were saved, which takes a moment each, and give the others."""
    unread = []
    for prefix in prefixes:
        try:
            file = folder / _digest(await prompt_of(server, prefix))
            os.utime(file)
            # Loading overwrites what was read last, whereas an unrelated prompt has llama.cpp put that aside.
            await post(server, "/completion", {"prompt": ".", "n_predict": 1})
            await post(server, "/slots/0?action=restore", {"filename": file.name})
        except (ThreadkeepError, OSError):
            unread.append(prefix)
    return unread


async def read(server: httpx2.AsyncClient, prefix: Request, folder: Path) -> None:
    prompt = await prompt_of(server, prefix)
    file = folder / _digest(prompt)
    done = await post(server, "/completion", {"prompt": prompt, "n_predict": 1})
    saved = await post(server, "/slots/0?action=save", {"filename": file.name})
    if saved["n_saved"] != done["tokens_evaluated"]:  # Another worker's prompt came between, with a customer's words.
        file.unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
