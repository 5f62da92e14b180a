"""Keeping what a model answered in a test, so that the test can be played again without the model."""

import difflib
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from threadkeep.bot.validation import explain
from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import Completion, Request, ToolCall, Wrapper

MAX_BYTES = 100_000_000
DIFFERENCES_SHOWN = 20
_AGAIN = "record it again with --record"

Role = Literal["main", "fast", "customer"]


class Exchange(BaseModel):
    role: Role
    prompt: list[str]
    """The keys of its parts in `Recording.parts`."""
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    pieces: list[str] = []
    """The text as it was streamed, since the guard may stop a model midway."""
    stopped: bool = False


class Run(BaseModel):
    now: datetime
    """When it was played. A test that has no clock of its own is replayed at this time."""
    exchanges: list[Exchange] = []


class Recorded(BaseModel):
    name: str
    capable: bool


class Recording(BaseModel):
    """All the runs of one test. Each part of a prompt is kept once, however many prompts repeat it."""

    threadkeep_recording: Literal[1]
    models: dict[Role, Recorded]
    runs: list[Run] = Field(min_length=1)
    parts: dict[str, str] = {}

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(".tmp")
        draft.write_text(json.dumps(self.model_dump(mode="json", exclude_defaults=True), indent=1) + "\n", "utf-8")
        draft.replace(file)


def file_for(tests: Path, file: Path, name: str) -> Path:
    """The digest keeps apart the names that differ only in letter case or punctuation."""
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:60]
    return tests / "recordings" / file.relative_to(tests).with_suffix("") / f"{words}-{_key(name)[:6]}.json".lstrip("-")


def read_recording(file: Path) -> Recording:
    if not file.is_file():
        raise ThreadkeepError("invalid_setup", f"there is no recording at {file}; make one with --record")
    if file.stat().st_size > MAX_BYTES:
        raise ThreadkeepError("too_large", f"{file}: larger than the limit of {MAX_BYTES:,} bytes")
    try:
        recording = Recording.model_validate_json(file.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise ThreadkeepError("invalid_setup", f"{file} is damaged ({explain(error, Recording)}); {_AGAIN}") from None
    used = {key for run in recording.runs for exchange in run.exchanges for key in exchange.prompt}
    if used - recording.parts.keys() or {"main", "fast"} - recording.models.keys():
        raise ThreadkeepError("invalid_setup", f"{file} is damaged (a part of it is missing); {_AGAIN}")
    return recording


@dataclass
class Recorder(Wrapper):
    """A model whose answers are added to the last run of a recording."""

    role: Role
    recording: Recording

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        parts = _parts(request)
        exchange = Exchange(role=self.role, prompt=list(map(_key, parts)))

        def keep() -> None:
            self.recording.parts.update(zip(exchange.prompt, parts, strict=True))
            self.recording.runs[-1].exchanges.append(exchange)

        def hear(piece: str) -> None:
            assert on_text
            exchange.pieces.append(piece)
            try:
                on_text(piece)
            except Exception:
                exchange.stopped = True
                keep()
                raise

        answer = await self.model.complete(request, hear if on_text else None)
        exchange.text = answer.text
        exchange.truncated = answer.truncated
        exchange.calls = tuple(ToolCall(call.id, call.name, call.arguments) for call in answer.calls)
        keep()
        return answer


@dataclass
class Player:
    """A model that gives the recorded answer to each prompt, once, and never guesses at a prompt that has changed."""

    recording: Recording
    run: Run
    role: Role
    _left: list[Exchange] = field(init=False)

    def __post_init__(self) -> None:
        self._left = [each for each in self.run.exchanges if each.role == self.role]

    @property
    def name(self) -> str:
        return self.recording.models.get(self.role, self.recording.models["main"]).name

    @property
    def capable(self) -> bool:
        return self.recording.models.get(self.role, self.recording.models["main"]).capable

    @property
    def sees(self) -> bool:
        return any(self.recording.parts[each.prompt[0]].startswith("[photo]") for each in self.run.exchanges)

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        parts = _parts(request)
        keys = list(map(_key, parts))
        exchange = next((each for each in self._left if each.prompt == keys), None)
        if not exchange:
            raise self._changed(parts)
        self._left.remove(exchange)
        for piece in exchange.pieces or [exchange.text]:
            if on_text and piece:
                on_text(piece)
        if exchange.stopped:
            raise _stale(f"the guard no longer stops a reply that it stopped in the recording; {_AGAIN}")
        return Completion(exchange.text, Usage(), exchange.calls, exchange.truncated)

    def _changed(self, parts: Sequence[str]) -> ThreadkeepError:
        whose = {"main": "the bot's", "fast": "the checker's or summariser's", "customer": "the customer's"}[self.role]
        if not self._left:
            return _stale(f"{whose} model is asked more often than in the recording; {_AGAIN}")
        recorded = [self.recording.parts[key] for key in self._left[0].prompt]
        before, after = ("\n".join(each).splitlines() for each in (recorded, parts))
        lines = [line for line in list(difflib.unified_diff(before, after, n=0))[2:] if not line.startswith("@@")]
        more = [f"and {len(lines) - DIFFERENCES_SHOWN} more lines"] * (len(lines) > DIFFERENCES_SHOWN)
        heading = f"{whose} prompt has changed since it was recorded; if that is intended, {_AGAIN}"
        return _stale("\n    ".join((heading, *lines[:DIFFERENCES_SHOWN], *more)))


def _stale(message: str) -> ThreadkeepError:
    """It is no model's error, so no reader carries on without the model."""
    return ThreadkeepError("invalid_setup", message, hint="the recording no longer fits")


def _parts(request: Request) -> list[str]:
    """All that a provider is sent, as text. A call's id is left out, since it is only the provider's own."""
    parts = [f"[{request.purpose}] at most {request.max_tokens} tokens"]
    parts += [f"[tool {tool.name}] {tool.description}\n{_json(tool.parameters)}" for tool in request.tools]
    for line in request.lines:
        calls = "".join(f"\n{call.name} {_json(call.arguments)}" for call in line.calls)
        photos = "".join(f"\n(a picture of {photo.name})" for photo in line.photos)
        parts.append(f"[{line.role}] {line.text}{calls}{photos}")
    return parts + ([f"[schema] {_json(request.schema)}"] if request.schema else [])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
