"""What Chatwoot posts to an agent bot, and the proof that it came from there."""

import hashlib
import hmac
import time
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from threadkeep.channels.messenger import location
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.conversation import GUEST_PREFIX

SIGNATURE_LASTS_SECONDS = 300
MARK = "threadkeep"
"""The content attribute by which we know our own messages when they come back."""

T = TypeVar("T")
OrEmpty = Annotated[T, BeforeValidator(lambda value: value if isinstance(value, dict) else {})]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Status = Annotated[
    Literal["pending", "open", "resolved", "snoozed"], AfterValidator(lambda it: "open" if it == "snoozed" else it)
]


def is_signed(secret: str, timestamp: str, signature: str, body: bytes) -> bool:
    expected = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    recent = timestamp.isdecimal() and abs(time.time() - float(timestamp)) <= SIGNATURE_LASTS_SECONDS
    return recent and hmac.compare_digest(signature.encode(), f"sha256={expected}".encode())


class Numbered(BaseModel):
    id: Id


class Sender(BaseModel):
    type: str | None = None
    name: str | None = None
    identifier: str | None = None


class Meta(BaseModel):
    sender: OrEmpty[Sender] = Sender()
    hmac_verified: bool | None = None


class TheirConversation(Numbered):
    """As it stood when the event happened. The events about a conversation have this shape too."""

    status: Status
    inbox_id: Id | None = None
    account: Numbered | None = None
    channel: str | None = None
    contact_inbox: OrEmpty[dict[str, Any]] = {}
    messages: list[Numbered] = []
    meta: OrEmpty[Meta] = Meta()

    @property
    def position(self) -> float | None:
        """Messages' ids count up, so this falls between that of its last message and that of the next."""
        return self.messages[-1].id + 0.5 if self.messages else None


class Choice(BaseModel):
    value: Any = None


class Body(BaseModel):
    quoted: str | None = None
    """Despite its name, this is the new part of the email, without the thread that it quotes."""


class Email(BaseModel):
    subject: str | None = None
    auto_reply: bool | None = None
    text_content: OrEmpty[Body] = Body()
    html_content: OrEmpty[Body] = Body()


class Attributes(BaseModel):
    email: OrEmpty[Email] = Email()
    mark: Any = Field(None, alias=MARK)
    submitted_values: list[Choice] | None = None
    in_reply_to: Any = None
    automation_rule_id: Any = None
    external_error: Any = None


class Attachment(BaseModel):
    file_type: str | None = None
    data_url: str | None = None
    fallback_title: str | None = None
    coordinates_lat: float | None = None
    coordinates_long: float | None = None


class TheirMessage(Numbered):
    account: Numbered
    conversation: TheirConversation
    message_type: str
    private: bool = False
    content: str | None = None
    content_attributes: OrEmpty[Attributes] = Attributes()
    additional_attributes: OrEmpty[dict[str, Any]] = {}
    attachments: list[OrEmpty[Attachment]] | None = None
    sender: OrEmpty[Sender] = Sender()

    @property
    def address(self) -> str:
        return f"{self.account.id}/{self.conversation.id}"

    @property
    def text(self) -> str:
        """What is newly said, with any place that it shares."""
        email = self.content_attributes.email
        new_part = email.text_content.quoted or email.html_content.quoted
        places = [
            location(it.fallback_title, it.coordinates_lat or 0, it.coordinates_long or 0)
            for it in self.attachments or ()
            if it.file_type == "location"
        ]
        return "\n".join([(new_part or self.content or "").strip(), *places]).strip()

    @property
    def files(self) -> list[Attachment]:
        return [it for it in self.attachments or () if it.file_type != "location"]

    @property
    def is_automatic(self) -> bool:
        """Whether an automation or a campaign sent it. A campaign may do so in an agent's name."""
        return bool(self.content_attributes.automation_rule_id or self.additional_attributes.get("campaign_id"))

    @property
    def is_ours(self) -> bool:
        from_the_bot = self.content_attributes.mark or self.sender.type == "agent_bot"
        return self.message_type == "outgoing" and bool(from_the_bot) and not self.is_automatic

    @property
    def is_from_a_person(self) -> bool:
        """A reply that was typed on the business's own phone has no sender."""
        return self.sender.type in ("user", None) and not self.is_automatic

    @property
    def user(self) -> str:
        """Anyone can claim a contact's email in the widget, so a guest is one browser or phone, and not a contact."""
        it = self.conversation
        identifier = it.meta.sender.identifier or (self.message_type == "incoming" and self.sender.identifier)
        if it.meta.hmac_verified and identifier:
            return checked_name("contact's identifier", identifier)
        id = it.contact_inbox.get("id")
        visitor = f"visitor-{id}" if isinstance(id, int) else f"conversation-{it.id}"
        return f"{GUEST_PREFIX}chatwoot-{self.account.id}-{visitor}"
