"""The topics that conversations have been given. No list of them is kept: each is named by its latest conversation."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta

from threadkeep.core.conversation import now
from threadkeep.stores.outcomes import figure_label
from threadkeep.stores.protocol import Store
from threadkeep.stores.tallies import endings, slot_at

IN_USE_FOR = timedelta(days=30)
MOST_TOPICS = 100


async def topics_in_use(store: Store) -> list[str]:
    """The names of the recent topics, the most common first."""
    totals = await store.totals(slot_at(now() - IN_USE_FOR), slot_at(now()))
    return list((await topic_names(store, totals)).values())


async def topic_names(store: Store, totals: Mapping[str, int]) -> dict[str, str]:
    """By their ids, the most common topics in these sums of tallies that a stored conversation still has."""
    counts = Counter[str]()
    for ending, total in endings(totals):
        counts[ending.topic] += total
    del counts[""]
    names = {}
    for id, _ in counts.most_common(MOST_TOPICS):
        for latest in await store.labelled(figure_label("assessed", id), None, 1):
            if latest.review.assessment:
                names[id] = latest.review.assessment.topic
    return names
