"""Setting up each provider's client, and translating requests and responses to and from pydantic-ai's terms."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import messages as wire
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.providers import Provider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from threadkeep.models import markup
from threadkeep.models.protocol import Line, Request, ToolCall

OWN_APIS = ("openai", "anthropic")


@dataclass(frozen=True, slots=True)
class _Call(ToolCall):
    """A call that knows the response it came in, whose reasoning its model wants back beside the result."""

    model: str = field(compare=False, repr=False)
    response: wire.ModelResponse = field(compare=False, repr=False)


def connect(provider: str, name: str, key: str, url: str | None) -> tuple[Model, Model]:
    """The model, and the same one through the Responses API, for a compatible server that asks for that.

    The SDKs' own retries are off: they repeat what cannot succeed, and know nothing of the turn's deadline.
    """
    if provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # With a timeout of its own, the SDK does not refuse a plain request for a long output.
        anthropic = AsyncAnthropic(api_key=key, base_url=url, max_retries=0, timeout=3600)
        cached = _settings(AnthropicProvider, name) | AnthropicModelSettings(anthropic_cache_instructions=True)
        claude = AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic), settings=cached)
        return claude, claude

    from openai import AsyncOpenAI, DefaultAsyncHttpxClient, omit
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    from threadkeep.models.compatible import ChatModel

    headers: dict[str, Any] = {}
    if provider != "openai":  # The SDK reads these headers from the environment, where they are meant for OpenAI.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), omit)
        headers["Authorization"] = f"Bearer {key}"
    no_proxy = DefaultAsyncHttpxClient(trust_env=False) if provider == "local" else None
    client = AsyncOpenAI(api_key=key, base_url=url, max_retries=0, default_headers=headers, http_client=no_proxy)
    server, settings = OpenAIProvider(openai_client=client), _settings(OpenAIProvider, name)
    private = settings | OpenAIResponsesModelSettings(openai_store=False)
    responses = OpenAIResponsesModel(name, provider=server, settings=private)
    if provider == "openai":
        return responses, responses
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=True,
        openai_chat_supports_max_completion_tokens=False,
        openai_supports_strict_tool_definition=False,
        openai_chat_function_tools_require_reasoning_off=False,  # A gateway may manage it; the server will say.
        thinking_tags=("<\0>", "</\0>"),  # None: `markup` reads the tags, and knows those that are left open.
    )
    return ChatModel(name, provider=server, profile=profile, settings=settings), responses


def _settings(provider: type[Provider[Any]], name: str) -> Any:
    """Nothing is added to a prompt that was fitted to a budget, and thinking, which spends the output cap, is least."""
    settings = ModelSettings(framing_announcement="never")
    profile = provider.model_profile(name) or {}
    if profile.get("thinking_always_enabled"):
        settings["thinking"] = "low"
    elif profile.get("thinking_enabled_by_default"):
        settings["thinking"] = False
    return settings


class Pieces:
    """Picks the answer's text out of a stream's events."""

    def __init__(self) -> None:
        self._parts: set[int] = set()
        self.reasoned = False

    def text_of(self, event: wire.ModelResponseStreamEvent) -> str:
        if isinstance(event, wire.PartStartEvent):
            self.reasoned |= isinstance(event.part, wire.ThinkingPart)
            if isinstance(event.part, wire.TextPart) and _is_answer(event.part):
                gap = "\n\n" if self._parts else ""
                self._parts.add(event.index)
                return gap + event.part.content
        elif isinstance(event, wire.PartDeltaEvent) and isinstance(event.delta, wire.TextPartDelta):
            return event.delta.content_delta if event.index in self._parts else ""
        return ""


def text(response: wire.ModelResponse) -> str:
    return "\n\n".join(part.content for part in response.parts if isinstance(part, wire.TextPart) and _is_answer(part))


def _is_answer(part: wire.TextPart) -> bool:
    """OpenAI's models also write commentary, on what they are about to do."""
    return (part.provider_details or {}).get("phase") != "commentary"


def calls(model: str, response: wire.ModelResponse) -> tuple[ToolCall, ...]:
    return tuple(
        _Call(part.tool_call_id, part.tool_name, _arguments(part), model, response) for part in response.tool_calls
    )


def _arguments(part: wire.ToolCallPart) -> dict[str, Any]:
    try:
        return part.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return {}  # The turn finds the arguments missing, and tells the model.


def messages(model: str, request: Request) -> list[wire.ModelMessage]:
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


def parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters))
        for tool in request.tools
    ]
    return ModelRequestParameters(function_tools=tools)
