"""A model provider on loopback that speaks Responses, Messages and Chat Completions, streamed and plain.

    with FakeProvider() as provider:
        provider.script("Hello.", Failure("rate_limit"), Reply("Slow words", pause=0.1))

`provider.url` serves as THREADKEEP_MODEL_URL and OPENAI_BASE_URL, and `provider.origin` as ANTHROPIC_BASE_URL.
"""

import asyncio
import base64
import contextlib
import inspect
import io
import json
import math
import re
import socket
import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import uvicorn
from PIL import Image
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.support.wires import WIRES

DEFAULT_REPLY = "I am glad to help with that."


@dataclass(frozen=True)
class Reply:
    """`chunks` is a number of pieces, or the pieces; the default is a piece a word.

    `delay` comes before the answer and `pause` between pieces. `calls` are `ToolCall`s, or (name, arguments) pairs
    whose arguments may be raw text. `ending` is "stop", "length", "refusal", "cut" (the stream just ends), "error", or
    the `Failure` that follows the text, after the 200; any other word is sent as the finish reason. `cut=True` is
    short for `ending="cut"`. `reasoning` must come back with the calls' results. `commentary` is OpenAI's alone.
    `thinking` is how many tokens Gemini thinks for, which it counts only in the total.
    """

    text: str = ""
    chunks: int | list | tuple | None = None
    delay: float = 0
    pause: float = 0
    calls: tuple | list = ()
    cut: bool = False
    ending: "str | Failure" = "stop"
    cached: int = 0
    written: int = 0
    usage: bool = True
    reasoning: str = ""
    commentary: str = ""
    thinking: int = 0

    @property
    def is_cut(self):
        return self.cut or self.ending == "cut"

    @property
    def failure(self):
        ending = Failure("server") if self.ending == "error" else self.ending
        return ending if isinstance(ending, Failure) else None

    @property
    def pieces(self):
        if self.chunks is None:
            return re.findall(r"\S+\s*|\s+", self.text)
        if isinstance(self.chunks, int):
            edges = [len(self.text) * n // self.chunks for n in range(self.chunks + 1)]
            return [self.text[start:end] for start, end in pairwise(edges) if start < end]
        return list(self.chunks)


@dataclass(frozen=True)
class Failure:
    """`kind` is "hang", "refusal", "garbage" (a web page with status 200), or a key of `wires.ERRORS`."""

    kind: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Raw:
    """Sent as it is: a JSON body, or with `events` a stream of them."""

    body: object = None
    status: int = 200
    events: list | None = None


@dataclass
class Received:
    """One request. `abandoned` turns true if the client leaves before the answer is whole."""

    wire: object
    body: dict
    headers: dict
    server: str
    client: tuple
    abandoned: bool = False

    @cached_property
    def entries(self):
        return list(self.wire.read(self.body))

    @property
    def lines(self):
        """(role, text) pairs. A tool call is ("call", its id)."""
        lines = []
        for entry in self.entries:
            if entry.text or not entry.calls:
                lines.append((entry.role, entry.text))
            lines += [("call", id) for id in entry.calls]
        return lines

    @property
    def text(self):
        return "\n".join(entry.text for entry in self.entries)

    @property
    def schema(self):
        return self.wire.schema(self.body)

    @cached_property
    def check(self):
        """The name of the check that it is, if any, whether its schema came as a parameter or in words."""
        asked = json.dumps(self.schema) if self.schema else "".join(entry.text for entry in self.entries[-1:])
        named = re.search(r'"(?:name|title|description)": "(check_claims|check_rules|check_test)"', asked)
        return named and named[1]

    @cached_property
    def images(self):
        """The type and the bytes of each picture."""
        urls = (url.removeprefix("data:").partition(";base64,") for entry in self.entries for _, url in entry.images)
        return [(type, base64.b64decode(data)) for type, _, data in urls]

    @property
    def asks_for_more(self):
        """Whether it follows a change that was proposed alone. Such a request uses up no step of the script."""
        *_, (role, _), (_, told) = [("", ""), *self.lines]
        return role == "call" and "so that one yes covers all" in told

    @property
    def tokens(self):
        pixels = sum(math.prod(Image.open(io.BytesIO(data)).size) for _, data in self.images)
        return sum(len(entry.text) // 4 + 4 for entry in self.entries) + pixels // 750


def fault_in_images(request, most):
    """Why a provider would refuse these pictures. The limits are Anthropic's, which are the narrowest."""
    for entry in request.entries:
        if any(entry.role != "user" or block != request.wire.image_block or not url for block, url in entry.images):
            return "Invalid content type: an image must be in a user's message, in this API's form"
    if len(request.images) > most:
        return f"At most {most} image(s) may be provided in one request."
    for type, data in request.images:
        try:
            image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "WEBP"))
        except OSError:
            return "Could not process image"
        if image.get_format_mimetype() != type:
            return "Image does not match the provided media type"
        if len(data) * 4 / 3 > 5 * 2**20 or max(image.size) > (2000 if len(request.images) > 20 else 8000):
            return "The image exceeds 5 MB, or the allowed dimensions"
    return None


def fault_in(entries):
    """Why a provider would refuse this history, if it would."""
    entries = entries[1:] if entries and entries[0].role == "system" else entries
    if not entries or entries[0].role != "user" or entries[-1].role == "assistant":
        return "messages must start and end with the user"
    waiting, previous = set(), None
    for entry in entries:
        if entry.role == "tool":
            if entry.answers not in waiting:
                return "a tool result has no call"
            waiting.remove(entry.answers)
        elif waiting:
            break
        elif entry.role in ("system", previous):
            return "roles must alternate"
        elif entry.blank or not (entry.text or entry.calls):
            return "text content blocks must contain non-whitespace text"
        waiting.update(entry.calls)
        previous = entry.role
    return "a tool call has no result" if waiting else None


class FakeProvider:
    """`respond`, which may be async, answers once the script has run out. `refused` lists malformed requests' faults.

    Checks are listed in `checks`, apart from `requests`, and use up no step of the script. `judge` answers them, with a
    bool or any step. With `record=False`, both lists stay empty, for long runs.

    `server` names the kind of Chat Completions server to be: "vllm", which always reasons a little and says so apart,
    "plain", which knows nothing of reasoning, "deepseek", "openrouter", "gemini", "mistral" or "azure".
    """

    def __init__(self, *, port=0, record=True):
        self._port, self._record = port, record
        self.reset()

    def reset(self):
        self.requests, self.refused, self._steps = [], [], deque()
        self.respond = lambda request: DEFAULT_REPLY
        self.checks = []
        self.judge = lambda request: True
        self.server = "vllm"
        self.most_images = 100
        self._reasoned = {}

    def script(self, *steps):
        self._steps.extend(steps)

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self._port), backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{self.origin}/v1"
        options = {"interface": "asgi3", "lifespan": "off", "ws": "none", "timeout_keep_alive": 120}
        self._server = uvicorn.Server(uvicorn.Config(self._serve, log_config=None, access_log=False, **options))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        while self._thread.is_alive() and not self._server.started:
            time.sleep(0.005)
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

    async def _serve(self, scope, receive, send):
        http = HttpRequest(scope, receive)
        wire = next((wire for path, wire in WIRES.items() if scope["path"].endswith(path)), None)
        if wire is None:
            await Response(status_code=404)(scope, receive, send)
            return
        try:
            request = Received(wire, await http.json(), dict(http.headers), self.server, http.client)
        except ClientDisconnect:
            return
        if self._record:
            (self.checks if request.check else self.requests).append(request)

        async def answer():
            await (await self._answer(request))(scope, asyncio.Event().wait, send)

        answering, leaving = asyncio.create_task(answer()), asyncio.create_task(receive())
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
        leaving.cancel()
        request.abandoned = answering.cancel()
        if not request.abandoned:
            answering.result()

    async def _answer(self, request):
        if refusal := request.wire.refusal(request) or fault_in_images(request, self.most_images):
            self.refused.append(refusal)
            return JSONResponse({"error": {"message": refusal, "type": "invalid_request_error"}}, 400)
        if fault := fault_in(request.entries) or self._lost_reasoning(request):
            self.refused.append(fault)
            return _error(request.wire, Failure("bad_request"))
        is_scripted = self._steps and not request.asks_for_more
        step = self.judge if request.check else self._steps.popleft() if is_scripted else self.respond
        while callable(step) or inspect.isawaitable(step):
            step = step(request) if callable(step) else await step
        match step:
            case bool():
                step = Reply(json.dumps({"reason": "" if step else "The judge refuses this.", "ok": step}))
            case str():
                step = Reply(step)
            case Failure("hang"):
                await asyncio.Event().wait()
            case Failure("refusal"):
                step = Reply(ending="refusal")
            case Failure("garbage"):
                return Response("<html>Welcome</html>", media_type="text/html")
            case Failure():
                return _error(request.wire, step)
            case Raw(events=None):
                return JSONResponse(step.body, step.status)
            case Raw():
                return Response(_frames(step.events), media_type="text/event-stream")
        if step.reasoning:
            prefix = _prefix(request, len(request.entries))
            self._reasoned |= {id: (step.reasoning, prefix) for id, _, _ in request.wire(request, step).calls}
        await asyncio.sleep(step.delay)
        if request.body.get("stream"):
            return StreamingResponse(_events(request, step), media_type="text/event-stream")
        if step.failure:
            return await self._fail_late(request, step.failure)
        await asyncio.sleep(step.pause * max(0, len(step.pieces) - 1))
        body = json.dumps(request.wire(request, step).whole())
        return Response(body[: len(body) // 2] if step.is_cut else body, media_type="application/json")

    def _lost_reasoning(self, request):
        """Reasoning must come back while the prompt before it is the same. Anthropic refuses it once that is not so."""
        for index, entry in enumerate(request.entries):
            if entry.calls and entry.calls[0] in self._reasoned:
                reasoning, prefix = self._reasoned[entry.calls[0]]
                unchanged = prefix == _prefix(request, index)
                if unchanged and entry.reasoning != reasoning:
                    return "the reasoning of a round must be passed back"
                if not unchanged and entry.reasoning and request.wire is WIRES["/messages"]:
                    return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        return None

    async def _fail_late(self, request, failure):
        if failure.kind == "hang":
            await asyncio.Event().wait()
        return _error(request.wire, failure)


def _prefix(request, entries):
    return hash((request.body["model"], json.dumps(request.body.get("tools")), *request.entries[:entries]))


def _error(wire, failure):
    status, body = wire.error(failure.kind)
    headers = {} if failure.retry_after is None else {"retry-after": f"{failure.retry_after:g}"}
    return JSONResponse(body, status, headers)


async def _events(request, reply):
    wire = request.wire(request, reply)
    yield _frames(wire.opening())
    for number, piece in enumerate(reply.pieces):
        if number and reply.pause:
            await asyncio.sleep(reply.pause)
        yield _frames([wire.delta(piece)])
    if reply.failure == Failure("hang"):
        await asyncio.Event().wait()
    elif reply.failure:
        yield _frames([wire.late_error(reply.failure.kind)])
    elif not reply.is_cut:
        yield _frames(wire.closing())


def _frames(events):
    return "".join(
        f"data: {event}\n\n"
        if isinstance(event, str)
        else (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
