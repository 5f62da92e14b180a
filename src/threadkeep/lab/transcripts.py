"""Reading a user's own transcripts: our export, or OpenAI-style `messages`, as JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from threadkeep.begin import MAX_IMPORTED_MESSAGES, PastMessage
from threadkeep.bot.definition import Text
from threadkeep.bot.mistakes import explain
from threadkeep.errors import ThreadkeepError
from threadkeep.lab.questions import Question

MAX_BYTES = 200_000_000
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant", "operator": "assistant"}
_LEFT_OUT = ("system", "developer", "tool", "function")


@dataclass(frozen=True)
class Transcript:
    name: str
    messages: Sequence[PastMessage]
    questions: Sequence[Question]


class _Row(BaseModel, coerce_numbers_to_str=True):
    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, data: Any) -> Any:
        return {key.strip().lower(): value for key, value in data.items()} if isinstance(data, dict) else data


class _Part(_Row):
    text: str = ""


def _role(role: Any) -> str:
    if (known := str(role).strip().lower()) not in (*_ROLES, *_LEFT_OUT):
        raise ValueError("should be user, assistant, system or tool")
    return known


class _Said(_Row):
    role: Annotated[str, BeforeValidator(_role)]
    content: str | list[_Part] | None = Field(None, validation_alias=AliasChoices("content", "text"))
    at: datetime | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _Asked(_Row):
    question: Text
    answer: Annotated[list[Text], BeforeValidator(lambda it: it if isinstance(it, list) else [it]), Field(min_length=1)]
    conversation: str | None = None


class _Line(_Row):
    id: str | None = None
    conversation: Any = None
    messages: list[_Said] = Field(max_length=MAX_IMPORTED_MESSAGES)
    questions: list[_Asked] = []


def read_transcripts(file: Path, questions: Path | None = None) -> list[Transcript]:
    """A question in the second file goes to the conversation that it names, or else to all that hold its answer."""
    shared = [_read(_Asked, questions, *line) for line in _lines(questions)] if questions else []
    transcripts = []
    for number, data in _lines(file):
        if isinstance(data, dict) and "threadkeep_export" in data:
            continue
        line = _read(_Line, file, number, {"messages": data} if isinstance(data, list) else data)
        name = str(line.conversation.get("id") if isinstance(line.conversation, dict) else line.id or f"line {number}")
        messages = [
            PastMessage.model_validate({"role": _ROLES[said.role], "text": said.text, "at": said.at})
            for said in line.messages
            if said.role in _ROLES and said.text.strip()
        ]
        text = "\n".join(message.text for message in messages).casefold() if shared else ""
        fitting = [
            asked
            for asked in shared
            if asked.conversation == name or (not asked.conversation and asked.answer[0].casefold() in text)
        ]
        if any(message.role == "user" for message in messages):
            own = [Question(asked.question, asked.answer) for asked in (*line.questions, *fitting)]
            transcripts.append(Transcript(name, messages, own))
    if not transcripts:
        raise ThreadkeepError("invalid_request", f"{file}: it holds no conversation with a message from a user")
    asked = {question.text for transcript in transcripts for question in transcript.questions}
    if stray := [each.question for each in shared if each.question not in asked]:
        raise ThreadkeepError("invalid_request", f"{questions}: no conversation fits the question {stray[0]!r}")
    return transcripts


def _lines(file: Path) -> Iterator[tuple[int, Any]]:
    if file.stat().st_size > MAX_BYTES:
        raise ThreadkeepError("too_large", f"{file}: larger than the limit of {MAX_BYTES:,} bytes")
    number = 0
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield number, json.loads(line)
    except UnicodeDecodeError:
        raise ThreadkeepError("invalid_request", f"{file}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too complex"
        message = f"{file}, line {number}: not JSON ({cause}); each line must be one whole object"
        raise ThreadkeepError("invalid_request", message) from None


def _read(shape: type[Any], file: Path, number: int, data: Any) -> Any:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        cause = explain(error, shape) if isinstance(data, dict) else "should be a JSON object"
        raise ThreadkeepError("invalid_request", f"{file}, line {number}: {cause}") from None
