"""Chat Completions as the many compatible servers speak it.

It is plain JSON over HTTP, with no SDK: the servers stray from the format in ways that an SDK would have to be patched
for, and its typed objects cost more CPU than all the rest of a turn.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import re
import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from pydantic import BaseModel

from threadkeep.core.tls import authorities
from threadkeep.models import markup, reasoning
from threadkeep.models.failures import ProviderError
from threadkeep.models.protocol import Ending, Line, Request, Response, ToolCall, ToolSchema

# The servers' words for each ending. Any other means that the answer is not whole.
_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end", "end_turn", "stop_sequence"), "whole"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "whole"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive"), "refused"),
}
_OPTIONAL = ("reasoning_effort", "stream_options", "response_format", "temperature")
# What a server may insist on beside a call that its model did not make, by the word that its refusal has for it.
_SIGNATURE, _REASONING, _SHORT_ID = _NEEDS = ("thought_signature", "reasoning_content", "length of 9")
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
GEMINI_THINKING_TOKENS = 2048
"""Gemini thinks within the output cap, and cannot be told not to. So it gets this much more, and the least effort."""
_CONNECT_SECONDS = 5
_CLOSING_SECONDS = 1


@dataclass(frozen=True)
class Dialect:
    """What a server takes. A deployment can have any name, so this is learnt from the server's refusals."""

    cap: str = "max_tokens"
    """Ollama reads only this name for the output cap, and OpenAI's reasoning models refuse it."""
    responses: bool = False
    """Whether tools need the Responses API, as they do on OpenAI's models while these reason."""
    needs: frozenset[str] = frozenset()
    refused: frozenset[str] = frozenset()

    @classmethod
    def guessed(cls, name: str) -> "Dialect":
        """What a model's name suggests, which saves being refused first."""
        families = {"gemini": _SIGNATURE, "deepseek": _REASONING}
        return cls(needs=frozenset(need for family, need in families.items() if family in name.lower()))

    def wants(self, need: str) -> bool:
        return need in self.needs and need not in self.refused

    def after(self, refusal: str) -> "Dialect":
        """The dialect that the refusal asks for; the same one if it names nothing that can change."""
        if re.search(r"/responses\b", refusal):
            return replace(self, responses=True)
        if "max_completion_tokens" in refusal and self.cap == "max_tokens":
            return replace(self, cap="max_completion_tokens")
        refusal = refusal.replace("extra_content", _SIGNATURE)  # The field that holds it.
        named = {name for name in (*_OPTIONAL, *_NEEDS) if name in refusal}
        missing = named.intersection(_NEEDS) - self.needs
        return replace(self, needs=self.needs | missing) if missing else self.without(*named)

    def without(self, *parameters: str) -> "Dialect":
        return replace(self, refused=self.refused.union(parameters))


class ChatCompletions:
    """`model` is the whole name, such as "compatible:llama3". `options` are added to the body of every request."""

    def __init__(self, model: str, key: str, url: str, options: Mapping[str, Any]) -> None:
        self._model = model
        self._options = options
        base = httpx2.URL(url)
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
        self._http = httpx2.AsyncClient(
            verify=authorities(),
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json", "User-Agent": "threadkeep"},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
            follow_redirects=True,
            trust_env=not model.startswith("local:"),
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def ask(
        self, request: Request, response: Response, dialect: Dialect, *, streamed: bool
    ) -> AsyncGenerator[str]:
        """Fill in the response. A stream yields the new text, if any, of each event. Raises ProviderError."""
        reader = _Reader(response)
        body = json.dumps(self._body(request, dialect, streamed), separators=(",", ":"))
        try:
            async with self._http.stream("POST", self._url, content=body) as http:
                if not http.is_success:
                    error = ProviderError.of(_json_or_text(await http.aread()), http.status_code, http.headers)
                    raise replace(error, turned_away=True)
                if streamed and "json" not in http.headers.get("content-type", ""):
                    http.headers["content-type"] = "text/event-stream"  # Not every server says so.
                    events = aiter(httpx2.EventSource(http))
                    async for event in events:
                        if event.data == "[DONE]":
                            break
                        yield reader.read(event.data) if event.data else ""
                    with contextlib.suppress(TimeoutError, httpx2.HTTPError):
                        async with asyncio.timeout(_CLOSING_SECONDS):  # A connection read to its end is used again.
                            await anext(events, None)
                else:
                    text = reader.read(await http.aread())
                    if streamed:
                        yield text
        except httpx2.HTTPError as cause:
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            code = "model_timeout" if isinstance(cause, httpx2.TimeoutException) else None
            raise ProviderError((type(cause).__name__,), code=code, turned_away=unsent) from None
        reader.finish({call.id for line in request.lines for call in line.calls})

    def _body(self, request: Request, dialect: Dialect, streamed: bool) -> dict[str, Any]:
        if request.schema and "response_format" in dialect.refused:
            request = request.with_schema_in_words()
        lines = zip(request.lines, reasoning.unseal(self._model, request), strict=True)
        messages = [_message(line, kept or {}, dialect) for line, kept in lines if not _is_silence(line)]
        name = self._model.partition(":")[2]
        body = {"model": name, "messages": messages, "stream": streamed, dialect.cap: request.max_tokens}
        if _SIGNATURE in dialect.needs:
            body |= {"reasoning_effort": "low", dialect.cap: request.max_tokens + GEMINI_THINKING_TOKENS}
        body |= self._options
        if streamed:
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body |= {"tools": [_tool(each) for each in request.tools], "tool_choice": "auto"}
        if request.schema:
            schema = {"name": request.schema_name, "schema": request.schema}
            body |= {"response_format": {"type": "json_schema", "json_schema": schema}, "temperature": 0}
        return {key: value for key, value in body.items() if key not in dialect.refused}


def _is_silence(line: Line) -> bool:
    return line.role == "assistant" and not line.calls and not line.text.strip()


def _message(line: Line, kept: Mapping[str, Any], dialect: Dialect) -> dict[str, Any]:
    """`kept` has the reasoning fields of the message that the line came in, and its calls' signatures by their ids."""
    text = markup.escaped(line.text)
    if line.answers:
        return {"role": "tool", "tool_call_id": _id(line.answers, dialect), "content": text or "…"}
    if line.photos:
        urls = (f"data:{photo.media_type};base64,{base64.b64encode(photo.data).decode()}" for photo in line.photos)
        photos = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return {"role": line.role, "content": [*photos, {"type": "text", "text": text}]}
    if not line.calls:
        return {"role": line.role, "content": text}
    calls: list[dict[str, Any]] = []
    for call in line.calls:
        function = {"name": call.name, "arguments": markup.escaped(reasoning.arguments_of(call))}
        calls.append({"id": _id(call, dialect), "type": "function", "function": function})
        if call.id in kept.get("signatures", ()):
            calls[-1]["extra_content"] = kept["signatures"][call.id]
    if dialect.wants(_SIGNATURE):
        calls[0].setdefault("extra_content", _NO_SIGNATURE)
    message = {"role": "assistant", "content": text if text.strip() else None, "tool_calls": calls}
    if dialect.wants(_REASONING):
        message["reasoning_content"] = ""
    return message | dict(kept.get("fields", {}))


def _id(call: ToolCall, dialect: Dialect) -> str:
    """Mistral takes an id of nine letters and digits, and no other."""
    if dialect.wants(_SHORT_ID) and not re.fullmatch(r"[A-Za-z0-9]{9}", call.id):
        return hashlib.sha256(call.id.encode()).hexdigest()[:9]
    return call.id


def _tool(tool: ToolSchema) -> dict[str, Any]:
    parameters = {"properties": {}, **tool.parameters}  # OpenAI refuses an object without them.
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _CallPiece(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(BaseModel):
    """A piece of a streamed message, or the whole of a plain one."""

    content: str | list[str | dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPiece] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: list[dict[str, Any]] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _CacheUsage(BaseModel):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _CacheUsage | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


@dataclass
class _OpenCall:
    id: str | None
    name: str | None = None
    arguments: str = ""
    extra_content: Any = None

    def ends_before(self, id: str | None, name: str | None, arguments: str) -> bool:
        """Only a piece with a name can start another call, but some servers repeat the name in every piece."""
        if not name or not self.name:
            return False
        if name != self.name or (id and id != self.id):
            return True
        return not (id and not arguments) and isinstance(_json_or_text(self.arguments), dict)


class _Reader:
    """Puts one response together from its chunks."""

    def __init__(self, response: Response) -> None:
        self._response, self._reason = response, ""
        self._reasoning: dict[str, Any] = {}
        self._calls: list[_OpenCall] = []
        self._latest: dict[int | None, _OpenCall] = {}
        """By index. Servers leave out a call's index or its id, or use one for all."""

    def read(self, data: str | bytes) -> str:
        try:
            body = json.loads(data)
            chunk = _Chunk.model_validate(body)
        except ValueError:
            raise ProviderError(("the answer is not in the format of Chat Completions",)) from None
        if chunk.error:
            raise ProviderError.of(body)
        if usage := chunk.usage:
            response, cache = self._response, usage.prompt_tokens_details or _CacheUsage()
            response.input = usage.prompt_tokens or 0
            # Gemini bills its thinking as output, but counts it only in the total.
            beyond_input = (usage.total_tokens or 0) - response.input if response.input else 0
            response.output = max(usage.completion_tokens or 0, beyond_input)
            response.cached, response.written = cache.cached_tokens or 0, cache.cache_write_tokens or 0
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        delta, plain = choice.delta or choice.message, bool(choice.message and not choice.delta)
        if self._reason != "refusal":
            self._reason = "refusal" if delta and delta.refusal else choice.finish_reason or self._reason
            self._reason = self._reason or ("stop" if plain else "")
        if not delta:
            return ""
        self._add_reasoning(delta)
        for number, piece in enumerate(delta.tool_calls or ()):
            self._add_call(number if plain else piece.index, piece)
        text = markup.unescaped(_text_of(delta.content))
        self._response.text += text
        return text

    def finish(self, taken: set[str]) -> None:
        """`taken` are the ids of the prompt's calls. Some servers number each response's calls from the start."""
        if not self._reason:
            raise ProviderError(("the answer has no finish_reason",))
        response = self._response
        response.ending = _ENDINGS.get(self._reason.partition(":")[0].lower(), "cut")
        signatures = {}
        for call in self._calls:
            id = call.id if call.id and call.id not in taken else new_call_id()
            taken.add(id)
            if call.name:
                response.calls += (ToolCall(id, call.name, arguments_in(call.arguments)),)
            if call.extra_content:
                signatures[id] = call.extra_content
        if self._reasoning or signatures:
            response.kept = {"fields": self._reasoning, "signatures": signatures}

    def _add_call(self, index: int | None, piece: _CallPiece) -> None:
        function, call = piece.function or _Function(), self._latest.get(index)
        given = "" if function.arguments is None else function.arguments
        arguments = given if isinstance(given, str) else json.dumps(given)
        if call is None or call.ends_before(piece.id, function.name, arguments):
            call = _OpenCall(piece.id)
            self._calls.append(call)
            self._latest[index] = call
        call.name, call.extra_content = call.name or function.name, piece.extra_content or call.extra_content
        call.arguments += arguments

    def _add_reasoning(self, delta: _Delta) -> None:
        """DeepSeek wants its field back even when it was empty. OpenRouter wants whole blocks, and streams pieces."""
        for name, words in (("reasoning", delta.reasoning or None), ("reasoning_content", delta.reasoning_content)):
            if isinstance(words, str):
                self._reasoning[name] = self._reasoning.get(name, "") + words
                self._response.reasoning += words
                break
        for piece in delta.reasoning_details or ():
            blocks = self._reasoning.setdefault("reasoning_details", [])
            key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
            if key and blocks and all(blocks[-1].get(each) == piece.get(each) for each in ("type", "index")):
                joined = (blocks[-1].get(key) or "") + (piece.get(key) or "")
                blocks[-1] |= {name: value for name, value in piece.items() if value} | {key: joined}
            else:
                blocks.append(piece)


def new_call_id() -> str:
    return secrets.token_hex(5)[:9]


def arguments_in(text: str) -> dict[str, Any]:
    """A call's arguments. Malformed ones count as none: the turn finds them missing, and tells the model."""
    given = _json_or_text(text)
    if isinstance(given, str):  # Some models encode them twice.
        given = _json_or_text(given)
    return json.loads(markup.unescaped(json.dumps(given, ensure_ascii=False))) if isinstance(given, dict) else {}


def _text_of(content: str | list[str | dict[str, Any]] | None) -> str:
    """Mistral sends a list of parts, of which only some are text."""
    if not isinstance(content, list):
        return content or ""
    parts = (part if isinstance(part, str) else part.get("type") == "text" and part.get("text") for part in content)
    return "".join(part for part in parts if isinstance(part, str))


def _json_or_text(data: str | bytes) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return data if isinstance(data, str) else data.decode(errors="replace")
