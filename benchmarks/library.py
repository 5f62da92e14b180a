"""Searching, restarting and changing a library of 20,000 passages: a site's documents, copied until there are so many.

python -m benchmarks.library DOCUMENTS_DIR

The vectors are random, since embedding them all takes minutes and their values do not change the time of a search.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from threadkeep.bot.definition import KnowledgeRules
from threadkeep.knowledge.folder import ArticleFolder
from threadkeep.knowledge.library import Library
from threadkeep.search.embedder import DIMENSIONS, ENGLISH, load_embedder

PASSAGES = 20_000
QUESTIONS = Path(__file__).with_name("docs-questions-tuning.jsonl")


class RandomVectors:
    kind = ENGLISH

    def __init__(self) -> None:
        self.texts, self._chance = 0, np.random.default_rng(0)

    def embed(self, texts: list[str]) -> np.ndarray:
        self.texts += len(texts)
        vectors = self._chance.normal(size=(len(texts), DIMENSIONS)).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def load(what: str, folder: ArticleFolder, cache: Path) -> Library:
    embedder, start = RandomVectors(), time.process_time()
    folder.refresh()
    library = Library(folder.articles, embedder, cache)
    print(f"{what}: {len(library):,} passages, {embedder.texts:,} texts embedded, {time.process_time() - start:.1f} s")
    return library


def main(documents: Path, scratch: Path) -> None:
    knowledge, cache = scratch / "knowledge", scratch / "vectors"
    folder = ArticleFolder(shutil.copytree(documents, knowledge / "0").parent, KnowledgeRules())
    for copy in range(1, -(-PASSAGES // len(load("One copy", folder, cache)))):
        shutil.copytree(documents, knowledge / str(copy))
    load("First start", folder, cache)
    library = load("Restart", folder := ArticleFolder(knowledge, KnowledgeRules()), cache)
    (knowledge / "new.md").write_text("# Parking\nIt is free.")
    load("One new article", folder, cache)

    questions = [json.loads(line)["question"] for line in QUESTIONS.read_text("utf-8").splitlines()]
    vectors = load_embedder().embed(questions)
    times = []
    for at, question in enumerate(questions):
        start = time.process_time()
        library.search(question, [questions[at - 2], questions[at - 1]], vectors[at], 1500)
        times.append(1000 * (time.process_time() - start))
    print(f"A search: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
