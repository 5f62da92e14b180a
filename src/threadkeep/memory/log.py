"""A turn's log: what it added to the prompt besides the message and the reply. Later prompts repeat it as it was."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from threadkeep.core.conversation import Attachment, Quote
from threadkeep.models.protocol import ToolCall

Kind = Literal["summary", "facts", "recalled", "articles", "results", "attachments", "notes"]


@dataclass(frozen=True, slots=True)
class Note:
    """Something that a model is told. One with a `key` is told once, and again only when its `version` changes."""

    kind: Kind
    text: str = ""
    key: str = ""
    version: str = ""
    quotes: tuple[Quote, ...] = ()
    first_only: bool = False
    """It is told only with the first note that the prompt has of its key."""
    photo: Attachment | None = None
    """The picture that goes with it."""

    @property
    def is_reference(self) -> bool:
        """Whether it is stored without its text, because what it tells of can be forgotten or erased elsewhere."""
        return self.kind == "facts" or bool(self.quotes)


@dataclass(frozen=True, slots=True)
class Answer:
    """A tool call, and what the model was told of it."""

    call: ToolCall
    notes: tuple[Note, ...]


@dataclass(frozen=True, slots=True)
class Round:
    """What a model said before its reply, with the answers to its calls or the `fault` that a check found in it."""

    said: str = ""
    answers: tuple[Answer, ...] = ()
    fault: str = ""
    reasoning: str = ""


@dataclass(frozen=True, slots=True)
class Log:
    notes: tuple[Note, ...] = ()
    """Those that stand beside the message."""
    rounds: tuple[Round, ...] = ()
    message: str = ""
    """The message as it was sent, if it had to be shortened."""

    def every_note(self) -> Iterator[Note]:
        yield from self.notes
        yield from (note for round in self.rounds for answer in round.answers for note in answer.notes)

    def with_notes(self, change: Callable[[Note], Note | None]) -> "Log":
        """With each note changed, or left out where that gives None."""

        def changed(notes: tuple[Note, ...]) -> tuple[Note, ...]:
            return tuple(filter(None, map(change, notes)))

        rounds = (
            replace(round, answers=tuple(Answer(answer.call, changed(answer.notes)) for answer in round.answers))
            for round in self.rounds
        )
        return Log(changed(self.notes), tuple(rounds), self.message)

    def repeated(self) -> "Log":
        """What later prompts have of it. Sending a turn again costs less than reading what was recalled for it."""
        return replace(self, notes=tuple(note for note in self.notes if note.kind != "recalled"))

    def only_calls(self) -> "Log":
        """What a compaction leaves of a recent turn: its tool calls, with their results."""
        calls = Log(rounds=tuple(round for round in self.rounds if round.answers))
        return calls.with_notes(lambda note: note if note.kind in ("results", "notes") else None)

    def for_storing(self) -> "Log":
        def bare(note: Note) -> Note:
            if note.photo:
                return replace(note, photo=replace(note.photo, data=b""))
            return replace(note, text="") if note.is_reference else note

        return self.with_notes(bare)
