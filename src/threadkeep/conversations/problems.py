"""Noting what went wrong in a conversation."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.conversation import Conversation, Problem

PROBLEMS_KEPT = 20


def with_problems(conversation: Conversation, problems: Sequence[Problem]) -> Conversation:
    """A message has each kind once, however often it is tried."""
    if not problems:
        return conversation
    known = {(each.kind, each.message_id) for each in conversation.problems}
    new = (each for each in problems if (each.kind, each.message_id) not in known)
    return replace(conversation, problems=(*conversation.problems, *new)[-PROBLEMS_KEPT:])
