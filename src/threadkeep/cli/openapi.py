"""`threadkeep openapi`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urljoin

import typer

from threadkeep.cli.terminal import printable
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.tools.openapi.description import Endpoint, Part

SECONDS = 30


def openapi(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="An OpenAPI description: a file or a URL.")],
    operations: Annotated[
        list[str] | None, typer.Argument(metavar="[OPERATION]...", help="Those that the bot should have.")
    ] = None,
    name: Annotated[str, typer.Option(help="The name of the table.")] = "api",
) -> None:
    """List a REST API's operations, as a table for bot.toml."""
    from threadkeep.bot.remote import tool_name
    from threadkeep.bot.validation import did_you_mean
    from threadkeep.tools.openapi.description import endpoints_of, read_description

    try:
        description = read_description(spec, Path(), {}, SECONDS)
        endpoints = endpoints_of(description)
        for each in operations or ():
            if each not in endpoints:
                raise ValueError(f"it has no operation '{each}'{did_you_mean(each, endpoints)}")
        table = f"openapi.{tool_name(name)}"
        lines = ["", f"[{table}]", *_settings(spec, description, tool_name(name)), "", f"[{table}.tools]"]
    except ValueError as error:
        raise ThreadkeepError("invalid_setup", f"{spec}: {error}") from None
    if not operations:
        lines.append("# Remove the # before each operation that the bot should have.")
    for each in dict.fromkeys(operations or endpoints):
        lines.append(("" if operations else "# ") + _line(each, endpoints[each]))
    print(printable("\n".join(lines)))


def _settings(spec: str, description: "Part", name: str) -> Iterator[str]:
    from threadkeep.tools.openapi.description import is_url

    variable = name.upper().replace("-", "_")
    servers = description.fields.get("servers")
    server = description.inner(servers[0] if isinstance(servers, list) and servers else None)
    url = str(server.fields.get("url", "/"))
    for key in server.get("variables").fields:
        url = url.replace(f"{{{key}}}", str(server.get("variables").get(key).fields.get("default")))
    url = urljoin(spec, url) if is_url(spec) else url
    yield _toml({"spec": spec})
    yield _toml({"url": url.rstrip("/") if is_url(url) else f"${{{variable}_URL}}"}) + "  # All requests go here."
    schemes = description.get("components").get("securitySchemes")
    for scheme in (schemes.get(key).fields for key in schemes.fields):
        if scheme.get("in") == "header" or scheme.get("type") in ("http", "oauth2", "openIdConnect"):
            prefix = "" if scheme.get("in") else f"{str(scheme.get('scheme', 'bearer')).title()} "
            header = {str(scheme.get("name", "Authorization")): f"{prefix}${{{variable}_TOKEN}}"}
            yield f"headers = {{ {_toml(header)} }}"
            break


def _line(name: str, endpoint: "Endpoint") -> str:
    key = _toml({name: 0}).removesuffix(" = 0")
    rules = "{ read_only = true }" if endpoint.method in ("GET", "HEAD") else "{}"
    title = endpoint.summary.partition("\n")[0][:80]
    note = " ".join(f"{endpoint.method} {endpoint.path}: {title}".split()).removesuffix(":")
    return f"{key} = {rules}  # {note}"


def _toml(pair: Mapping[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(pair).strip()
