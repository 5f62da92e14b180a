"""What one turn can remember: the window, and the old turns that bear on its message."""

import asyncio
from collections.abc import Sequence

from threadkeep.conversation import Conversation, Message, Quote
from threadkeep.memory.appetite import appetite
from threadkeep.memory.archives import Archives
from threadkeep.memory.facts import superseded
from threadkeep.memory.prompt import Beside, Composer, Prompt
from threadkeep.memory.quoting import Recalled
from threadkeep.search.embedder import Embedder

LEAST_RECALL_TOKENS = 30
LOOK_BACK_SHARE = 0.3


class Context:
    def __init__(
        self,
        composer: Composer,
        archives: Archives,
        embedder: Embedder | None,
        conversation: Conversation,
        earlier: Sequence[Message],
        message: Message,
    ) -> None:
        self.composer, self.earlier, self.message = composer, earlier, message
        self._archives, self._embedder, self.conversation = archives, embedder, conversation
        self._window = composer.budget.stepped(composer.turns(conversation, earlier))
        self._searched = composer.budget.rules.strategy != "recall"
        self.recalled = ""
        self.quotes: tuple[Quote, ...] = ()

    @property
    def window_start(self) -> int:
        return self._window[0].start if self._window else self.conversation.window_start

    async def prompt(self, state: Conversation, beside: Beside, less: int = 0) -> Prompt:
        """The first prompt of a turn recalls old turns, in the room that the window and the notes leave."""
        prompt = self.composer.compose(state, self._window, self.message, beside, recalled=self.recalled, less=less)
        searched, self._searched = self._searched, True
        if searched or prompt.window_start == 1 or prompt.spare < LEAST_RECALL_TOKENS:
            return prompt
        if not (share := appetite(self.message.text)):
            return prompt
        self.recalled = await self._search(self.message.text, prompt.window_start, prompt.spare, share)
        return await self.prompt(state, beside, less) if self.recalled else prompt

    async def look_back(self, query: str) -> str:
        """Search the whole transcript in a model's own words."""
        return await self._search(query, self.message.id, int(self.composer.budget.room * LOOK_BACK_SHARE), 1)

    async def _search(self, text: str, before: int, tokens: int, share: float) -> str:
        async with self._archives.open(self.conversation, before) as archive:

            def recall() -> Recalled:
                vector = self._embedder.embed([text])[0] if self._embedder else None
                return archive.recall(text, vector, before=before, tokens=tokens, notes=self._marks, share=share)

            found = await asyncio.to_thread(recall)
        self.quotes += found.quotes
        return found.text

    def _marks(self, message: Message) -> str:
        folder, facts = self.composer.folder, self.conversation.facts
        return " ".join(
            folder.say("prompt_superseded", label=folder.definition.label(name), value=facts[name].value)
            for name in superseded(facts, message)
        )
