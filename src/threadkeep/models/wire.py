"""OpenAI's Responses API and Anthropic's Messages API, through pydantic-ai and the providers' SDKs."""

import os
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import direct, exceptions
from pydantic_ai import messages as wire
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.providers import Provider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from threadkeep.models import markup
from threadkeep.models.failures import ProviderError
from threadkeep.models.protocol import Ending, Line, Request, Response, ToolCall

OWN_APIS = ("openai", "anthropic")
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
        prompt, pieces = _messages(self._model, request), _Pieces()
        options: dict[str, Any] = {
            "model_settings": {"max_tokens": request.max_tokens},
            "model_request_parameters": _parameters(request),
        }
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
        response.calls, used = _calls(self._model, whole), whole.usage
        response.input, response.output = used.input_tokens, used.output_tokens
        response.cached, response.written = used.cache_read_tokens, used.cache_write_tokens


def least_effort(name: str) -> str | None:
    """The lowest `reasoning_effort` that one of OpenAI's models takes, if it reasons at all."""
    from pydantic_ai.providers.openai import OpenAIProvider

    if (thinking := _settings(OpenAIProvider, name).get("thinking")) is None:
        return None
    return str(thinking or "none")


@dataclass(frozen=True, slots=True)
class _Call(ToolCall):
    """A call that knows the response it came in, whose reasoning its model wants back beside the result."""

    model: str = field(compare=False, repr=False)
    response: wire.ModelResponse = field(compare=False, repr=False)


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


def _calls(model: str, response: wire.ModelResponse) -> tuple[ToolCall, ...]:
    return tuple(
        _Call(part.tool_call_id, part.tool_name, _arguments(part), model, response) for part in response.tool_calls
    )


def _arguments(part: wire.ToolCallPart) -> dict[str, Any]:
    try:
        return part.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return {}  # The turn finds the arguments missing, and tells the model.


def _messages(model: str, request: Request) -> list[wire.ModelMessage]:
    provider = model.partition(":")[0]
    # Anthropic's breakpoint after the system prompt is a setting of the model's.
    breakpoints = {"openai": {1, request.stable}, "anthropic": {request.stable} - {1}}.get(provider, set())
    found: list[wire.ModelMessage] = []
    for index, line in enumerate(request.lines):
        line = line if provider in OWN_APIS else replace(line, text=markup.escaped(line.text))
        message: Any
        if line.role == "assistant":
            message = _response(model, line)
        else:
            message = wire.ModelRequest([_said(line, breakpoint=bool(request.stable) and index in breakpoints)])
        if found and type(found[-1]) is type(message):
            found[-1].parts = [*found[-1].parts, *message.parts]
        elif message.parts:
            found.append(message)
    return found


def _said(line: Line, *, breakpoint: bool) -> wire.ModelRequestPart:
    if line.role == "system":
        return wire.SystemPromptPart(line.text)
    if line.answers:
        return wire.ToolReturnPart(line.answers.name, line.text or "…", line.answers.id)
    # Leading, it marks what came before: the system prompt, which conversations share, or the stored history.
    return wire.UserPromptPart([wire.CachePoint(), line.text] if breakpoint else line.text)


def _response(model: str, line: Line) -> wire.ModelResponse:
    """The line's text and calls, within the response that they came in if this model gave it."""
    ours = (call.response for call in line.calls if isinstance(call, _Call) and call.model == model)
    response = next(ours, None) or wire.ModelResponse([])
    return replace(response, parts=list(_parts(response, line)))


def _parts(response: wire.ModelResponse, line: Line) -> Iterator[wire.ModelResponsePart]:
    words, waiting = line.text if line.text.strip() else "", list(line.calls)
    for part in response.parts:
        if isinstance(part, wire.ToolCallPart):
            if call := next((call for call in waiting if call.id == part.tool_call_id), None):
                waiting.remove(call)
                yield replace(cast(Any, part), args=dict(call.arguments))
        elif not (isinstance(part, wire.TextPart) and _is_answer(part)):
            yield part
        elif words:
            yield replace(part, content=words)
            words = ""
    yield from [wire.TextPart(words)] if words else []
    yield from (wire.ToolCallPart(call.name, dict(call.arguments), call.id) for call in waiting)


def _parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters))
        for tool in request.tools
    ]
    return ModelRequestParameters(function_tools=tools)
