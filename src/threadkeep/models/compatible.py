"""Chat Completions as the many compatible servers speak it."""

import json
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from openai import omit
from openai.types import chat
from openai.types.chat.chat_completion_chunk import ChoiceDelta, ChoiceDeltaToolCall
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel, OpenAIStreamedResponse

from threadkeep.models.protocol import Request

# Other servers' words for OpenAI's finish reasons. Any other reason means that the answer is not whole.
_FINISH_REASONS: dict[str, Any] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive"), "content_filter"),
}
_OPTIONAL = ("reasoning_effort", "stream_options", "response_format", "temperature")


@dataclass(frozen=True)
class Dialect:
    """What a server takes. A deployment can have any name, so this is learnt from the server's refusals."""

    cap: str = "max_tokens"
    """Ollama reads only this name for the output cap, and OpenAI's reasoning models refuse it."""
    responses: bool = False
    """Whether tools need the Responses API, as they do on OpenAI's models while these reason."""
    refused: frozenset[str] = frozenset()

    def body(self, request: Request) -> dict[str, Any]:
        """What to add to the request's body, or take out of it."""
        body: dict[str, Any] = {}
        if not self.responses:
            body = {"max_tokens": omit, self.cap: request.max_tokens}
            if request.schema:
                schema = {"name": "answer", "schema": request.schema}
                body["response_format"] = {"type": "json_schema", "json_schema": schema}
                body["temperature"] = 0
        return body | dict.fromkeys(self.refused, omit)

    def after(self, refusal: str) -> "Dialect":
        """The dialect that the refusal asks for; the same one if it names nothing that can change."""
        if re.search(r"/responses\b", refusal):
            return replace(self, responses=True)
        if "max_completion_tokens" in refusal and self.cap == "max_tokens":
            return replace(self, cap="max_completion_tokens")
        return self.without(*(name for name in _OPTIONAL if name in refusal))

    def without(self, *parameters: str) -> "Dialect":
        return replace(self, refused=self.refused.union(parameters))


class ChatModel(OpenAIChatModel):
    """Mends what servers send before pydantic-ai reads it, and sends back the reasoning that it does not know."""

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def validate_completion(self, response: chat.ChatCompletion) -> LenientChatCompletion:
        ids: set[str] = set()
        for choice in response.choices or ():
            choice.finish_reason = _finish_reason(choice.finish_reason)
            for call in getattr(choice.message, "tool_calls", None) or ():
                call.id = _unique(call.id, ids)
                if function := getattr(call, "function", None):
                    function.arguments = _as_text(function.arguments)
        return super().validate_completion(response)

    def _process_provider_details(self, response: chat.ChatCompletion) -> dict[str, Any] | None:
        reasoning: dict[str, Any] = {}
        _gather(reasoning, response.choices[0].message.model_extra or {})
        return (super()._process_provider_details(response) or {}) | {"send_back": reasoning}

    def _map_model_response(self, message: ModelResponse) -> chat.ChatCompletionMessageParam | None:
        if mapped := super()._map_model_response(message):
            mapped = (message.provider_details or {}).get("send_back", {}) | mapped
        return mapped


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[chat.ChatCompletionChunk]:
        calls = _Calls()
        reasoning: dict[str, Any] = {}
        async for chunk in super().validate_chunks():
            for choice in chunk.choices or ():
                choice.finish_reason = _finish_reason(choice.finish_reason)
                choice.delta = choice.delta or ChoiceDelta()
                _gather(reasoning, choice.delta.model_extra or {})
                for piece in choice.delta.tool_calls or ():
                    calls.place(piece)
            yield chunk
        self.provider_details = (self.provider_details or {}) | {"send_back": reasoning}


@dataclass
class _Call:
    number: int
    id: str | None
    name: str | None
    arguments: list[str] = field(default_factory=list)

    def ends_before(self, id: str | None, name: str | None, arguments: str) -> bool:
        """Only a piece with a name can start another call, but some servers repeat the name in every piece."""
        if not name or not self.name:
            return False
        if name != self.name or (id and id != self.id):
            return True
        if (id and not arguments) or not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.arguments))
        except ValueError:
            return False
        return True


class _Calls:
    """Gives each streamed call an index and an id of its own. Servers leave either out, or use one for all."""

    def __init__(self) -> None:
        self._open: dict[int | None, _Call] = {}
        self._ids: set[str] = set()

    def place(self, piece: ChoiceDeltaToolCall) -> None:
        function, call = piece.function, self._open.get(piece.index)
        name, arguments = (function.name, _as_text(function.arguments)) if function else (None, "")
        if call is None or call.ends_before(piece.id, name, arguments):
            call = self._open[piece.index] = _Call(len(self._ids), piece.id, None)
            piece.id = _unique(piece.id, self._ids)
        else:
            piece.id = None
        if function:
            function.name, function.arguments = None if call.name else name, arguments
        piece.index, call.name = call.number, call.name or name
        call.arguments += [arguments] if arguments else []


def _finish_reason(reason: str | None) -> Any:
    return reason and _FINISH_REASONS.get(reason.partition(":")[0].lower(), "error")


def _unique(id: str | None, taken: set[str]) -> str:
    id = id if id and id not in taken else secrets.token_hex(5)[:9]  # Mistral's templates take no other length.
    taken.add(id)
    return id


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)


def _gather(reasoning: dict[str, Any], fields: Mapping[str, Any]) -> None:
    """DeepSeek wants its field back even when it was empty. OpenRouter wants whole blocks, and streams pieces."""
    if fields.get("reasoning_content") == "":
        reasoning["reasoning_content"] = ""
    for piece in fields.get("reasoning_details") or ():
        blocks = reasoning.setdefault("reasoning_details", [])
        words = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
        if words and blocks and all(blocks[-1].get(key) == piece.get(key) for key in ("type", "index")):
            joined = (blocks[-1].get(words) or "") + (piece.get(words) or "")
            blocks[-1] |= {key: value for key, value in piece.items() if value} | {words: joined}
        else:
            blocks.append(dict(piece))
