"""Setting up each provider's client, and putting a request in pydantic-ai's terms."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_ai import messages as wire
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from threadkeep.models.protocol import Request

# Open models' servers read such a token in a message as the start of a real turn; a joiner inside it keeps it text.
_TEMPLATE_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


def connect(provider: str, name: str, key: str, url: str | None) -> Model:
    """The SDKs' own retries are off: they repeat what cannot succeed, and know nothing of the turn's deadline."""
    if provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # With a timeout of its own, the SDK does not refuse a plain request for a long output.
        anthropic = AsyncAnthropic(api_key=key, max_retries=0, timeout=3600)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=anthropic))

    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=key, base_url=url, max_retries=0)
    if provider == "openai":
        private = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client), settings=private)
    client.organization = client.project = None  # Read from the environment, and meant for OpenAI alone.
    profile = OpenAIModelProfile(
        openai_chat_streaming_requires_finish_reason=True,
        openai_chat_supports_max_completion_tokens=False,
        openai_supports_strict_tool_definition=False,
    )
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client), profile=profile)


def messages(provider: str, request: Request) -> list[wire.ModelMessage]:
    found: list[wire.ModelMessage] = []
    for part in _parts(provider, request):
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
        elif provider == "anthropic" and index == request.stable > 1:
            yield wire.UserPromptPart([wire.CachePoint(), text])  # Leading, it marks the end of the reply before.
        elif provider == "openai" and index == request.stable - 2:
            yield wire.UserPromptPart([text, wire.CachePoint()])  # OpenAI takes a breakpoint on input text only.
        else:
            yield wire.UserPromptPart(text)
