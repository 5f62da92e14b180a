"""What the model was given for a reply, and why, put together from the trace's references."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from threadkeep.core.conversation import (
    Conversation,
    Message,
    ModelCall,
    Passage,
    Role,
    ToolRun,
    Trace,
    Usage,
    Violation,
)
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.facts import as_of
from threadkeep.memory.window import anchor, in_reading_order
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import decode

MESSAGES_SHOWN = 30
SOURCE_CHARACTERS = 300
WINDOW_CHARACTERS = 4000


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
    signed_in: bool
    """Whether it is one of the attributes that came with the user's sign-in."""


@dataclass(frozen=True)
class Inspection:
    """`usage` is the sum over `calls`. All that describes a prompt is of the last one that asked for a reply."""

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
    calls: tuple[ModelCall, ...]
    moves: tuple[str, ...]
    rules: str
    tools: tuple[str, ...]
    promises: tuple[str, ...]
    window: list[Excerpt]
    notes: tuple[str, ...]
    earlier_results: list[ToolRun]
    forgotten: list[str]
    page: str | None
    """The web page that the user's browser said it was on."""

    def without_costs(self) -> "Inspection":
        calls = tuple(replace(call, usage=replace(call.usage, cost=None)) for call in self.calls)
        return replace(self, usage=replace(self.usage, cost=None), upkeep=replace(self.upkeep, cost=None), calls=calls)


async def inspect(store: Store, conversation: Conversation, reply_id: int) -> Inspection:
    if not (stored := await store.derived(conversation, "trace", reply_id, reply_id)):
        raise ThreadkeepError("not_found", "That message is not the reply of a turn.")
    trace = decode(Trace, stored[reply_id])
    summaries = await store.derived(conversation, "summary", trace.summary_through, trace.summary_through)
    rules = await store.derived(conversation, "rules", 1, reply_id) if trace.parts else {}

    async def excerpt(id: int, start: int = 0, end: int = SOURCE_CHARACTERS, other: str = "") -> Excerpt | None:
        holder = await store.read(conversation.user, other) if other else conversation
        found = await store.messages(holder, id - 1, 1) if holder and not holder.expired else []
        return replace(_excerpt(found[0], start, end), conversation=other or None) if found else None

    facts = {
        name: FactInPrompt(
            " and ".join(fact.values), await excerpt(fact.message_id) if fact.message_id else None, fact.signed_in
        )
        for name, fact in as_of(conversation.facts, trace.at).items()
    }
    recalled = [await excerpt(quote.message_id, quote.start, quote.end, quote.conversation) for quote in trace.recalled]
    [reply] = await store.messages(conversation, reply_id - 1, 1)
    asked = await store.messages(conversation, reply.reply_to - 1, 1) if reply.reply_to else []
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
        calls=trace.calls,
        moves=trace.moves,
        rules=rules[max(rules)].decode() if rules else "",
        tools=trace.tools,
        promises=trace.promises,
        window=[_excerpt(each, 0, WINDOW_CHARACTERS) for each in await _window(store, conversation, trace, reply)],
        notes=trace.notes,
        earlier_results=await _earlier_results(store, conversation, trace, reply_id),
        forgotten=[name for name in trace.facts if name not in facts],
        page=asked[0].page if asked else None,
    )


def _excerpt(message: Message, start: int, end: int) -> Excerpt:
    return Excerpt(message.id, message.role, message.at, message.text[start:end])


async def _window(store: Store, conversation: Conversation, trace: Trace, reply: Message) -> list[Message]:
    if not trace.parts.get("window"):
        return []
    messages = await store.messages(conversation, trace.window_start - 1, reply.id - trace.window_start)
    left_out, end = {reply.reply_to, *trace.left_out}, trace.window_end or reply.id
    shown = (each for each in messages if each.id <= end and anchor(each) >= trace.window_start)
    return list(in_reading_order(each for each in shown if anchor(each) not in left_out))


async def _earlier_results(store: Store, conversation: Conversation, trace: Trace, reply_id: int) -> list[ToolRun]:
    """They are in the traces of the replies before this one."""
    if not trace.results:
        return []
    earlier = await store.derived(conversation, "trace", max(1, reply_id - MESSAGES_SHOWN), reply_id - 1)
    runs = {run.id: run for run in conversation.dialogue.runs}
    runs |= {run.id: run for data in earlier.values() for run in decode(Trace, data).runs}
    return [runs[id] for id in trace.results if id in runs]
