"""What a turn is going to do. Code decides; at most, the model words it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from threadkeep.bot.folder import Folder
from threadkeep.conversation import Question, Source, ToolRun

Kind = Literal[
    "silent", "hand_over", "withdraw", "say", "ask", "recite", "run", "change", "confirm", "lookup", "articles",
    "unsure", "talk",
]  # fmt: skip


@dataclass(frozen=True)
class Plan:
    kind: Kind
    authored: str = ""
    """The wording that is right by construction. Only `talk` has none."""
    worded: bool = False
    """Whether the model may try a wording of its own."""
    notes: Sequence[str] = ()
    question: Question | None = None
    """What the reply asks."""
    runs: Sequence[ToolRun] = ()
    """For `run` and `change`, the calls to make; for any other kind, those that were made."""
    sources: tuple[Source, ...] = ()
    must_hold: Sequence[str] = ()
    reason: str = ""
    """Why it hands over."""
    address: str | None = None
    """An email address left for the operator's reply."""
    missed: bool = False
    """True when the user went without an answer."""


def ask_for(folder: Folder, fact: str, *, again: bool = False) -> Plan:
    rule, label = folder.definition.facts[fact], folder.definition.label(fact)
    authored = folder.say("ask_again", label=label) if again else rule.ask or folder.say("ask_fact", label=label)
    notes = [folder.say("prompt_ask", label=label)]
    return Plan("ask", authored, worded=True, notes=notes, question=Question("fact", fact), missed=again)
