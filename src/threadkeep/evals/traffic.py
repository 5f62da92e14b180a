"""The conversations that a bill is worked out from: stored ones with what they were billed, or ones of given sizes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self, TypeVar

import numpy as np

from threadkeep.conversations.begin import PastMessage
from threadkeep.core.conversation import Conversation, Message, ModelCall, ToolRun, Trace, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.blank import blank
from threadkeep.models.protocol import Line
from threadkeep.models.tokens import LINE_OVERHEAD, count, count_line
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import decode

T = TypeVar("T")

DAYS_A_MONTH = 30
MAX_COUNTED = 100_000
MAX_SAMPLED = 150
MAX_TURNS = 2000
TOOL_CALL_TOKENS = 30
"""What a model writes to call a tool, where that is not known."""
TALK_PARTS = ("window", "summary", "recalled", "message")
BESIDE_PARTS = ("notes", "facts", "results", "articles")


@dataclass(frozen=True)
class Call:
    """One call of a model. `input` includes what a cache would give back (`cached`) and take in (`written`)."""

    input: int
    output: int
    cached: int = 0
    written: int = 0
    fast: bool = False


@dataclass(frozen=True)
class PastTurn:
    asked: PastMessage
    answers: Sequence[PastMessage]
    calls: Sequence[Call]
    """Those that carried the conversation. Unless it was `billed`, an input is only what it added to the first."""
    asides: Sequence[Call] = ()
    """Short questions to a model, which are the same under every strategy."""
    runs: Sequence[ToolRun] = ()
    beside: int | None = None
    """The tokens of facts, articles and results beside the message. None leaves them for the bot to find."""
    billed: Mapping[str, int] = field(default_factory=dict)
    """If a provider counted the calls, our own count of each part of the last one's prompt."""

    @property
    def counted(self) -> int:
        return sum(self.billed.values()) + LINE_OVERHEAD


@dataclass(frozen=True)
class PastChat:
    turns: Sequence[PastTurn]
    weight: float = 1
    """How many conversations it stands for."""
    user: str | None = None
    persona: str | None = None


@dataclass(frozen=True)
class Traffic:
    """An average conversation. A message's or a reply's tokens are as billed, with the few that frame it."""

    turns: int = 20
    message_tokens: int = 60
    reply_tokens: int = 90
    notes_tokens: int = 0
    question_share: float = 0.9
    calls_per_turn: float = 1
    conversations_per_day: float = 1000
    system_tokens: int | None = None
    summary_tokens: int | None = None
    billed_share: float = 1
    """What a provider bills for each token of a prompt that we count."""

    def chat(self) -> PastChat:
        def falls_on(turn: int, share: float) -> int:
            return int((turn + 1) * share + 1e-9) - int(turn * share + 1e-9)

        turns, size = [], self.message_tokens - LINE_OVERHEAD
        for turn in range(self.turns):
            recalls = falls_on(turn, self.question_share)
            text = blank(size, 2 * turn) if recalls else blank(size, opening="the " * size)  # Which matches nothing.
            reply = PastMessage(role="assistant", text=blank(self.reply_tokens - LINE_OVERHEAD, 2 * turn + 1))
            calls = _guessed_calls(falls_on(turn, self.calls_per_turn), [reply])
            turns.append(PastTurn(PastMessage(role="user", text=text), [reply], calls, beside=self.notes_tokens))
        return PastChat(turns)


@dataclass(frozen=True)
class Measured:
    """A sample of the stored conversations, and their means."""

    chats: Sequence[PastChat]
    traffic: Traffic
    count: int
    span: timedelta
    notes: Sequence[str]


def size_of(messages: Iterable[PastMessage]) -> int:
    return sum(count_line(Line(message.role, message.text)) for message in messages)


def stored_turns(messages: Iterable[Message], traces: Mapping[int, Trace], *, local: bool) -> list[PastTurn]:
    """Each of the user's messages with its answers, and the calls that its reply's trace shows.

    `local` says whether the model to be priced is the embedded one, which is asked other things than a hosted one.
    """
    groups: list[tuple[Message, list[Message]]] = []
    for message in sorted(messages, key=lambda message: (message.reply_to or message.id, message.id)):
        if message.role == "user":
            groups.append((message, []))
        elif groups:  # A greeting before the first message is never part of a prompt.
            groups[-1][1].append(message)
    turns = []
    for message, replies in groups:
        asked = PastMessage(role="user", text=message.text, at=message.at)
        answers = [PastMessage(role="assistant", text=reply.text, at=reply.at) for reply in replies]
        if trace := next((traces[reply.id] for reply in replies if reply.id in traces), None):
            turns.append(_traced(asked, answers, trace, local))
        else:
            # Beside turns that the bot answered, one with no trace was imported or was a person's, and cost nothing.
            imported = not traces and any(reply.role == "assistant" and not reply.wording for reply in replies)
            turns.append(PastTurn(asked, answers, _guessed_calls(imported, answers)))
    return turns


def _traced(asked: PastMessage, answers: Sequence[PastMessage], trace: Trace, local: bool) -> PastTurn:
    # Release 1.0 kept only the sum of a turn's calls.
    whole = [ModelCall("reply", trace.model, trace.usage)] if trace.model else []
    made = [call for call in trace.calls or whole if call.usage.input or not call.error]
    beside = sum(trace.parts.get(part, 0) for part in BESIDE_PARTS)
    carried = [call for call in made if call.purpose == "reply" and trace.parts]
    if any(call.model.startswith("local:") != local for call in made):
        lookups = any(not run.changes for run in trace.runs)
        return PastTurn(asked, answers, _guessed_calls(1 + lookups, answers), (), trace.runs, beside)
    if not all(call.usage.input for call in carried):
        return PastTurn(asked, answers, _guessed_calls(len(carried), answers), (), trace.runs, beside)
    calls = [Call(call.usage.input, call.usage.output) for call in carried]
    asides = [Call(it.usage.input, it.usage.output, fast=it.model != trace.model) for it in made if it not in carried]
    return PastTurn(asked, answers, calls, asides, trace.runs, beside, trace.parts if calls else {})


def _guessed_calls(number: int, answers: Sequence[PastMessage]) -> list[Call]:
    """The last one writes the reply, and each one before it calls a tool."""
    return [Call(0, TOOL_CALL_TOKENS if at < number - 1 else size_of(answers)) for at in range(number)]


@dataclass(frozen=True)
class Shares:
    """What a provider bills for each token that we count. We count high, and higher for data than for talk."""

    whole: float = 1
    talk: float = 1
    beside: float = 1

    @classmethod
    def fitted(cls, turns: Iterable[PastTurn]) -> Self:
        """By ridge regression, so a part whose size varies by less than about a hundred tokens is like the whole."""
        if not (known := [turn for turn in turns if turn.billed]):
            return cls()
        billed, counted = np.array([(turn.calls[-1].input, turn.counted) for turn in known], float).T
        sizes = np.array([(sum(it.billed.get(part, 0) for part in TALK_PARTS), it.beside or 0) for it in known])
        whole, spread = billed.sum() / counted.sum(), sizes - sizes.mean(axis=0)
        excess = np.linalg.solve(spread.T @ spread + 100**2 * np.eye(2), spread.T @ (billed - whole * counted))
        return cls(round(float(whole), 3), *map(float, np.clip(whole + excess, whole / 4, whole * 4)))


async def measure(store: Store, *, local: bool, by_user: bool) -> Measured:
    """Of the conversations begun in the last month. With `by_user`, a user's are sampled together, oldest first."""
    units: dict[str, list[str]] = defaultdict(list)
    sizes: dict[str, float] = defaultdict(float)
    total, span = 0, timedelta()
    async for each in each_conversation(store):
        if total == MAX_COUNTED or (age := now() - each.created_at).days >= DAYS_A_MONTH:
            break
        if each.turns:
            total, span = total + 1, age
            units[unit := each.user if by_user else each.id].insert(0, each.id)
            sizes[unit] += max(each.usage.input, 100 * each.last_id)
    read = [
        await _read(store, conversation, weight, local)
        for unit, weight in sample(sizes, MAX_SAMPLED).items()
        for id in units[unit]
        if (conversation := await store.read(None, id))
    ]
    if not (read := [each for each in read if each[0].turns]):
        raise ThreadkeepError("invalid_request", f"the store has no conversation from the last {DAYS_A_MONTH} days")

    chats, days = [chat for chat, *_ in read], span / timedelta(days=1)
    # A few minutes of trying the bot out are no rate, so they count as a day's traffic.
    per_day = total / (days if days > 1 or (days and total == MAX_COUNTED) else 1)
    turns = [(chat.weight, turn) for chat in chats for turn in chat.turns]
    recalled = [(chat.weight, bool(it.recalled)) for chat, _, traces in read for it in traces if it.window_start > 1]
    summaries = [(1.0, count(each.summary.text)) for _, each, _ in read if each.summary.text]
    traffic = Traffic(
        turns=max(1, round(sum(weight for weight, _ in turns) / total)),
        message_tokens=round(_mean([(weight, size_of([turn.asked])) for weight, turn in turns])),
        reply_tokens=round(
            _mean([(w, size_of(turn.answers)) for w, turn in turns if turn.answers], Traffic.reply_tokens)
        ),
        notes_tokens=round(_mean([(weight, turn.beside or 0) for weight, turn in turns if turn.calls])),
        question_share=round(_mean(recalled, Traffic.question_share), 2),
        calls_per_turn=round(_mean([(weight, len(turn.calls)) for weight, turn in turns]), 2),
        conversations_per_day=round(per_day, 3),
        summary_tokens=round(_mean(summaries)) or None,
        billed_share=Shares.fitted(turn for _, turn in turns).whole,
    )
    unbilled = sum(bool(turn.calls and not turn.billed) for _, turn in turns)
    notes = {
        f"{len(chats):,} of the {total:,} conversations were replayed, chosen in proportion to their size.": (
            len(chats) < total
        ),
        f"Only the first {MAX_TURNS:,} turns of a longer conversation were replayed, to stand for all of it.": any(
            len(chat.turns) == MAX_TURNS for chat in chats
        ),
        f"{unbilled:,} of the {len(turns):,} turns replayed were imported, or answered by another kind of model. Their "
        "calls are guessed, and their tokens are our own count, which runs high.": unbilled,
    }
    return Measured(chats, traffic, total, span, [note for note, applies in notes.items() if applies])


async def _read(
    store: Store, conversation: Conversation, weight: float, local: bool
) -> tuple[PastChat, Conversation, list[Trace]]:
    stored = await store.derived(conversation, "trace", 1, conversation.last_id)
    traces = {id: decode(Trace, data) for id, data in stored.items()}
    turns = stored_turns([each async for each in each_message(store, conversation)], traces, local=local)
    weight *= max(1, len(turns) / MAX_TURNS)
    return (
        PastChat(turns[:MAX_TURNS], weight, conversation.user, conversation.persona),
        conversation,
        [*traces.values()],
    )


def sample(sizes: Mapping[T, float], most: int) -> dict[T, float]:
    """At most so many, each with the number that it stands for.

    The chance of being chosen goes by size, so the few long conversations that make up much of a bill are all kept.
    """
    rest, total, chosen = sorted(sizes, key=sizes.__getitem__), sum(sizes.values()), dict[T, float]()
    while rest and (len(rest) <= most - len(chosen) or sizes[rest[-1]] * (most - len(chosen)) > total):
        total -= sizes[largest := rest.pop()]
        chosen[largest] = 1
    step = total / max(1, most - len(chosen))
    reached = step / 2
    for each in rest:
        if (reached := reached + sizes[each]) >= step:
            reached, chosen[each] = reached - step, step / sizes[each]
    return chosen


def _mean(weighted: Sequence[tuple[float, float]], otherwise: float = 0) -> float:
    return sum(weight * value for weight, value in weighted) / sum(w for w, _ in weighted) if weighted else otherwise
