"""How the bot has been doing, counted by when things happened, and the conversations behind each figure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

from threadkeep.console.review import latest
from threadkeep.console.versions import list_versions
from threadkeep.conversations.assessment import topic_names
from threadkeep.conversations.feed import Conversations
from threadkeep.core.conversation import Conversation, Outcome, ProblemKind, Usage, now
from threadkeep.stores.outcomes import Figure, figure_label
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import ending_position, position_at
from threadkeep.stores.tallies import PARTS_OF_A_DOLLAR, endings, slot_at

UNMATCHED_SHOWN = 50
LISTED = 50


@dataclass(frozen=True)
class Outcomes:
    """Counts of conversations. Each that is `resolved` is either `confirmed` by its customer, or only `judged` so.

    `helped` and `not_helped` are the customers' own answers. `cost_per_resolution` is what all the assessed ones cost,
    divided by the resolved ones.
    """

    assessed: int
    resolved: int
    confirmed: int
    judged: int
    handed_over: int
    abandoned: int
    unresolved: int
    helped: int
    not_helped: int
    cost_per_resolution: float | None


@dataclass(frozen=True)
class Topic:
    id: str
    name: str
    outcomes: Outcomes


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
    """The figures of the last so many days. The id of a `topic` narrows `outcomes` and `outcomes_by_day` to it."""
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
        outcomes=_outcomes(totals, topic, with_cost=with_cost),
        outcomes_by_day={day: _outcomes(each, topic, with_cost=with_cost) for day, each in daily.items()},
        by_topic=await _by_topic(store, totals, with_cost=with_cost),
        versions=[Publication(each.number, each.at, each.at.astimezone(zone).date()) for each in versions],
        assess_after=conversations.assess_after.total_seconds() if conversations.assess_after else None,
    )


def _outcomes(totals: Mapping[str, int], topic: str | None, *, with_cost: bool) -> Outcomes:
    """The outcomes in these sums of tallies, for the topic with this id, or with None for all."""
    counts = dict.fromkeys(get_args(Figure), 0)
    topics = set()
    for ending, total in endings(totals, topic):
        topics.add(ending.topic)
        for figure in ending.figures:
            counts[figure] += total
    is_priced = not any(totals.get(f"topic_unpriced:{id}") for id in topics)
    dollars = sum(totals.get(f"topic_cost:{id}", 0) for id in topics) / PARTS_OF_A_DOLLAR
    cost = dollars / counts["resolved"] if with_cost and is_priced and counts["resolved"] else None
    return Outcomes(**counts, cost_per_resolution=cost)


async def _by_topic(store: Store, totals: Mapping[str, int], *, with_cost: bool) -> list[Topic]:
    """The most common topics that a stored conversation still names, those with the most unresolved first."""
    names = await topic_names(store, totals)
    topics = [Topic(id, name, _outcomes(totals, id, with_cost=with_cost)) for id, name in names.items()]
    return sorted(topics, key=lambda topic: -topic.outcomes.unresolved)


async def behind(
    store: Store, figure: Figure, topic: str | None, since: datetime, until: datetime, after: str | None
) -> tuple[list[Conversation], str | None]:
    """A page of the conversations that count in a figure, the latest first, and the `after` for the next page."""
    before = min(after or "~", position_at(until))
    page = await store.labelled(figure_label(figure, topic), before, LISTED + 1)
    found = [each for each in page if ending_position(each) >= position_at(since)]
    following = ending_position(found[LISTED - 1]) if len(found) > LISTED else None
    return [each for each in found[:LISTED] if not each.expired], following


def _under(totals: Mapping[str, int], kind: str) -> dict[str, int]:
    return {name.partition(":")[2]: total for name, total in totals.items() if name.startswith(f"{kind}:")}
