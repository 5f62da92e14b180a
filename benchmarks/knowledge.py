"""Finding MTRAG's gold passages through `Library.find`, with the defaults.

python -m benchmarks.knowledge DATA_DIR
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from threadkeep.knowledge.library import Library
from threadkeep.search.embedder import load_embedder


def main(data: Path) -> None:
    with (data / "mtrag" / "reference.jsonl").open(encoding="utf-8") as file:
        tasks = [json.loads(line) for line in file]
    pool = {context["document_id"]: context["text"] for task in tasks for context in task["contexts"]}
    files = {document: f"{number}.txt" for number, document in enumerate(pool)}
    embedder = load_embedder()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        for document, text in pool.items():
            Path(folder, files[document]).write_text(text, encoding="utf-8")
        library = Library(Path(folder), embedder, Path(cache))
    results = defaultdict(list)
    for task in tasks:
        *earlier, text = (message["text"] for message in task["input"])
        found = {passage.source.file for passage in library.find(text, earlier, embedder.embed([text])[0])}
        gold = {files[context["document_id"]] for context in task["contexts"]}
        results[task["answerability"][0].lower()].append((bool(found & gold), not found))
    for kind, rows in sorted(results.items()):
        hits, empty = (sum(column) / len(rows) for column in zip(*rows, strict=True))
        print(f"{kind} ({len(rows)}): gold in the top three {hits:.1%}, no source {empty:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
