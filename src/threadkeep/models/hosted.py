"""A model behind an HTTP API: OpenAI, Anthropic or a compatible server."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from threadkeep import telemetry
from threadkeep.conversation import Usage
from threadkeep.errors import ThreadkeepError
from threadkeep.models import markup, prices, tokens
from threadkeep.models.prices import FailedCall
from threadkeep.models.protocol import Completion, Request
from threadkeep.settings import Price

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

    from threadkeep.models.compatible import Dialect

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}
WARY_ANSWERS = 20
"""How many answers are held back until they are whole, after one that began with unmarked reasoning."""
_MAY_BEGIN_IN_THOUGHT = re.compile(r"think|reason|\br1\b|qwq|qwen-?3|glm|nemotron|minimax", re.IGNORECASE)


@dataclass
class HostedModel:
    name: str
    key: str | None = field(repr=False)
    timeout: float
    """Seconds for an answer. A stream may be silent for half of them, which leaves time for a second attempt."""
    url: str | None = field(default=None, repr=False)
    capable: bool = True
    price: Price | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.provider, _, self._model_name = self.name.partition(":")
        self._open = self.provider not in KEY_VARIABLES
        self._key_variable = KEY_VARIABLES.get(self.provider, "THREADKEEP_MODEL_KEY")
        self._url_variable = URL_VARIABLES.get(self.provider, "THREADKEEP_MODEL_URL")
        self._clients: tuple[Any, ...] = ()
        self._unbuilt: str | None = None
        self._dialect: Dialect | None = None
        self._wary_for = int(self._open and bool(_MAY_BEGIN_IN_THOUGHT.search(self._model_name)))

    @property
    def problem(self) -> str | None:
        return self._key_problem or self._unbuilt

    @property
    def _key_problem(self) -> str | None:
        if not self._open and not self.key:
            return f"{self._key_variable} is not set, so {self.name} cannot answer."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self._key_variable} holds a character that no key has; paste it again."
        return None

    async def load(self) -> None:
        """The SDKs and the price list take a second or two to import, which no turn should wait for."""

        def connect() -> tuple[Any, ...]:
            from threadkeep.models import failures, wire  # noqa: F401

            prices.cost(self.name, input=0, output=0)
            return wire.connect(self.provider, self._model_name, self.key or "none", self.url)

        if self._clients or self._unbuilt:
            return
        try:
            clients = await asyncio.to_thread(connect)
            self._clients = self._clients or clients
        except Exception as cause:  # Its message can quote an address, with a password in it.
            self._unbuilt = (
                f"The client for {self.name} cannot be set up ({type(cause).__name__}). Check {self._url_variable}, "
                "SSL_CERT_FILE and the proxy variables; a SOCKS proxy needs the socksio package."
            )
            telemetry.report(ThreadkeepError("model_not_found", hint=self._unbuilt), "model")

    async def close(self) -> None:
        if clients := self._clients:
            self._clients = ()
            await clients[0].client.close()

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if self._key_problem:
            raise FailedCall("model_key_rejected" if self.key else "model_key_missing", self._key_problem, Usage())
        await self.load()
        if self._unbuilt:
            raise FailedCall("model_not_found", self._unbuilt, Usage())
        # The listener runs outside the generator, so what it raises is never taken for the provider's failure.
        async with aclosing(self._answer(request, streamed=on_text is not None)) as answer:
            async for item in answer:
                if not isinstance(item, str):
                    response = item
                elif on_text and item:
                    on_text(item)
        return self._completion(request, response)

    async def _answer(self, request: Request, *, streamed: bool) -> AsyncGenerator["str | ModelResponse"]:
        """Any pieces of text as they come, then the whole response. A refused request is put in the server's terms."""
        from threadkeep.models import failures

        dialect = learnt = self._known_dialect()
        midway = False
        while True:
            try:
                async with aclosing(self._attempt(request, dialect, streamed=streamed)) as attempt:
                    async for item in attempt:
                        midway = True
                        yield item
            except failures.FAILURES as cause:
                error = failures.translate(cause, self.name, midway, key=self._key_variable, url=self._url_variable)
                if not dialect or midway or error.code != "model_bad_request":
                    raise error from None
                tried, dialect = dialect, dialect.after(failures.words(cause))
                if dialect != tried:
                    learnt = dialect
                elif request.schema:  # Servers refuse a schema in words of their own, and perhaps only this one.
                    dialect = dialect.without("response_format", "temperature")
                if dialect == tried:
                    raise error from None
            else:
                self._dialect = learnt
                return

    def _known_dialect(self) -> "Dialect | None":
        if not self._open:
            return None
        from threadkeep.models.compatible import Dialect

        return self._dialect or Dialect()

    async def _attempt(
        self, request: Request, dialect: "Dialect | None", *, streamed: bool
    ) -> AsyncGenerator["str | ModelResponse"]:
        from pydantic_ai import direct

        from threadkeep.models import wire

        client, prompt = self._clients[bool(dialect and dialect.responses)], wire.messages(self.name, request)
        settings = {"max_tokens": request.max_tokens, **self.options}
        if dialect:
            settings["extra_body"] = {**self.options.get("extra_body", {}), **dialect.body(request)}
        options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": wire.parameters(request)}
        silence = self.timeout / 2 if streamed else self.timeout
        pieces, answer = wire.Pieces(), markup.Answer(wary=self._wary_for > 0)
        try:
            async with asyncio.timeout(silence) as stall:
                if streamed:
                    async with direct.model_request_stream(client, prompt, **options) as stream:
                        async for event in stream:
                            stall.reschedule(asyncio.get_running_loop().time() + silence)
                            if text := pieces.text_of(event):
                                answer.wary &= not pieces.reasoned  # This server tells the reasoning apart itself.
                                yield answer.feed(text) if self._open else text
                        yield answer.feed("", last=True)
                        response = stream.get()
                else:
                    response = await direct.model_request(client, prompt, **options)
        except TimeoutError:
            hint = f"{self.name}: silent for {silence:g} s; see THREADKEEP_MODEL_TIMEOUT"
            raise FailedCall("model_timeout", hint, None) from None
        yield response

    def _completion(self, request: Request, response: "ModelResponse") -> Completion:
        from threadkeep.models import wire

        text, calls = wire.text(response), wire.calls(self.name, response)
        usage, truncated = self._usage(request, response), response.finish_reason == "length"
        if self._open:
            answer = markup.Answer.of(text)
            if truncated and self._wary_for > 1 and not (answer.ended_thought or response.thinking):
                answer = markup.Answer()  # The cap came before the closing tag, so all of it is reasoning.
            self._wary_for = WARY_ANSWERS if answer.began_in_thought else max(0, self._wary_for - 1)
            text = answer.text
        billed = usage if response.usage.output_tokens else None
        if response.finish_reason == "content_filter" or (response.provider_details or {}).get("refusal"):
            raise FailedCall("model_refused", self.name, billed)
        if not truncated and (response.finish_reason not in ("stop", "tool_call") or response.state == "incomplete"):
            raise FailedCall("model_cut_off", f"{self.name}: the answer ended midway", billed)
        if not text.strip() and not calls:
            cause = "it reasoned past memory.reply_tokens" if truncated else "the answer was empty"
            raise FailedCall("model_bad_request" if truncated else "model_cut_off", f"{self.name}: {cause}", billed)
        return Completion(text, usage, calls, truncated)

    def _usage(self, request: Request, response: "ModelResponse") -> Usage:
        used = response.usage
        input = used.input_tokens or tokens.count_request(request)
        said = [response.thinking or "", response.text or "", *(c.args_as_json_str() for c in response.tool_calls)]
        output = used.output_tokens or tokens.count("".join(said))
        cached, written = used.cache_read_tokens, used.cache_write_tokens
        cost = prices.cost(self.name, input=input, output=output, cached=cached, written=written, price=self.price)
        return Usage(input, cached, output, cost)
