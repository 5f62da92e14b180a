"""Gathering questions that one answer would serve."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from threadkeep.core import bulk
from threadkeep.search.embedder import Embedder, Vectors
from threadkeep.search.terms import stem, terms, words

ALIKE = 0.6
"""The mean cosine between the questions of two groups at which they become one."""
KEY_WORD = 0.42
"""The cosine between a word and its question from which the word says what the question is about."""


async def by_meaning(texts: Sequence[str], embedder: Embedder | None) -> list[list[int]]:
    """The indexes of each group's texts, with the most typical first, and the largest group first.

    Without an embedder, only texts that have the same words are grouped.
    """
    same = defaultdict[object, list[int]](list)
    for at, text in enumerate(texts):
        same[text.casefold() if embedder else frozenset(terms(text)) or text].append(at)
    groups = twins = list(same.values())
    if embedder and twins:
        distinct = [texts[rows[0]] for rows in twins]
        vectors: list[Vectors] = []
        keys: list[set[str]] = []

        def read(text: str) -> None:
            vectors.append(embedder.embed([text])[0])
            keys.append(_key_terms(text, vectors[-1], embedder))

        await bulk.each(distinct, read)
        clusters = await asyncio.to_thread(_clusters, np.array(vectors), distinct, keys)
        groups = [[at for row in rows for at in twins[row]] for rows in clusters]
    return sorted(groups, key=lambda rows: (-len(rows), min(rows)))


def _key_terms(text: str, vector: Vectors, embedder: Embedder) -> set[str]:
    """The terms that say what a question is about. A number always does, though it hardly moves a vector."""
    found = words(text)
    nearness = embedder.embed(found) @ vector
    return {stem(word) for word, near in zip(found, nearness, strict=True) if near >= KEY_WORD or word.isdigit()}


def _on_other_subjects(texts: Sequence[str], keys: Sequence[set[str]]) -> Vectors:
    """For each pair, whether both have a key term that the other lacks, as "open on Sunday" and "on Monday" do.

    Their vectors are as near as those of two wordings of one question.
    """
    having = defaultdict[str, list[int]](list)
    for row, text in enumerate(texts):
        for term in set(terms(text)):
            having[term].append(row)
    shared = np.zeros((len(texts), len(texts)), np.int16)
    for row, own in enumerate(keys):
        for term in own:
            shared[row, having[term]] += 1
    lacks = shared < np.array([[len(own)] for own in keys])
    return np.asarray(lacks & lacks.T)


def _clusters(vectors: Vectors, texts: Sequence[str], keys: Sequence[set[str]]) -> list[list[int]]:
    """Average linkage: the two nearest groups are merged, until no two are alike and on one subject."""
    near = vectors @ vectors.T
    near[_on_other_subjects(texts, keys).nonzero()] = -np.inf
    np.fill_diagonal(near, -np.inf)
    members = {row: [row] for row in range(len(vectors))}
    nearest = near.argmax(axis=1)
    while (best := near[np.arange(len(near)), nearest]).max() >= ALIKE:
        kept = int(best.argmax())
        merged = int(nearest[kept])
        mean = np.average(near[[kept, merged]], axis=0, weights=[len(members[kept]), len(members[merged])])
        near[kept] = near[:, kept] = mean
        near[merged] = near[:, merged] = -np.inf
        members[kept] += members.pop(merged)
        stale = np.flatnonzero(np.isin(nearest, (kept, merged)) & np.isfinite(best))
        nearest[stale] = near[stale].argmax(axis=1)
    return [[rows[at] for at in np.argsort(-vectors[rows] @ vectors[rows].sum(axis=0))] for rows in members.values()]
