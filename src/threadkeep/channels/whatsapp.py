"""WhatsApp, through Meta's Cloud API."""

import hashlib
import hmac
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from threadkeep.channels import markup
from threadkeep.channels.messenger import Arrival, File, Messenger, Sent, link_of, location, with_details
from threadkeep.channels.posts import Post
from threadkeep.conversations.channels import MESSENGER, Abilities, Webhook
from threadkeep.conversations.sending import NotSent
from threadkeep.core.conversation import Attachment, Conversation, Link, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate
from threadkeep.stores.protocol import Record

WINDOW_SECONDS = 24 * 3600 - 300
"""For how long after a customer's last message WhatsApp takes free text, less a margin."""
PHONE_KEPT = timedelta(days=365)
NO_TEMPLATE = (
    "WhatsApp takes only an approved template for someone who has not written in the last 24 hours, "
    "and THREADKEEP_WHATSAPP_TEMPLATE names none"
)
_FREE_TEXT = replace(MESSENGER, characters=4096, characters_with_buttons=1024, buttons=10, button_characters=24)
_TEMPLATE = replace(MESSENGER, characters=800)
"""With its own words, a template may come to 1,024 characters."""
_STYLE = markup.Style(
    {"strong": ("*", "*"), "em": ("_", "_"), "s": ("~", "~"), "code": ("`", "`"), "pre": ("```", "```")}
)
_PHONE = "whatsapp_phone"
_NOT_MESSAGES = ("reaction", "system", "request_welcome", "revoke")
_WINDOW_CLOSED = 131047
_SIGN_IN_CODES = (0, 3, 10, 190, 131005, *range(200, 300))
_PAUSES = {1: 0, 2: 0, 4: 60, 80007: 60, 130429: 1, 131000: 0, 131016: 0, 131048: 600, 131056: 6, 131057: 60}
"""The errors that pass, with the seconds to wait at least."""


class Failure(BaseModel):
    code: int | None = None
    title: str = ""
    message: str = ""

    @property
    def reason(self) -> str:
        return f"WhatsApp {self.code}: {self.title or self.message}"[:300]


class Refused(NotSent):
    def __init__(self, status: int, failure: Failure) -> None:
        self.code = failure.code
        if self.code in _SIGN_IN_CODES:
            super().__init__("sign_in_refused", f"{failure.reason}: check THREADKEEP_WHATSAPP_TOKEN")
        elif self.code is None:
            super().__init__("refused", f"WhatsApp: HTTP {status}")
        else:
            final = status < 500 and status != 429 and self.code not in _PAUSES
            super().__init__("refused", failure.reason, final=final, pause=_PAUSES.get(self.code, 0))


class Status(BaseModel):
    id: str
    status: str
    recipient_id: str | None = None
    recipient_user_id: str | None = None
    errors: list[Failure] = []


class TheirMessage(BaseModel):
    """Its content stands in the field that `type` names."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(max_length=200)
    type: str
    timestamp: int
    phone: str | None = Field(None, alias="from")
    from_user_id: str | None = None
    group_id: str | None = None
    context: dict[str, Any] | None = None

    def arrival(self, fetch: Callable[[str], Awaitable[bytes]]) -> Arrival:
        content = (self.model_extra or {}).get(self.type)
        content = content if isinstance(content, dict) else {}
        came = Arrival(self.id, position=self.timestamp, replies_to=(self.context or {}).get("id"))
        choice = content.get("button_reply") or content.get("list_reply")
        if choice:
            return replace(came, text=choice["id"], pressed=True)
        if self.type in ("text", "button"):  # A template's own button sends its words.
            return replace(came, text=content.get("body") or content.get("text") or "")
        if self.type == "location":
            name = ", ".join(filter(None, (content.get("name"), content.get("address"))))
            return replace(came, text=location(name, content["latitude"], content["longitude"]))
        file = File("voice" if content.get("voice") else self.type)
        if self.type in ("image", "document"):
            file = File(content.get("filename") or self.type, partial(fetch, content["id"]))
        return replace(came, text=content.get("caption") or "", files=[file])


class Value(BaseModel):
    metadata: dict[str, Any] = {}
    contacts: list[dict[str, Any]] = []
    messages: list[Any] = []
    statuses: list[Status] = []


class Change(BaseModel):
    value: Value = Value()


class Entry(BaseModel):
    changes: list[Change] = []


class Delivery(BaseModel):
    entry: list[Entry] = []


class WhatsApp(Messenger):
    name = "whatsapp"
    address_form = r"\d{5,20}|[A-Z]{2}\.[\w.]{1,130}", "their phone number, in digits with the country's code"
    chat_rate = Rate(20, 120)
    """WhatsApp allows one message in six seconds, and bursts that borrow from the time after them."""
    total_rate = Rate(40, 1)

    @property
    def is_set_up(self) -> bool:
        return self.settings.whatsapp_token is not None

    def abilities(self, conversation: Conversation) -> Abilities:
        return _TEMPLATE if self._needs_template(conversation) else _FREE_TEXT

    def markup(self, text: str) -> str:
        return markup.render(text, _STYLE)

    async def check(self) -> str:
        try:
            number = await self._call("GET", "")
        except Refused as refusal:
            if refusal.code != 100:
                raise
            raise NotSent("sign_in_refused", f"{refusal.hint}: check THREADKEEP_WHATSAPP_PHONE_ID") from None
        webhook = f"{(self.settings.public_url or '').rstrip('/')}/v1/whatsapp"
        return f"{number.get('display_phone_number', self.settings.whatsapp_phone_id)}, with its webhook at {webhook}"

    # Receiving

    def webhooks(self) -> Sequence[Webhook]:
        return [
            Webhook("GET", "/v1/whatsapp", self.verify_for_whatsapp),
            Webhook("POST", "/v1/whatsapp", self.take_from_whatsapp),
        ]

    async def verify_for_whatsapp(self, request: Request) -> PlainTextResponse:
        """Show Meta that this address is the one that you meant."""
        asked = request.query_params
        expected = _bytes(self.settings.whatsapp_verify_token)
        is_right = expected and hmac.compare_digest(asked.get("hub.verify_token", "").encode(), expected)
        if not (is_right and asked.get("hub.mode") == "subscribe"):
            raise ThreadkeepError("forbidden", "That is not THREADKEEP_WHATSAPP_VERIFY_TOKEN.")
        return PlainTextResponse(asked.get("hub.challenge", ""))

    async def take_from_whatsapp(self, request: Request) -> None:
        """Take a signed delivery of messages and statuses from WhatsApp."""
        body = await request.body()
        secret = _bytes(self.settings.whatsapp_secret)
        expected = f"sha256={hmac.new(secret, body, hashlib.sha256).hexdigest()}"
        if not (
            secret and hmac.compare_digest(request.headers.get("x-hub-signature-256", "").encode(), expected.encode())
        ):
            raise ThreadkeepError("unauthorized", "The signature is missing or wrong.")
        for entry in Delivery.model_validate_json(body).entry:
            for change in entry.changes:
                # An app has one webhook for all of its numbers.
                if change.value.metadata.get("phone_number_id") == self.settings.whatsapp_phone_id:
                    await self._take(change.value)

    async def _take(self, value: Value) -> None:
        only_contact = value.contacts[0] if len(value.contacts) == 1 else {}
        for each in value.messages:
            try:
                message = TheirMessage.model_validate(each)
                arrival = message.arrival(self._fetch)
            except (ValidationError, KeyError) as cause:
                self.pass_over(cause)
                continue
            if not (message.group_id or message.type in _NOT_MESSAGES):  # In a group, everyone would read the answer.
                address = await self._address(message.phone, message.from_user_id or only_contact.get("user_id"))
                if address:
                    await self._from_customer(address, arrival, message.timestamp)
        for status in value.statuses:
            if status.status == "failed":
                await self._failed(status, status.recipient_user_id or only_contact.get("user_id"))

    async def _from_customer(self, address: str, arrival: Arrival, timestamp: int) -> None:
        def opening_the_window(current: Conversation) -> Conversation:
            return with_details(current, wrote_at=max(timestamp, link_of(current).details.get("wrote_at", 0)))

        await self.receive(await self.conversation_at(address), arrival, opening_the_window)

    async def _failed(self, status: Status, user_id: str | None) -> None:
        address = await self._address(status.recipient_id, user_id)
        conversation = await self.find(address) if address else None
        if conversation:
            await self.refused_later(conversation, status.id, self._reason((status.errors or [Failure()])[0]))

    async def _address(self, phone: str | None, user_id: str | None) -> str | None:
        """Their phone number, or else WhatsApp's id for them. Hiding or showing the number makes no new user."""
        if not user_id:
            return phone
        known = await self.runtime.store.read_record(_PHONE, user_id)
        if not phone:
            return str(known.value["phone"]) if known else user_id
        if not known:
            if await self.find(user_id) and not await self.find(phone):
                return user_id
            record = Record(_PHONE, user_id, {"phone": phone}, self.user_at(phone), now() + PHONE_KEPT)
            await self.runtime.store.write_record(None, record)
        return phone

    async def _fetch(self, id: str) -> bytes:
        url = f"{self.settings.whatsapp_url.rstrip('/')}/{quote(id, safe='')}"
        status, media = await self.request("GET", url, headers=self._signed_in)
        if "url" not in media:
            raise NotSent("refused", f"HTTP {status}")
        return await self.download(media["url"], **self._signed_in)

    def link_to(self, address: str) -> Link:
        return Link(self.name, address, vouched={"phone": f"+{address}"} if address.isdecimal() else {})

    async def show_typing(self, conversation: Conversation, arrival: Arrival) -> None:
        await self._post(status="read", message_id=arrival.id, typing_indicator={"type": "text"})

    # Delivering

    async def begin_at(self, address: str) -> Conversation:
        known = await self.find(address)
        if not (self.settings.whatsapp_template or (known and _is_open(known))):
            raise ThreadkeepError("conflict", f"{NO_TEMPLATE}.")
        return await self.conversation_at(address)

    async def send(self, conversation: Conversation, post: Post) -> Sent:
        address = link_of(conversation).address
        to = {"recipient_type": "individual", "to" if address.isdecimal() else "recipient": address}
        moment = int(time.time())  # WhatsApp's messages have no other order.
        if post.files:  # No template can carry one, so after 24 hours it shows as not delivered.
            answer = await self._post(**to, **await self._uploaded(post.files[0]))
        else:
            answer = await self._post_text(conversation, post, to)
        return Sent((answer.get("messages") or [{}])[0].get("id", ""), moment)

    async def _post_text(self, conversation: Conversation, post: Post, to: dict[str, str]) -> dict[str, Any]:
        content = self._template(post) if self._needs_template(conversation) else self._free(conversation, post)
        try:
            return await self._post(**to, **content)
        except Refused as refusal:
            if refusal.code != _WINDOW_CLOSED:
                raise
            if not self.settings.whatsapp_template:
                raise NotSent("refused", NO_TEMPLATE, final=True) from None
            return await self._post(**to, **self._template(post))

    async def _uploaded(self, file: Attachment) -> dict[str, Any]:
        """Hand WhatsApp the file, and return the content of a message that shows it."""
        form = {"messaging_product": "whatsapp", "type": file.media_type}
        media = await self._call("POST", "/media", data=form, files={"file": (file.name, file.data, file.media_type)})
        if file.is_photo:
            return {"type": "image", "image": {"id": media["id"]}}
        return {"type": "document", "document": {"id": media["id"], "filename": file.name}}

    def _needs_template(self, conversation: Conversation) -> bool:
        return bool(self.settings.whatsapp_template) and not _is_open(conversation)

    def _free(self, conversation: Conversation, post: Post) -> dict[str, Any]:
        text = self.markup(post.text)
        choices = [{"id": button.value, "title": button.title} for button in post.buttons]
        if not choices:
            return {"type": "text", "text": {"body": text, "preview_url": False}}
        if len(choices) <= 3 and all(len(button.title) <= 20 for button in post.buttons):
            kind = "button"
            action: dict[str, Any] = {"buttons": [{"type": "reply", "reply": choice} for choice in choices]}
        else:
            kind = "list"
            opener = self.say_to(conversation)("choose")
            action = {"button": opener[:20], "sections": [{"rows": choices}]}
        return {"type": "interactive", "interactive": {"type": kind, "body": {"text": text}, "action": action}}

    def _template(self, post: Post) -> dict[str, Any]:
        """The whole text is the template's one parameter, which may have no line breaks."""
        name, _, language = (self.settings.whatsapp_template or "").partition(":")
        parameter = {"type": "text", "text": " ".join(self.markup(post.text).split())}
        components = [{"type": "body", "parameters": [parameter]}]
        return {
            "type": "template",
            "template": {"name": name, "language": {"code": language}, "components": components},
        }

    def _reason(self, failure: Failure) -> str:
        return NO_TEMPLATE if failure.code == _WINDOW_CLOSED and not self.settings.whatsapp_template else failure.reason

    async def _post(self, **body: Any) -> dict[str, Any]:
        return await self._call("POST", "/messages", json={"messaging_product": "whatsapp", **body})

    @property
    def _signed_in(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {_bytes(self.settings.whatsapp_token).decode()}"}

    async def _call(self, method: str, path: str, **content: Any) -> dict[str, Any]:
        url = f"{self.settings.whatsapp_url.rstrip('/')}/{self.settings.whatsapp_phone_id}{path}"
        status, answer = await self.request(method, url, headers=self._signed_in, **content)
        if status < 300:
            return answer
        error = answer.get("error")
        raise Refused(status, Failure.model_validate(error) if isinstance(error, dict) else Failure())


def _is_open(conversation: Conversation) -> bool:
    return bool(time.time() - link_of(conversation).details.get("wrote_at", 0) < WINDOW_SECONDS)


def _bytes(secret: SecretStr | None) -> bytes:
    return secret.get_secret_value().encode() if secret else b""
