"""How much of a question's evidence is in its prompt, on LoCoMo and LongMemEval, by `preview`.

python -m benchmarks.recall DATA_DIR tuning|held-out|all [BOT...]
"""

import asyncio
import gzip
import json
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from threadkeep import Chat, ScriptedModel, Settings
from threadkeep.bot.config import load_config
from threadkeep.conversations.begin import PastMessage
from threadkeep.evals.blank import BlankSummariser
from threadkeep.evals.replay import Replay
from threadkeep.evals.sandbox import Watched, sandbox, with_models
from threadkeep.evals.traffic import Question
from threadkeep.models.choose import Models
from threadkeep.runtime import Runtime

WHOLE, PASSAGE = 800, 400
ADVERSARIAL = 5
HALVES = {"tuning": slice(3), "held-out": slice(3, None), "all": slice(None)}
"""Of LoCoMo's conversations."""
EVERY_SECOND = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}
"""Of LongMemEval's."""
SMALL_TALK = (
    "Hi there! {} Thanks so much!",
    "Wow, that sounds great! By the way, {}",
    "Hey, hope you're having a lovely day. Quick one: {} No rush, and have a nice weekend!",
    "Just got back from a long walk with the kids, it was freezing out. {}",
    "How are you doing today? I was chatting with a friend and it got me thinking. {} Appreciate it",
    "oh nice, haha, good to know, anyway I was wondering, {}",
    "Good morning! Sorry to bother you again. {} Could you help me with that?",
)
HELD_OUT_SMALL_TALK = (
    "Ugh, the train is late again so I have time to kill. {}",
    "{} My memory is terrible these days, lol.",
    "Right, dinner's in the oven. Before I forget: {} Cheers.",
    "That made me laugh! Totally different subject. {}",
    "Evening. Couldn't sleep, and this popped into my head. {} Silly, I know.",
    "My brother and I have a bet going and I'd love to win it. {} Ta!",
)
"""Nothing is tuned on these."""
MANNERS = {
    "bare": lambda text, number: text,
    "in small talk": lambda text, number: SMALL_TALK[number % len(SMALL_TALK)].format(text),
    "no question mark": lambda text, number: text.rstrip("? "),
    "both": lambda text, number: SMALL_TALK[number % len(SMALL_TALK)].format(text.rstrip("? ") + "."),
    "held-out small talk": lambda text, number: HELD_OUT_SMALL_TALK[number % len(HELD_OUT_SMALL_TALK)].format(text),
}
BOTS = {
    "imported": "",
    "live": "",
    "each sitting a conversation": '[memory]\nscope = "user"',
    "a budget of 3,000": "[memory]\nbudget = 3000",
    "a budget of 24,000": "[memory]\nbudget = 24000",
    "window": '[memory]\nstrategy = "window"',
}
Case = tuple[list[dict], list[Question]]


async def held(chat: Chat, question: Question) -> list[bool]:
    """For evidence that is whole messages, whether this question's prompt has each. Its own words never count."""
    prompt = "\n".join(line.text for line in (await chat.preview(question.text)).prompt)
    prompt = plain(prompt).removesuffix(plain(question.text))
    return [holds(prompt, plain(text)) for text in question.evidence]


def holds(prompt: str, text: str) -> bool:
    """All of the text or, if it is long, a passage of it."""
    if len(text) <= WHOLE:
        return text in prompt
    return any(text[at : at + PASSAGE] in prompt for at in range(len(text) - PASSAGE + 1))


def plain(text: str) -> str:
    return " ".join(text.casefold().split())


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


@asynccontextmanager
async def playing(folder: Path) -> AsyncIterator[tuple[Runtime, Watched]]:
    """A bot whose summaries are blanks of the largest size."""
    settings, summariser = Settings(), Watched(BlankSummariser(None))
    models = with_models(Models(settings, context=0, model=ScriptedModel()), ScriptedModel(), summariser)
    async with sandbox(load_config(folder), settings, models) as runtime:
        summariser.model.most = runtime.prefixes.of().budget.summary
        yield runtime, summariser


async def after(runtime: Runtime, name: str, user: str, messages: list[dict]) -> Chat:
    """A chat with the messages behind it. A live one has had them a turn at a time."""
    past = [PastMessage(**message) for message in messages]
    if name == "imported":
        return Chat(runtime, await runtime.starter.begin(user, history=past))
    if "scope" in BOTS[name]:
        for _, sitting in groupby(past, lambda message: message.at):
            await runtime.starter.begin(user, history=list(sitting))
        return Chat(runtime, await runtime.starter.begin(user))
    replay = Replay(runtime, await runtime.starter.begin(user))
    for first in range(0, len(past), 2):
        await replay.add(past[first : first + 2])
    return Chat(runtime, replay.conversation)


async def main(data: Path, half: str, names: list[str], folder: Path) -> None:
    sets = {"LoCoMo": list(locomo(data))[HALVES[half]], "LongMemEval": list(longmemeval(data))[EVERY_SECOND[half]]}
    for name in names or BOTS:
        (folder / "bot.toml").write_text(f'name = "Friend"\n{BOTS[name]}')
        manners = MANNERS if name == "live" else {"bare": MANNERS["bare"]}
        async with playing(folder) as (runtime, _):
            for title, cases in sets.items():
                found: dict[str, list[bool]] = {manner: [] for manner in manners}
                for case, (messages, questions) in enumerate(cases):
                    chat = await after(runtime, name, f"{title} {case}", messages)
                    await runtime.jobs.finish()
                    for manner, put in manners.items():
                        for number, question in enumerate(questions, case):
                            found[manner] += await held(chat, Question(put(question.text, number), question.evidence))
                for manner, kept in found.items():
                    print(f"{title}, {name}, {manner}: {sum(kept) / len(kept):.1%} of {len(kept)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:], Path(scratch)))
