"""How long the first word of each reply takes."""

import statistics
import time

from threadkeep import Bot, Chat
from threadkeep.chatbot import runtime_of


class Waits:
    def __init__(self) -> None:
        self.seconds: list[float] = []

    async def until_loaded(self, bot: Bot) -> None:
        started, models = time.monotonic(), runtime_of(bot).models
        await models.loaded.wait()
        ready = time.monotonic() - started
        for model in models.local:
            await model.warmed()
        print(f"Ready in {ready:.0f} s, and fully warm in {time.monotonic() - started:.0f} s", flush=True)

    async def reply(self, chat: Chat, text: str) -> str:
        started = time.monotonic()
        events = [(event, time.monotonic() - started) async for event in chat.stream(text)]
        self.seconds += [wait for event, wait in events if event.kind == "delta"][:1]
        last = events[-1][0]
        return last.message.text if last.message else str(last.error or "")

    def __str__(self) -> str:
        cuts = statistics.quantiles(self.seconds, n=10)
        return f"first word in {len(self.seconds)} turns: median {cuts[4]:.1f} s, 90th percentile {cuts[8]:.1f} s"
