"""OpenAI's Responses API and Anthropic's Messages API, through pydantic-ai and the providers' SDKs."""

import json
import os
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import direct, exceptions
from pydantic_ai import messages as wire
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import Provider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from threadkeep.models import markup, reasoning
from threadkeep.models.failures import ProviderError
from threadkeep.models.protocol import Ending, Line, Request, Response, ToolCall

OWN_APIS = ("openai", "anthropic")
_ANTHROPIC_BREAKPOINTS = 3
"""Of the four that a request may have, one ends the system prompt."""
_ANTHROPIC_LOOK_BACK = 16
"""From a breakpoint, twenty blocks are searched for an earlier request's end. A line may have more than we count."""
# The first match wins, so subclasses come before their bases.
_CODES: tuple[tuple[type[Exception], str], ...] = (
    (exceptions.ModelQuotaExceededError, "model_out_of_credit"),
    (exceptions.ModelRateLimitError, "model_rate_limited"),
    (exceptions.ModelAuthenticationError, "model_key_rejected"),
    (exceptions.ModelNotFoundError, "model_not_found"),
    (exceptions.ModelContextWindowExceededError, "model_overflow"),
    (exceptions.ModelRequestRejectedError, "model_bad_request"),
    (exceptions.ModelUnavailableError, "model_overloaded"),
    (exceptions.ModelTimeoutError, "model_timeout"),
    (exceptions.ModelRequestTimeout, "model_timeout"),
    (exceptions.ContentFilterError, "model_refused"),
)


class Sdk:
    """`model` is the whole name, such as "openai:gpt-6-luna". A compatible server is spoken to like OpenAI."""

    def __init__(self, model: str, key: str, url: str | None) -> None:
        provider, _, name = model.partition(":")
        self._model = model
        self._client = _anthropic(name, key, url) if provider == "anthropic" else _openai(provider, name, key, url)

    async def close(self) -> None:
        await self._client.client.close()

    async def ask(self, request: Request, response: Response, *, streamed: bool) -> AsyncGenerator[str]:
        """Fill in the response. A stream yields the new text, if any, of each event. Raises ProviderError."""
        if request.schema and not self._client.profile.get("supports_json_schema_output"):
            request = request.with_schema_in_words()
        settings: dict[str, Any] = {"max_tokens": request.max_tokens}
        breakpoints: set[int] = set()
        if self._model.startswith("anthropic:"):
            breakpoints = _anthropic_breakpoints(request.lines[: request.stable])
        elif self._model.startswith("openai:") and self._client.profile.get("openai_supports_prompt_cache_breakpoints"):
            breakpoints = _openai_breakpoints(request.lines[: request.stable or 1])
            if request.stable < len(request.lines):  # Or else the rest is written to the cache too, at a higher price.
                settings["openai_prompt_cache_options"] = {"mode": "explicit"}
        prompt = _messages(self._model, request, breakpoints)
        options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": _parameters(request)}
        pieces = _Pieces()
        try:
            if streamed:
                async with direct.model_request_stream(self._client, prompt, **options) as stream:
                    async for event in stream:
                        yield pieces.text_of(event)
                    whole = stream.get()
            else:
                whole = await direct.model_request(self._client, prompt, **options)
        except (exceptions.ModelAPIError, exceptions.UnexpectedModelBehavior) as cause:
            raise _error(cause) from None
        response.text, response.reasoning, response.ending = _text(whole), whole.thinking or "", _ending(whole)
        response.calls = tuple(ToolCall(it.tool_call_id, it.tool_name, _arguments(it)) for it in whole.tool_calls)
        response.kept = _kept(whole)
        used = whole.usage
        response.input, response.output = used.input_tokens, used.output_tokens
        response.cached, response.written = used.cache_read_tokens, used.cache_write_tokens


def least_effort(name: str) -> str | None:
    """The lowest `reasoning_effort` that one of OpenAI's models takes, if it reasons at all."""
    from pydantic_ai.providers.openai import OpenAIProvider

    if (thinking := _settings(OpenAIProvider, name).get("thinking")) is None:
        return None
    return str(thinking or "none")


def _anthropic(name: str, key: str, url: str | None) -> Any:
    """The SDKs' own retries are off: they repeat what cannot succeed, and know nothing of the turn's deadline."""
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # With a timeout of its own, the SDK does not refuse a plain request for a long output.
    client = AsyncAnthropic(api_key=key, base_url=url, max_retries=0, timeout=3600)
    cached = _settings(AnthropicProvider, name) | AnthropicModelSettings(anthropic_cache_instructions=True)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), settings=cached)


def _openai(provider: str, name: str, key: str, url: str | None) -> Any:
    from openai import AsyncOpenAI, omit
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    headers: dict[str, Any] = {}
    if provider != "openai":  # The SDK reads these headers from the environment, where they are meant for OpenAI.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), omit)
        headers["Authorization"] = f"Bearer {key}"
    client = AsyncOpenAI(api_key=key, base_url=url, max_retries=0, default_headers=headers)
    private = _settings(OpenAIProvider, name) | OpenAIResponsesModelSettings(openai_store=False)
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client), settings=private)


def _settings(provider: type[Provider[Any]], name: str) -> Any:
    """Nothing is added to a prompt that was fitted to a budget, and thinking, which spends the output cap, is least."""
    settings = ModelSettings(framing_announcement="never")
    profile = provider.model_profile(name) or {}
    if profile.get("thinking_always_enabled"):
        settings["thinking"] = "low"
    elif profile.get("thinking_enabled_by_default"):
        settings["thinking"] = False
    return settings


def _error(cause: Exception) -> ProviderError:
    body, status = getattr(cause, "body", None), getattr(cause, "status_code", None)
    if isinstance(cause, exceptions.ModelInvalidResponseError) and isinstance(body, dict) and body.get("error"):
        return ProviderError.of(body)  # A gateway has sent its 200, and then an error in place of the answer.
    names = [getattr(cause, name, None) for name in ("provider_error_type", "provider_error_code")]
    unsent = getattr(cause, "phase", None) in ("pool", "connect")
    return ProviderError(
        names=tuple(str(name) for name in names if name) or (() if status else (type(cause).__name__,)),
        status=status,
        words=str(body or cause)[:4000],
        code=next((code for kind, code in _CODES if isinstance(cause, kind)), None),
        retry_after=getattr(cause, "retry_after", None),
        turned_away=unsent or bool(status and not getattr(cause, "in_stream", False)),
    )


def _ending(response: wire.ModelResponse) -> Ending:
    if response.finish_reason == "content_filter" or (response.provider_details or {}).get("refusal"):
        return "refused"
    if response.finish_reason == "length":
        return "length"
    return "whole" if response.finish_reason in ("stop", "tool_call") and response.state != "incomplete" else "cut"


class _Pieces:
    """Picks the answer's text out of a stream's events."""

    def __init__(self) -> None:
        self._parts: set[int] = set()

    def text_of(self, event: wire.ModelResponseStreamEvent) -> str:
        if isinstance(event, wire.PartStartEvent):
            if isinstance(event.part, wire.TextPart) and _is_answer(event.part):
                gap = "\n\n" if self._parts else ""
                self._parts.add(event.index)
                return gap + event.part.content
        elif isinstance(event, wire.PartDeltaEvent) and isinstance(event.delta, wire.TextPartDelta):
            return event.delta.content_delta if event.index in self._parts else ""
        return ""


def _text(response: wire.ModelResponse) -> str:
    return "\n\n".join(part.content for part in response.parts if isinstance(part, wire.TextPart) and _is_answer(part))


def _is_answer(part: wire.TextPart) -> bool:
    """OpenAI's models also write commentary, on what they are about to do."""
    return (part.provider_details or {}).get("phase") != "commentary"


def _kept(response: wire.ModelResponse) -> object:
    """The response's reasoning and the ids of its parts, without the words and arguments that its line will hold."""
    parts = []
    for part in response.parts:
        if isinstance(part, wire.ToolCallPart):
            part = replace(cast(Any, part), args=None)
        elif isinstance(part, wire.TextPart) and _is_answer(part):
            part = replace(part, content="")
        parts.append(part)
    if not any(isinstance(part, wire.ThinkingPart) or getattr(part, "id", None) for part in parts):
        return None
    fields = {"__all__": {"kind", "parts", "model_name", "provider_name", "provider_url"}}
    bare = replace(response, parts=parts)
    return wire.ModelMessagesTypeAdapter.dump_python([bare], mode="json", include=fields, exclude_none=True)


def _arguments(part: wire.ToolCallPart) -> dict[str, Any]:
    try:
        return part.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return {}  # The turn finds the arguments missing, and tells the model.


def _anthropic_breakpoints(stable: Sequence[Line]) -> set[int]:
    """The last line, and before it each end of an earlier request that no later breakpoint would find."""
    chosen: list[int] = []
    blocks = 0
    for index in reversed(range(1, len(stable))):
        line = stable[index]
        if not chosen or (blocks >= _ANTHROPIC_LOOK_BACK and stable[index + 1].role == "assistant" != line.role):
            chosen.append(index)
            blocks = 0
        blocks += 1 + len(line.calls) + len(line.photos) + bool(line.reasoning)
    return set(chosen[:_ANTHROPIC_BREAKPOINTS])


def _openai_breakpoints(stable: Sequence[Line]) -> set[int]:
    """Wherever a request may have ended. OpenAI writes the last few, and reads from any of the last eighty."""
    following = [*(line.role for line in stable[1:]), None]
    return {index for index, line in enumerate(stable) if line.role not in ("assistant", following[index])}


def _messages(model: str, request: Request, breakpoints: set[int]) -> list[wire.ModelMessage]:
    """`breakpoints` are the lines after which the provider is to cache the prompt."""
    found: list[Any] = []
    previous = None
    for index, (line, kept) in enumerate(zip(request.lines, reasoning.unseal(model, request), strict=True)):
        if model.partition(":")[0] not in OWN_APIS:
            line = replace(line, text=markup.escaped(line.text))
        message = _response(line, kept) if line.role == "assistant" else wire.ModelRequest([_said(line)])
        if line.role == previous != "user":
            found[-1].parts = [*found[-1].parts, *message.parts]
        elif message.parts:
            found.append(message)
            previous = line.role
        if index in breakpoints:  # With nothing before it in its own message, this marks the message before.
            found.append(wire.ModelRequest([wire.UserPromptPart([wire.CachePoint()])]))
            previous = None
    return found


def _said(line: Line) -> wire.ModelRequestPart:
    if line.role == "system":
        return wire.SystemPromptPart(line.text)
    if line.answers:
        return wire.ToolReturnPart(line.answers.name, line.text or "…", line.answers.id)
    photos = [wire.BinaryContent(photo.data, media_type=photo.media_type) for photo in line.photos]
    return wire.UserPromptPart([*photos, line.text])  # As a list, it has the same form with a breakpoint as without.


def _response(line: Line, kept: object) -> wire.ModelResponse:
    """The line's text and calls, within what was kept of the response that they came in."""
    response = wire.ModelMessagesTypeAdapter.validate_python(kept)[0] if kept else wire.ModelResponse([])
    assert isinstance(response, wire.ModelResponse)
    return replace(response, parts=list(_parts(response, line)))


def _parts(response: wire.ModelResponse, line: Line) -> Iterator[wire.ModelResponsePart]:
    words, waiting = line.text if line.text.strip() else "", list(line.calls)
    for part in response.parts:
        if isinstance(part, wire.ToolCallPart):
            if call := next((call for call in waiting if call.id == part.tool_call_id), None):
                waiting.remove(call)
                yield replace(cast(Any, part), args=_sent(call))
        elif not (isinstance(part, wire.TextPart) and _is_answer(part)):
            yield part
        elif words:
            yield replace(part, content=words)
            words = ""
    yield from [wire.TextPart(words)] if words else []
    yield from (wire.ToolCallPart(call.name, _sent(call), call.id) for call in waiting)


def _sent(call: ToolCall) -> dict[str, Any]:
    return dict(json.loads(reasoning.arguments_of(call)))


def _parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters))
        for tool in request.tools
    ]
    if not request.schema:
        return ModelRequestParameters(function_tools=tools)
    # Anthropic has no field for the name, and the schema's title is not sent.
    answer = OutputObjectDefinition({"description": request.schema_name, **request.schema}, name=request.schema_name)
    return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=answer)
