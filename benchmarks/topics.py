"""The topics that a model gives to ABCD's chats, against ABCD's own labels.

    python -m benchmarks.topics DATA_DIR [--half 0|1] [--chats 100] [--batch 10] [--show] [--dry]

The fast model that the settings name gets the request that assesses a quiet conversation, starting with no topic in
use. It is never shown ABCD's labels, so the measure is how alike the two groupings are (B-cubed). For each chat,
precision is the share of the chats in its topic that have its label, and recall is the share of the chats with its
label that are in its topic. ABCD has two levels of labels: flows, and subflows within them.

A server assesses one conversation at a time. Here a batch is sent at once, so its chats cannot take each other's new
topics; `--batch 1` is the server's way. Half 1, the default, is kept aside. `--dry` asks no model.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median

from threadkeep import Conversation, Message, Request, Settings, Usage
from threadkeep.bot.config import BotConfig, load_config
from threadkeep.conversations import assessor
from threadkeep.conversations.assessment import ANSWER_TOKENS, as_in_use, assessment_request, read_assessment
from threadkeep.core.conversation import Assessment, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.choose import Models
from threadkeep.models.retry import with_retries
from threadkeep.models.tokens import count_request

ROLES = {"customer": "user", "agent": "assistant"}
STATE = Conversation("abcd", "customer", now(), now())
_QUESTION = re.compile(r"(_how|_other)?_\d$")
"""In a label such as boots_how_3, this names one question within the subflow."""


def request_for(config: BotConfig, chat: dict, topics: Sequence[str], tokens: int) -> Request:
    """The agent's tool log is left out, since it can name the subflow."""
    said = [turn for turn in chat["turns"] if turn["party"] in ROLES]
    messages = [Message(id, ROLES[turn["party"]], turn["text"], now()) for id, turn in enumerate(said, 1)]
    return assessment_request(config, STATE, messages, topics, tokens)


async def assess(config: BotConfig, chats: list[dict], batch: int) -> list[Assessment | None]:
    models = Models(Settings(), context=assessor.EMBEDDED_TOKENS + ANSWER_TOKENS)
    await models.load()
    tokens = assessor.EMBEDDED_TOKENS if models.fast in models.local else assessor.TOKENS
    found: list[Assessment | None] = []
    usage = []

    async def one(chat: dict, topics: list[str]) -> Assessment | None:
        request = request_for(config, chat, topics, tokens)
        try:
            answer = await with_retries(lambda: models.fast.complete(request), models.timeout)
            usage.append(answer.usage)
            return read_assessment(config, STATE, answer.text, topics)
        except ThreadkeepError as error:
            print(f"chat {chat['id']}: {error.code}, {error.hint}")
            return None

    for start in range(0, len(chats), batch):
        in_use = [topic for topic, _ in Counter(filter(None, topics_of(found))).most_common()]
        found += await asyncio.gather(*(one(chat, in_use) for chat in chats[start : start + batch]))
    await models.close()
    total = sum(usage, Usage())
    print(f"{models.fast.name} assessed {sum(map(bool, found))} of {len(chats)} chats, in batches of {batch}.")
    print(f"A chat took {total.input / len(chats):.0f} tokens in and {total.output / len(chats):.0f} out.")
    return found


def topics_of(found: Sequence[Assessment | None]) -> list[str]:
    """Each topic in its first spelling, as the overview joins them."""
    topics: list[str] = []
    for each in found:
        topics.append(as_in_use(each.topic, topics) if each else "")
    return topics


def agreement(groups: Sequence[object], labels: Sequence[str]) -> str:
    pairs = list(zip(groups, labels, strict=True))
    precision = mean(pairs.count(pair) / groups.count(pair[0]) for pair in pairs)
    recall = mean(pairs.count(pair) / labels.count(pair[1]) for pair in pairs)
    return f"precision {precision:.2f}, recall {recall:.2f}, F1 {2 * precision * recall / (precision + recall):.2f}"


def report(chats: list[dict], found: list[Assessment | None], *, show: bool) -> None:
    topics = topics_of(found)
    sizes = Counter(filter(None, topics))
    print(f"{len(sizes)} topics, {list(sizes.values()).count(1)} with one chat; {topics.count('')} chats have none.")
    print(f"Outcomes, for which ABCD has no labels: {dict(Counter(each.outcome for each in found if each))}")
    groups = [topic or number for number, topic in enumerate(topics)]  # A chat with no topic stands alone.
    for level in ("flow", "subflow"):
        labels = [_QUESTION.sub("", chat[level]) for chat in chats]
        print(f"Against {len(set(labels))} {level}s: {agreement(groups, labels)}")
        print(f"  with one topic for all: {agreement([0] * len(chats), labels)}")
        print(f"  with a topic for each:  {agreement(range(len(chats)), labels)}")
    for topic, size in sizes.most_common() if show else ():
        its = Counter(f"{it['flow']}/{it['subflow']}" for it, each in zip(chats, topics, strict=True) if each == topic)
        print(f"{size:3} {topic}: {dict(its.most_common())}")


def main(data: Path, half: int, chats: int, batch: int, *, show: bool, dry: bool) -> None:
    every = map(json.loads, (data / "abcd/dev.jsonl").read_text("utf-8").splitlines())
    chosen = random.Random(0).sample([chat for chat in every if chat["id"] % 2 == half], chats)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bot.toml").write_text('name = "AcmeBrands"')
        config = load_config(folder)
    sizes = [count_request(request_for(config, chat, [], assessor.TOKENS)) for chat in chosen]
    print(f"{len(sizes)} requests, with a median of {median(sizes):,.0f} tokens before the topics in use.")
    if not dry:
        report(chosen, asyncio.run(assess(config, chosen, batch)), show=show)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--chats", type=int, default=100)
    parser.add_argument("--batch", type=int, default=10)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--dry", action="store_true")
    main(**vars(parser.parse_args()))
