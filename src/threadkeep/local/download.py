"""Fetching a model's files from the hub, in a way that goes on where it was cut."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class HubFile:
    path: Path
    size: int
    url: str | None = None
    """None when the hub's own cache holds it, where it is read and left alone."""
    etag: str = ""

    @property
    def fetched(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0


def locate(repo: str, name: str, folder: Path) -> HubFile:
    """Its place in `folder` is named after its content, so parts of two versions are never joined."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repo, name), str):
        return HubFile(Path(cached), Path(cached).stat().st_size)
    found = get_hf_file_metadata(url := hf_hub_url(repo, name))
    if not (found.size and found.etag):
        raise OSError(f"the hub did not give the size of {name}")
    return HubFile(folder / hashlib.sha256(found.etag.encode()).hexdigest()[:16], found.size, url, found.etag)


def fetch(file: HubFile, on_progress: Callable[[], None] = lambda: None) -> Path:
    """`hf_hub_download` would start again from nothing after a cut, and leave what it had behind when killed."""
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
    from huggingface_hub.utils.tqdm import tqdm

    class Reporting(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            on_progress()

    if not file.url:
        return file.path
    with file.path.open("a+b") as kept:
        http_get(
            file.url,
            kept,
            resume_size=kept.seek(0, os.SEEK_END),
            headers={**build_hf_headers(), "Accept-Encoding": "identity"},
            expected_size=file.size,
            tqdm_class=Reporting,
        )
        kept.seek(0)
        # The etag of a large file is its SHA-256.
        damaged = len(file.etag) == 64 and hashlib.file_digest(kept, "sha256").hexdigest() != file.etag
    if damaged:
        file.path.unlink()
        raise OSError("the download was damaged, and has been deleted; start again to fetch it anew")
    return file.path
