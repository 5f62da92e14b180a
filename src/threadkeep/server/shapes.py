"""The JSON that the API takes and gives."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, field_validator, model_validator

from threadkeep.bot.config import BotConfig
from threadkeep.bot.validation import did_you_mean
from threadkeep.conversations.attributes import known_zone
from threadkeep.conversations.begin import PastMessage
from threadkeep.conversations.handoff import reason_for_customer
from threadkeep.conversations.outbox import TO_THE_TEAM
from threadkeep.conversations.problems import error_for
from threadkeep.conversations.team import Expected
from threadkeep.core import conversation as plain
from threadkeep.core.conversation import Handoff, Option, Outcome, Role, Source, Status, Undelivered, Wording
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server.tokens import LONGEST_LIFETIME

FAILURES_SHOWN = 20
NAME_SHOWN = 60
PAGE_CHARACTERS = 300
_WEB_PAGE = re.compile(r"(https?://)(?:[^/@\s]*+@)?([^?#\s]++)(?=[?#]|$)")


class Body(BaseModel):
    # The base of every request body in our own API. A field that is not known is refused, never dropped.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _only_known_fields(cls, given: object) -> object:
        return _with_only(cls.model_fields, given)


def _with_only(known: Collection[str], given: object) -> object:
    for name in given if isinstance(given, dict) else ():
        if name not in known:
            shown = name[:NAME_SHOWN]
            raise ValueError(f"there is no field {shown!r}{did_you_mean(shown, known)}")
    return given


class NewToken(Body):
    user_id: str | StrictInt | None = None
    expires_in: int = Field(86400, ge=1, le=LONGEST_LIFETIME.days * 86400, description="Seconds; only with `user_id`.")
    attributes: dict[str, str] = Field({}, description="What you know of that user, such as a name or a plan.")


class Guest(Body):
    guest_token: str


class OnPage(Body):
    page: str | None = Field(None, description="The web page that the chat is on, for emails to link back to.")


class ImportedMessage(Body, PastMessage):
    pass


class NewConversation(OnPage):
    persona: str | None = None
    messages: list[ImportedMessage] | None = Field(None, fail_fast=True)
    timezone: str | None = Field(None, max_length=100, description="The user's, such as Europe/London.")
    language: str | None = Field(None, max_length=200, description="The user's, until their messages show another.")
    attributes: dict[str, str] | None = Field(None, description="With the owner's key: what you know of the user.")

    @field_validator("timezone")
    @classmethod
    def _known_or_none(cls, timezone: str | None) -> str | None:
        """A browser may know a zone that this machine does not, which is no reason to refuse the chat."""
        return known_zone(timezone)


class NewAddress(OnPage):
    address: str


class Seen(Body):
    message_id: int = Field(ge=0)


class Attaching(Body):
    text: str = Field("", description="It may be left out if there are attachments.")
    attachments: list[str] = Field([], description="The ids of files that were uploaded to this conversation.")


class NewMessage(Attaching):
    answers: str | None = Field(None, max_length=100, description="A `question_id`. It can answer no other question.")
    settle: float | None = Field(None, description="Seconds to wait for more messages, which then share one reply.")
    page: str | None = Field(None, description="The web page that the user is on. The model is told not to trust it.")

    @field_validator("page")
    @classmethod
    def _without_query(cls, page: str | None) -> str | None:
        """A query or a fragment can hold a secret. What is no web address is ignored, and the message goes on."""
        found = _WEB_PAGE.match(page or "")
        return found[1] + found[2] if found and found[0].isprintable() and len(found[0]) <= PAGE_CHARACTERS else None


class Signed(Body):
    operator: str | None = Field(
        None, description="With the owner's key: the name to act under, which is no account's."
    )


class Expecting(Signed):
    expect: Expected | None = Field(None, description="The state that you saw. In any other, nothing is done.")

    @field_validator("expect", mode="before")
    @classmethod
    def _only_known_expectations(cls, given: object) -> object:
        return _with_only([each.name for each in fields(Expected)], given)


class NewReply(Expecting, Attaching):
    pass


class NewStatus(Expecting):
    status: Status


class NewFact(Signed):
    value: str
    also: list[str] = Field([], description="Further values.")
    expect: list[str] | None = Field(None, description="The values that you saw, or none for a new fact.")


class Announcement(Body):
    text: str


class UserAnnouncement(Body):
    user_id: str
    text: str


class NewOutcome(Body):
    happened: bool
    note: str = ""


class Feedback(Body):
    helped: bool


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Token(View):
    token: str


class Me(View):
    user: str
    guest: bool


class GuestChats(View):
    conversations: int
    updated_at: datetime | None = Field(description="When the latest of them last changed.")


class Moved(View):
    moved: int


class Problem(View):
    code: str
    message: str
    retryable: bool


class Error(View):
    error: Problem

    @classmethod
    def of(cls, error: ThreadkeepError) -> Self:
        return cls(error=Problem.model_validate(error))


class Failure(Error):
    message_id: int


class Attachment(View):
    id: str
    name: str
    media_type: str
    size: int = Field(description="In bytes.")
    width: int = Field(description="A photo's, in pixels. For a document it is 0.")
    height: int


class Message(View):
    id: int
    role: Role
    text: str
    at: datetime
    reply_to: int | None
    burst: list[int] = Field(description="All the messages that it answers, if there are several.")
    attachments: list[Attachment]
    sources: list[Source]
    wording: Wording | None
    author: str | None
    key: str | None = Field(description="The `Idempotency-Key` that it was sent with.")
    options: list[str] = Field(description="What it offers to pick from. To pick one, send it as a message.")

    @field_validator("options", mode="before")
    @classmethod
    def _labels(cls, options: Sequence[Option | str]) -> list[str]:
        return [each.label if isinstance(each, Option) else each for each in options]


class PastValue(View):
    value: str
    message_id: int | None


class Fact(PastValue):
    also: list[str]
    history: list[PastValue]
    signed_in: bool = Field(description="Whether it is an attribute, which only the user's sign-in can change.")


class Change(View):
    tool: str
    arguments: dict[str, Any]
    outcome: Outcome
    result: str
    message_id: int | None


class Conversation(View):
    id: str
    status: Status
    intent: str | None
    turns: int
    summary: str
    facts: dict[str, Fact]
    user: str
    verified_as: str | None = Field(description="The customer whom a guest has proved to be.")
    persona: str | None
    title: str
    created_at: datetime
    updated_at: datetime
    handoff: Handoff | None
    question: Literal["fact", "confirm", "person"] | None = Field(description="What the bot has just asked for.")
    question_id: str | None = Field(description="Names that question, for a message's `answers`.")
    pending: list[int] = Field(description="The messages that are being answered, or wait to be.")
    failures: list[Failure] = Field(description="The latest messages whose turn failed.")
    changes: list[Change] = Field(description="The runs of tools that change something.")
    last_id: int = Field(description="The id of the latest message, or 0.")
    unread: int = Field(description="How many messages at the end the user has yet to see.")
    address: str | None = Field(description="Where the user has asked for operators' replies to be emailed.")
    undelivered: list[Undelivered] = Field(description="The emails and webhooks that are not getting through.")
    assessment: plain.Assessment | None = Field(description="For the team: how it ended, and what it was about.")

    @classmethod
    def of(cls, config: BotConfig, state: plain.Conversation, *, for_team: bool) -> Self:
        state = state if for_team else _for_customer(state)
        failures = [
            Failure(message_id=id, error=Problem.model_validate(error_for(config.say, state, code)))
            for id, code in sorted(state.inbox.failures.items())[-FAILURES_SHOWN:]
        ]
        question = state.dialogue.question
        derived = {
            "summary": state.summary.text,
            "question": question and question.kind,
            "question_id": question and question.id,
            "pending": [ticket.message_id for ticket in state.inbox.queue],
            "failures": failures,
            "changes": [run for run in state.dialogue.runs if run.changes],
            "verified_as": state.customer.verified and state.customer.verified.id,
            "unread": state.customer.unread,
            "address": state.customer.address,
            "undelivered": state.delivery.undelivered,
            "assessment": state.review.assessment if for_team else None,
        }
        return cls.model_validate({name: getattr(state, name) for name in cls.model_fields.keys() - derived} | derived)


def _for_customer(state: plain.Conversation) -> plain.Conversation:
    """The conversation without what was only for a model, or only for the team."""
    handoff = state.handoff and replace(state.handoff, reason=reason_for_customer(state.handoff.reason))
    runs = tuple(run.for_customer() for run in state.dialogue.runs)
    undelivered = tuple(each for each in state.delivery.undelivered if each.channel not in TO_THE_TEAM)
    return replace(state, handoff=handoff).with_dialogue(runs=runs).with_delivery(undelivered=undelivered)


Viewer = Callable[[plain.Conversation], Conversation]
"""Shows a conversation to one caller."""


class Turn(View):
    message: Message
    reply: Message | None
    conversation: Conversation


class Messages(View):
    messages: list[Message]
    next: int | None


class Conversations(View):
    conversations: list[Conversation]
    next: str | None


class Line(View):
    role: str
    text: str


class Preview(View):
    intent: str
    escalate: bool
    sources: list[Source]
    prompt: list[Line]
    tokens: int


class Profile(View):
    name: str
    greeting: str | None
    suggestions: list[str]
    color: str
    personas: list[str]
    persona: str | None
    handoff: bool
    max_characters: int
    max_attachments: int
    max_attachment_bytes: int
    guests: bool = Field(description="Whether a visitor may chat without signing in.")
    email: bool = Field(description="Whether operators' replies can be emailed.")
    host_sign_in: bool = Field(description="Whether the app that mounts the bot signs users in, as with a cookie.")
    language: str = Field(description="The language of the greeting, the suggestions and `text`.")
    languages: list[str]
    direction: Literal["ltr", "rtl"]
    text: dict[str, str] = Field(description="The chat page's own sentences, where they are not its English ones.")


class Health(View):
    status: Literal["loading", "ok"]
    step: str | None = None
    fraction: float | None = None


class Erased(View):
    erased: int
