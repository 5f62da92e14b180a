"""How much of a question's evidence is in its prompt, on LoCoMo and LongMemEval, by import and `preview`.

python -m benchmarks.recall DATA_DIR
"""

import asyncio
import gzip
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from threadkeep import Bot, ScriptedModel, Settings
from threadkeep.lab.questions import Question, held

ADVERSARIAL = 5
Case = tuple[list[dict], list[Question]]


def locomo(data: Path) -> Iterator[Case]:
    for sample in json.loads(next((data / "locomo").glob("*.json")).read_text("utf-8")):
        chat, messages, texts = sample["conversation"], [], {}
        for session in sorted((key for key in chat if re.fullmatch(r"session_\d+", key)), key=lambda k: int(k[8:])):
            at = datetime.strptime(chat[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            for turn in chat[session]:
                photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                texts[turn["dia_id"]] = text = f"{turn['speaker']}: {turn['text']}{photo}"
                role = "user" if turn["speaker"] == chat["speaker_a"] else "assistant"
                messages.append({"role": role, "text": text, "at": at})
        asked = [qa for qa in sample["qa"] if qa["category"] != ADVERSARIAL]
        questions = [Question(qa["question"], [texts[id] for id in qa["evidence"] if id in texts]) for qa in asked]
        yield messages, [question for question in questions if question.evidence]


def longmemeval(data: Path) -> Iterator[Case]:
    with gzip.open(next((data / "longmemeval").glob("*.jsonl.gz")), "rt", encoding="utf-8") as lines:
        for sample in map(json.loads, lines):
            messages, evidence = [], []
            for date, session in zip(sample["haystack_dates"], sample["haystack_sessions"], strict=True):
                at = datetime.strptime(date, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)
                messages += [{"role": turn["role"], "text": turn["content"], "at": at} for turn in session]
                evidence += [turn["content"] for turn in session if turn.get("has_answer")]
            yield messages, [Question(sample["question"], evidence)]


async def main(data: Path, folder: Path) -> None:
    settings, bots = Settings(store=f"sqlite:///{folder}/store.db"), {}
    for name, memory in (("recall", ""), ("half the budget", "budget = 1500"), ("window", 'strategy = "window"')):
        (folder / "bot.toml").write_text(f'name = "Friend"\n[memory]\n{memory}')
        bots[name] = Bot(folder, settings=settings, model=ScriptedModel())
    bots["the shop bot"] = Bot("shop", settings=settings, model=ScriptedModel())
    for cases in (locomo, longmemeval):
        found: dict[str, list[bool]] = {name: [] for name in bots}
        for messages, questions in cases(data):
            id = (await bots["recall"].start("reader", messages=messages)).id
            for name, bot in bots.items():
                chat = await bot.resume("reader", id)
                found[name] += [each for question in questions for each in await held(chat, question)]
        for name, kept in found.items():
            print(f"{cases.__name__}, {name}: {sum(kept) / len(kept):.1%} of {len(kept)} evidence turns", flush=True)
    for bot in bots.values():
        await bot.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
