"""Starting a conversation, empty or from imported history."""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, field_validator

from threadkeep.bot.config import BotConfig
from threadkeep.bot.validation import did_you_mean
from threadkeep.conversations import transcript
from threadkeep.conversations.attributes import Attributes, Values
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.upkeep import Upkeep
from threadkeep.core import bulk
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.language.detection import after_message
from threadkeep.memory.capture import with_captured
from threadkeep.memory.facts import Facts
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import label

MAX_IMPORTED_MESSAGES = 50_000
MAX_IMPORTED_CHARACTERS = 25_000_000
BATCH_MESSAGES, BATCH_CHARACTERS = 250, 250_000
INDEX_WAIT_SECONDS = 20
REMEMBERED_FROM = 20
_ROUTED = 3
_CONTEXT = 8


class PastMessage(BaseModel):
    role: Literal["user", "assistant"]
    text: str
    at: datetime | None = None

    @field_validator("at")
    @classmethod
    def _utc_unless_said(cls, at: datetime | None) -> datetime | None:
        return at.replace(tzinfo=UTC) if at and not at.tzinfo else at


@dataclass(frozen=True)
class Starter:
    conversations: Conversations
    config: BotConfig
    attributes: Attributes
    upkeep: Upkeep
    first_look: Callable[[Conversation, Sequence[Message], Message], Conversation]
    """Gives the conversation with a message's intent and topic, from the messages before it."""

    async def begin(
        self,
        user: str,
        persona: str | None = None,
        history: Sequence[PastMessage] = (),
        *,
        page: str | None = None,
        timezone: str | None = None,
        language: str | None = None,
        attributes: Values | None = None,
        hidden: bool = False,
    ) -> Conversation:
        """Store a new conversation. A `hidden` one is in no list, and soon expires unless the caller shows it."""
        user = transcript.checked_name("user id", user)
        if persona is not None and persona not in self.config.definition.personas:
            known = did_you_mean(persona[:100], self.config.definition.personas)
            raise ThreadkeepError("invalid_request", f"This bot has no such persona{known}")
        _check_size(history)
        persona = persona or self.config.definition.default_persona
        facts = await self._remembered(user)
        with_attributes = await self.attributes.given(attributes)
        new = Conversation(secrets.token_hex(16), user, now(), now(), persona, facts=facts)
        new = with_attributes(new.with_customer(page=page, timezone=timezone, language=self.config.served(language)))
        # It is stored before its history is read, so that erasing the user finds it and stops the import.
        stored = await self.conversations.write(None, Change(new.with_retention(importing=hidden or bool(history))))
        assert stored
        if not history:
            return stored.conversation
        conversation = await self._import(stored.conversation, history, hidden=hidden)
        if indexing := self.upkeep.start_indexing(conversation, len(history)):
            await asyncio.wait([indexing], timeout=INDEX_WAIT_SECONDS)  # Past that, words find what has no vector yet.
        if not await self.conversations.store.revisions([conversation.id]):
            raise _erased()
        return conversation

    async def _remembered(self, user: str) -> Facts:
        """Facts carry over by being copied, so they last exactly as long as the user's last conversation."""
        if not (names := [name for name, rule in self.config.definition.facts.items() if rule.remember]):
            return {}
        earlier = await self.conversations.store.labelled(label("user", user), None, REMEMBERED_FROM)
        live = [each for each in earlier if each.is_surely_theirs and not self.conversations.is_over(each)]
        known = [(name, each.facts[name]) for each in live for name in names if name in each.facts]
        known.sort(key=lambda pair: pair[1].at)
        return {name: replace(fact, message_id=None, history=()) for name, fact in known if not fact.signed_in}

    async def _import(
        self, conversation: Conversation, history: Sequence[PastMessage], *, hidden: bool
    ) -> Conversation:
        """Store the history in small writes, since a store does nothing else during one, and then let it be seen."""
        messages: list[Message] = []
        facts, state = conversation.facts, conversation
        asked = [id for id, past in enumerate(history, 1) if past.role == "user"]

        def take(past: PastMessage) -> None:
            nonlocal facts, state
            earlier = messages[-_CONTEXT:]
            message = Message(len(messages) + 1, past.role, self.config.definition.clean(past.text), past.at or now())
            messages.append(message)
            if message.id in asked[-_ROUTED:]:  # So that a follow-up to the history stays with its topic.
                state = after_message(self.config, state, message.text)
                state = self.first_look(state, earlier, message)
            if message.role == "user":
                facts = with_captured(self.config.definition.facts, facts, message, earlier)

        async def write(change: Change) -> Conversation:
            if stored := await self.conversations.write(conversation, change):
                return stored.conversation
            raise _erased()

        for batch in _batches(history):
            await bulk.each(batch, take)
            conversation = await write(Change(replace(conversation, last_id=len(messages)), messages[-len(batch) :]))
        title = transcript.title_of(messages[asked[0] - 1].text) if asked else ""
        whole = (
            replace(conversation, facts=facts, intent=state.intent, title=title)
            .with_dialogue(topic=state.dialogue.topic)
            .with_customer(language=state.customer.language, last_language=state.customer.last_language)
        )
        return await write(Change(replace(whole, turns=len(asked)).with_retention(importing=hidden)))


def _check_size(history: Sequence[PastMessage]) -> None:
    if len(history) > MAX_IMPORTED_MESSAGES or sum(len(past.text) for past in history) > MAX_IMPORTED_CHARACTERS:
        limit = f"{MAX_IMPORTED_MESSAGES:,} messages and {MAX_IMPORTED_CHARACTERS:,} characters"
        raise ThreadkeepError("too_large", f"An import may hold at most {limit}.")
    for number, past in enumerate(history, 1):
        if len(past.text) > transcript.MAX_CHARACTERS:
            limit = f"{transcript.MAX_CHARACTERS:,} characters"
            raise ThreadkeepError("too_large", f"Message {number} of the import is longer than the limit of {limit}.")


def _batches(history: Sequence[PastMessage]) -> Iterator[Sequence[PastMessage]]:
    start = characters = 0
    for end, past in enumerate(history, 1):
        characters += len(past.text)
        if end - start == BATCH_MESSAGES or characters >= BATCH_CHARACTERS or end == len(history):
            yield history[start:end]
            start, characters = end, 0


def _erased() -> ThreadkeepError:
    return ThreadkeepError("conflict", "The conversation was erased while its history was being imported.")
