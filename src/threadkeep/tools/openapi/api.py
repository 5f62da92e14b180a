"""A REST API's operations: describing them, sending them, and telling a refusal from an unknown outcome."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from threadkeep.bot.config import BotConfig
from threadkeep.bot.remote import USER_VALUE, OpenApi, RemoteTool
from threadkeep.bot.tools import Failed, Tool
from threadkeep.bot.validation import did_you_mean
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.tls import authorities
from threadkeep.tools.openapi.description import (
    MAX_HOPS,
    Endpoint,
    Unreachable,
    endpoints_of,
    is_url,
    read_description,
    same_origin,
)
from threadkeep.tools.openapi.request import Layout
from threadkeep.tools.remote.tool import Answer, Call, Operation, as_tool, value_of

MAX_RESPONSE_BYTES = 1_500_000
_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_NOT_LET_IN = (401, 407, 429)
_REPEAT_ELSEWHERE = (307, 308)
_LEAST_SECRET = 8


class Api:
    """A description in a file is read at once, and one at a URL on opening. A mistake is an `invalid_setup`."""

    def __init__(
        self, name: str, rules: OpenApi, config: BotConfig, on_tools: Callable[[Mapping[str, Tool]], None]
    ) -> None:
        self.rules = rules
        self._table = f"openapi.{name}"
        self._config = config
        self._on_tools = on_tools
        self._http: httpx2.AsyncClient | None = None
        self._problem: str | None = None
        self._reading: asyncio.Task[None] | None = None
        with self._blaming("url"):
            if not httpx2.URL(rules.url).host:
                raise ValueError("it names no host")
        self._secrets = _secrets(config.definition.openapi[name], rules)
        self._tools = None if is_url(rules.spec) else self._describe()

    async def open(self) -> None:
        try:
            self._tools = self._tools or await asyncio.to_thread(self._describe)
        except Unreachable as error:
            self._note(f"{self._table}.spec: {error}")
        else:
            self._on_tools(self._tools)

    async def try_again(self, seconds: float) -> None:
        """An attempt that is under way is not waited for again, so a hung server does not slow every turn."""

        async def attempt() -> None:
            try:
                await self.open()
            except ThreadkeepError as error:
                self._note(error.message)

        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(attempt())
            await asyncio.wait([self._reading], timeout=seconds)

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
        http, self._http = self._http, None
        if http:
            await http.aclose()

    def _note(self, problem: str) -> None:
        if problem != self._problem:
            telemetry.log.warning("Some tools cannot be used until this is mended: %s", problem)
        self._problem = problem

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            raise
        except (ValueError, httpx2.InvalidURL, RecursionError) as error:
            file = self._config.path / "bot.toml"
            raise ThreadkeepError("invalid_setup", f"{file}: {self._table}.{key}: {error}") from None

    def _describe(self) -> dict[str, Tool]:
        spec = self.rules.spec
        with self._blaming("spec"):
            is_the_apis_own = is_url(spec) and same_origin(spec, self.rules.url)
            headers = {k: v for k, v in self.rules.headers.items() if is_the_apis_own and not USER_VALUE.search(v)}
            endpoints = endpoints_of(read_description(spec, self._config.path, headers, self.rules.timeout))
        tools = {}
        for name, rules in self.rules.tools.items():
            theirs = rules.name or name
            with self._blaming(f"tools.{name}"):
                if theirs not in endpoints:
                    raise ValueError(f"the description has no operation '{theirs}'{did_you_mean(theirs, endpoints)}")
                operation = self._operation(name, rules, endpoints[theirs])
                tools[name] = as_tool(name, rules, operation, self._config)
        return tools

    def _operation(self, name: str, rules: RemoteTool, endpoint: Endpoint) -> Operation:
        api = self.rules
        fixed = {("header", each.lower()) for each in (*api.headers, api.idempotency_header or "")}
        fixed |= {("query", each.lower()) for each in httpx2.URL(api.url).params}
        layout = Layout.of(endpoint, bound=rules.bind, fixed=fixed)
        for field in rules.fields or ():
            _check_field(field, endpoint)

        async def prepare(call: Call) -> httpx2.Request:
            headers = dict(api.headers)
            if user := call.user:
                headers = {k: USER_VALUE.sub(lambda it: value_of(user, it[1]), v) for k, v in headers.items()}
            if call.key and api.idempotency_header:  # Changes that share a yes share `call.key`.
                change = json.dumps([name, call.arguments], sort_keys=True).encode()
                headers[api.idempotency_header] = f"{call.key}-{hashlib.sha256(change).hexdigest()[:6]}"
            return layout.request(api.url, call.arguments, headers)

        async def send(call: Call) -> Answer:
            return await self._send(await prepare(call), reads=rules.read_only)

        takes_user = any(map(USER_VALUE.search, api.headers.values()))
        takes_key = bool(api.idempotency_header)
        return Operation(endpoint.summary, layout.arguments, prepare, send, api.timeout, takes_user, takes_key)

    async def _send(self, request: httpx2.Request, *, reads: bool) -> Answer:
        """Raises Failed if the operation surely did not run. After any other error it may have."""
        # No cookie is kept, as it would be one user's. No connection is, as a stale one would put a change in doubt.
        self._http = self._http or httpx2.AsyncClient(
            verify=authorities(),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=0),
        )
        request.extensions["timeout"] = httpx2.Timeout(self.rules.timeout).as_dict()
        try:
            for _ in range(MAX_HOPS):
                async with aclosing(await self._http.send(request, stream=True)) as response:
                    onward = response.next_request if reads or response.status_code in _REPEAT_ELSEWHERE else None
                    if not (onward and same_origin(self.rules.url, onward.url)):
                        return await self._answer(response, reads=reads)
                    request = onward
        except _UNSENT as error:
            raise Failed(f"{self._table} cannot be reached ({type(error).__name__})") from None
        except httpx2.HTTPError as error:  # Never its message, which can hold the address with a secret in it.
            raise ThreadkeepError("internal", hint=f"{self._table}: {type(error).__name__}") from None
        raise Failed(f"{self._table} redirects without end")

    async def _answer(self, response: httpx2.Response, *, reads: bool) -> Answer:
        status = response.status_code
        hint = f"{self._table} answered HTTP {status}"
        if status in _NOT_LET_IN or status in _REPEAT_ELSEWHERE:
            raise Failed(f"{hint}; check its url and headers")
        if not (response.is_success or response.is_client_error) or status == 408:
            raise ThreadkeepError("internal", hint=hint)
        if response.is_success and "html" in response.headers.get("content-type", ""):
            raise ThreadkeepError("internal", hint=f"{hint} with a web page; check its url and headers")
        if reads and status in (404, 410):
            return Answer()
        text = await self._text(response)
        if text is None and reads and response.is_success:
            raise Failed(f"{hint}, with a body that is cut off, no text or JSON, or over {MAX_RESPONSE_BYTES:,} bytes")
        try:
            data = json.loads(text or "null")
        except ValueError:
            data = None
        if response.is_client_error:
            return Answer(_reason(data) or text or "", refusal=hint)
        return Answer(text or "") if data is None and text != "null" else Answer(data=data)

    async def _text(self, response: httpx2.Response) -> str | None:
        """The body, without our secrets. None if it cannot be used, though the status still tells the outcome."""
        kind = response.headers.get("content-type", "text/plain").lower()
        if "html" in kind or not any(each in kind for each in ("json", "text/", "xml")):
            return None
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    return None
        except httpx2.HTTPError:
            return None
        text = body.decode(response.encoding or "utf-8", "replace").strip()
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


def _secrets(written: OpenApi, filled: OpenApi) -> Sequence[str]:
    """What came from the environment into the headers or the address's query, and may be echoed in a response."""
    values = [filled.headers[name].rpartition(" ")[2] for name, value in written.headers.items() if "${" in value]
    values += httpx2.URL(filled.url).params.values()
    return [value for value in values if len(value) >= _LEAST_SECRET and value not in written.url]


def _reason(data: object) -> str:
    """The sentence in an error's body, by the keys that RFC 9457 and the common frameworks give it."""
    if isinstance(data, list):
        return " ".join(filter(None, map(_reason, data)))
    if isinstance(data, dict):
        reasons = (_reason(data.get(key)) for key in ("detail", "message", "msg", "error", "errors", "title"))
        return next(filter(None, reasons), "")
    return data if isinstance(data, str) else ""


def _check_field(field: str, endpoint: Endpoint) -> None:
    """A name that the response lacks is a mistake if it has one like it. Many descriptions leave fields out."""
    responses = endpoint.own.get("responses")
    successes = [responses.get(status).get("content") for status in responses.fields if str(status).startswith("2")]
    schemas = [content.get(kind).get("schema") for content in successes for kind in content.fields]
    for name in field.split("."):
        known = [each for schema in schemas for each in schema.properties()]
        names = {key for properties in known for key in properties.fields}
        advice = did_you_mean(name, names)
        if name not in names and "did you mean" in advice:
            raise ValueError(f"fields: its response has no '{name}'{advice}")
        schemas = [properties.get(name) for properties in known if name in properties.fields]
