"""How a conversation is counted and found by the way that it ended.

A model names the topics from what customers wrote. So counts and labels hold only a hash of each name, and the name
itself is erased with the last conversation that has it.
"""

import hashlib
from datetime import datetime
from typing import Literal, NamedTuple, Self

from threadkeep.core.conversation import Conversation

Figure = Literal[
    "assessed", "resolved", "confirmed", "judged", "handed_over", "abandoned", "unresolved", "helped", "not_helped"
]


class Ending(NamedTuple):
    """Each part is empty if the conversation has none. `topic` is the topic's id."""

    topic: str
    outcome: str
    feedback: str

    @classmethod
    def of(cls, conversation: Conversation) -> Self:
        assessment = conversation.review.assessment
        feedback = conversation.review.feedback
        said = "" if not feedback else "helped" if feedback.helped else "not_helped"
        return cls(topic_id(assessment.topic), assessment.outcome, said) if assessment else cls("", "", said)

    @property
    def figures(self) -> list[str]:
        """Those that it counts in. A resolution is either confirmed by the customer, or only judged to be one."""
        found = ["assessed", self.outcome] if self.outcome else []
        if self.outcome == "resolved":
            found.append("confirmed" if self.feedback == "helped" else "judged")
        return [*found, self.feedback] if self.feedback else found


def ended_at(conversation: Conversation) -> datetime | None:
    """The time at which its ending counts, if it has been assessed or has feedback."""
    review = conversation.review
    return max((each.at for each in (review.assessment, review.feedback) if each), default=None)


def topic_id(name: str) -> str:
    """The same for names that differ only in case, spaces or punctuation, and empty for an empty name."""
    letters = "".join(filter(str.isalnum, name.casefold()))
    return hashlib.sha256(letters.encode()).hexdigest()[:12] if letters else ""


def figure_label(figure: str, topic: str | None = None) -> str:
    return f"figure:{figure}" if topic is None else f"figure:{figure}:{topic}"


def figure_labels(conversation: Conversation) -> list[str]:
    ending = Ending.of(conversation)
    return [figure_label(figure, topic) for figure in ending.figures for topic in (None, ending.topic)]
