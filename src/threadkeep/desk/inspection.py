"""What the model was given for a reply, and why, put together from the trace's references."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from threadkeep.conversation import Conversation, Passage, Role, ToolRun, Trace, Usage, Violation
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.facts import as_of
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import decode

SOURCE_CHARACTERS = 300


@dataclass(frozen=True)
class Excerpt:
    message_id: int
    role: Role
    at: datetime
    text: str
    conversation: str | None = None
    """Set when it is from another conversation of the same user."""


@dataclass(frozen=True)
class FactInPrompt:
    value: str
    source: Excerpt | None


@dataclass(frozen=True)
class Inspection:
    intent: str
    plan: str
    model: str | None
    budget: int
    parts: Mapping[str, int]
    facts: Mapping[str, FactInPrompt]
    summary: str
    window_start: int
    recalled: list[Excerpt]
    tool_runs: tuple[ToolRun, ...]
    guard_events: tuple[Violation, ...]
    usage: Usage
    upkeep: Usage
    passages: tuple[Passage, ...]


async def inspect(store: Store, conversation: Conversation, reply_id: int) -> Inspection:
    if not (stored := await store.derived(conversation, "trace", reply_id, reply_id)):
        raise ThreadkeepError("not_found", "That message is not the reply of a turn.")
    trace = decode(Trace, stored[reply_id])
    summaries = await store.derived(conversation, "summary", trace.summary_through, trace.summary_through)

    async def excerpt(id: int, start: int = 0, end: int = SOURCE_CHARACTERS, other: str = "") -> Excerpt | None:
        holder = await store.read(conversation.user, other) if other else conversation
        found = await store.messages(holder, id - 1, 1) if holder and not holder.expired else []
        return Excerpt(id, found[0].role, found[0].at, found[0].text[start:end], other or None) if found else None

    facts = {
        name: FactInPrompt(" and ".join(fact.values), await excerpt(fact.message_id) if fact.message_id else None)
        for name, fact in as_of(conversation.facts, trace.at).items()
    }
    recalled = [await excerpt(quote.message_id, quote.start, quote.end, quote.conversation) for quote in trace.recalled]
    return Inspection(
        intent=trace.intent,
        plan=trace.plan,
        model=trace.model,
        budget=trace.budget,
        parts=trace.parts,
        facts=facts,
        summary=summaries.get(trace.summary_through, b"").decode(),
        window_start=trace.window_start,
        recalled=list(filter(None, recalled)),
        tool_runs=trace.runs,
        guard_events=trace.violations,
        usage=trace.usage,
        upkeep=trace.upkeep,
        passages=trace.passages,
    )
