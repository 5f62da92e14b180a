"""What Threadkeep asks of a model."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from threadkeep.core.conversation import Attachment, Usage


@dataclass(frozen=True, slots=True)
class ToolSchema:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Line:
    """One message of a prompt. An assistant's line may hold `calls`; a tool's line `answers` one of them."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    reasoning: str = ""
    """The `reasoning` of the completion that an assistant's line repeats."""
    photos: tuple[Attachment, ...] = ()
    """The pictures that a user's line shows, each a JPEG in its `data`."""


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt: one system line, then the user and the assistant in turn, then any tool calls with their results."""

    lines: tuple[Line, ...]
    max_tokens: int
    tools: tuple[ToolSchema, ...] = ()
    stable: int = 0
    """How many leading lines the next request will repeat: where a cache breakpoint belongs."""
    purpose: Literal["reply", "summary", "intent", "check", "assessment", "more", "photo"] = "reply"
    """With "more", the model has proposed a change, and may call for further ones. Its words are not streamed."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema to hold the answer to. A model that cannot be held to one is asked for it in words."""

    @property
    def schema_name(self) -> str:
        """The schema's title, in the characters that providers take for a name."""
        title = (self.schema or {}).get("title") or "answer"
        return re.sub(r"[^A-Za-z0-9_-]", "_", title)[:64]

    @property
    def has_photos(self) -> bool:
        return any(line.photos for line in self.lines)

    def without_photos(self) -> "Request":
        return replace(self, lines=tuple(replace(line, photos=()) for line in self.lines))

    def with_schema_in_words(self) -> "Request":
        """The same request, for a model that takes no schema."""
        last = self.lines[-1]
        asked = f"{last.text}\n\nAnswer with nothing but JSON that fits this schema: {json.dumps(self.schema)}"
        return replace(self, lines=(*self.lines[:-1], replace(last, text=asked)), schema=None)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    usage: Usage
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    """True when the text stopped at `max_tokens`."""
    reasoning: str = ""
    """What the provider wants back beside these calls. It is opaque: store it, and copy it to the assistant's line."""


def object_in(answer: str) -> dict[str, Any]:
    """The JSON object in an answer, or an empty one. A server that takes no schema may wrap it in other text."""
    try:
        return dict(json.JSONDecoder().raw_decode(answer, answer.index("{"))[0])
    except (ValueError, RecursionError):
        return {}


Ending = Literal["whole", "length", "refused", "cut"]


@dataclass(slots=True)
class Response:
    """What a provider's API has sent so far, before it is judged fit to be a `Completion`. Counts are of tokens."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    kept: object = None
    """What the provider wants back beside the calls, as JSON."""
    ending: Ending = "cut"
    input: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0


class Model(Protocol):
    """A language model. It makes one attempt: retries belong to the turn."""

    @property
    def name(self) -> str: ...

    @property
    def capable(self) -> bool:
        """Whether it can be trusted to call tools itself."""

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        """Answer the request, or raise a `ThreadkeepError` with a `model_` code.

        With `on_text`, pass it each piece of text as it arrives. What it raises ends the call and propagates.
        The completion's text is what stands: where it differs from the pieces, they are withdrawn.
        """


def sees(model: Model) -> bool:
    """Whether it may be shown photos. One that does not say so would ignore them, and make up what they show."""
    return getattr(model, "sees", False)


@dataclass
class Wrapper:
    """The base of a model that passes its requests on to another, and has that one's name and abilities."""

    model: Model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def capable(self) -> bool:
        return self.model.capable

    @property
    def sees(self) -> bool:
        return sees(self.model)
