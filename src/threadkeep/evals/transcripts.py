"""Reading a user's own transcripts: our export, or OpenAI-style `messages`, as JSON Lines."""

import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from threadkeep.bot.definition import Text
from threadkeep.bot.validation import did_you_mean, explain
from threadkeep.conversations.begin import MAX_IMPORTED_MESSAGES, PastMessage
from threadkeep.core.conversation import ToolRun, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.traffic import PastChat, PastTurn, Question, round_of, size_of, stored_chat
from threadkeep.models.tokens import count
from threadkeep.search.terms import mentions
from threadkeep.stores.transfer import Entry

Shape = TypeVar("Shape", bound=BaseModel)

MAX_BYTES = 200_000_000
_RECORDS = ("trace", "prompt")
COMMON_IN_MESSAGES = 4
"""An answer that this many messages hold says little about what was kept."""
_ROLES = {"human": "user", "ai": "assistant", "operator": "assistant", "function": "tool", "developer": "system"}


class _Row(BaseModel, coerce_numbers_to_str=True):
    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, data: Any) -> Any:
        return {key.strip().lower(): value for key, value in data.items()} if isinstance(data, dict) else data


def _refuse_misspelt(data: Any, keys: Sequence[str]) -> Any:
    """Other keys are ignored, but one that was surely meant as an optional key of ours must not be."""
    given = [key.strip().lower() for key in data] if isinstance(data, dict) else []
    for key in (key for key in keys if key not in given):
        for near in difflib.get_close_matches(key, given, 1, 0.8):
            raise ValueError(f"{near}: there is no such key; did you mean '{key}'?")
    return data


class _Part(_Row):
    text: str = ""


class _Function(_Row):
    name: str = "tool"
    arguments: Any = None


class _ToolCall(_Row):
    id: str | None = None
    function: _Function = _Function()


def _role(role: Any) -> str:
    name = str(role).strip().lower()
    known = _ROLES.get(name, name)
    if known not in _ROLES.values():
        raise ValueError("should be user, assistant, system or tool")
    return known


class _Said(_Row):
    role: Annotated[str, BeforeValidator(_role)]
    content: str | list[_Part] | None = Field(None, validation_alias=AliasChoices("content", "text"))
    at: datetime | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_its_text(cls, data: Any) -> Any:
        return _refuse_misspelt(data, ["content"])

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _Asked(_Row):
    question: Text
    answer: Annotated[list[Text], BeforeValidator(lambda it: it if isinstance(it, list) else [it]), Field(min_length=1)]
    conversation: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_its_conversation(cls, data: Any) -> Any:
        return _refuse_misspelt(data, ["conversation"])


class _Line(_Row):
    id: Text | None = None
    conversation: Any = None
    messages: list[_Said] = Field(max_length=MAX_IMPORTED_MESSAGES)
    questions: list[_Asked] = []

    @model_validator(mode="before")
    @classmethod
    def _keeps_its_questions(cls, data: Any) -> Any:
        return _refuse_misspelt(data, ["questions"])


def read_transcripts(file: Path, questions: Path | None = None, *, local: bool = False) -> list[PastChat]:
    """The conversations in a file. Each of the `questions` goes to the one it names, or to all with its answer."""
    transcripts = []
    for number, data in _lines(file):
        if isinstance(data, dict) and "threadkeep_export" in data:
            continue
        line = _read(_Line, file, number, {"messages": data} if isinstance(data, list) else data)
        stored = line.conversation if isinstance(line.conversation, dict) else {}
        name = str(stored.get("id") or line.id or line.conversation or f"line {number}")
        chat = _exported(data, local) if "created_at" in stored else None
        chat = chat or PastChat(_turns(line.messages))
        other = next((it.conversation for it in line.questions if it.conversation not in (None, name)), None)
        if other:
            raise _mistake(file, number, f"a question of the conversation '{name}' names another, '{other}'")
        if line.questions and not chat.turns:
            raise _mistake(file, number, "it has questions, but no message from a user")
        if chat.turns:
            asked = [Question(it.question, it.answer) for it in line.questions]
            transcripts.append(replace(chat, id=name, questions=asked))
    if not transcripts:
        raise ThreadkeepError("invalid_request", f"{file}: it holds no conversation with a message from a user")
    if all(chat.user for chat in transcripts):  # An export has the newest first, and recall looks back.
        transcripts.sort(key=lambda chat: chat.turns[0].asked.at or now())
    return _with_questions(transcripts, questions) if questions else transcripts


def doubts(chats: Sequence[PastChat]) -> Iterator[str]:
    """What a reader must know about the questions, before trusting the scores."""
    asked = [(chat, question) for chat in chats for question in chat.questions]
    if not asked:
        yield "There are no questions, so what each strategy forgets was not measured. Add some with --questions."
    elif unasked := sum(not chat.questions for chat in chats):
        yield f"{unasked} of the {len(chats)} conversations have no question, so only their cost was measured."
    absent = [question.text for chat, question in asked if not chat.answers(question)]
    if absent:
        yield f"No strategy can keep an answer that its conversation never has, as whole words: {_some(absent)}."
    common = [
        question.text
        for chat, question in asked
        if all(mentions(chat.texts, words) >= COMMON_IN_MESSAGES for words in question.evidence)
    ]
    if common:
        yield f"An answer that is in many messages is too easily kept. Give a longer one for: {_some(common)}."


def _some(questions: Sequence[str]) -> str:
    more = f" and {len(questions) - 3} more" * (len(questions) > 3)
    return ", ".join(f"“{text[:80]}”" for text in questions[:3]) + more


def _with_questions(transcripts: Sequence[PastChat], file: Path) -> list[PastChat]:
    added: list[list[Question]] = [[] for _ in transcripts]
    for number, data in _lines(file):
        asked = _read(_Asked, file, number, data)
        question = Question(asked.question, asked.answer)
        name = asked.conversation
        fitting = [at for at, it in enumerate(transcripts) if (it.id == name if name else it.answers(question))]
        if name and len(fitting) > 1:
            raise _mistake(file, number, f"{len(fitting)} conversations have the id '{name}'")
        if name and not fitting:
            known = did_you_mean(name, [each.id for each in transcripts])
            raise _mistake(file, number, f"no conversation with a message from a user has the id '{name}'{known}")
        if not fitting:
            raise _mistake(file, number, f"no conversation fits the question {question.text!r}: none has its answer")
        for at in fitting:
            added[at].append(question)
    if not any(added):
        raise ThreadkeepError("invalid_request", f"{file}: it holds no question")
    return [replace(it, questions=[*it.questions, *more]) for it, more in zip(transcripts, added, strict=True)]


def _exported(data: Any, local: bool) -> PastChat | None:
    """An export has the traces, which say what each turn was billed. One that was cut down by hand may not."""
    try:
        entry = Entry.model_validate_json(json.dumps(data))
        traces, logs = ({it.message_id: it.data for it in entry.derived if it.kind == kind} for kind in _RECORDS)
        return stored_chat(entry.conversation, entry.messages, traces, logs, local=local)
    except ValidationError:
        return None


def _turns(messages: Sequence[_Said]) -> list[PastTurn]:
    """A greeting before the user's first message is never part of a prompt."""
    groups: list[tuple[_Said, list[_Said]]] = []
    for said in messages:
        if said.role == "user" and said.text.strip():
            groups.append((said, []))
        elif groups and said.role in ("assistant", "tool"):
            groups[-1][1].append(said)
    return [_turn(number, asked, following) for number, (asked, following) in enumerate(groups)]


def _turn(number: int, asked: _Said, following: Sequence[_Said]) -> PastTurn:
    """Each round of tool calls is one more call of the model."""
    functions = {call.id: call.function for said in following for call in said.tool_calls or ()}
    replies: list[PastMessage] = []
    rounds: list[list[ToolRun]] = []
    for at, (before, said) in enumerate(pairwise([asked, *following])):
        if said.role == "assistant" and said.text.strip():
            replies.append(PastMessage(role="assistant", text=said.text, at=said.at))
        if said.role == "tool":
            if before.role != "tool":
                rounds.append([])
            function = functions.get(said.tool_call_id, _Function())
            arguments = _arguments(function.arguments)
            rounds[-1].append(ToolRun(function.name, arguments, "ok", id=f"{number}.{at}", data=said.text))
    outputs = [sum(count(f"{run.tool} {json.dumps(run.arguments)}") for run in runs) for runs in rounds]
    return PastTurn(
        PastMessage(role="user", text=asked.text, at=asked.at),
        replies,
        [*outputs, size_of(replies)],
        [round_of(runs) for runs in rounds],
        runs=[run for runs in rounds for run in runs],
    )


def _arguments(given: Any) -> dict[str, Any]:
    try:
        given = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}
    return given if isinstance(given, dict) else {}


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


def _read(shape: type[Shape], file: Path, number: int, data: Any) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        cause = explain(error, shape) if isinstance(data, dict) else "should be a JSON object"
        raise _mistake(file, number, cause) from None


def _mistake(file: Path, line: int, cause: str) -> ThreadkeepError:
    return ThreadkeepError("invalid_request", f"{file}, line {line}: {cause}")
