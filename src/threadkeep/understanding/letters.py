"""Likeness of texts by their runs of letters, which sees through typos and knows jargon that the embedder does not."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class Letters:
    """The TF-IDF cosine between a message and each of some texts, over runs of three to five characters."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        counts = [_runs(text) for text in texts]
        self._texts_with = Counter(run for count in counts for run in count)
        postings = defaultdict(list)
        for row, count in enumerate(counts):
            for run, weight in self._weigh(count).items():
                postings[run].append((row, weight))
        self._postings = {run: np.array(entries) for run, entries in postings.items()}

    def likeness(self, text: str) -> NDArray[np.float64]:
        shared = {run: weight for run, weight in self._weigh(_runs(text)).items() if run in self._postings}
        if not shared:
            return np.zeros(self._size)
        rows, weights = np.concatenate([self._postings[run] for run in shared]).T
        weights = weights * np.repeat(list(shared.values()), [self._texts_with[run] for run in shared])
        return np.bincount(rows.astype(np.intp), weights, self._size).astype(np.float64)

    def _weigh(self, counts: Counter[str]) -> dict[str, float]:
        weights = {
            run: (1 + math.log(count)) * (1 + math.log((1 + self._size) / (1 + self._texts_with.get(run, 0))))
            for run, count in counts.items()
        }
        length = math.hypot(*weights.values())
        return {run: weight / length for run, weight in weights.items()}


def _runs(text: str) -> Counter[str]:
    words = [f" {word} " for word in re.findall(r"\w+", text.casefold().replace("'", "").replace("’", ""))]
    return Counter(word[at : at + size] for word in words for size in (3, 4, 5) for at in range(len(word) - size + 1))
