"""Where each argument of an operation goes in its HTTP request."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

import httpx2
from openapi_pydantic import Parameter
from pydantic import ValidationError

from threadkeep.bot.tools import Failed
from threadkeep.tools.openapi.description import Endpoint, Part
from threadkeep.tools.remote.arguments import Arguments

_JSON = re.compile(r"application/([\w.-]+\+)?json|\*/\*")
_FORM, _MULTIPART, _TEXT = "application/x-www-form-urlencoded", "multipart/form-data", "text/plain"
_NEVER_ARGUMENTS = ("accept", "content-type", "authorization", "content-length", "transfer-encoding", "host", "cookie")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass
class Layout:
    """An operation's arguments, and the place of each."""

    method: str
    path: str
    arguments: Arguments = field(default_factory=Arguments)
    parameters: list[tuple[str, Parameter]] = field(default_factory=list)
    body_type: str | None = None
    body_fields: dict[str, str] = field(default_factory=dict)
    """The argument for each property of the body."""
    whole_body: str | None = None
    """The argument that is the body, if that has no named properties."""

    @classmethod
    def of(cls, endpoint: Endpoint, *, bound: Collection[str], fixed: Collection[tuple[str, str]]) -> "Layout":
        """`fixed` are the places and lowercase names of parameters that the author has set. Raises ValueError."""
        layout = cls(endpoint.method, endpoint.path.partition("#")[0])
        for parameter, schema in layout._read_parameters(endpoint):
            place, name = parameter.param_in.value, parameter.name.lower()
            if (place, name) not in fixed and not (place == "header" and name in _NEVER_ARGUMENTS):
                argument = layout._add(place, parameter.name, schema, parameter.required or place == "path", bound)
                layout.parameters.append((argument, parameter))
        body = endpoint.own.get("requestBody")
        if body.fields.get("content"):
            layout._read_body(body, bound)
        return layout

    def request(self, base: str, arguments: Mapping[str, Any], headers: Mapping[str, str]) -> httpx2.Request:
        """Raises Failed if a value would not stay in its own place."""
        path, _, fixed_query = self.path.partition("?")
        query: list[tuple[str, str]] = []
        cookies = []
        sent = httpx2.Headers({"Accept": "application/json, */*;q=0.5", "User-Agent": "threadkeep"})
        for argument, parameter in self.parameters:
            value = arguments.get(argument)
            if parameter.param_in == "path":
                path = path.replace(f"{{{parameter.name}}}", _segment(parameter, value))
            elif value is None:
                continue
            elif parameter.param_in == "query":
                query += _pairs(parameter, value)
            elif parameter.param_in == "cookie":
                cookies.append(f"{parameter.name}={quote(_joined(parameter, value), safe='')}")
            else:
                sent[parameter.name] = _header(parameter.name, _joined(parameter, value))
        sent.update({name: _header(name, value) for name, value in headers.items()})
        if cookies:
            sent["Cookie"] = "; ".join(filter(None, (sent.get("Cookie"), *cookies)))
        url = httpx2.URL(base)
        root, _, base_query = url.raw_path.decode().partition("?")
        whole_query = "&".join(filter(None, (base_query, fixed_query, urlencode(query, quote_via=quote))))
        target = root.rstrip("/") + quote(path, safe="/%:@;=,$") + (f"?{whole_query}" if whole_query else "")
        body = self._body(arguments)
        if body and self.body_type != _MULTIPART:
            sent["Content-Type"] = "application/json" if self.body_type == "*/*" else str(self.body_type)
        return httpx2.Request(self.method, url.copy_with(raw_path=target.encode()), headers=sent, **body)

    def _read_parameters(self, endpoint: Endpoint) -> Iterator[tuple[Parameter, dict[str, Any]]]:
        parts = {}
        for name in re.findall(r"\{([^{}]+)\}", self.path):  # Not every description declares them.
            parts["path", name] = endpoint.own.inner({"name": name, "in": "path", "schema": {"type": "string"}})
        for owner in (endpoint.shared, endpoint.own):
            for part in map(owner.inner, owner.fields.get("parameters") or ()):
                parts[part.fields.get("in", ""), part.fields.get("name", "")] = part
        for (_, name), part in parts.items():
            # The schemas are read apart, since their dialect depends on the description's version.
            fields = {key: value for key, value in part.fields.items() if key not in ("schema", "examples", "content")}
            content = part.fields.get("content")
            try:
                parameter = Parameter.model_validate(fields | ({"style": "json"} if content else {}))
            except ValidationError as error:
                raise ValueError(f"its parameter '{name}' cannot be read: {error.errors()[0]['msg']}") from None
            schema = (next(iter(content.values())) if content else part.fields).get("schema")
            noted = {"description": parameter.description, **schema} if isinstance(schema, dict) else {}
            yield parameter, self.arguments.read(noted, part.resolver)

    def _read_body(self, body: Part, bound: Collection[str]) -> None:
        content = {kind.partition(";")[0].strip().lower(): media for kind, media in body.fields["content"].items()}
        usable = [*filter(_JSON.fullmatch, content), *(kind for kind in (_FORM, _MULTIPART, _TEXT) if kind in content)]
        if not usable:
            raise ValueError(f"its body is {', '.join(content)}, and only JSON, forms and plain text can be sent")
        self.body_type = "application/json" if "application/json" in usable else usable[0]
        schema = self.arguments.read((content[self.body_type] or {}).get("schema"), body.resolver)
        properties, required = self.arguments.members(schema)
        for name, each in properties.items():
            if each.get("format") == "binary" or "contentMediaType" in each:
                if name in required:
                    raise ValueError(f"it needs a file as '{name}', and a tool cannot send one")
            else:
                self.body_fields[name] = self._add("body", name, each, name in required, bound)
        if not properties:
            self.whole_body = self._add("request", "body", schema, bool(body.fields.get("required")), bound)

    def _add(self, place: str, name: str, schema: dict[str, Any], required: bool, bound: Collection[str]) -> str:
        """The argument's name. A name that is used in two places is two arguments, unless it is bound."""
        argument = name
        while argument in self.arguments.schemas and argument not in bound:
            argument = f"{place}_{argument}"
        # A default that was sent could overwrite what the customer never asked to change.
        self.arguments.schemas.setdefault(argument, {key: each for key, each in schema.items() if key != "default"})
        if required:
            self.arguments.required.add(argument)
        return argument

    def _body(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The keyword of `httpx2.Request` that carries it."""
        body: Any = {name: arguments[argument] for name, argument in self.body_fields.items() if argument in arguments}
        if self.whole_body:
            body = arguments.get(self.whole_body)
        if not self.body_type or body is None or (not body and self.method in ("GET", "DELETE")):
            return {}
        if self.body_type == _TEXT:
            return {"content": _text(body)}
        if self.body_type not in (_FORM, _MULTIPART):
            return {"content": json.dumps(body)}
        if not isinstance(body, dict):
            raise Failed("a form's body is no object", "The body must be an object.")
        if self.body_type == _MULTIPART:
            items = ((name, each) for name, it in body.items() for each in (it if isinstance(it, list) else [it]))
            return {"files": [(name, (None, _text(each))) for name, each in items]}
        return {"content": urlencode([pair for name, value in body.items() for pair in _bracketed(name, value)])}


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _items(parameter: Parameter, value: object) -> list[str]:
    if parameter.style == "json" or not isinstance(value, dict | list):
        return [_text(value)]
    if isinstance(value, list):
        return list(map(_text, value))
    if parameter.explode:
        return [f"{key}={_text(each)}" for key, each in value.items()]
    return [_text(each) for pair in value.items() for each in pair]


def _joined(parameter: Parameter, value: object) -> str:
    return _SEPARATORS.get(parameter.style or "", ",").join(_items(parameter, value))


def _segment(parameter: Parameter, value: object) -> str:
    """Many servers decode a path before they route it, so an encoded slash would still lead elsewhere."""
    text = _joined(parameter, value)
    if value is None or not text.strip(".") or re.search(r"[/\\\x00-\x1f]", text):
        detail = f"{parameter.name} must not be empty or only dots, and must have no slash."
        raise Failed(f"the value of '{parameter.name}' cannot be part of a path", detail)
    items = [quote(each, safe="") for each in _items(parameter, value)]
    opening = {"label": ".", "matrix": f";{parameter.name}="}.get(parameter.style or "", "")
    return opening + (opening if opening and parameter.explode else ",").join(items)


def _pairs(parameter: Parameter, value: object) -> list[tuple[str, str]]:
    style = parameter.style or "form"
    explode = style == "form" if parameter.explode is None else parameter.explode
    if style == "deepObject":
        return list(_bracketed(parameter.name, value))
    if explode and style != "json" and isinstance(value, list):
        return [(parameter.name, _text(each)) for each in value]
    if explode and style != "json" and isinstance(value, dict):
        return [(key, _text(each)) for key, each in value.items()]
    return [(parameter.name, _joined(parameter, value))]


def _bracketed(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Nested values as forms have them: address[city]=Leeds."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _bracketed(f"{name}[{key}]", each)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _bracketed(f"{name}[{index}]" if isinstance(each, dict | list) else name, each)
    elif value is not None:
        yield name, _text(value)


def _header(name: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise Failed(f"the value of '{name}' cannot be sent in a header", f"{name} must be plain ASCII, on one line.")
    return value.strip()
