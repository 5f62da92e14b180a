"""What the step may have done in the world. A change goes through these in order:

Propose → (the customer's yes) → Recheck → RunChange
                                    ↓ ↑ (a decision by staff)
                                   Record, as waiting
"""

from dataclasses import dataclass

from threadkeep.core.conversation import Task, ToolRun


@dataclass(frozen=True)
class LookUp:
    task: Task
    run: ToolRun


@dataclass(frozen=True)
class Propose:
    """Test a change against its tool's conditions and the rules, and work out the terms to show."""

    task: Task
    run: ToolRun
    earlier: tuple[ToolRun, ...] = ()
    """The changes that the same yes would make first."""


@dataclass(frozen=True)
class Recheck:
    """Work out the terms of a change again, now that it has been agreed to, and whether staff must approve it."""

    task: Task
    run: ToolRun
    """It has the terms that were agreed to, and any approval."""
    rest: tuple[str, ...] = ()
    """The digests of the further changes that share its yes."""


@dataclass(frozen=True)
class RunChange:
    task: Task
    run: ToolRun
    rest: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """Store at once that a change waits for staff, or has ended without running. All of `runs` land in one write."""

    runs: tuple[ToolRun, ...]


ToolEffect = LookUp | Propose | Recheck | RunChange
