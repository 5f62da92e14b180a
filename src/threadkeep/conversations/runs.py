"""The tool runs that a conversation keeps: its changes, and its latest lookups."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.core.conversation import Conversation, ToolRun

LOOKUPS_KEPT = 24
CHANGES_KEPT = 100
DATA_KEPT = 2000


def with_runs(conversation: Conversation, runs: Sequence[ToolRun]) -> Conversation:
    """A run takes the place of its own earlier record."""
    new = {run.id: run for run in runs}
    every = [new.pop(run.id, run) for run in conversation.dialogue.runs]
    every += new.values()
    lookups, changes = ([index for index, run in enumerate(every) if run.changes == kind] for kind in (False, True))
    still_open = (index for index in changes if every[index].is_open)
    kept = sorted({*lookups[-LOOKUPS_KEPT:], *changes[-CHANGES_KEPT:], *still_open})
    return conversation.with_dialogue(runs=tuple(every[index] for index in kept))


def with_runs_of_turn(conversation: Conversation, runs: Sequence[ToolRun], reply_id: int) -> Conversation:
    """A change was stored when it was made, and may have been decided or settled while its turn went on."""
    stored = {run.id: (run.outcome, run.approval) for run in conversation.dialogue.runs if run.changes}
    standing = (run for run in runs if stored.get(run.id) in (None, (run.outcome, run.approval)))
    return with_runs(conversation, [slim(run, reply_id) for run in standing])


def slim(run: ToolRun, whole_in: int | None = None) -> ToolRun:
    """The conversation is written at every turn, so it keeps no options, and only the beginning of long data."""
    run = replace(run, options=())
    if run.data is None or len(run.data) <= DATA_KEPT:
        return run
    return replace(run, data=run.data[:DATA_KEPT] + " …", whole_in=whole_in)
