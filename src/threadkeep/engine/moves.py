"""What a reader makes of a message (moves), and what it is told came of them (results)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from threadkeep.core.conversation import Passage, Source, Task, ToolRun, Wording


@dataclass(frozen=True)
class Call:
    """Start a task, or add to the one that waits for this tool. With no `tool`, it is the intent's fixed reply."""

    tool: str | None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    intent: str | None = None
    from_model: bool = False
    """Whether a model chose the values, so that a confirmation has to show them."""
    whole: bool = False
    """Whether it states the request anew, rather than only what has changed."""


@dataclass(frozen=True)
class Resume:
    """Take up the first task that waits."""


@dataclass(frozen=True)
class Next:
    """Take up the next task, unless a question is open already."""


@dataclass(frozen=True)
class Gather:
    """Bring into the open confirmation the other changes of the same request."""


@dataclass(frozen=True)
class FollowUp:
    """Act on the news of the change that has this id, such as by running it now that it is approved."""

    run: str


@dataclass(frozen=True)
class Withdraw:
    """Take back the change that has this id, which waits for staff."""

    run: str


@dataclass(frozen=True)
class Agree:
    """A yes to the open question. Only a button, a plain yes or a separate verdict may make this move."""


@dataclass(frozen=True)
class Decline:
    """A no to the open question, or to the first task that waits (the first with `tool` and `value`, if given)."""

    tool: str | None = None
    quietly: bool = False
    """Whether the reader will say so itself."""
    value: str = ""


@dataclass(frozen=True)
class Search:
    query: str


@dataclass(frozen=True)
class OpenProcedure:
    name: str


@dataclass(frozen=True)
class Forget:
    fact: str


@dataclass(frozen=True)
class Speak:
    """Add to the reply: an authored wording, or a model's words that have passed the guard."""

    text: str
    wording: Wording = "authored"
    kind: str = "say"
    """What the inspector calls the reply."""
    sources: tuple[Source, ...] = ()
    missed: bool = False
    """True when the customer went without an answer."""


@dataclass(frozen=True)
class NoAnswer:
    """Admit to having no answer, in a model's checked words or else in ours. A person is offered, if there is one."""

    text: str = ""
    wording: Wording = "authored"


@dataclass(frozen=True)
class OfferPerson:
    pass


@dataclass(frozen=True)
class HandOver:
    reason: str = "requested"


@dataclass(frozen=True)
class LeaveQueue:
    pass


@dataclass(frozen=True)
class LeaveAddress:
    address: str


Ending = HandOver | LeaveQueue | LeaveAddress
"""The moves that are carried out by the turn's last write, because they owe notices."""
ChangeMove = Agree | Decline | Gather | FollowUp | Withdraw
Move = Call | Resume | Next | ChangeMove | Search | OpenProcedure | Forget | Speak | NoAnswer | OfferPerson | Ending


def described(move: Move) -> str:
    """In a line, for the inspector. What is said is in the reply."""
    name = type(move).__name__
    match move:
        case Call(tool, arguments, intent):
            given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            return f"{name}: {tool or intent}({given})"[:300]
        case Speak(wording=wording) | NoAnswer(wording=wording):
            return f"{name}: {wording} wording"
        case Search(what) | OpenProcedure(what) | Forget(what) | HandOver(what) | Decline(str(what)):
            return f"{name}: {what}"[:300]
    return name


@dataclass(frozen=True)
class Ran:
    """A tool ran, or refused to. The sentence of a change is already in the reply."""

    run: ToolRun
    intent: str | None = None


@dataclass(frozen=True)
class Lacking:
    """A task needs these values, and the first is now the open question. The reader asks for it."""

    task: Task
    names: Sequence[str]
    errors: Mapping[str, str] = field(default_factory=dict)
    """What was wrong with those that were given."""


@dataclass(frozen=True)
class Waiting:
    """A change is ready, and waits for a yes or for its turn to be asked. The reply will end with the question."""

    task: Task


@dataclass(frozen=True)
class Found:
    """What a search of the articles gave."""

    passages: Sequence[Passage]


Result = Ran | Lacking | Waiting | Found | OpenProcedure
