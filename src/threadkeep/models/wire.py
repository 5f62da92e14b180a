"""Setting up each provider's client, and putting a request in pydantic-ai's terms."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as wire
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.providers import Provider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from threadkeep.models.protocol import Request

# Open models' servers read such a token in a message as the start of a real turn; a joiner inside it keeps it text.
_TEMPLATE_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


def connect(provider: str, name: str, key: str, url: str | None) -> Model:
    """The SDKs' own retries are off: they repeat what cannot succeed, and know nothing of the turn's deadline."""
    if provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # With a timeout of its own, the SDK does not refuse a plain request for a long output.
        anthropic = AsyncAnthropic(api_key=key, base_url=url, max_retries=0, timeout=3600)
        cached = _settings(AnthropicProvider, name) | AnthropicModelSettings(anthropic_cache_instructions=True)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic), settings=cached)

    from openai import AsyncOpenAI, omit
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    if provider == "openai":
        client = AsyncOpenAI(api_key=key, base_url=url, max_retries=0)
        private = _settings(OpenAIProvider, name) | OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client), settings=private)
    # The SDK reads these headers from the environment, where they are meant for OpenAI alone.
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    headers: dict[str, Any] = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), omit)
    headers["Authorization"] = f"Bearer {key}"
    client = AsyncOpenAI(api_key=key, base_url=url, max_retries=0, default_headers=headers)
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=True,
        openai_chat_supports_max_completion_tokens=False,
        openai_supports_strict_tool_definition=False,
    )
    return OpenAIChatModel(
        name, provider=OpenAIProvider(openai_client=client), profile=profile, settings=_settings(OpenAIProvider, None)
    )


def _settings(provider: type[Provider[Any]], name: str | None) -> Any:
    """Nothing is added to a prompt that was fitted to a budget, and thinking, which spends the output cap, is least."""
    settings = ModelSettings(framing_announcement="never")
    profile = provider.model_profile(name) if name else None
    if profile and profile.get("thinking_always_enabled"):
        settings["thinking"] = "low"
    elif profile and profile.get("thinking_enabled_by_default"):
        settings["thinking"] = False
    return settings


def text_of(event: wire.ModelResponseStreamEvent) -> str:
    if isinstance(event, wire.PartDeltaEvent) and isinstance(event.delta, wire.TextPartDelta):
        return event.delta.content_delta
    if isinstance(event, wire.PartStartEvent) and isinstance(event.part, wire.TextPart):
        return event.part.content
    return ""


def messages(provider: str, request: Request, signed: Mapping[str, wire.ToolCallPart]) -> list[wire.ModelMessage]:
    found: list[wire.ModelMessage] = []
    for part in _parts(provider, request):
        if isinstance(part, wire.ToolCallPart) and part.tool_call_id in signed:
            part = replace(signed[part.tool_call_id], tool_name=part.tool_name, args=part.args)
        kind: Any = wire.ModelResponse if isinstance(part, wire.TextPart | wire.ToolCallPart) else wire.ModelRequest
        if found and type(found[-1]) is kind:
            found[-1].parts = [*found[-1].parts, part]
        else:
            found.append(kind(parts=[part]))
    return found


def parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters))
        for tool in request.tools
    ]
    return ModelRequestParameters(function_tools=tools)


def _breakpoints(provider: str, request: Request) -> set[int]:
    """Anthropic's breakpoint after the system prompt is a setting of the model's."""
    return {"openai": {1, request.stable}, "anthropic": {request.stable} - {1}}.get(provider, set())


def _parts(provider: str, request: Request) -> Iterator[Any]:
    for index, line in enumerate(request.lines):
        text = line.text if provider in ("openai", "anthropic") else _TEMPLATE_TOKEN.sub("\\g<0>\u2060", line.text)
        if line.role == "system":
            yield wire.SystemPromptPart(text)
        elif line.answers:
            yield wire.ToolReturnPart(line.answers.name, text or "…", line.answers.id)
        elif line.role == "assistant":
            yield from [wire.TextPart(text)] if text else []
            yield from (wire.ToolCallPart(call.name, dict(call.arguments), call.id) for call in line.calls)
        elif request.stable and index in _breakpoints(provider, request):
            # Leading, it marks what came before: the system prompt, which conversations share, or the stored history.
            yield wire.UserPromptPart([wire.CachePoint(), text])
        else:
            yield wire.UserPromptPart(text)
