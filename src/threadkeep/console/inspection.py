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
from threadkeep.memory.archives import Archives
from threadkeep.memory.facts import as_of
from threadkeep.memory.log import Log
from threadkeep.memory.prefix import Prefix
from threadkeep.memory.prompt import Prompt
from threadkeep.memory.recall import ReadLogs, Recall
from threadkeep.memory.window import anchor, as_one, before, in_reading_order
from threadkeep.models.protocol import Line, ToolCall
from threadkeep.search.embedder import Embedder
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import decode

MESSAGES_SHOWN = 30
SOURCE_CHARACTERS = 300
WINDOW_CHARACTERS = 4000
GONE = "[Forgotten or erased since]"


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
class PromptLine:
    """One message of a prompt. An assistant's may hold tool `calls`."""

    role: str
    text: str
    calls: tuple[ToolCall, ...]


@dataclass(frozen=True)
class StoppedDraft:
    text: str
    told: str
    """What the model was then told. It is empty if the model was not asked again."""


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
    prompt: list[PromptLine]
    """As it was sent, apart from what has been forgotten or erased. It is empty for a reply from before release 2.0."""
    stopped_drafts: list[StoppedDraft]
    guidance_version: int

    def without_costs(self) -> "Inspection":
        calls = tuple(replace(call, usage=replace(call.usage, cost=None)) for call in self.calls)
        return replace(self, usage=replace(self.usage, cost=None), upkeep=replace(self.upkeep, cost=None), calls=calls)


async def trace_of(store: Store, conversation: Conversation, reply_id: int) -> Trace:
    stored = await store.derived(conversation, "trace", reply_id, reply_id)
    if not stored:
        raise ThreadkeepError("not_found", "That message is not the reply of a turn.")
    return decode(Trace, stored[reply_id])


async def inspect(
    conversation: Conversation,
    reply_id: int,
    prefix: Prefix,
    read_logs: ReadLogs,
    archives: Archives,
    embedder: Embedder | None,
) -> Inspection:
    store = archives.store
    trace = await trace_of(store, conversation, reply_id)
    [reply] = await store.messages(conversation, reply_id - 1, 1)
    ids = reply.burst or (reply.reply_to or 1,)
    asked = [each for id in ids for each in await store.messages(conversation, id - 1, 1)]
    window = await _window(store, conversation, trace, reply)
    summaries = await store.derived(conversation, "summary", trace.summary_through, trace.summary_through)
    rules = await store.derived(conversation, "rules", 1, reply_id) if trace.parts else {}
    instructions = rules[max(rules)].decode() if rules else ""

    prompt = None
    drafts = []
    if trace.marks:
        window = list(before(window, asked[-1]))
        prefix = replace(prefix, lines=(Line("system", instructions), *prefix.lines[1:]))
        config = prefix.config.speaking(conversation.customer.language)
        others = await archives.others(conversation)
        recall = Recall(config, archives, embedder, conversation, others, prefix.budget.summary)
        turns = prefix.turns(conversation.with_memory(marks=trace.marks).with_inbox(queue=()), window)
        turns = await recall.with_logs(turns, trace.marks, read_logs)
        [own] = await recall.filled([(await read_logs(conversation, [reply_id])).get(reply_id, Log())])
        turns = [turn._replace(log=_marked(turn.log)) for turn in turns]
        whole = Prompt(prefix, turns, as_one(asked).text_with_attachments, _marked(own))
        rounds = whole.log.rounds
        sent = rounds[: trace.rounds_sent]
        drafts = [StoppedDraft(each.said, each.fault if each in sent else "") for each in rounds if each.fault]
        prompt = replace(whole, log=replace(whole.log, rounds=sent))
    notes = list(prompt.every_note()) if prompt else []
    earlier = await _earlier_traces(store, conversation, trace, reply_id)

    async def excerpt(id: int, start: int = 0, end: int = SOURCE_CHARACTERS, other: str = "") -> Excerpt | None:
        other = "" if other == conversation.id else other
        holder = await store.read(conversation.user, other) if other else conversation
        found = await store.messages(holder, id - 1, 1) if holder and not holder.expired else []
        return replace(_excerpt(found[0], start, end), conversation=other or None) if found else None

    facts = {
        name: FactInPrompt(
            " and ".join(fact.values), await excerpt(fact.message_id) if fact.message_id else None, fact.signed_in
        )
        for name, fact in as_of(conversation.facts, trace.at).items()
    }
    quotes = [quote for note in notes if note.kind == "recalled" for quote in note.quotes] if prompt else trace.recalled
    recalled = [await excerpt(it.message_id, it.start, it.end, it.conversation) for it in quotes]
    previous = [note.text for note in notes if note.kind == "summary" and note.quotes]
    articles = "\n".join(note.text for note in notes if note.kind == "articles")
    passages = (*trace.passages, *(it for each in earlier for it in each.passages if it.text in articles))
    results = {*trace.results, *(note.key.partition(" ")[0] for note in notes if note.kind == "results")}
    runs = {run.id: run for run in (*conversation.dialogue.runs, *(run for each in earlier for run in each.runs))}
    return Inspection(
        intent=trace.intent,
        plan=trace.plan,
        model=trace.model,
        budget=trace.budget,
        parts=trace.parts,
        facts=facts,
        summary="\n\n".join([*previous, summaries.get(trace.summary_through, b"").decode()]).strip(),
        window_start=trace.window_start,
        recalled=list(filter(None, recalled)),
        tool_runs=trace.runs,
        guard_events=trace.violations,
        usage=trace.usage,
        upkeep=trace.upkeep,
        passages=tuple({each.text: each for each in reversed(passages)}.values())[::-1],
        calls=trace.calls,
        moves=trace.moves,
        rules=instructions,
        tools=trace.tools,
        promises=trace.promises,
        window=[_excerpt(each, 0, WINDOW_CHARACTERS) for each in window],
        notes=(*trace.notes, *(note.text for note in notes if note.kind in ("notes", "attachments"))),
        earlier_results=[run for id, run in runs.items() if id in results - {own.id for own in trace.runs}],
        forgotten=[name for name in trace.facts if name not in facts],
        page=asked[-1].page,
        prompt=[PromptLine(it.role, it.text, it.calls) for it in prompt.request.lines] if prompt else [],
        guidance_version=trace.guidance_version,
        stopped_drafts=drafts,
    )


def _excerpt(message: Message, start: int, end: int) -> Excerpt:
    return Excerpt(message.id, message.role, message.at, message.text[start:end])


async def _window(store: Store, conversation: Conversation, trace: Trace, reply: Message) -> list[Message]:
    if not trace.parts.get("window"):
        return []
    messages = await store.messages(conversation, trace.window_start - 1, reply.id - trace.window_start)
    left_out = {reply.reply_to, *reply.burst, *trace.left_out}
    end = trace.window_end or reply.id
    shown = (each for each in messages if each.id <= end and anchor(each) >= trace.window_start)
    return list(in_reading_order(each for each in shown if anchor(each) not in left_out))


async def _earlier_traces(store: Store, conversation: Conversation, trace: Trace, reply_id: int) -> list[Trace]:
    """Those of the turns whose results and passages may still be in the prompt."""
    first = trace.window_start if trace.marks else reply_id - MESSAGES_SHOWN
    wanted = trace.parts.get("results") or trace.parts.get("articles")
    stored = await store.derived(conversation, "trace", max(1, first), reply_id - 1) if wanted else {}
    return [decode(Trace, data) for data in stored.values()]


def _marked(log: Log) -> Log:
    return log.with_notes(lambda note: replace(note, text=note.text or GONE))
