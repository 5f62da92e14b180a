"""How conversations ended: the figures, and the conversations behind each of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from threadkeep.conversations.assessment import topic_names
from threadkeep.core.conversation import Conversation
from threadkeep.stores.outcomes import Figure, figure_label
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import ending_position, position_at
from threadkeep.stores.tallies import PARTS_OF_A_DOLLAR, endings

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


def outcomes(totals: Mapping[str, int], topic: str | None, *, with_cost: bool) -> Outcomes:
    """From these sums of tallies, for the topic with this id, or with None for all."""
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


async def by_topic(store: Store, totals: Mapping[str, int], *, with_cost: bool) -> list[Topic]:
    """The most common topics that a stored conversation still names, those with the most unresolved first."""
    names = await topic_names(store, totals)
    topics = [Topic(id, name, outcomes(totals, id, with_cost=with_cost)) for id, name in names.items()]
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
