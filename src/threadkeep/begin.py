"""Starting a conversation, empty or from imported history."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, field_validator

from threadkeep.bot.mistakes import did_you_mean
from threadkeep.cleaning import clean
from threadkeep.conversation import Conversation, Message, now
from threadkeep.conversations import transcript
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.facts import Facts
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import label
from threadkeep.turn.understand import read
from threadkeep.understanding.capture import with_captured

MAX_IMPORTED_MESSAGES = 50_000
MAX_IMPORTED_CHARACTERS = 25_000_000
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


async def begin(
    runtime: Runtime,
    user: str,
    persona: str | None,
    history: Sequence[PastMessage],
    *,
    page: str | None = None,
    timezone: str | None = None,
) -> Conversation:
    user = transcript.checked_name("user id", user)
    if persona is not None and persona not in runtime.bot.personas:
        known = did_you_mean(persona[:100], runtime.bot.personas)
        raise ThreadkeepError("invalid_request", f"This bot has no such persona{known}")
    if len(history) > MAX_IMPORTED_MESSAGES or sum(len(past.text) for past in history) > MAX_IMPORTED_CHARACTERS:
        limit = f"{MAX_IMPORTED_MESSAGES:,} messages and {MAX_IMPORTED_CHARACTERS:,} characters"
        raise ThreadkeepError("too_large", f"An import may hold at most {limit}.")
    persona, facts = persona or runtime.bot.default_persona, await _remembered(runtime, user)
    new = Conversation(secrets.token_hex(16), user, now(), now(), persona, facts=facts, page=page, timezone=timezone)
    stored = await runtime.conversations.write(None, await asyncio.to_thread(_with_history, runtime, new, history))
    assert stored
    if history and (indexing := runtime.upkeep.start_indexing(stored.conversation, len(history))):
        await asyncio.wait([indexing], timeout=INDEX_WAIT_SECONDS)  # Past that, words find what has no vector yet.
    return stored.conversation


async def _remembered(runtime: Runtime, user: str) -> Facts:
    """Facts carry over by being copied, so they last exactly as long as the user's last conversation."""
    if not (names := [name for name, rule in runtime.bot.facts.items() if rule.remember]):
        return {}
    earlier = await runtime.store.labelled(label("user", user), None, REMEMBERED_FROM)
    known = [(name, each.facts[name]) for each in earlier if not each.expired for name in names if name in each.facts]
    known.sort(key=lambda pair: pair[1].at)
    return {name: replace(fact, message_id=None, history=()) for name, fact in known}


def _with_history(runtime: Runtime, conversation: Conversation, history: Sequence[PastMessage]) -> Change:
    messages = [Message(id, past.role, clean(past.text), past.at or now()) for id, past in enumerate(history, 1)]
    asked = [message for message in messages if message.role == "user"]
    facts, state = conversation.facts, conversation
    for message in asked:
        earlier = messages[max(0, message.id - 1 - _CONTEXT) : message.id - 1]
        if message in asked[-_ROUTED:]:  # So that a follow-up to the history stays with its matter.
            state = read(runtime, state, earlier, message).conversation
        facts = with_captured(runtime.bot.facts, facts, message, earlier)
    title = transcript.title_of(asked[0].text) if asked else ""
    conversation = replace(conversation, facts=facts, intent=state.intent, matter=state.matter, title=title)
    return Change(replace(conversation, turns=len(asked), last_id=len(messages)), messages)
