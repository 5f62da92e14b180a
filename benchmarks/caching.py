"""How much of each prompt repeats the one before, over 200 turns of each LoCoMo conversation.

    python -m benchmarks.caching DATA_DIR [CONVERSATIONS]

Every tenth message, and then every second, is one of the conversation's questions. The replies are the transcript's,
and each summary is a blank of the largest size allowed. Costs are in uncached tokens: a read counts 0.1, a write 1.25,
and the summariser's input 0.05, as the cheap models' prices stand to the main ones'.
"""

import asyncio
import sys
import tempfile
from itertools import cycle, islice, pairwise, product
from os.path import commonprefix
from pathlib import Path

from benchmarks.recall import locomo
from threadkeep import Bot, Completion, Request, Settings, Usage
from threadkeep.evals.bill import Cache
from threadkeep.evals.blank import blank
from threadkeep.evals.replay import Sizes
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import count, count_line, count_request

TURNS, WINDOW = 200, 1500
READ, WRITE, SIDE = 0.1, 1.25, 0.05


class Replayer:
    name, capable, reply = "replayer", True, ""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.side = 0

    async def complete(self, request: Request, on_text: object = None) -> Completion:
        if request.purpose == "summary":
            self.side += count_request(request)
            return Completion(blank(300, self.side), Usage())
        self.requests.append(request)
        return Completion(self.reply, Usage())


def sliding(system: Line, history: list[Line]) -> Request:
    start, left = len(history), WINDOW
    while start and (left := left - count_line(history[start - 1])) >= 0:
        start -= 1
    lines = (system, *history[start + start % 2 :])
    return Request(lines, 0, stable=len(lines) - 1)


def repeated(requests: list[Request]) -> int:
    texts = ["".join(f"{line.role}\n{line.text}\n" for line in request.lines) for request in requests]
    fronts = (commonprefix([earlier, later]) for earlier, later in zip(["", *texts], texts, strict=False))  # noqa: RUF071
    return round(sum(len(f) / len(t) * count_request(r) for f, t, r in zip(fronts, texts, requests, strict=True)))


def cost(requests: list[Request], shortest: int) -> float:
    cache = Cache(shortest)
    sent = [(count_request(it), *cache.send(Sizes.of(it, last))) for last, it in pairwise([None, *requests])]
    return sum(tokens - read - written + READ * read + WRITE * written for tokens, read, written in sent)


async def main(data: Path, folder: Path, conversations: int | None = None) -> None:
    (folder / "bot.toml").write_text('name = "Friend"')
    for (messages, questions), every in product(islice(locomo(data), conversations), (10, 2)):
        model, history, slid = Replayer(), [], []
        said = {role: cycle([it["text"] for it in messages if it["role"] == role]) for role in ("user", "assistant")}
        async with Bot(folder, settings=Settings(store="sqlite://"), model=model) as bot:
            chat = await bot.start("reader")
            for turn in range(1, TURNS + 1):
                text = next(said["user"]) if turn % every else questions[turn // every % len(questions)].text
                model.reply = next(said["assistant"])
                reply = (await chat.send(text)).reply
                await bot.settle()
                history.append(Line("user", text))
                slid.append(sliding(model.requests[0].lines[0], history))
                history.append(Line("assistant", reply.text))
        shares = [repeated(each) / sum(map(count_request, each)) for each in (model.requests, slid)]
        ratios = [(cost(model.requests, least) + SIDE * model.side) / cost(slid, least) for least in (0, 1024)]
        print(
            f"a question in every {every}: "
            f"repeated {shares[0]:.1%} (sliding {shares[1]:.1%}); cost against sliding {ratios[0]:.2f}, "
            f"or {ratios[1]:.2f} if no prefix under 1,024 tokens is cached; "
            f"mean prompt {sum(map(count_request, model.requests)) // len(model.requests)}, "
            f"system {count(model.requests[0].lines[0].text)}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch), *map(int, sys.argv[2:])))
