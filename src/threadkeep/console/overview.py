"""How the bot has been doing, counted by when things happened."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

from threadkeep.console.outcomes import Outcomes, Topic, by_topic, outcomes
from threadkeep.console.review import latest
from threadkeep.console.versions import list_versions
from threadkeep.conversations.feed import Conversations
from threadkeep.core.conversation import Outcome, ProblemKind, Usage, now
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
class Publication:
    """When a version of the guidance was published."""

    version: int
    at: datetime
    day: date


@dataclass(frozen=True)
class Overview:
    """`conversations` began in the period. The rates are shares of those that were `active` in it.

    `assess_after` is the seconds of quiet after which a conversation is assessed, or null if none is.
    """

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
    outcomes: Outcomes
    outcomes_by_day: dict[date, Outcomes]
    by_topic: list[Topic]
    versions: list[Publication]
    assess_after: float | None


def period_start(days: int, zone: ZoneInfo) -> datetime:
    """A period is today and the days before it, by the clock of that zone."""
    return datetime.combine(now().astimezone(zone).date() - timedelta(days - 1), time(), zone)


async def overview(
    conversations: Conversations, days: int, zone: ZoneInfo, topic: str | None, *, with_cost: bool
) -> Overview:
    """The id of a `topic` narrows `outcomes` and `outcomes_by_day` to it."""
    store = conversations.store
    start = period_start(days, zone)
    daily = {}
    sums = Counter[str]()
    for midnight in (start + timedelta(day) for day in range(days)):  # By the zone's clock, so a day may have 23 hours.
        last = min(slot_at(midnight + timedelta(1)) - 1, slot_at(now()))
        daily[midnight.date()] = await store.totals(slot_at(midnight), last)
        sums.update(daily[midnight.date()])
    totals = +sums
    unanswered = await latest(store, "unanswered", start, UNMATCHED_SHOWN, reviewed_too=True)
    versions = [each for each in await list_versions(store) if each.at >= start]

    def total(*names: str) -> int:
        return sum(totals.get(name, 0) for name in names)

    kinds = (*get_args(Outcome), "abandoned")
    tools = sorted({tool for kind in kinds for tool in _under(totals, kind)})
    cost = None if total("unpriced") or not with_cost else total("cost") / PARTS_OF_A_DOLLAR
    return Overview(
        conversations=total("begun"),
        turns=total("turns"),
        handoff_rate=total("handoff") / max(total("active"), 1),
        resolution_rate=total("resolved") / max(total("active"), 1),
        usage=Usage(total("input"), total("cached"), total("output"), cost),
        by_day={day: each.get("begun", 0) for day, each in daily.items()},
        by_intent=dict(sorted(_under(totals, "intent").items(), key=lambda pair: -pair[1])),
        unmatched=[Unmatched(case.conversation, case.at, case.text) for case in unanswered],
        active=total("active"),
        timezone=zone.key,
        by_tool={
            tool: ToolFigures(
                finished=total(f"ok:{tool}", f"not_found:{tool}"),
                refused=total(f"refused:{tool}", f"denied:{tool}", f"forbidden:{tool}", f"declined:{tool}"),
                abandoned=total(f"abandoned:{tool}", f"withdrawn:{tool}", f"lapsed:{tool}"),
                failed=total(f"failed:{tool}"),
                in_doubt=total(f"unknown:{tool}", f"pending:{tool}"),
            )
            for tool in tools
        },
        problems={kind: total(f"problem:{kind}") for kind in get_args(ProblemKind)},
        outcomes=outcomes(totals, topic, with_cost=with_cost),
        outcomes_by_day={day: outcomes(each, topic, with_cost=with_cost) for day, each in daily.items()},
        by_topic=await by_topic(store, totals, with_cost=with_cost),
        versions=[Publication(each.number, each.at, each.at.astimezone(zone).date()) for each in versions],
        assess_after=conversations.assess_after.total_seconds() if conversations.assess_after else None,
    )


def _under(totals: Mapping[str, int], kind: str) -> dict[str, int]:
    return {name.partition(":")[2]: total for name, total in totals.items() if name.startswith(f"{kind}:")}
