"""The JSON of Chat Completions, as far as a bot has a use for it."""

import base64
import contextlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, field_validator

from threadkeep.conversations.begin import PastMessage
from threadkeep.core.conversation import Conversation, Usage
from threadkeep.core.errors import ThreadkeepError

Json = dict[str, Any]

OPEN_WEBUI_PROMPT = "### Task:"
ENDS_WRONGLY = "should end with a message of the user's, or with a reply that the bot gave"
_ONLY_INLINE = "a picture or a file must be inline, as data:TYPE;base64,DATA, since a bot fetches no address"
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def _only(*harmless: object) -> AfterValidator:
    """Refuse an option that would change the answer's form, since to ignore it would mislead the caller."""

    def check(value: object) -> object:
        if value is not None and value not in harmless:
            raise ValueError("is not supported: a bot gives one reply, in plain text, and calls only its own tools")
        return value

    return AfterValidator(check)


class Inline(BaseModel):
    """A picture or a file in a message, as a `data:` URL. Any other address is never fetched."""

    url: str = Field("", validation_alias=AliasChoices("url", "file_data"))
    filename: str = ""

    def decoded(self) -> bytes:
        heading, _, data = self.url.partition(",")
        with contextlib.suppress(ValueError):
            if heading.startswith("data:") and heading.endswith(";base64"):
                return base64.b64decode(data)
        raise ThreadkeepError("invalid_request", _ONLY_INLINE)


class Said(PastMessage):
    files: Sequence[Inline] = ()


class Part(BaseModel):
    type: str = Field(max_length=100)
    text: str = ""
    inline: Inline | None = Field(None, validation_alias=AliasChoices("image_url", "file"))

    @field_validator("inline", mode="before")
    @classmethod
    def _from_a_bare_url(cls, given: object) -> object:
        return {"url": given} if isinstance(given, str) else given


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""

    @property
    def files(self) -> list[Inline]:
        parts = self.content if isinstance(self.content, list) and self.role == "user" else ()
        return [part.inline for part in parts if part.inline and part.inline.url.startswith("data:")]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Any other field, such as `temperature` or `tools`, is ignored."""

    model: str = ""
    messages: list[ChatMessage] = Field(fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: Any = Field(None, description="With the owner's key: the user to act for.")
    safety_identifier: str | None = Field(None, description="The same as `user`.")
    n: Annotated[Any, _only(1)] = None
    logprobs: Annotated[Any, _only(False)] = None
    modalities: Annotated[Any, _only(["text"])] = None
    response_format: Annotated[Any, _only({"type": "text"})] = None
    tool_choice: Annotated[Any, _only("auto", "none")] = None
    function_call: Annotated[Any, _only("auto", "none")] = None

    @field_validator("messages")
    @classmethod
    def _ends_with_text(cls, messages: list[ChatMessage]) -> list[ChatMessage]:
        messages = [each for each in messages if each.role not in ("system", "developer")]
        if messages and messages[-1].role == "assistant" and not messages[-1].text.strip():
            messages.pop()  # The user stopped the reply before it came, and now asks for it again.
        if not messages or messages[-1].role not in ("user", "assistant"):
            raise ValueError(ENDS_WRONGLY)
        content = messages[-1].content
        for part in content if isinstance(content, list) else ():
            if part.type not in ("text", "image_url", "file"):
                raise ValueError(f"content of the type '{part.type}' is not supported: send text, a picture or a file")
            if part.type != "text" and not (part.inline and re.match(r"data:[^,]*;base64,", part.inline.url)):
                raise ValueError(_ONLY_INLINE)
        if not (messages[-1].text.strip() or messages[-1].files):
            raise ValueError("the last message is empty")
        return messages

    @property
    def said(self) -> list[Said]:
        """What the user and the assistant have said. A client's instructions and tool results are left out."""
        return [
            Said(role=each.role, text=_unwrapped(each.text)[0], files=each.files)
            for each in self.messages
            if (each.role == "user" or each.role == "assistant") and (each.text.strip() or each.files)
        ]

    @property
    def excerpts(self) -> str:
        """What came with the last message from a file that the user has uploaded."""
        return _unwrapped(self.messages[-1].text)[1]

    @property
    def named_user(self) -> str | None:
        return self.safety_identifier or (self.user if isinstance(self.user, str) else None) or None


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage = Usage()
    conversation: Conversation | None = None


@dataclass(frozen=True)
class Completion:
    """One response, to be sent whole or in chunks."""

    model: str
    id: str = field(default_factory=lambda: f"chatcmpl-{secrets.token_hex(12)}")
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, answer: Answer) -> Json:
        message = {"role": "assistant", "content": answer.text, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return self._object("chat.completion", [choice]) | {"usage": _usage(answer.usage)} | _ours(answer)

    def first_chunk(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def last_chunks(self, answer: Answer, *, with_usage: bool) -> list[Json]:
        chunks = [self._chunk({"content": answer.text}), self._chunk({}, "stop") | _ours(answer)]
        return chunks + [self._object("chat.completion.chunk", []) | {"usage": _usage(answer.usage)}] * with_usage

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return self._object("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _object(self, kind: str, choices: list[Json]) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.model, "choices": choices}


def error_body(error: ThreadkeepError, param: str | None = None) -> Json:
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "server_error")
    return {"error": {"message": error.message, "type": kind, "param": param, "code": error.code}}


def _unwrapped(text: str) -> tuple[str, str]:
    """The user's own words, and any excerpts of an uploaded file that Open WebUI has put before them.

    It does so for every later message of that chat too, and sends each of them bare once it is history.
    """
    prompt, _, rest = text.partition("\n<context>")
    excerpts, end, words = rest.rpartition("</context>")
    if not (end and prompt.lstrip().startswith(OPEN_WEBUI_PROMPT)) or "<chat_history>" in prompt:
        return text, ""
    before, tag, after = words.partition("</user_query>")  # Older versions quote the question first.
    own = (after.strip() or before.replace("<user_query>", "", 1)) if tag else words
    return (own.strip(), excerpts.strip()) if own.strip() else (text, "")


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }


def _ours(answer: Answer) -> Json:
    it = answer.conversation
    return {"threadkeep": {"conversation": it.id, "status": it.status}} if it else {}
