"""What a write adds to the overview's figures, by the quarter of an hour in which each thing happened.

Every time zone's day is made of whole quarters. The figures name no user, and outlast the conversations.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from threadkeep.core.conversation import Conversation, ToolRun, Trace, Usage
from threadkeep.stores.outcomes import Ending, ended_at
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import decode

SLOT_SECONDS = 900
KEPT = timedelta(days=400)
ABANDONED_AFTER = timedelta(minutes=45)
PARTS_OF_A_DOLLAR = 1_000_000_000

Tally = tuple[datetime, str, int]


def slot_at(moment: datetime) -> int:
    return int(moment.timestamp() // SLOT_SECONDS)


def tallies(before: Conversation | None, change: Change) -> dict[tuple[int, str], int]:
    """The amount to add under each slot and name."""
    after = change.conversation
    found = Counter[tuple[int, str]]()
    undone = [(moment, name, -amount) for moment, name, amount in _standing(before)] if before else []
    for moment, name, amount in (*undone, *_standing(after), *_events(before, change), *_spent(before, change)):
        found[slot_at(moment), name] += amount
    return {key: amount for key, amount in found.items() if amount}


def endings(totals: Mapping[str, int], topic: str | None = None) -> Iterator[tuple[Ending, int]]:
    """Of these sums of tallies, how many conversations had each ending, in the topic with this id or in any."""
    prefix = f"ended:{topic}:" if topic else "ended:"
    for name, total in totals.items():
        if name.startswith(prefix) and total > 0:
            yield Ending(*name.split(":")[1:]), total


def _standing(it: Conversation) -> Iterator[Tally]:
    """A conversation counts once under each name, at the latest time that it applied. A write moves the count."""
    yield it.created_at, "begun", 1
    yield it.updated_at, "active", 1
    # Release 1.0 did not note the times.
    last = {f"intent:{intent}": it.created_at for intent in it.review.intents}
    last |= {"handoff": it.handoff.since if it.handoff else it.created_at} if it.review.handoffs else {}
    last |= {"resolved": it.updated_at} if it.status == "resolved" else {}
    for name, moment in (last | dict(it.review.last)).items():
        yield min(moment, it.updated_at), name, 1
    for task in it.dialogue.tasks:
        if task.tool and task.at:  # Nobody writes when a customer leaves, so it is counted ahead, and taken back.
            yield task.at + ABANDONED_AFTER, f"abandoned:{task.tool}", 1
    yield from _ended(it)


def _ended(it: Conversation) -> Iterator[Tally]:
    """One tally for the whole of its ending, and one for all that it has cost, under its topic."""
    moment = ended_at(it)
    if not moment:
        return
    ending = Ending.of(it)
    yield moment, ":".join(("ended", *ending)), 1
    if ending.outcome and it.usage.cost is None:
        yield moment, f"topic_unpriced:{ending.topic}", 1
    elif ending.outcome and it.usage.cost:
        yield moment, f"topic_cost:{ending.topic}", round(it.usage.cost * PARTS_OF_A_DOLLAR)


def _events(before: Conversation | None, change: Change) -> Iterator[Tally]:
    after = change.conversation
    times = {message.id: min(message.at, after.updated_at) for message in change.messages}
    yield from ((times[message.id], "turns", 1) for message in change.messages if message.role == "user")

    known = {(each.kind, each.message_id) for each in before.review.problems} if before else set()
    for problem in after.review.problems:
        if (problem.kind, problem.message_id) not in known:
            yield times.get(problem.message_id, problem.at), f"problem:{problem.kind}", 1

    earlier = {_identity(run): run for run in before.dialogue.runs} if before else {}
    dropped = Counter(task.tool for task in before.dialogue.tasks) if before else Counter()
    dropped.subtract(task.tool for task in after.dialogue.tasks)
    for run in after.dialogue.runs:
        was = earlier.get(_identity(run))
        if was and was.outcome == run.outcome:
            continue
        moment = (run.approval and run.approval.asked_at) or run.at or times.get(run.message_id or 0, after.created_at)
        yield moment, f"{run.outcome}:{run.tool}", 1
        if was:
            yield moment, f"{was.outcome}:{run.tool}", -1
        dropped[run.tool] -= 1
    yield from ((after.updated_at, f"abandoned:{tool}", count) for tool, count in (+dropped).items() if tool)


def _identity(run: ToolRun) -> object:
    return run.id or (run.tool, run.message_id, str(run.arguments))


def _spent(before: Conversation | None, change: Change) -> Iterator[Tally]:
    """When many turns are stored at once, as from a backup, their traces say when the tokens were used."""
    after = change.conversation
    told = before.usage if before else Usage()
    for each in change.derived if len(change.messages) > 1 else ():
        if each.kind == "trace" and each.message_id >= change.messages[0].id:
            trace = decode(Trace, each.data)
            yield from _usage(trace.at, trace.usage + trace.upkeep, Usage())
            told += trace.usage + trace.upkeep
    yield from _usage(after.updated_at, after.usage, told)


def _usage(moment: datetime, total: Usage, less: Usage) -> Iterator[Tally]:
    for name in ("input", "cached", "output"):
        yield moment, name, getattr(total, name) - getattr(less, name)
    if total.cost is None or less.cost is None:
        yield moment, "unpriced", total.input - less.input
    else:
        yield moment, "cost", round((total.cost - less.cost) * PARTS_OF_A_DOLLAR)
