"""A model behind an HTTP API: OpenAI, Anthropic or a compatible server."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from threadkeep.conversation import Usage
from threadkeep.errors import ThreadkeepError
from threadkeep.models import prices, tokens
from threadkeep.models.protocol import Completion, Request, ToolCall
from threadkeep.settings import Price

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse, ToolCallPart

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


@dataclass
class HostedModel:
    name: str
    key: str | None = field(repr=False)
    stall_seconds: float
    """How long it may say nothing."""
    url: str | None = None
    capable: bool = True
    price: Price | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    _client: Any = field(default=None, init=False, repr=False)

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def problem(self) -> str | None:
        variable = KEY_VARIABLES.get(self.provider)
        return f"{variable} is not set, so {self.name} cannot answer." if variable and not self.key else None

    async def load(self) -> None:
        """The SDKs and the price list take a second or two to import, which no turn should wait for."""

        def connect() -> Any:
            from threadkeep.models import failures, wire  # noqa: F401

            prices.cost(self.name, input=0, output=0)
            return wire.connect(self.provider, self.name.partition(":")[2], self.key or "none", self.url)

        self._client = self._client or await asyncio.to_thread(connect)

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            await client.client.close()

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if self.problem:
            raise ThreadkeepError("model_key_missing", hint=self.problem)
        await self.load()
        from threadkeep.models import failures

        heard = False

        def hear(text: str) -> None:
            nonlocal heard
            heard = True
            assert on_text
            on_text(text)

        try:
            response = await self._respond(request, hear if on_text else None)
        except failures.FAILURES as cause:
            raise failures.translate(cause, self.name, midway=heard) from None
        except TimeoutError:
            raise ThreadkeepError("model_timeout", hint=f"{self.name}: silent for {self.stall_seconds:g} s") from None
        return self._completion(request, response)

    async def _respond(self, request: Request, hear: Callable[[str], None] | None) -> "ModelResponse":
        from pydantic_ai import direct, messages

        from threadkeep.models import wire

        settings: Any = {"max_tokens": request.max_tokens, **self.options}
        prompt, parameters = wire.messages(self.provider, request), wire.parameters(request)
        async with asyncio.timeout(self.stall_seconds) as stall:
            if not hear:
                return await direct.model_request(
                    self._client, prompt, model_settings=settings, model_request_parameters=parameters
                )
            async with direct.model_request_stream(
                self._client, prompt, model_settings=settings, model_request_parameters=parameters
            ) as stream:
                async for event in stream:
                    stall.reschedule(asyncio.get_running_loop().time() + self.stall_seconds)
                    match event:
                        case messages.PartStartEvent(part=messages.TextPart(content=text)) if text:
                            hear(text)
                        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)) if text:
                            hear(text)
                return stream.get()

    def _completion(self, request: Request, response: "ModelResponse") -> Completion:
        text, truncated = response.text or "", response.finish_reason == "length"
        calls = tuple(ToolCall(part.tool_call_id, part.tool_name, _arguments(part)) for part in response.tool_calls)
        if response.finish_reason == "content_filter" or (response.provider_details or {}).get("refusal"):
            raise ThreadkeepError("model_refused", hint=self.name)
        if response.finish_reason == "error" or (response.state == "incomplete" and not truncated):
            raise ThreadkeepError("model_cut_off", hint=f"{self.name}: the answer ended midway")
        if not text.strip() and not calls:
            cause = "it reasoned past memory.reply_tokens" if truncated else "the answer was empty"
            raise ThreadkeepError("model_bad_request" if truncated else "model_cut_off", hint=f"{self.name}: {cause}")
        used = response.usage
        input, output = used.input_tokens or tokens.count_request(request), used.output_tokens or tokens.count(text)
        cached, written = used.cache_read_tokens, used.cache_write_tokens
        cost = prices.cost(self.name, input=input, output=output, cached=cached, written=written, price=self.price)
        return Completion(text, Usage(input, cached, output, cost), calls, truncated)


def _arguments(part: "ToolCallPart") -> dict[str, Any]:
    try:
        return part.args_as_dict()
    except (ValueError, AssertionError):
        return {}  # The turn finds the arguments missing, and tells the model.
