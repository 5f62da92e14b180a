"""The conversations that a bill is worked out from: stored ones with what they were billed, or ones of given sizes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from statistics import linear_regression
from typing import TypeVar

from threadkeep.conversations.begin import PastMessage
from threadkeep.core.conversation import Attachment, Conversation, Message, ModelCall, ToolRun, Trace, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.bill import Call, Scale
from threadkeep.evals.blank import blank
from threadkeep.memory.log import Answer, Log, Note, Round
from threadkeep.memory.window import in_reading_order
from threadkeep.models.protocol import Line, ToolCall
from threadkeep.models.tokens import LINE_OVERHEAD, count, count_line, count_photo
from threadkeep.search.terms import mentions
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import decode

T = TypeVar("T")

DAYS_A_MONTH = 30
MAX_COUNTED = 100_000
MAX_SAMPLED = 150
MAX_TURNS = 1000
TOOL_CALL_TOKENS = 30
"""What a model writes to call a tool, where that is not known."""
_LEAST_SPREAD = 300
_PHOTO = Attachment("", "photo.jpg", "image/jpeg", 0, 1568, 1176)
"""From a phone's camera, as it is stored."""
_DESCRIPTION_TOKENS = 100


@dataclass(frozen=True)
class PastTurn:
    asked: PastMessage
    replies: Sequence[PastMessage]
    outputs: Sequence[int] = ()
    """The tokens that the leading model wrote in each of its calls."""
    rounds: Sequence[Round] = ()
    first_round: int = 0
    """How many of the rounds came before the model's first call."""
    runs: Sequence[ToolRun] = ()
    checks: Sequence[int] | None = None
    """The output of each claims check, if they are on record."""
    asides: Sequence[Call] = ()
    """Its other calls, which are the same under every strategy."""
    beside: int | None = None
    """The tokens of facts, articles and results beside the message. None leaves them for the bot to find."""
    billed: int = 0
    """The provider's count of its last prompt, if that is known."""
    counted: int = 0
    """Our own count of the same."""
    attachments: Sequence[Note] = ()
    """What the model was told and shown of them."""


@dataclass(frozen=True)
class Question:
    text: str
    evidence: Sequence[str]
    """The texts that the prompt should hold: whole messages, or a few words."""


@dataclass(frozen=True)
class PastChat:
    turns: Sequence[PastTurn]
    weight: float = 1
    """How many conversations it stands for."""
    scale: Scale = field(default_factory=Scale)
    summary_tokens: int | None = None
    id: str = ""
    user: str | None = None
    persona: str | None = None
    language: str | None = None
    questions: Sequence[Question] = ()

    @cached_property
    def texts(self) -> list[str]:
        said = [message.text for turn in self.turns for message in (turn.asked, *turn.replies)]
        return said + [run.content for turn in self.turns for run in turn.runs]

    def answers(self, question: Question) -> bool:
        return all(mentions(self.texts, words) for words in question.evidence)


@dataclass(frozen=True)
class Traffic:
    """An average conversation. A message's or a reply's tokens are as billed, with the few that frame it."""

    turns: int = 20
    message_tokens: int = 60
    reply_tokens: int = 90
    notes_tokens: int = 0
    question_share: float = 0.5
    calls_per_turn: float = 1
    photos: int = 0
    conversations_per_day: float = 1000
    system_tokens: int | None = None
    summary_tokens: int | None = None
    billed_share: float = 1
    """What a provider bills for each token of a prompt that we count."""

    def chat(self) -> PastChat:
        def falls_on(turn: int, share: float) -> int:
            return int((turn + 1) * share + 1e-9) - int(turn * share + 1e-9)

        turns = []
        size = self.message_tokens - LINE_OVERHEAD
        for turn in range(self.turns):
            text = blank(size - 1, 2 * turn) + "?" if falls_on(turn, self.question_share) else "the " * size
            asked = PastMessage(role="user", text=text.strip())
            replies = [PastMessage(role="assistant", text=blank(self.reply_tokens - LINE_OVERHEAD, 2 * turn + 1))]
            outputs = guessed_outputs(falls_on(turn, self.calls_per_turn), replies)
            photos = [_photo(f"{turn} {n}") for n in range(self.photos) if n % self.turns == turn]
            described = [Call(count_photo(_PHOTO) + 2 * _DESCRIPTION_TOKENS, _DESCRIPTION_TOKENS, purpose="photo")]
            turns.append(
                PastTurn(
                    asked,
                    replies,
                    outputs,
                    asides=described * len(photos),
                    beside=self.notes_tokens,
                    attachments=photos,
                )
            )
        return PastChat(turns, scale=Scale(self.billed_share), summary_tokens=self.summary_tokens)


@dataclass(frozen=True)
class Measured:
    """A sample of the stored conversations, and their means."""

    chats: Sequence[PastChat]
    traffic: Traffic
    span: timedelta
    notes: Sequence[str]


def _photo(key: str) -> Note:
    return Note("attachments", blank(_DESCRIPTION_TOKENS), key, photo=_PHOTO)


def size_of(messages: Iterable[PastMessage]) -> int:
    return sum(count_line(Line(message.role, message.text)) for message in messages)


def guessed_outputs(calls: int, replies: Sequence[PastMessage]) -> list[int]:
    """The last call writes the reply, and each one before it calls a tool."""
    return [TOOL_CALL_TOKENS if at < calls - 1 else size_of(replies) for at in range(calls)]


def round_of(runs: Iterable[ToolRun], said: str = "") -> Round:
    """The round in which a model calls for these runs. A replay fills in the results."""
    calls = (ToolCall(run.id, run.tool, run.arguments) for run in runs)
    return Round(said, tuple(Answer(call, (Note("results", key=f"{call.id} 1"),)) for call in calls))


def seconds_between(chats: Sequence[PastChat]) -> float:
    """From the start of one conversation to that of the next, on average. Infinite if that is not known."""
    starts = [at.timestamp() for chat in chats if (at := chat.turns[0].asked.at)]
    if len(starts) < 2:
        return math.inf
    return max(1e-3, max(starts) - min(starts)) / (sum(chat.weight for chat in chats) - 1)


def stored_chat(
    conversation: Conversation,
    messages: Iterable[Message],
    traces: Mapping[int, bytes],
    logs: Mapping[int, bytes],
    *,
    local: bool,
) -> PastChat:
    """A stored conversation, to replay. With `local` it is priced on the embedded model, which makes other calls."""
    groups: list[tuple[Message, list[Message]]] = []
    for message in in_reading_order(messages):
        if message.role == "user":
            groups.append((message, []))
        elif groups:
            groups[-1][1].append(message)
    turns = []
    for message, answers in groups:
        replies = [PastMessage(role="assistant", text=each.text, at=each.at) for each in answers]
        turn = PastTurn(PastMessage(role="user", text=message.text_with_attachments, at=message.at), replies)
        id = next((each.id for each in answers if each.id in traces), None)
        if id:
            turn = _traced(turn, decode(Trace, traces[id]), decode(Log, logs[id]) if id in logs else None, local)
        elif not traces and any(each.role == "assistant" and not each.wording for each in answers):
            # Beside turns that the bot answered, one with no trace was imported or was a person's, and cost nothing.
            turn = replace(turn, outputs=guessed_outputs(1, replies))
        turns.append(turn)
    return PastChat(
        turns,
        scale=_fitted(turns),
        summary_tokens=count(conversation.summary.text) or None,
        id=conversation.id,
        user=conversation.user,
        persona=conversation.persona,
        language=conversation.customer.language,
    )


def _traced(turn: PastTurn, trace: Trace, log: Log | None, local: bool) -> PastTurn:
    # Release 1.0 kept only the sum of a turn's calls, and no turn had a log before 2.0.
    whole = [ModelCall("reply", trace.model, trace.usage)] if trace.model else []
    made = [call for call in trace.calls or whole if call.usage.input or not call.error]
    leading = [call for call in made if call.purpose == "reply" and trace.parts]
    if log:
        told = [note for note in log.notes if note.kind == "attachments"]
        turn = replace(turn, attachments=[replace(note, photo=None) for note in told] if local else told)
    if any(call.model.startswith("local:") != local for call in made):
        outputs = guessed_outputs(1 + any(not run.changes for run in trace.runs), turn.replies)
        return replace(turn, outputs=outputs, rounds=[round_of(trace.runs)] if trace.runs else (), runs=trace.runs)

    rounds = log.rounds if log else [round_of([run]) for run in trace.runs]
    ends_in_words = bool(leading) and not leading[-1].answer
    turn = replace(turn, rounds=rounds, first_round=max(0, len(rounds) - len(leading) + ends_in_words), runs=trace.runs)
    if not all(call.usage.input for call in leading):
        return replace(turn, outputs=guessed_outputs(len(leading), turn.replies))
    after_words = (call for before, call in pairwise(made) if before in leading and not before.answer)
    checks = [call for call in after_words if call.purpose == "check"]
    asides = [
        Call(it.usage.input, it.usage.output, it.usage.cached, purpose=it.purpose, fast=it.model != trace.model)
        for it in made
        if it not in leading and it not in checks
    ]
    return replace(
        turn,
        outputs=[call.usage.output for call in leading],
        checks=[call.usage.output for call in checks] if trace.marks else None,
        asides=asides,
        billed=leading[-1].usage.input if leading else 0,
        counted=sum(trace.parts.values()) if leading else 0,
    )


def _fitted(turns: Sequence[PastTurn]) -> Scale:
    """How the provider's counts stood to ours. It takes prompts of different lengths to find an offset."""
    counted = [turn.counted for turn in turns if turn.billed]
    if counted and max(counted) - min(counted) >= _LEAST_SPREAD:
        share, offset = linear_regression(counted, [turn.billed for turn in turns if turn.billed])
        if share > 0:
            return Scale(share, offset)
    return Scale(_billed_share(turns))


def _billed_share(turns: Sequence[PastTurn]) -> float:
    counted = sum(turn.counted for turn in turns)
    return sum(turn.billed for turn in turns) / counted if counted else 1


async def measure(store: Store, *, local: bool, by_user: bool) -> Measured:
    """Sample the conversations of the last month. With `by_user`, a user's are taken together, oldest first."""
    units: dict[str, list[str]] = defaultdict(list)
    sizes: dict[str, float] = defaultdict(float)
    total = 0
    span = timedelta()
    async for each in each_conversation(store):
        age = now() - each.created_at
        if total == MAX_COUNTED or age.days >= DAYS_A_MONTH:
            break
        if each.turns:
            unit = each.user if by_user else each.id
            units[unit].insert(0, each.id)
            sizes[unit] += max(each.usage.input, 100 * each.last_id)
            total += 1
            span = age

    chats = []
    traces = []
    for unit, weight in sample(sizes, MAX_SAMPLED).items():
        for conversation in filter(None, [await store.read(None, id) for id in units[unit]]):
            stored = await store.derived(conversation, "trace", 1, conversation.last_id)
            logs = await store.derived(conversation, "prompt", 1, conversation.last_id)
            messages = [each async for each in each_message(store, conversation)]
            chat = stored_chat(conversation, messages, stored, logs, local=local)
            if chat.turns:
                stands_for = weight * max(1, len(chat.turns) / MAX_TURNS)
                chats.append(replace(chat, turns=chat.turns[:MAX_TURNS], weight=stands_for))
                traces += [(weight, decode(Trace, data)) for data in stored.values()]
    if not chats:
        raise ThreadkeepError("invalid_request", f"the store has no conversation from the last {DAYS_A_MONTH} days")

    # A few minutes of trying the bot out are no rate, so they count as a day's traffic.
    days = span / timedelta(days=1)
    per_day = total / (days if days > 1 or (days and total == MAX_COUNTED) else 1)
    turns = [turn for chat in chats for turn in chat.turns]
    unbilled = sum(bool(turn.outputs and not turn.billed) for turn in turns)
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
    traffic = replace(_average(chats, traces, total), conversations_per_day=round(per_day, 3))
    return Measured(chats, traffic, span, [note for note, applies in notes.items() if applies])


def _average(chats: Sequence[PastChat], traces: Sequence[tuple[float, Trace]], total: int) -> Traffic:
    turns = [(chat.weight, turn) for chat in chats for turn in chat.turns]
    replies = [(weight, size_of(turn.replies)) for weight, turn in turns if turn.replies]
    recalled = [(weight, bool(trace.recalled)) for weight, trace in traces if trace.window_start > 1]
    found = [(weight, [*(run.content for run in it.runs), *(p.text for p in it.passages)]) for weight, it in traces]
    return Traffic(
        turns=max(1, round(sum(weight for weight, _ in turns) / total)),
        message_tokens=round(_mean([(weight, size_of([turn.asked])) for weight, turn in turns])),
        reply_tokens=round(_mean(replies, Traffic.reply_tokens)),
        notes_tokens=round(_mean([(weight, sum(map(count, texts))) for weight, texts in found])),
        question_share=round(_mean(recalled, Traffic.question_share), 2),
        calls_per_turn=round(_mean([(weight, len(turn.outputs)) for weight, turn in turns]), 2),
        summary_tokens=round(_mean([(1, chat.summary_tokens) for chat in chats if chat.summary_tokens])) or None,
        billed_share=round(_billed_share([turn for _, turn in turns]), 3),
    )


def sample(sizes: Mapping[T, float], most: int) -> dict[T, float]:
    """At most so many, each with the number that it stands for.

    The chance of being chosen goes by size, so the few long conversations that make up much of a bill are all kept.
    """
    rest = sorted(sizes, key=sizes.__getitem__)
    total = sum(sizes.values())
    chosen: dict[T, float] = {}
    while rest and (len(rest) <= most - len(chosen) or sizes[rest[-1]] * (most - len(chosen)) > total):
        largest = rest.pop()
        total -= sizes[largest]
        chosen[largest] = 1
    step = total / max(1, most - len(chosen))
    reached = step / 2
    for each in rest:
        reached += sizes[each]
        if reached >= step:
            reached = reached - step
            chosen[each] = step / sizes[each]
    return chosen


def _mean(weighted: Sequence[tuple[float, float]], otherwise: float = 0) -> float:
    return sum(weight * value for weight, value in weighted) / sum(w for w, _ in weighted) if weighted else otherwise
