"""Reading an OpenAPI description, from a file or a URL, and finding its operations."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2
import yaml
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

if TYPE_CHECKING:
    from referencing._core import Resolver

MAX_BYTES = 50_000_000
MAX_HOPS = 10
"""Of redirects, and of references that lead to references."""
_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")


class Unreachable(ValueError):
    """The description's server is down, which may pass."""


@dataclass(frozen=True)
class Part:
    """An object in a description, with the means to follow its references."""

    fields: Mapping[str, Any]
    resolver: "Resolver[Any]"

    def inner(self, node: object) -> "Part":
        """An object within this one, or what it refers to. Raises ValueError."""
        resolver = self.resolver
        for _ in range(MAX_HOPS):
            if not isinstance(node, dict) or "$ref" not in node:
                return Part(node if isinstance(node, dict) else {}, resolver)
            try:
                target = resolver.lookup(node["$ref"])
            except Unresolvable as error:
                cause = getattr(error.__cause__, "__cause__", None) or "there is no such part"
                raise ValueError(f"the reference '{node['$ref']}' cannot be followed: {cause}") from None
            node, resolver = target.contents, target.resolver
        raise ValueError("its references go round in a circle")

    def get(self, key: str) -> "Part":
        return self.inner(self.fields.get(key))

    def properties(self, depth: int = MAX_HOPS) -> Iterator["Part"]:
        """Each table of properties in this schema, its items and the schemas that it is made of."""
        yield self.get("properties")
        parts = [part for key in ("allOf", "anyOf", "oneOf") for part in self.fields.get(key) or ()]
        for part in filter(None, (self.fields.get("items"), *parts)) if depth else ():
            yield from self.inner(part).properties(depth - 1)


@dataclass(frozen=True)
class Endpoint:
    """One operation of a description. `shared` is the path's own entry, whose parameters it inherits."""

    method: str
    path: str
    own: Part
    shared: Part

    @property
    def summary(self) -> str:
        parts = (str(self.own.fields.get(key) or "").strip() for key in ("summary", "description"))
        return "\n\n".join(filter(None, parts))


def is_url(spec: str) -> bool:
    return spec.startswith(("http://", "https://"))


def same_origin(one: str | httpx2.URL, other: str | httpx2.URL) -> bool:
    first, second = httpx2.URL(one), httpx2.URL(other)
    return (first.scheme, first.host, first.port) == (second.scheme, second.host, second.port)


def read_description(spec: str, folder: Path, headers: Mapping[str, str], seconds: float) -> Part:
    """Raises ValueError. A reference may lead only to the same server, or to a file in `folder` or beside `spec`."""
    address = spec if is_url(spec) else (folder / spec).resolve().as_uri()

    @cache
    def retrieve(uri: str) -> Resource[Any]:
        if is_url(spec) and is_url(uri) and same_origin(spec, uri):
            return Resource.opaque(_parse(_download(uri, headers, seconds)))
        if not is_url(spec) and uri.startswith("file:///"):
            file = Path(url2pathname(urlsplit(uri).path)).resolve()
            if any(file.is_relative_to(each) for each in (folder.resolve(), (folder / spec).resolve().parent)):
                return Resource.opaque(_parse(_read(file)))
        raise ValueError("it leads away from the description's own server or folder")

    document = retrieve(address).contents
    if not isinstance(document, dict) or not re.match(r"3\.", str(document.get("openapi"))):
        is_old = isinstance(document, dict) and "swagger" in document
        raise ValueError("it is Swagger 2.0; convert it to OpenAPI 3" if is_old else "it is no OpenAPI 3 description")
    return Part(document, Registry(retrieve=retrieve).resolver(address))  # type: ignore[call-arg]


def endpoints_of(description: Part) -> dict[str, Endpoint]:
    """By `operationId`. One that has none is named by its method and path, as in "get_orders_id"."""
    found = {}
    paths = description.get("paths")
    for path in filter(lambda key: str(key).startswith("/"), paths.fields):
        shared = paths.get(path)
        for method in filter(shared.fields.__contains__, _METHODS):
            own = shared.get(method)
            name = str(own.fields.get("operationId") or "")
            if not name or name in found:
                name = "_".join(re.findall(r"[A-Za-z0-9]+", f"{method} {path}"))
            found[name] = Endpoint(method.upper(), path, own, shared)
    return found


def _read(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        return file.read_bytes()
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror}") from None


def _download(url: str, headers: Mapping[str, str], seconds: float) -> bytes:
    try:
        with httpx2.Client(headers=headers, timeout=seconds) as client:
            for _ in range(MAX_HOPS):
                with client.stream("GET", url) as response:
                    if not (response.next_request and same_origin(url, response.next_request.url)):
                        return _body(response)
                    url = str(response.next_request.url)
    except httpx2.HTTPError as error:
        raise Unreachable(f"its server cannot be reached ({type(error).__name__})") from None
    raise ValueError("its server redirects without end")


def _body(response: httpx2.Response) -> bytes:
    status = response.status_code
    if not response.is_success:
        cause = f"its server answered HTTP {status}" + (", a redirect to another host" if response.is_redirect else "")
        raise Unreachable(cause) if status >= 500 or status in (408, 429) else ValueError(cause)
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    return bytes(body)


class _Yaml(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """OpenAPI's YAML has only JSON's types, so NO, 12:30, 007 and 2027-01-01 are text."""

    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}


for _tag, _pattern in (
    ("null", r"~|null|Null|NULL|"),
    ("bool", r"true|True|TRUE|false|False|FALSE"),
    ("int", r"[-+]?(0|[1-9]\d*)"),
    ("float", r"[-+]?(0|[1-9]\d*)?(\.\d+([eE][-+]?\d+)?|(?<=\d)[eE][-+]?\d+)"),
    ("merge", r"<<"),
):
    _Yaml.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def _parse(data: bytes) -> object:
    try:
        return json.loads(data)
    except ValueError:
        pass
    try:
        return yaml.load(data, _Yaml)
    except yaml.YAMLError as error:
        raise ValueError(f"it is neither JSON nor YAML: {' '.join(str(error).split())[:200]}") from None
