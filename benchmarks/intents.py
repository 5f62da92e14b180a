"""Routing accuracy on banking77, CLINC150 and HINT3, with one set of defaults.

python -m benchmarks.intents DATA_DIR [SEED]
"""

import csv
import json
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

from threadkeep.language.intents import Router
from threadkeep.search.embedder import Embedder, load_embedder

Rows = list[list[str]]


def read_csv(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def by_intent(rows: Rows) -> dict[str, list[str]]:
    examples = defaultdict(list)
    for text, intent in rows:
        examples[intent].append(text)
    return dict(sorted(examples.items()))


def ten_shot(rows: Rows, seed: int) -> dict[str, list[str]]:
    draw = random.Random(seed)
    return {intent: draw.sample(texts, 10) for intent, texts in by_intent(rows).items()}


def report(name: str, examples: dict[str, list[str]], test: Rows, embedder: Embedder | None) -> None:
    with tempfile.TemporaryDirectory() as cache:
        start = time.process_time()
        Router(examples, embedder, Path(cache))
        trained = time.process_time()
        router = Router(examples, embedder, Path(cache))
        loaded = time.process_time()
    texts = [text for text, _ in test]
    guesses = list(map(router.classify, texts))
    each = (time.process_time() - loaded) / len(test)

    pairs = list(zip(guesses, (intent for _, intent in test), strict=True))
    accepted = [guess.fits and guess.intent == intent for guess, intent in pairs if intent in examples]
    rejected = [not guess.fits for guess, intent in pairs if intent not in examples]
    shares = {
        "in scope, rejection off": [guess.intent == intent for guess, intent in pairs if intent in examples],
        "in scope": accepted,
        "out of scope rejected": rejected,
        "all rows": accepted + rejected,
        "right when sure": [guess.intent == intent for guess, intent in pairs if guess.sure],
    }
    print(f"{name}{'' if embedder else ', words alone'}")
    print("  " + "; ".join(f"{what} {mean(hits):.1%}" for what, hits in shares.items() if hits))
    print(f"  CPU: training {trained - start:.1f} s, restart {loaded - trained:.2f} s")
    print(f"  CPU a message, with any embedding: {each * 1000:.2f} ms")


def main(data: Path, seed: int) -> None:
    clinc = json.loads((data / "clinc150/data_full.json").read_text("utf-8"))
    banking_train, banking_test = (read_csv(data / f"banking77/{part}.csv") for part in ("train", "test"))
    hint_train, hint_test = (read_csv(data / f"hint3/sofmattress_{part}.csv") for part in ("train", "test"))
    for embedder in (load_embedder(), None):
        report("banking77 10-shot", ten_shot(banking_train, seed), banking_test, embedder)
        report("CLINC150 10-shot", ten_shot(clinc["train"], seed), clinc["test"] + clinc["oos_test"], embedder)
        report("HINT3 sofmattress", by_intent(hint_train), hint_test, embedder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)
