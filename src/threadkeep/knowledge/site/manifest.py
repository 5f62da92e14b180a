"""What an earlier run of `threadkeep learn` saved in a folder, and where each file came from."""

from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

NAME = ".learned.json"


class Page(BaseModel, frozen=True):
    file: str = ""
    """Empty for a page that only leads to others."""
    etag: str = ""
    modified: str = ""
    """Its Last-Modified header."""
    listed: str = ""
    """The date that the sitemap gave for it."""
    links: tuple[str, ...] = ()


class Manifest(BaseModel):
    pages: dict[str, Page] = {}
    """By address."""


def read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / NAME).read_bytes())
    except FileNotFoundError:
        return Manifest()
    except ValidationError:
        raise ValueError(f"{folder / NAME} is damaged; delete it, and learn the site again") from None


def address_of(knowledge: Path, file: str) -> str:
    """Where a file under `knowledge/` was fetched from; empty if it was not."""
    site, _, within = file.partition("/")
    manifest = knowledge / site / NAME
    return _addresses(manifest, manifest.stat().st_mtime_ns).get(within, "") if within and manifest.exists() else ""


@lru_cache(8)
def _addresses(manifest: Path, _version: int) -> dict[str, str]:
    return {page.file: address for address, page in read_manifest(manifest.parent).pages.items()}
