"""How the bot has been doing, counted by when things happened."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import get_args
from zoneinfo import ZoneInfo

from threadkeep.console.review import latest
from threadkeep.core.conversation import ProblemKind, Usage, now
from threadkeep.stores.protocol import Store
from threadkeep.stores.tallies import PARTS_OF_A_DOLLAR, slot_at

UNMATCHED_SHOWN = 50


@dataclass(frozen=True)
class Unmatched:
    conversation: str
    at: datetime
    text: str


@dataclass(frozen=True)
class ToolFigures:
    finished: int
    refused: int
    abandoned: int
    failed: int
    in_doubt: int


@dataclass(frozen=True)
class Overview:
    """`conversations` began in the period. The rates are shares of those that were `active` in it."""

    conversations: int
    turns: int
    handoff_rate: float
    resolution_rate: float
    usage: Usage
    by_day: dict[date, int]
    by_intent: dict[str, int]
    unmatched: list[Unmatched]
    active: int
    timezone: str
    by_tool: dict[str, ToolFigures]
    problems: dict[ProblemKind, int]


def period_start(days: int, zone: ZoneInfo) -> datetime:
    """A period is today and the days before it, by the clock of that zone."""
    return datetime.combine(now().astimezone(zone).date() - timedelta(days - 1), time(), zone)


async def overview(store: Store, days: int, zone: ZoneInfo) -> Overview:
    start = period_start(days, zone)
    slots = slot_at(start), slot_at(now())
    sums, begun, unanswered = await asyncio.gather(
        store.totals(*slots),
        store.by_slot("begun", *slots),
        latest(store, "unanswered", start, UNMATCHED_SHOWN, reviewed_too=True),
    )
    totals = {name: total for name, total in sums.items() if total > 0}
    midnights = [start + timedelta(day) for day in range(days + 1)]  # By the zone's clock, so a day may have 23 hours.
    by_day = {
        day.date(): sum(begun.get(slot, 0) for slot in range(slot_at(day), slot_at(next_day)))
        for day, next_day in pairwise(midnights)
    }

    def total(*names: str) -> int:
        return sum(totals.get(name, 0) for name in names)

    outcomes = ("ok", "not_found", "refused", "denied", "forbidden", "abandoned", "failed", "unknown")
    tools = sorted({tool for outcome in outcomes for tool in _under(totals, outcome)})
    cost = None if total("unpriced") else total("cost") / PARTS_OF_A_DOLLAR
    return Overview(
        conversations=total("begun"),
        turns=total("turns"),
        handoff_rate=total("handoff") / max(total("active"), 1),
        resolution_rate=total("resolved") / max(total("active"), 1),
        usage=Usage(total("input"), total("cached"), total("output"), cost),
        by_day=by_day,
        by_intent=dict(sorted(_under(totals, "intent").items(), key=lambda pair: -pair[1])),
        unmatched=[Unmatched(case.conversation, case.at, case.text) for case in unanswered],
        active=total("active"),
        timezone=zone.key,
        by_tool={
            tool: ToolFigures(
                finished=total(f"ok:{tool}", f"not_found:{tool}"),
                refused=total(f"refused:{tool}", f"denied:{tool}", f"forbidden:{tool}"),
                abandoned=total(f"abandoned:{tool}"),
                failed=total(f"failed:{tool}"),
                in_doubt=total(f"unknown:{tool}"),
            )
            for tool in tools
        },
        problems={kind: total(f"problem:{kind}") for kind in get_args(ProblemKind)},
    )


def _under(totals: Mapping[str, int], kind: str) -> dict[str, int]:
    return {name.partition(":")[2]: total for name, total in totals.items() if name.startswith(f"{kind}:")}
