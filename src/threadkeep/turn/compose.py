"""Gathering what a turn's prompt is made of."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from threadkeep.conversation import Message, Quote
from threadkeep.memory.appetite import appetite
from threadkeep.memory.facts import superseded
from threadkeep.memory.prompt import Composer, Prompt
from threadkeep.memory.window import Exchange
from threadkeep.models.protocol import Line
from threadkeep.runtime import Runtime
from threadkeep.turn.understand import Reading

LEAST_RECALL_TOKENS = 30


@dataclass(frozen=True)
class Memory:
    """What is remembered for one message: the window, and the old turns that bear on it."""

    composer: Composer
    reading: Reading
    window: Sequence[Exchange]
    recalled: str = ""
    quotes: tuple[Quote, ...] = ()

    @property
    def window_start(self) -> int:
        return self.window[0].start if self.window else self.reading.conversation.window_start

    def prompt(self, notes: Sequence[str], calls: Sequence[Line] = (), less: int = 0) -> Prompt:
        conversation, message = self.reading.conversation, self.reading.message
        return self.composer.compose(
            conversation, self.window, message, notes, recalled=self.recalled, calls=calls, less=less
        )


async def remember(runtime: Runtime, reading: Reading, notes: Sequence[str], *, search: bool = True) -> Memory:
    """Recall takes only the room that the window and the notes leave."""
    conversation, text = reading.conversation, reading.message.text
    composer = runtime.composers.of(conversation)
    memory = Memory(composer, reading, composer.budget.stepped(composer.turns(conversation, reading.earlier)))
    if not search or runtime.memory.strategy != "recall":
        return memory
    without = memory.prompt(notes)
    before = without.window_start
    if before == 1 or without.spare < LEAST_RECALL_TOKENS or not appetite(text):
        return memory

    def marks(message: Message) -> str:
        names = superseded(conversation.facts, message)
        label, facts = runtime.bot.label, conversation.facts
        return " ".join(runtime.say("prompt_superseded", label=label(name), value=facts[name].value) for name in names)

    async with runtime.archives.open(conversation, before) as archive:

        def recall() -> Memory:
            embedder = runtime.indexes.embedder
            vector = embedder.embed([text])[0] if embedder and reading.vector is None else reading.vector
            found = archive.recall(text, vector, before=before, tokens=without.spare, notes=marks)
            return replace(memory, recalled=found.text, quotes=found.quotes)

        return await asyncio.to_thread(recall)
