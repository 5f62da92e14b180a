"""Serving the chat, the console, the widget and the files that they load.

The widget is some thirty files, on every page of a site. They are named under a version, as in
`/static/VERSION/chat/chat.js`, so that a browser keeps them for good and asks again only for `/widget.js`.
"""

import gzip
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
_ENTRANCES = {"/": "chat.html", "/console": "console.html", "/widget.js": "widget.js"}
_VERSIONED = re.compile(r"(?:([0-9a-f]{12})/)?(.*)", re.DOTALL)
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}


def page_routes(origins: Sequence[str]) -> list[Route]:
    """The routes of the pages and their files."""
    # A browser keeps a file with the header that says which sites may use it, so `origins` are part of the version.
    version = hashlib.sha256(repr((_digest(), sorted(origins))).encode()).hexdigest()[:12]

    def entrance(path: str, name: str) -> Route:
        body = _files()[name].replace(b'"static/', f'"static/{version}/'.encode())

        async def serve(request: Request) -> Response:
            return _response(request, name, body, version, "no-cache")

        return Route(path, serve, name=name)

    async def serve_file(request: Request) -> Response:
        """Under another version, as while workers are being upgraded, it is served but not kept."""
        parts = _VERSIONED.fullmatch(request.path_params["path"])
        if not parts or parts[2] not in _files():
            raise HTTPException(404)
        kept = "public, max-age=31536000, immutable" if parts[1] == version else "no-cache"
        return _response(request, parts[2], _files()[parts[2]], version, kept)

    return [*(entrance(*each) for each in _ENTRANCES.items()), Route("/static/{path:path}", serve_file)]


def _response(request: Request, name: str, body: bytes, version: str, kept: str) -> Response:
    headers = {"ETag": f'W/"{version}"', "Cache-Control": kept, "Vary": "Accept-Encoding, Origin"}
    if version in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        body = _compressed(body)
        headers["Content-Encoding"] = "gzip"
    return Response(body, headers=headers, media_type=_TYPES.get(Path(name).suffix, "text/plain"))


@cache
def _files() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.is_file())
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(name.encode() + body for name, body in _files().items())).hexdigest()


@cache
def _compressed(body: bytes) -> bytes:
    return gzip.compress(body, 6, mtime=0)
