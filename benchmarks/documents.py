"""Whether the words that an answer needs are in the first prompt, for a bot whose articles are a real site's.

python -m benchmarks.documents DOCUMENTS_DIR QUESTIONS.jsonl...

Each line of a questions file has a `question`, and the words that its answer `needs`.
"""

import asyncio
import json
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from tests.support.provider import FakeProvider
from threadkeep import Bot, Settings
from threadkeep.models.tokens import count

CODE = re.compile(r"(`{3,}).*?\1|`[^`\n]*`", re.DOTALL)
PAGE_SOURCE = re.compile(
    r"^import .* from |</?(?:[A-Z][a-z]+[A-Z]\w*|div|img|hr)\b|^:::|<!--|\{[#%]|\]\(", re.MULTILINE
)


def holds(prompt: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", " ".join(prompt.split()), re.IGNORECASE))


async def main(documents: Path, files: list[Path], folder: Path) -> None:
    shutil.copytree(documents, folder / "knowledge")
    (folder / "bot.toml").write_text('name = "Help"')
    with FakeProvider() as provider:
        settings = Settings(store="sqlite://", model="compatible:fake", model_url=provider.url, rate_limit="off")
        async with Bot(folder, settings=settings) as bot:
            for file in files:
                rows, prompts = [json.loads(line) for line in file.read_text("utf-8").splitlines()], []
                for number, row in enumerate(rows):
                    provider.reset()
                    await (await bot.start(f"reader-{number}")).send(row["question"])
                    prompts.append(provider.requests[0].text if provider.requests else "")
                pairs = zip(rows, prompts, strict=True)
                missed = [row for row, prompt in pairs if not all(holds(prompt, words) for words in row["needs"])]
                with_source = sum(bool(PAGE_SOURCE.search(CODE.sub("", prompt))) for prompt in prompts)
                print(f"{file.name}: {len(rows) - len(missed)} of {len(rows)}; {with_source} prompts hold page source")
                print(f"  The median prompt has {statistics.median(map(count, prompts)):.0f} tokens.")
                print(*(f"  Missed: {row['question']}" for row in missed), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]], Path(scratch)))
