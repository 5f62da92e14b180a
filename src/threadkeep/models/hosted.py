"""A model behind an HTTP API: OpenAI, Anthropic or a compatible server."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from threadkeep.conversation import Usage
from threadkeep.errors import ThreadkeepError
from threadkeep.models import prices, tokens
from threadkeep.models.protocol import Completion, Request, ToolCall
from threadkeep.settings import Price

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse, ToolCallPart

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}
REMEMBERED_CALLS = 1000


@dataclass
class HostedModel:
    name: str
    key: str | None = field(repr=False)
    timeout: float
    """Seconds for an answer. A stream may be silent for half of them, which leaves time for a second attempt."""
    url: str | None = None
    capable: bool = True
    price: Price | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    _client: Any = field(default=None, init=False, repr=False)
    _signed: dict[str, "ToolCallPart"] = field(default_factory=dict, init=False, repr=False)
    """Recent calls that came with a signature, which Gemini wants back beside their results."""

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def problem(self) -> str | None:
        if self.provider in KEY_VARIABLES and not self.key:
            return f"{self._key_variable} is not set, so {self.name} cannot answer."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self._key_variable} holds a character that no key has; paste it again."
        return None

    @property
    def _key_variable(self) -> str:
        return KEY_VARIABLES.get(self.provider, "THREADKEEP_MODEL_KEY")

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
            raise ThreadkeepError("model_key_rejected" if self.key else "model_key_missing", hint=self.problem)
        await self.load()
        # The listener runs outside the generator, so what it raises is never taken for the provider's failure.
        async with aclosing(self._answer(request, streamed=on_text is not None)) as answer:
            async for item in answer:
                if not isinstance(item, str):
                    response = item
                elif on_text:
                    on_text(item)
        return self._completion(request, response)

    async def _answer(self, request: Request, *, streamed: bool) -> AsyncGenerator["str | ModelResponse"]:
        """Any pieces of text as they come, then the whole response."""
        from pydantic_ai import direct

        from threadkeep.models import failures, wire

        prompt = wire.messages(self.provider, request, self._signed)
        options: dict[str, Any] = {
            "model_settings": {"max_tokens": request.max_tokens, **self.options},
            "model_request_parameters": wire.parameters(request),
        }
        loop, midway = asyncio.get_running_loop(), False
        silence = self.timeout / 2 if streamed else self.timeout
        try:
            async with asyncio.timeout(silence) as stall:
                if streamed:
                    async with direct.model_request_stream(self._client, prompt, **options) as stream:
                        async for event in stream:
                            stall.reschedule(loop.time() + silence)
                            if text := wire.text_of(event):
                                midway = True
                                yield text
                        response = stream.get()
                else:
                    response = await direct.model_request(self._client, prompt, **options)
        except failures.FAILURES as cause:
            url = URL_VARIABLES.get(self.provider, "THREADKEEP_MODEL_URL")
            raise failures.translate(cause, self.name, midway=midway, key=self._key_variable, url=url) from None
        except TimeoutError:
            hint = f"{self.name}: silent for {silence:g} s; see THREADKEEP_MODEL_TIMEOUT"
            raise ThreadkeepError("model_timeout", hint=hint) from None
        self._remember_signatures(response)
        yield response

    def _remember_signatures(self, response: "ModelResponse") -> None:
        for part in response.tool_calls:
            if part.provider_details and "extra_content" in part.provider_details:
                self._signed[part.tool_call_id] = replace(part, args=None)
        while len(self._signed) > REMEMBERED_CALLS:
            del self._signed[next(iter(self._signed))]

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
        return part.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return {}  # The turn finds the arguments missing, and tells the model.
