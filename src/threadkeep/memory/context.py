"""What one turn can remember: the window, the old turns that bear on its message, and the user's last conversation."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from threadkeep.core.conversation import Conversation, Message, Quote
from threadkeep.memory.archives import Archives
from threadkeep.memory.facts import superseded
from threadkeep.memory.prompt import Beside, Composer, Prompt
from threadkeep.memory.quoting import written
from threadkeep.models.tokens import clip
from threadkeep.search.embedder import Embedder

LEAST_RECALL_TOKENS = 30
LOOK_BACK_SHARE = 0.3
LAST_MESSAGES = 4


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
        self._previous = ""
        self.beside = Beside()
        """That of the last prompt."""
        self.recalled = ""
        self.quotes: tuple[Quote, ...] = ()
        self.elsewhere: list[Message] = []
        """The messages of the user's other conversations that the model has been shown."""

    @property
    def window_start(self) -> int:
        return self._window[0].start if self._window else self.conversation.memory.window_start

    async def prompt(self, state: Conversation, beside: Beside, less: int = 0) -> Prompt:
        """The first prompt of a turn recalls old turns, in the room that the window and the notes leave."""
        self.beside = beside

        def compose() -> Prompt:
            return self.composer.compose(
                state, self._window, self.message, beside, recalled=self.recalled, previous=self._previous, less=less
            )

        if self._searched:
            return compose()
        self._searched = True
        if others := await self._archives.others(self.conversation):
            self._previous = await self._outline(max(others, key=lambda other: other.updated_at))
        prompt = compose()
        tokens = min(prompt.spare, self.composer.recall_tokens)
        if (others or prompt.window_start > 1) and tokens >= LEAST_RECALL_TOKENS:
            self.recalled = await self._search(self.message.text, others, prompt.window_start, tokens, thrifty=True)
        return compose() if self.recalled else prompt

    async def look_back(self, query: str) -> str:
        """Search all that recall can reach, in a model's own words."""
        others = await self._archives.others(self.conversation)
        tokens = int(self.composer.budget.room * LOOK_BACK_SHARE)
        return await self._search(query, others, self.message.id, tokens, thrifty=False)

    async def _outline(self, last: Conversation) -> str:
        """How it ended. It is read anew for each turn and never copied, so that it goes when that conversation does."""
        ending = await self._archives.store.messages(last, max(0, last.last_id - LAST_MESSAGES), LAST_MESSAGES)
        if not ending:
            return ""
        self.elsewhere += ending
        share = self.composer.budget.summary // (LAST_MESSAGES + 1)
        lines = [f"{message.role.title()}: {clip(message.text, share)}" for message in ending]
        text = "\n".join([clip(last.summary.text, 2 * share), *lines]).strip()
        return self.composer.config.say("prompt_previous", date=written(ending[-1].at.date()), text=text)

    async def _search(
        self, text: str, others: Sequence[Conversation], before: int, tokens: int, *, thrifty: bool
    ) -> str:
        own, config = self.conversation, self.composer.config
        facts = {each.id: each.facts for each in (*others, own)}

        def marks(quote: Quote, message: Message) -> str:
            known = facts[quote.conversation]
            return " ".join(
                config.say("prompt_superseded", label=config.definition.label(name), value=known[name].value)
                for name in superseded(known, message)
            )

        ends = {other.id: other.last_id + 1 for other in others} | {own.id: before}
        async with self._archives.open(own, others, self._embedder) as archive:
            found = await asyncio.to_thread(archive.recall, text, ends, tokens, marks, thrifty=thrifty)
            foreign = (quote for quote in found.quotes if quote.conversation != own.id)
            self.elsewhere += [archive.messages(quote.conversation)[quote.message_id - 1] for quote in foreign]
        self.quotes += tuple(replace(q, conversation="") if q.conversation == own.id else q for q in found.quotes)
        return found.text
