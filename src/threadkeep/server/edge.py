"""What every request passes through: a cap on its body, safety headers, and one shape for errors."""

import asyncio
import contextlib
import math
import re
from collections.abc import Collection

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadkeep import attachments
from threadkeep.channels.completions.shapes import error_body
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server import shapes
from threadkeep.server.access import Gate

MAX_BODY = 1_300_000
"""Holds the longest message even if every character is escaped."""
MAX_EVENT_BODY = 8_000_000
"""For a channel's events, which can hold many messages, or one email several times over."""
MAX_IMPORT_BODY = 32_000_000
MAX_COMPLETION_BODY = 50_000_000
"""A client sends each of the chat's pictures again with every message."""
DISCARD_SECONDS = 10
MAX_DISCARDED = 256_000_000

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}
_BODY_HEADERS = ("content-length", "transfer-encoding")
_OPENAI_ROUTE = re.compile(r"/v1/(?:chat/completions|models(?:/.*)?)$")
_BY_STATUS = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Edge:
    def __init__(self, app: ASGIApp, gate: Gate, channels: Collection[str]) -> None:
        self._app = app
        self._gate = gate
        self._channels = channels

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        received = 0
        limit = 0
        started = False
        sending = "expect" not in request.headers and any(name in request.headers for name in _BODY_HEADERS)
        refused = False

        async def check_size(size: int) -> None:
            """Starlette's own limit refuses in plain text, without our error's code, and knows no caller."""
            nonlocal limit
            if size > MAX_BODY:
                limit = limit or await self._limit_for(request)
                if size > limit:
                    raise HTTPException(413, f"The request is larger than the limit of {limit:,} bytes.")

        async def receive_capped() -> Message:
            nonlocal received, sending
            await check_size(int(request.headers.get("content-length", 0)))
            message = await receive()
            received = received + len(message.get("body", b""))
            sending = message.get("more_body", False)
            await check_size(received)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal started, refused
            if message["type"] == "http.response.start":
                started = True
                refused = message["status"] >= 400
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            elif refused and sending and not message.get("more_body"):
                await send({**message, "more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self._app(scope, receive_capped, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as cause:
            error = telemetry.report(cause, "request")
            if not started:
                response = await respond_with(request, error)
                await response(scope, receive, send_with_headers)

    async def _limit_for(self, request: Request) -> int:
        path = request.url.path
        if path.endswith("/v1/conversations") and await self._gate.is_owner(request):
            return MAX_IMPORT_BODY
        if path.endswith("/v1/chat/completions") and (
            await self._gate.member(request) or await self._gate.user(request)
        ):
            return MAX_COMPLETION_BODY
        if path.endswith("/attachments"):
            return attachments.MAX_BYTES  # Its route reads it only once the caller is known.
        return MAX_EVENT_BODY if path.partition("/v1/")[2].partition("/")[0] in self._channels else MAX_BODY


async def _discard_body(receive: Receive) -> None:
    """Closing on a client that is still sending resets the connection, and it never reads why it was refused."""
    left = MAX_DISCARDED
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(DISCARD_SECONDS):
            while left > 0 and (message := await receive()).get("more_body"):
                left -= len(message["body"])


class PrivateSpans:
    """The request's span, whoever started it, keeps its route and loses its URL."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        telemetry.hide_url()
        await self._app(scope, receive, send)


async def respond_with(request: Request, cause: Exception) -> JSONResponse:
    error = _as_error(cause)
    if error.code == "store_unavailable":
        telemetry.report(error, "request")
    headers = dict(cause.headers or {}) if isinstance(cause, HTTPException) else {}
    if error.retry_after or error.status == 429:
        headers["Retry-After"] = str(math.ceil(error.retry_after or 5))
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = shapes.Error.of(error).model_dump()
    if _OPENAI_ROUTE.search(request.url.path):
        where = cause.errors()[0]["loc"][1:2] if isinstance(cause, RequestValidationError) else ()
        body["error"] |= error_body(error, next((each for each in where if isinstance(each, str)), None))["error"]
        if not error.retryable or error.code == "spend_cap":
            headers["x-should-retry"] = "false"  # Otherwise OpenAI's SDKs go by the status alone.
    return JSONResponse(body, error.status, headers)


def _as_error(cause: Exception) -> ThreadkeepError:
    if isinstance(cause, HTTPException):
        return ThreadkeepError(_BY_STATUS.get(cause.status_code, "invalid_request"), cause.detail)
    if isinstance(cause, RequestValidationError):
        first = cause.errors()[0]
        if first["type"] == "json_invalid" or (first["loc"] == ("body",) and first["type"] != "value_error"):
            return ThreadkeepError("invalid_request", "The body must be a JSON object, sent as application/json.")
        where = ".".join(map(str, first["loc"][1:] or first["loc"]))
        return ThreadkeepError("invalid_request", f"{where}: {first['msg'].removeprefix('Value error, ')}")
    assert isinstance(cause, ThreadkeepError)
    return cause
