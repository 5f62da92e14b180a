"""A model behind an HTTP API: OpenAI, Anthropic or a compatible server."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from threadkeep.core import telemetry
from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Price
from threadkeep.models import failures, markup, prices, reasoning, tokens
from threadkeep.models.compatible import ChatCompletions, Dialect
from threadkeep.models.failures import FailedCall
from threadkeep.models.protocol import Completion, Line, Request, Response
from threadkeep.models.written_calls import BeforeJson, take_calls

if TYPE_CHECKING:
    from threadkeep.models.wire import Sdk

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}
_PROBE = Request((Line("user", "Reply with the word OK."),), max_tokens=256)
_NAMED_LIKE_OPENAIS = re.compile(r"gpt-\d|o\d")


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
    """More parameters for a compatible server."""
    sees = True
    """If it cannot, its server refuses each photo, which costs nothing."""

    def __post_init__(self) -> None:
        self.provider, _, self._model_name = self.name.partition(":")
        self._is_compatible = self.provider not in KEY_VARIABLES
        self._key_variable = KEY_VARIABLES.get(self.provider, "THREADKEEP_MODEL_KEY")
        self._url_variable = URL_VARIABLES.get(self.provider, "THREADKEEP_MODEL_URL")
        self._chat: ChatCompletions | None = None
        self._sdk: Sdk | None = None
        self._unbuilt: str | None = None
        self._dialect = Dialect.guessed(self._model_name)
        self._begins_in_thought = None if self.provider == "compatible" else False
        """Whether its answers begin with reasoning that only a closing tag marks. None until an answer has shown it."""

    @property
    def problem(self) -> str | None:
        return self._key_problem or self._unbuilt

    @property
    def _key_problem(self) -> str | None:
        if not self._is_compatible and not self.key:
            return f"{self._key_variable} is not set, so {self.name} cannot answer."
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            return f"{self._key_variable} holds a character that no key has; paste it again."
        return None

    async def load(self) -> None:
        """Set up the client ahead of the first turn. The SDKs and the price list take a second or two to import."""
        if self._chat or self._sdk or self._unbuilt:
            return
        try:
            if self._is_compatible:
                chat = await asyncio.to_thread(self._new_chat)
                self._chat = self._chat or chat
            else:
                await self._loaded_sdk()
        except Exception as cause:  # Its message can quote an address, with a password in it.
            self._unbuilt = (
                f"The client for {self.name} cannot be set up ({type(cause).__name__}). Check {self._url_variable}, "
                "SSL_CERT_FILE and the proxy variables; a SOCKS proxy needs the socksio package."
            )
            telemetry.report(ThreadkeepError("model_not_found", hint=self._unbuilt), "model")

    async def close(self) -> None:
        chat, sdk, self._chat, self._sdk = self._chat, self._sdk, None, None
        if chat:
            await chat.close()
        if sdk:
            await sdk.close()

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if self._key_problem:
            raise FailedCall("model_key_rejected" if self.key else "model_key_missing", self._key_problem, Usage())
        await self.load()
        if self._unbuilt:
            raise FailedCall("model_not_found", self._unbuilt, Usage())
        heard = ""
        # The listener runs outside the generator, so what it raises is never taken for the provider's failure.
        async with aclosing(self._answer(request, streamed=on_text is not None)) as answer:
            async for item in answer:
                if not isinstance(item, str):
                    response = item
                elif on_text and item:
                    heard += item
                    on_text(item)
        usage = self._usage(request, response)
        if self._is_compatible:
            await self._take_out_markup(request, response)
        completion = self._completion(request, response, usage)
        if on_text and completion.text.startswith(heard) and completion.text != heard:
            on_text(completion.text.removeprefix(heard))  # What was held back has proved to be the answer.
        return completion

    def _new_chat(self) -> ChatCompletions:
        options = dict(self.options)
        if _NAMED_LIKE_OPENAIS.match(self._model_name):
            from threadkeep.models.wire import least_effort

            effort = least_effort(self._model_name)
            if effort:
                options["reasoning_effort"] = effort
        return ChatCompletions(self.name, self.key or "none", self.url or "", options)

    async def _loaded_sdk(self) -> "Sdk":
        def connect() -> "Sdk":
            from threadkeep.models.wire import Sdk

            prices.cost(self.name, input=0, output=0)
            return Sdk(self.name, self.key or "none", self.url)

        sdk = self._sdk or await asyncio.to_thread(connect)
        self._sdk = self._sdk or sdk
        return self._sdk

    async def _answer(self, request: Request, *, streamed: bool) -> AsyncGenerator[str | Response]:
        """Any pieces of text as they come, then the whole response. A refused request is put in the server's terms."""
        dialect = learnt = self._dialect
        midway = False
        while True:
            try:
                async with aclosing(self._attempt(request, dialect, streamed=streamed)) as attempt:
                    async for item in attempt:
                        midway = True
                        yield item
            except failures.ProviderError as cause:
                error = failures.translate(cause, self.name, midway, key=self._key_variable, url=self._url_variable)
                if not self._is_compatible or dialect.responses or midway or error.code != "model_bad_request":
                    raise error from None
                tried, dialect = dialect, dialect.after(cause.words)
                if dialect != tried:
                    learnt = dialect
                elif request.schema:  # Servers refuse a schema in words of their own, and perhaps only this one.
                    dialect = dialect.without("response_format", "temperature")
                if dialect == tried:
                    raise error from None
            else:
                self._dialect = learnt
                return

    async def _attempt(self, request: Request, dialect: Dialect, *, streamed: bool) -> AsyncGenerator[str | Response]:
        response = Response()
        answer = markup.VisibleText(wary=self._begins_in_thought is not False)
        prose = BeforeJson()
        may_write_calls = self._is_compatible and bool(request.tools)
        if self._chat and not dialect.responses:
            events = self._chat.ask(request, response, dialect, streamed=streamed)
        else:
            events = (await self._loaded_sdk()).ask(request, response, streamed=streamed)
        silence, clock = self.timeout / 2 if streamed else self.timeout, asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(silence) as stall, aclosing(events):
                async for text in events:
                    stall.reschedule(clock() + silence)
                    if text:
                        answer.wary &= not response.reasoning  # This server tells the reasoning apart itself.
                        text = answer.feed(text) if self._is_compatible else text
                        yield prose.feed(text) if may_write_calls else text
        except TimeoutError:
            hint = f"{self.name}: silent for {silence:g} s; see THREADKEEP_MODEL_TIMEOUT"
            raise FailedCall("model_timeout", hint, None) from None
        yield response

    async def _take_out_markup(self, request: Request, response: Response) -> None:
        """Leave only the answer in an open model's text, and learn whether its answers begin with reasoning."""
        answer = markup.VisibleText.of(response.text)
        response.text = answer.text
        is_unmarked = not (answer.ended_thought or response.reasoning or request.schema)
        if answer.began_in_thought:
            self._begins_in_thought = True
        elif response.ending == "length" and is_unmarked:
            if self._begins_in_thought is None and request is not _PROBE:
                with suppress(FailedCall):  # A short answer tells what this one, which was cut short, cannot.
                    await self.complete(_PROBE)
            if self._begins_in_thought is not False:
                response.text = ""
        elif response.calls:
            if self._begins_in_thought and is_unmarked:  # It made the calls without ending its reasoning.
                response.text = ""
        elif self._begins_in_thought is None and response.ending == "whole" and answer.text and not request.schema:
            self._begins_in_thought = False
        if request.tools:
            response.text, written = take_calls(response.text, [tool.name for tool in request.tools])
            response.calls = response.calls or written

    def _completion(self, request: Request, response: Response, usage: Usage) -> Completion:
        text, truncated = response.text, response.ending == "length"
        billed = usage if response.output else None
        if response.ending == "refused":
            raise FailedCall("model_refused", self.name, billed)
        if response.ending == "cut":
            raise FailedCall("model_cut_off", f"{self.name}: the answer ended midway", billed)
        if not text.strip() and not response.calls:
            cause = "it reasoned past memory.reply_tokens" if truncated else "the answer was empty"
            raise FailedCall("model_bad_request" if truncated else "model_cut_off", f"{self.name}: {cause}", billed)
        kept = reasoning.seal(self.name, request, response.kept) if response.calls else ""
        return Completion(text, usage, response.calls, truncated, kept)

    def _usage(self, request: Request, response: Response) -> Usage:
        input, cached = response.input or tokens.count_request(request), response.cached
        said = [response.reasoning, response.text, *(json.dumps(dict(call.arguments)) for call in response.calls)]
        output = response.output or tokens.count("".join(said))
        cost = prices.cost(
            self.name, input=input, output=output, cached=cached, written=response.written, price=self.price
        )
        return Usage(input, cached, output, cost)
