"""Finding MTRAG's gold passages, through `preview` on a bot that has them as its articles.

python -m benchmarks.knowledge DATA_DIR
"""

import asyncio
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from threadkeep import Bot, ScriptedModel, Settings


async def main(data: Path, folder: Path) -> None:
    with (data / "mtrag" / "reference.jsonl").open(encoding="utf-8") as file:
        tasks = [json.loads(line) for line in file]
    pool = {context["document_id"]: context["text"] for task in tasks for context in task["contexts"]}
    files = {document: f"{number}.txt" for number, document in enumerate(pool)}
    (folder / "knowledge").mkdir()
    (folder / "bot.toml").write_text('name = "Articles"')
    for document, text in pool.items():
        (folder / "knowledge" / files[document]).write_text(text, encoding="utf-8")
    results = defaultdict(list)
    async with Bot(folder, settings=Settings(store="sqlite://", cache_dir=folder), model=ScriptedModel()) as bot:
        for task in tasks:
            *earlier, last = task["input"]
            said = [{"role": "user" if it["speaker"] == "user" else "assistant", "text": it["text"]} for it in earlier]
            chat = await bot.start("reader", messages=said)
            found = {source.file for source in (await chat.preview(last["text"])).sources[:3]}
            gold = {files[context["document_id"]] for context in task["contexts"]}
            results[task["answerability"][0].lower()].append((bool(found & gold), not found))
    for kind, rows in sorted(results.items()):
        hits, empty = (sum(column) / len(rows) for column in zip(*rows, strict=True))
        print(f"{kind} ({len(rows)}): gold in the top three {hits:.1%}, no source {empty:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
