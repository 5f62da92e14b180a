"""Telegram, through its Bot API. With a public address it delivers to our webhook, and otherwise one worker polls."""

import asyncio
import contextlib
import hmac
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request

from threadkeep.attachments import Unreadable
from threadkeep.channels import markup
from threadkeep.channels.messenger import REQUEST_SECONDS, Arrival, File, Messenger, Sent, link_of, location
from threadkeep.channels.posts import Post
from threadkeep.conversations.channels import MESSENGER, Abilities, Webhook
from threadkeep.conversations.sending import NotSent
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Link
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate

POLL_SECONDS = 25
MAX_MEGABYTES = 20
"""Telegram gives a bot no larger file."""
_BUSY_POLL_SECONDS = 1
"""While an update is not acknowledged, a poll returns at once."""
_PATH = "/v1/telegram"
_UPDATES = ["message", "edited_message", "callback_query"]
_ABILITIES = replace(MESSENGER, characters=4096, buttons=10, button_characters=40)
_FILES = "voice video_note sticker animation photo video audio document contact poll dice story".split()
_NOT_FROM_THEM = {"pinned_message", "write_access_allowed", "message_auto_delete_timer_changed", "chat_background_set"}


class Chat(BaseModel):
    id: int
    type: str


class Location(BaseModel):
    latitude: float
    longitude: float


class Venue(BaseModel):
    title: str
    address: str


class Quoted(BaseModel):
    message_id: int


class TheirFile(BaseModel):
    file_id: str
    file_name: str = "photo"
    file_size: int = 0


class TheirMessage(Quoted):
    model_config = ConfigDict(extra="allow")

    chat: Chat
    text: str | None = None
    caption: str | None = None
    location: Location | None = None
    venue: Venue | None = None
    reply_to_message: Quoted | None = None
    photo: list[TheirFile] = []
    """One photo in several sizes, the largest last."""
    document: TheirFile | None = None

    @property
    def words(self) -> str:
        if self.location:
            name = f"{self.venue.title}, {self.venue.address}" if self.venue else None
            return location(name, self.location.latitude, self.location.longitude)
        return self.text or self.caption or ""


class Press(BaseModel):
    id: str
    data: str = ""
    message: TheirMessage | None = None


class Update(BaseModel):
    update_id: int
    message: TheirMessage | None = None
    edited_message: TheirMessage | None = None
    callback_query: Press | None = None

    @property
    def subject(self) -> TheirMessage | None:
        """The message that was sent, edited or pressed."""
        return self.callback_query.message if self.callback_query else self.message or self.edited_message


class Telegram(Messenger):
    name = "telegram"
    address_form = r"\d{1,20}", "their Telegram id"
    chat_rate = Rate(1, 1)
    total_rate = Rate(25, 1)

    @property
    def is_set_up(self) -> bool:
        return self.settings.telegram_token is not None

    def abilities(self, conversation: Conversation) -> Abilities:
        return _ABILITIES

    def markup(self, text: str) -> str:
        return markup.render(text, markup.HTML)

    async def check(self) -> str:
        return f"https://t.me/{(await self._call('getMe'))['username']}"

    # Receiving

    def webhooks(self) -> Sequence[Webhook]:
        return [Webhook("POST", _PATH, self.take_from_telegram)]

    async def take_from_telegram(self, request: Request) -> None:
        """Take an update from Telegram, which sends the secret that Threadkeep gave it."""
        given = request.headers.get("x-telegram-bot-api-secret-token", "")
        if not (self.is_set_up and hmac.compare_digest(given.encode(), self._secret.encode())):
            raise ThreadkeepError("unauthorized", "The secret is missing or wrong.")
        await self._take(Update.model_validate_json(await request.body()))

    async def listen(self) -> None:
        if not await self._set_webhook():
            await self._call("deleteWebhook")
            await self._poll()

    async def _set_webhook(self) -> bool:
        if not self.settings.public_url:
            return False
        url = self.settings.public_url.rstrip("/") + _PATH
        try:
            await self._call("setWebhook", url=url, secret_token=self._secret, allowed_updates=_UPDATES)
        except NotSent as refusal:
            if not refusal.final:
                raise
            telemetry.log.warning("telegram: polling, since it will not deliver to %s: %s", url, refusal.hint)
            return False
        return True

    async def _poll(self) -> None:
        """Keep fetching updates. Asking for those after one acknowledges it, so that waits until it is stored."""
        offset = 0
        taking: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                updates = await self._call("getUpdates", offset=offset, timeout=POLL_SECONDS, allowed_updates=_UPDATES)
                if not updates:
                    offset = 0  # After a quiet week, Telegram starts its numbers afresh, and they may be lower.
                    await asyncio.sleep(0.1)
                    continue
                self._start_taking(updates, taking)
                await asyncio.wait(taking.values(), timeout=_BUSY_POLL_SECONDS)
                for id in list(takewhile(lambda id: taking[id].done(), taking)):
                    taking.pop(id).result()
                    offset = id + 1
        finally:
            for task in taking.values():
                task.cancel()
            await asyncio.gather(*taking.values(), return_exceptions=True)

    def _start_taking(self, updates: Sequence[dict[str, Any]], taking: dict[int, asyncio.Task[None]]) -> None:
        """Start a task for each new update. It waits only for its own chat's, so a long document holds up no other."""

        async def take(update: Update, earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await earlier
            try:
                await self._take(update)
            except Exception as cause:
                self.pass_over(cause)

        latest: dict[int | None, asyncio.Task[None]] = {}
        for given in updates:
            try:
                update = Update.model_validate(given)
            except ValidationError as cause:
                update = Update(update_id=given["update_id"])
                self.pass_over(cause)
            chat = update.subject.chat.id if update.subject else None
            if update.update_id not in taking:
                taking[update.update_id] = asyncio.create_task(take(update, latest.get(chat)))
            latest[chat] = taking[update.update_id]

    async def _take(self, update: Update) -> None:
        press = update.callback_query
        message = update.subject
        if message and message.chat.type == "private":  # In a group, everyone would read the answer.
            await self._from_customer(update, message)
        if press:
            with contextlib.suppress(NotSent):  # Until it is answered, the button shows a spinner.
                await self._call("answerCallbackQuery", callback_query_id=press.id)

    async def _from_customer(self, update: Update, message: TheirMessage) -> None:
        fields = message.model_fields_set
        if fields & _NOT_FROM_THEM or (update.edited_message and not (message.text or message.caption)):
            return
        id = str(update.update_id)
        conversation = await self.conversation_at(str(message.chat.id))
        if update.callback_query:
            press = Arrival(id, update.callback_query.data, pressed=True, position=message.message_id)
            await self.receive(conversation, press)
            with contextlib.suppress(NotSent):
                await self._call("editMessageReplyMarkup", chat_id=message.chat.id, message_id=message.message_id)
        elif message.words.partition(" ")[0] == "/start":  # Telegram sends this when someone opens the chat.
            config = self.runtime.config.speaking(conversation.customer.language)
            greeting = config.definition.greeting or config.say("hello")
            await self.runtime.team.announce(conversation, greeting, f"start-{id}")
        else:
            files = (
                [] if update.edited_message else [self._file(message, kind) for kind in _FILES if kind in fields][:1]
            )
            quoted = message.reply_to_message
            replies_to = str(quoted.message_id) if quoted else None
            arrival = Arrival(id, message.words, files=files, position=message.message_id, replies_to=replies_to)
            await self.receive(conversation, arrival)

    def _file(self, message: TheirMessage, kind: str) -> File:
        found = {"photo": message.photo[-1] if message.photo else None, "document": message.document}.get(kind)
        return File(found.file_name, partial(self._fetch, found.file_id, found.file_size)) if found else File(kind)

    async def _fetch(self, id: str, size: int) -> bytes:
        if size > MAX_MEGABYTES * 2**20:
            raise Unreadable("too_large", MAX_MEGABYTES)
        path = (await self._call("getFile", file_id=id)).get("file_path", "")
        return await self.download(self._url(quote(path), under="/file"))

    def link_to(self, address: str) -> Link:
        return Link(self.name, address, vouched={"telegram_id": address})

    async def show_typing(self, conversation: Conversation, arrival: Arrival) -> None:
        await self._call("sendChatAction", chat_id=int(link_of(conversation).address), action="typing")

    # Delivering

    async def send(self, conversation: Conversation, post: Post) -> Sent:
        body: dict[str, Any] = {"chat_id": int(link_of(conversation).address)}
        if post.files:
            [file] = post.files
            is_photo = file.is_photo and max(file.width, file.height) <= 20 * min(file.width, file.height)
            kind = "photo" if is_photo else "document"
            sent = await self._call(f"send{kind.title()}", {kind: (file.name, file.data, file.media_type)}, **body)
            return Sent(str(sent["message_id"]), sent["message_id"])
        body["link_preview_options"] = {"is_disabled": True}  # For a preview, Telegram would fetch any link at once.
        if post.buttons:
            rows = [[{"text": button.title, "callback_data": button.value}] for button in post.buttons]
            body["reply_markup"] = {"inline_keyboard": rows}
        try:
            sent = await self._call("sendMessage", text=self.markup(post.text), parse_mode="HTML", **body)
        except NotSent as refusal:
            if not re.search(r"(?i)entit|url", refusal.hint):
                raise
            sent = await self._call("sendMessage", text=markup.render(post.text, markup.PLAIN), **body)
        return Sent(str(sent["message_id"]), sent["message_id"])

    async def _call(self, method: str, files: Any = None, **body: Any) -> Any:
        content = {"data": body, "files": files} if files else {"json": body}
        seconds = REQUEST_SECONDS + body.get("timeout", 0)
        status, answer = await self.request("POST", self._url(method), timeout=seconds, **content)
        if answer.get("ok"):
            return answer["result"]
        if status in (401, 404):
            raise NotSent("sign_in_refused", "Telegram knows no bot with the token in THREADKEEP_TELEGRAM_TOKEN")
        pause = (answer.get("parameters") or {}).get("retry_after", 0)
        hint = f"Telegram: {answer.get('description') or f'HTTP {status}'}"[:300]
        raise NotSent("refused", hint, final=status in (400, 403), pause=pause)

    def _url(self, path: str, under: str = "") -> str:
        return f"{self.settings.telegram_url.rstrip('/')}{under}/bot{quote(self._token, safe=':')}/{path}"

    @property
    def _token(self) -> str:
        return self.settings.telegram_token.get_secret_value() if self.settings.telegram_token else ""

    @property
    def _secret(self) -> str:
        """Every worker works out the same one, and it does not give the token away."""
        return hmac.new(self._token.encode(), b"webhook", "sha256").hexdigest()


def _without_token(record: logging.LogRecord) -> bool:
    """The token is a part of every URL, and the HTTP library logs those."""
    message = record.getMessage()
    if "/bot" in message:
        record.msg = re.sub(r"/bot\d+:[^/\s]+", "/bot…", message)
        record.args = ()
    return True


logging.getLogger("httpx2").addFilter(_without_token)
