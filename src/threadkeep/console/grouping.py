"""Gathering questions that mean much the same."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from threadkeep.core import bulk
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.terms import terms

ALIKE = 0.6
"""The mean cosine between the questions of two groups at which they become one."""


async def by_meaning(texts: Sequence[str], embedder: Embedder | None) -> list[list[int]]:
    """The indexes of each group's texts, with the most typical first, and the largest group first.

    Without an embedder, only texts that have the same words are grouped.
    """
    same = defaultdict[object, list[int]](list)
    for at, text in enumerate(texts):
        same[text.casefold() if embedder else frozenset(terms(text)) or text].append(at)
    groups = twins = list(same.values())
    if embedder and twins:
        vectors: list[Vectors] = []
        await bulk.each(twins, lambda rows: vectors.append(embedder.embed([texts[rows[0]]])[0]))
        clusters = await asyncio.to_thread(_clusters, np.array(vectors))
        groups = [[at for row in rows for at in twins[row]] for rows in clusters]
    return sorted(groups, key=lambda rows: (-len(rows), min(rows)))


def _clusters(vectors: Vectors) -> list[list[int]]:
    """Average linkage: the two nearest groups are merged, until no two are alike."""
    near, members = vectors @ vectors.T, {row: [row] for row in range(len(vectors))}
    np.fill_diagonal(near, -np.inf)
    nearest = near.argmax(axis=1)
    while (best := near[np.arange(len(near)), nearest]).max() >= ALIKE:
        kept, merged = (row := int(best.argmax())), int(nearest[row])
        mean = np.average(near[[kept, merged]], axis=0, weights=[len(members[kept]), len(members[merged])])
        near[kept], near[:, kept], near[merged], near[:, merged] = mean, mean, -np.inf, -np.inf
        members[kept] += members.pop(merged)
        stale = np.flatnonzero(np.isin(nearest, (kept, merged)) & np.isfinite(best))
        nearest[stale] = near[stale].argmax(axis=1)
    return [[rows[at] for at in np.argsort(-vectors[rows] @ vectors[rows].sum(axis=0))] for rows in members.values()]
