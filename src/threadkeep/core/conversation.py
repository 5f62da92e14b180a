"""The plain types: a transcript of messages, and the state derived from it.

Most are also the storage format. A field may be added with a default, and none may change its default. One that
is renamed or moved is read from older stores by `stores/upgrade.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

Role = Literal["user", "assistant", "operator"]
Status = Literal["bot", "waiting", "human", "resolved"]
Wording = Literal["model", "authored", "outage", "code"]
"""Who chose a reply's words. "code" is the bot's own: a hook, or an announcement."""
Outcome = Literal[
    "ok",
    "not_found",
    "refused",  # By the tool's own conditions.
    "denied",  # A proof did not match.
    "forbidden",  # By the rules check.
    "failed",
    "waiting",  # For approval by staff. It then runs, or ends in one of the next three.
    "declined",
    "withdrawn",
    "lapsed",
    "pending",  # It is under way elsewhere.
    "unknown",
]
UNSETTLED: tuple[Outcome, ...] = ("pending", "unknown")
OPEN: tuple[Outcome, ...] = ("waiting", *UNSETTLED)
QuestionKind = Literal["fact", "confirm", "person"]
ConversationOutcome = Literal["resolved", "handed_over", "abandoned", "unresolved"]
Cause = Literal["unreachable", "refused", "address_refused", "sign_in_refused"]

ProblemKind = Literal["unanswered", "not_helped", "stopped", "forbidden", "tool_failed", "outage", "undelivered"]
Action = Literal[
    "queued",
    "took_over",
    "handed_back",
    "resolved",
    "operator_gone",
    "note",
    "set_fact",
    "forgot_fact",
    "settled",
    "assessed",
    "approved",
    "declined",
    "withdrew",
    "lapsed",
    "undelivered",
]

OTHER = "other"
GUEST_PREFIX = "guest:"
UNNAMED_OPERATOR = "Support"
_STALLED_IMPORT = timedelta(minutes=10)


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True)
class User:
    """The authenticated person behind a conversation."""

    id: str
    attributes: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """What the site knows of them, such as a name or a plan. One whose name begins with _ is for tools alone."""
    channel: str | None = field(default=None, compare=False, repr=False)
    """The channel that they write on, such as "whatsapp". None is the web chat or an API."""
    vouched: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """What that channel has proved of them, such as their `phone`."""
    verified: bool = field(default=False, compare=False, repr=False)
    """True when they did not sign in, but proved to a tool who they are."""

    @property
    def guest(self) -> bool:
        """True for an anonymous visitor."""
        return self.id.startswith(GUEST_PREFIX)

    def verified_as(self, id: str, attributes: Mapping[str, str]) -> "User":
        """The same person, now that they have proved to be this customer."""
        return replace(self, id=id, attributes={**self.attributes, **attributes}, verified=True)


def is_private(attribute: str) -> bool:
    return attribute.startswith("_")


def public_attributes(attributes: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if not is_private(name)}


@dataclass(frozen=True, slots=True)
class Source:
    """The article that a reply drew on."""

    title: str
    file: str
    url: str | None = field(default=None, compare=False)
    """Its page and heading on the web, if it has one."""
    text: str = field(default="", compare=False)
    """The passage as it read at the time."""


@dataclass(frozen=True, slots=True)
class Passage:
    """What a search found in one section of an article."""

    source: Source
    heading: str
    """The headings above it, from the article's title down. A model needs them to know what the text is about."""
    score: float = field(default=0, compare=False)

    @property
    def text(self) -> str:
        return self.source.text


@dataclass(frozen=True, slots=True)
class Option:
    """Something that a tool offered the user to pick. Picking it gives `arguments` to a task."""

    label: str
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tool: str | None = None
    """The task's tool. None stands for the task in hand."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A photo or a document. No other in its conversation has the same name."""

    id: str
    name: str
    media_type: str
    size: int
    """In bytes."""
    width: int = 0
    height: int = 0
    data: bytes = field(default=b"", compare=False, repr=False)
    """The file itself, as a tool or a model is given it. In a message it is empty."""

    @property
    def is_photo(self) -> bool:
        return self.width > 0


@dataclass(frozen=True, slots=True)
class Upload:
    """An attachment that a conversation holds. Its bytes and its text are filed in the store under `number`."""

    attachment: Attachment
    number: int
    expires_at: datetime | None = None
    """Set until it is sent."""
    message_id: int | None = None
    """The first message in which the customer sent it."""


@dataclass(frozen=True, slots=True)
class Message:
    """One entry of the transcript. Ids count up from 1 within a conversation."""

    id: int
    role: Role
    text: str
    at: datetime
    reply_to: int | None = None
    sources: tuple[Source, ...] = ()
    wording: Wording | None = None
    author: str | None = None
    key: str | None = None
    answers: str | None = None
    """The id of the one question that it may answer, when it came from that question's button."""
    settle: float | None = None
    """If set, it may be answered together with its neighbours, once the user has paused for this many seconds."""
    position: int | None = None
    """Its place in the order of a channel that may deliver out of order."""
    burst: tuple[int, ...] = ()
    """The ids of all the messages that it answers, if there are several. `reply_to` is then the last of them."""
    page: str | None = None
    """The web page that the user's browser said it was on. Anyone can make it say anything."""
    options: tuple[Option, ...] = ()
    news_of: str = ""
    """The id of a change's run, on a message that tells what has become of it, and on the reply that follows."""
    attachments: tuple[Attachment, ...] = ()

    @property
    def is_news(self) -> bool:
        """Whether it tells of a decision by staff or of a change's outcome. It starts a turn, as a user's does."""
        return bool(self.news_of) and self.reply_to is None

    @property
    def is_unasked(self) -> bool:
        """Whether it comes from the team, the bot's code or news of a change, and not in answer to the user."""
        return self.role == "operator" or bool(self.news_of) or (self.wording == "code" and not self.reply_to)

    @property
    def text_with_attachments(self) -> str:
        """With a line that names each attachment."""
        return "\n".join(filter(None, (self.text, *(f"[📎 {each.name}]" for each in self.attachments))))

    @property
    def text_with_options(self) -> str:
        """For a channel that has only text. Options that the text names already are not listed again."""
        if all(option.label in self.text for option in self.options):
            return self.text_with_attachments
        return "\n".join((self.text, "", *(f"- {option.label}" for option in self.options)))


@dataclass(frozen=True, slots=True)
class Fact:
    """A value that the bot must not forget. `message_id` is None when code set it or it carried over."""

    value: str
    message_id: int | None
    at: datetime
    also: tuple[str, ...] = ()
    """Further values given in the same message."""
    history: tuple["Fact", ...] = ()
    """The values that it replaced, oldest first."""
    picked: bool = False
    """True when the summariser quoted it from the transcript."""
    corrected: bool = False
    """True when an operator set it."""
    signed_in: bool = False
    """True when it is one of the user's attributes, which only their sign-in can change."""

    @property
    def values(self) -> tuple[str, ...]:
        return (self.value, *self.also)

    @property
    def all_values(self) -> tuple[str, ...]:
        """Those that it has now, and then all that it has had."""
        return tuple(value for version in (self, *self.history) for value in version.values)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and dollars. `input` includes `cached`; `cost` is None when a price is unknown."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.input + other.input, self.cached + other.cached, self.output + other.output, cost)


@dataclass(frozen=True, slots=True)
class Summary:
    """The running summary of the messages up to and including id `through`."""

    text: str = ""
    through: int = 0


@dataclass(frozen=True, slots=True)
class Terms:
    """What a yes to one change agrees to."""

    text: str
    """The question, as it is shown."""
    digest: str
    """Of the tool, its arguments, the user and the author's own words. It is the same in every language."""


@dataclass(frozen=True, slots=True)
class Approval:
    """A request for staff to approve a change, and their decision once they have made it."""

    reason: str
    asked_at: datetime
    lapses_at: datetime
    approved: bool | None = None
    by: str | None = None


@dataclass(frozen=True, slots=True)
class ToolRun:
    """A call of one of the bot's tools. `result` is what may be told to the user."""

    tool: str
    arguments: Mapping[str, Any]
    outcome: Outcome = "unknown"
    result: str = ""
    changes: bool = False
    message_id: int | None = None
    id: str = ""
    at: datetime | None = None
    data: str | None = None
    """What the tool returned, if that was no sentence of its own. It is for a model, and is never shown as it is."""
    whole_in: int | None = None
    """The reply whose trace has the whole of `data`, when only its beginning is here."""
    worded: bool = False
    """True when the tool gave a sentence of its own as well as `data`."""
    options: tuple[Option, ...] = ()
    key: str = ""
    """What a change's tool was given to pass on, so that its service can tell another attempt from another change."""
    undone: bool = False
    """True when a change that its service had accepted was later reported to have failed."""
    terms: Terms | None = None
    approval: Approval | None = None
    hand_over: str = ""
    """The reason, if its tool asked for a person in place of giving a result."""

    @property
    def is_open(self) -> bool:
        """Whether it is a change that has not ended. A branch's copy of one has no message, and does not count."""
        return self.changes and self.outcome in OPEN and self.message_id is not None

    @property
    def reached_its_tool(self) -> bool:
        """False for a change that the rules check or the need for approval has held back."""
        return self.outcome not in ("forbidden", "waiting", "declined", "withdrawn", "lapsed")

    @property
    def is_unsettled(self) -> bool:
        """Whether it is a change that was started, and somebody has yet to say how it came out."""
        return self.is_open and self.outcome in UNSETTLED

    @property
    def undecided(self) -> Approval | None:
        """Its request for approval, while that waits for a decision."""
        waits = self.is_open and self.outcome == "waiting" and self.approval and self.approval.approved is None
        return self.approval if waits else None

    @property
    def is_about_to_run(self) -> bool:
        """Whether staff have approved it, and the turn that makes it is queued behind this one."""
        return self.outcome == "waiting" and bool(self.approval and self.approval.approved)

    @property
    def needs_words(self) -> bool:
        return self.data is not None and not self.worded

    def for_customer(self) -> "ToolRun":
        """The run without what only a model was given: its data, and arguments that may have come from data."""
        result = self.result if self.changes and not self.needs_words else ""
        return ToolRun(self.tool, {}, self.outcome, result, self.changes, self.message_id, at=self.at)

    @property
    def content(self) -> str:
        return self.result if self.data is None else self.data


@dataclass(frozen=True, slots=True)
class Task:
    """A tool call that is being filled in. With no `tool`, it gathers what an intent needs for its reply."""

    tool: str | None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    intent: str | None = None
    from_model: tuple[str, ...] = ()
    """The arguments whose values a model chose."""
    awaits: str | None = None
    """The value that it was last found to lack."""
    refused: bool = False
    """Its tool has refused these arguments, so it goes on only when one is changed."""
    message_id: int = 0
    """The last message that took it up."""
    at: datetime | None = None
    called_in: int = 0
    """The last message that gave it arguments."""
    group: int = 0
    """Changes of one group share a question. At first it is the id of the message that asked for them."""
    terms: Terms | None = None
    """Those on which it was last offered."""


@dataclass(frozen=True, slots=True)
class Question:
    """What the bot has just asked: for a value or a choice, for a yes to a tool's run, or whether to fetch a person."""

    kind: QuestionKind
    fact: str | None = None
    run: ToolRun | None = None
    """Names the first change to confirm. None once the question has lapsed: a yes then makes the bot ask again."""
    asked_in: int = 0
    """The id of the reply that asked. Messages written before it cannot be its answer."""
    text: str = ""
    """A confirmation's words, as they were shown."""
    terms: tuple[str, ...] = ()
    """The digests of the terms of each change that a yes agrees to."""
    at: datetime | None = None
    """When a confirmation was asked. Releases before 2.0 did not note that."""

    @property
    def id(self) -> str:
        return f"{self.kind}-{self.asked_in}"

    def lapsed(self) -> Self:
        """The same question, to which a yes no longer makes a change. The bot then asks it again."""
        return replace(self, run=None)


@dataclass(frozen=True, slots=True)
class Violation:
    """A hard rule that a model's sentence broke, and the words that broke it."""

    rule: str
    words: str


@dataclass(frozen=True, slots=True)
class Quote:
    """A stretch of an old message, by character offsets."""

    message_id: int
    start: int
    end: int
    conversation: str = ""
    """In a trace it is set only for another conversation of the same user."""


@dataclass(frozen=True, slots=True)
class Marks:
    """Where the last compaction left the prompt, by the ids of messages."""

    window_start: int = 1
    """The first turn in it. Older ones can only be recalled."""
    calls_from: int = 0
    """The first turn that has its tool calls."""
    notes_from: int = 0
    """The first turn that stands whole, as it was sent."""


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One attempt at a call of a language model."""

    purpose: str
    model: str
    usage: Usage = Usage()
    milliseconds: int = 0
    answer: str = ""
    """The beginning of what it answered, unless that was words for the customer."""
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Trace:
    """Why a reply came out as it did: references to what the model was given, not a copy."""

    at: datetime
    intent: str = OTHER
    plan: str = ""
    model: str | None = None
    budget: int = 0
    parts: Mapping[str, int] = field(default_factory=dict)
    summary_through: int = 0
    window_start: int = 0
    recalled: tuple[Quote, ...] = ()
    runs: tuple[ToolRun, ...] = ()
    violations: tuple[Violation, ...] = ()
    usage: Usage = Usage()
    upkeep: Usage = Usage()
    """What the summary that followed this reply cost."""
    passages: tuple[Passage, ...] = ()
    """Copies, since an article may have changed by the time that someone looks."""
    calls: tuple[ModelCall, ...] = ()
    moves: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    """Only their names, so that a fact can be forgotten."""
    promises: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What stood beside the message. Only releases before 2.0 wrote this and `results`; a turn's log now has both."""
    results: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    window_end: int = 0
    left_out: tuple[int, ...] = ()
    """The messages within the window that still waited for their turn."""
    marks: Marks | None = None
    """Those of the last prompt. Before release 2.0 no turn kept a log of what it sent."""
    rounds_sent: int = 0
    """How many rounds of the turn's log the last prompt had."""
    guidance_version: int = 0


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong with a message, for the team to review."""

    kind: ProblemKind
    message_id: int
    at: datetime
    detail: str = ""
    reviewed: bool = False


@dataclass(frozen=True, slots=True)
class LogEntry:
    """What someone did to a conversation, or noted about it. Only the team sees the log."""

    kind: Action
    by: str | None
    """None is the customer."""
    at: datetime
    after: int
    """The id of the message that it follows."""
    text: str = ""


@dataclass(frozen=True, slots=True)
class Ticket:
    """A message's place in the queue, leased to one worker until a time."""

    message_id: int
    holder: str
    until: datetime
    stopped: bool = False
    """The user no longer wants the model's answer."""
    is_for_news: bool = False
    """Nobody would retry such a turn, so its ticket is leased again until the turn is stored."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that must reach the outside world, kept until it has."""

    id: str
    channel: str
    """One of `outbox.TO_THE_TEAM`, "customer_mail", or the name of the conversation's channel."""
    body: Mapping[str, Any]
    due: datetime
    attempts: int = 0


@dataclass(frozen=True, slots=True)
class Undelivered:
    """Why the latest notice on a channel did not get through."""

    channel: str
    cause: Cause
    retrying: bool
    reason: str = ""
    """What the channel's service said."""


@dataclass(frozen=True, slots=True)
class Link:
    """The channel that a conversation is held on, and its chat there."""

    channel: str
    address: str
    """The chat, in the channel's own terms."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the channel has to remember."""
    vouched: Mapping[str, str] = field(default_factory=dict)
    """What the channel has proved of the customer."""
    email: str | None = None
    """Where an email reaches them, if the channel knows."""
    unproven: bool = False
    """True while anyone could have written in their name, as in a first email."""
    posted: str = ""
    """The service's id for our last post."""
    posted_at: int = 0
    """Where that post stands among the positions of the customer's messages."""


@dataclass(frozen=True, slots=True)
class Handoff:
    """The open request for a person."""

    reason: str
    since: datetime
    operator: str | None = None
    unanswered: bool = False
    """The customer has written since the operator last did."""
    unread: int = 0
    """The id of the customer's latest message, until the operator has seen it."""
    in_console: bool = False
    """The operator took it in the console, so it goes back to the queue when they have gone."""
    taken_from: str | None = None
    by_mail: bool = False
    """It goes by email to a help desk, which may never tell us how it ended."""


@dataclass(frozen=True, slots=True)
class Triggers:
    """What counts toward a handoff. It starts afresh after a hand-back or a resolution."""

    turns: int = 0
    moods: tuple[bool, ...] = ()
    """Whether each of the last few messages was upset."""
    misses: int = 0
    """Failed or unanswered turns in a row."""
    cap_offered: bool = False
    through: int = 0
    """The last message counted, so that a retry does not count twice."""


@dataclass(frozen=True, slots=True)
class Retention:
    """How long a conversation is kept."""

    expires_at: datetime | None = None
    restored_at: datetime | None = None
    """When a backup brought it back after its TTL had run out, which then started again."""
    importing: bool = False
    """Its history, or the name that it is kept under, is still being stored. Only an erasure can find it."""


@dataclass(frozen=True, slots=True)
class Inbox:
    """The messages that have no reply yet."""

    queue: tuple[Ticket, ...] = ()
    failures: Mapping[int, str] = field(default_factory=dict)
    """The error code of each message whose turn failed."""


@dataclass(frozen=True, slots=True)
class Memory:
    """How much of the transcript is in the prompt, and how far the work on the rest has come."""

    marks: Marks = Marks()
    indexed: int = 0
    """The messages up to this id have their vectors."""
    embedder: int = 1
    """The number of the embedder that made them."""
    folding_until: datetime | None = None
    """While in the future, a worker is writing the summary."""
    promises: tuple[str, ...] = ()
    """The operator's latest words, which the bot keeps in mind after a hand-back."""
    rules_digest: str = ""
    """Of the instructions and tools in its last prompt."""


@dataclass(frozen=True, slots=True)
class Dialogue:
    """What the bot is doing for the customer."""

    topic: str | None = None
    """The intent in hand, which outlasts small talk."""
    question: Question | None = None
    tasks: tuple[Task, ...] = ()
    runs: tuple[ToolRun, ...] = ()
    procedure: str | None = None
    """The name of the one that the model opened last."""
    triggers: Triggers = Triggers()

    def asks(self, *kinds: QuestionKind) -> bool:
        """Whether a question of one of these kinds is open."""
        return self.question is not None and self.question.kind in kinds


@dataclass(frozen=True, slots=True)
class Assessment:
    """How a conversation ended and what it was about, as a model judged once it had gone quiet."""

    outcome: ConversationOutcome
    topic: str
    reason: str
    at: datetime
    """When the conversation went quiet."""
    corrected_by: str | None = None


@dataclass(frozen=True, slots=True)
class Feedback:
    """The customer's answer to whether a reply helped."""

    helped: bool
    at: datetime


@dataclass(frozen=True, slots=True)
class Review:
    """What the team finds and counts a conversation by."""

    intents: tuple[str, ...] = ()
    """Every intent that it has had."""
    problems: tuple[Problem, ...] = ()
    last: Mapping[str, datetime] = field(default_factory=dict)
    """When each of "handoff", "resolved" and "intent:NAME" last happened."""
    logged: int = 0
    """How many entries its log has."""
    handoffs: int = 0
    feedback: Feedback | None = None
    """The latest."""
    assessment: Assessment | None = None
    assess_at: datetime | None = None
    """The earliest time for its next assessment, if it has gone on since the last."""
    assess_attempts: int = 0


@dataclass(frozen=True, slots=True)
class Customer:
    """What is known of the person in a conversation, apart from its facts."""

    language: str | None = None
    """That of the conversation. None stands for the bot's first."""
    last_language: str | None = None
    """That of the latest message that showed one, whether theirs or a model's."""
    timezone: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Those that came with their latest sign-in, apart from the private ones."""
    sealed: str = field(default="", repr=False)
    """The private ones, encrypted."""
    verified: User | None = None
    """The customer whom a guest has proved to be, for this conversation."""
    address: str | None = None
    """Where they have asked for operators' replies to be emailed."""
    emailed: bool = False
    """An operator's reply has been emailed, and so their next message is for the team."""
    page: str | None = None
    """The web page that those emails link back to."""
    network: str = ""
    """For an anonymous web visitor, a few bits of a hash of the address that their latest message came from."""
    unread: int = 0
    """How many messages at the end of the transcript they have yet to see."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a conversation owes the outside world."""

    outbox: tuple[Notice, ...] = ()
    undelivered: tuple[Undelivered, ...] = ()
    link: Link | None = None


@dataclass(frozen=True, slots=True)
class Conversation:
    """The state of a conversation.

    The public fields are `id`, `user`, `persona`, `status`, `intent`, `turns`, `facts`, `summary.text`, `usage`,
    `created_at` and `updated_at`. The rest is bookkeeping, grouped by the part that owns it.
    """

    id: str
    user: str
    created_at: datetime
    updated_at: datetime
    persona: str | None = None
    status: Status = "bot"
    intent: str | None = None
    turns: int = 0
    facts: Mapping[str, Fact] = field(default_factory=dict)
    summary: Summary = Summary()
    usage: Usage = Usage()

    title: str = ""
    revision: int = 0
    """Raised by every write; a write lands only on the revision that it read."""
    version: int = 0
    """Raised by a change of status or a correction, which a turn in flight must not undo."""
    last_id: int = 0
    handoff: Handoff | None = None
    uploads: tuple[Upload, ...] = ()
    retention: Retention = Retention()
    inbox: Inbox = Inbox()
    memory: Memory = Memory()
    dialogue: Dialogue = Dialogue()
    review: Review = Review()
    customer: Customer = Customer()
    delivery: Delivery = Delivery()

    def with_retention(self, **changes: Any) -> Self:
        return replace(self, retention=replace(self.retention, **changes))

    def with_inbox(self, **changes: Any) -> Self:
        return replace(self, inbox=replace(self.inbox, **changes))

    def with_memory(self, **changes: Any) -> Self:
        return replace(self, memory=replace(self.memory, **changes))

    def with_dialogue(self, **changes: Any) -> Self:
        return replace(self, dialogue=replace(self.dialogue, **changes))

    def with_review(self, **changes: Any) -> Self:
        return replace(self, review=replace(self.review, **changes))

    def with_customer(self, **changes: Any) -> Self:
        return replace(self, customer=replace(self.customer, **changes))

    def with_delivery(self, **changes: Any) -> Self:
        return replace(self, delivery=replace(self.delivery, **changes))

    @property
    def is_surely_theirs(self) -> bool:
        """Whether what is said in it may be remembered in the user's other conversations."""
        return not (self.delivery.link and self.delivery.link.unproven)

    @property
    def with_person(self) -> bool:
        return self.status in ("waiting", "human")

    @property
    def due_at(self) -> datetime | None:
        """When upkeep is next due: a lease ends, a notice is due, an approval or a file lapses, or it expires."""
        times = [ticket.until for ticket in self.inbox.queue] + [notice.due for notice in self.delivery.outbox]
        times += [run.undecided.lapses_at for run in self.dialogue.runs if run.undecided]
        times += [upload.expires_at for upload in self.uploads if upload.expires_at]
        return min([*times, self.retention.expires_at] if self.retention.expires_at else times, default=None)

    @property
    def expired(self) -> bool:
        return self.retention.expires_at is not None and self.retention.expires_at <= now()

    @property
    def kept_since(self) -> datetime:
        return max(self.updated_at, self.retention.restored_at or self.updated_at)

    def changes_for(self, message_id: int | None) -> list[ToolRun]:
        """The changes that ran in that message's turn."""
        return [run for run in self.dialogue.runs if run.changes and run.message_id == message_id]

    def run(self, id: str) -> ToolRun | None:
        return next((run for run in self.dialogue.runs if run.id == id), None)

    @property
    def waiting_changes(self) -> list[ToolRun]:
        """Those that wait for staff, or have been approved and are about to run."""
        return [run for run in self.dialogue.runs if run.is_open and run.outcome == "waiting"]

    def upload(self, id: str) -> Upload | None:
        return next((upload for upload in self.uploads if upload.attachment.id == id), None)

    @property
    def last_upload(self) -> int:
        return self.uploads[-1].number if self.uploads else 0

    def is_queued(self, message_id: int | None) -> bool:
        return any(ticket.message_id == message_id for ticket in self.inbox.queue)

    def expiry(self, ttl: timedelta | None) -> datetime | None:
        """When it expires under this TTL."""
        if self.retention.importing:
            return self.updated_at + _STALLED_IMPORT
        in_our_queue = self.status == "waiting" and not (self.handoff and self.handoff.by_mail)
        waits = in_our_queue or self.inbox.queue or self.waiting_changes
        return self.kept_since + ttl if ttl and not waits else None

    def outlived(self, ttl: timedelta | None) -> bool:
        expiry = self.expiry(ttl)
        return expiry is not None and expiry <= now()


@dataclass(frozen=True, slots=True)
class Turn:
    """A message and what came of it. `reply` is None while a person has the conversation."""

    message: Message
    reply: Message | None
    conversation: Conversation
