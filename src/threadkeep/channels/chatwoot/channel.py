"""A bot as an agent bot in Chatwoot, whose own inbox the team works in."""

import asyncio
import contextlib
import hmac
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from threadkeep.channels.chatwoot import state
from threadkeep.channels.chatwoot.api import Api, Rejected
from threadkeep.channels.chatwoot.events import Attachment, TheirConversation, TheirMessage, is_signed
from threadkeep.channels.messenger import Arrival, File, Messenger, Sent, delivered, link_of, with_details
from threadkeep.channels.posts import BUTTON_VALUE, Post
from threadkeep.channels.subjects import with_subject
from threadkeep.conversations import approvals, handoff, outbox, transcript
from threadkeep.conversations.channels import LIVE_CHAT, MAIL, MESSENGER, Abilities, Webhook, with_question_unseen
from threadkeep.conversations.sending import NotSent
from threadkeep.core import telemetry
from threadkeep.core.conversation import UNNAMED_OPERATOR, Conversation, Link, Notice, ToolRun, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change, Record

ASKING_SECONDS = 2
"""Chatwoot waits five seconds for our 200."""
ATTEMPTS_AT_A_REJECTED_MESSAGE = 8
"""About two minutes' worth. A 422 may be Chatwoot's limit for a minute, or a message that it will never take."""
STORING_SECONDS = 1
_STORAGE = "/rails/active_storage/"
_INBOX = "chatwoot_inbox"
_EVENT = TypeAdapter(dict[str, Any])
_STATUS_EVENTS = ("conversation_opened", "conversation_resolved", "conversation_status_changed")
# Instagram drops a message of over 1,000 characters, and WhatsApp one with buttons of little more.
_PLAIN = replace(MESSENGER, characters=900)
_WITH_BUTTONS = replace(_PLAIN, buttons=3, button_characters=20)
_INBOXES = {
    "Channel::WebWidget": replace(LIVE_CHAT, buttons=10, button_characters=80),
    "Channel::Api": MESSENGER,
    "Channel::Email": MAIL,
    **{f"Channel::{name}": _WITH_BUTTONS for name in ("Whatsapp", "Telegram", "FacebookPage", "Line")},
}


class Chatwoot(Messenger):
    name = "chatwoot"
    has_inbox = True

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.settle = self.settings.chatwoot_settle

    @property
    def is_set_up(self) -> bool:
        return self.settings.chatwoot_url is not None

    def abilities(self, conversation: Conversation) -> Abilities:
        return _INBOXES.get(link_of(conversation).details["inbox"], _PLAIN)

    async def check(self) -> str:
        """A bot may not read a profile, but Chatwoot looks at the token before it says so."""
        assert self.settings.chatwoot_url and self.settings.chatwoot_token
        url = f"{self.settings.chatwoot_url.rstrip('/')}/api/v1/profile"
        headers = {"api_access_token": self.settings.chatwoot_token.get_secret_value()}
        _, answer = await self.request("GET", url, headers=headers)
        if answer.get("error") == "Invalid Access Token":
            raise NotSent("sign_in_refused", "Chatwoot knows no agent bot with the token in THREADKEEP_CHATWOOT_TOKEN")
        return self.settings.chatwoot_url

    # Receiving

    def webhooks(self) -> Sequence[Webhook]:
        return [
            Webhook("POST", "/v1/chatwoot", self.take_from_chatwoot),
            Webhook("POST", "/v1/chatwoot/{secret}", self.take_unsigned_from_chatwoot),
        ]

    async def take_from_chatwoot(self, request: Request) -> None:
        """Take a signed event from Chatwoot. The reply is posted there afterwards."""
        timestamp = request.headers.get("x-chatwoot-timestamp", "")
        signature = request.headers.get("x-chatwoot-signature", "")
        if not is_signed(self._secret(), timestamp, signature, await request.body()):
            raise ThreadkeepError("unauthorized", "The signature is missing, wrong, or more than five minutes old.")
        await self._take(await request.body())

    async def take_unsigned_from_chatwoot(self, request: Request, secret: str) -> None:
        """Take an event from a Chatwoot that is too old to sign it."""
        if not hmac.compare_digest(secret.encode(), self._secret().encode()):
            raise ThreadkeepError("unauthorized", "That is not the secret.")
        await self._take(await request.body())

    def _secret(self) -> str:
        if not self.settings.chatwoot_secret:
            raise ThreadkeepError("unauthorized", "This bot is not set up for Chatwoot.")
        return self.settings.chatwoot_secret.get_secret_value()

    async def _take(self, body: bytes) -> None:
        event = _EVENT.validate_json(body)
        try:
            if event.get("event") in _STATUS_EVENTS:
                await self._status_changed(TheirConversation.model_validate(event))
            elif event.get("event") == "message_created":
                await self._created(TheirMessage.model_validate(event))
            elif event.get("event") == "message_updated":
                await self._updated(TheirMessage.model_validate(event))
        except (ThreadkeepError, ValidationError) as error:
            # Chatwoot takes the chat from the bot when a delivery fails. That is right only if words are lost.
            if _has_new_words(event):
                raise
            telemetry.report(error, self.name)

    async def _status_changed(self, theirs: TheirConversation) -> None:
        """An older Chatwoot leaves the account out of these events, so it is known by the inbox."""
        inbox = None if theirs.account else await self.runtime.store.read_record(_INBOX, str(theirs.inbox_id))
        account = theirs.account.id if theirs.account else inbox and inbox.value["account"]
        conversation = await self.find(f"{account}/{theirs.id}")
        if conversation:
            await self.update(conversation, partial(self._observed, theirs.status, theirs.position))

    async def _created(self, message: TheirMessage) -> None:
        if message.is_ours:
            conversation = await self.find(message.address)
            if conversation:
                await self.update(conversation, partial(self._echoed, message))
        elif message.private or message.content_attributes.email.auto_reply:
            return  # Two machines would answer each other for ever.
        elif message.message_type == "outgoing":
            await self._business_wrote(await self.find(message.address) or await self._conversation(message), message)
        elif message.message_type == "incoming" and message.conversation.status != "resolved":
            await self._customer_wrote(await self._conversation(message), message)  # A blocked contact's is resolved.

    async def _updated(self, message: TheirMessage) -> None:
        attributes = message.content_attributes
        value = str(attributes.submitted_values[0].value) if attributes.submitted_values else ""
        if BUTTON_VALUE.fullmatch(value):  # Not a rating, or the answer to some other form.
            press = Arrival(f"{message.id}-button", value, pressed=True, position=message.id)
            follow = partial(self._observed, message.conversation.status, message.conversation.position)
            await self.receive(await self._conversation(message), press, follow)
        elif attributes.external_error and message.is_ours:
            conversation = await self.find(message.address)
            if conversation:
                await self.refused_later(conversation, str(message.id), str(attributes.external_error))

    def _echoed(self, message: TheirMessage, conversation: Conversation) -> Conversation:
        """Our own post has come back. Version 4.3 drops its mark, but only one post is ever on its way."""
        id = message.content_attributes.mark
        if not id and message.id > link_of(conversation).posted_at:
            first = outbox.on(conversation, self.name)[:1]
            id = next((it.id for it in first if it.attempts and it.body["type"] != "status"), None)
        return delivered(conversation, [id], Sent(str(message.id), message.id))

    async def _conversation(self, message: TheirMessage) -> Conversation:
        theirs = message.conversation
        if not await self.runtime.store.read_record(_INBOX, str(theirs.inbox_id)):
            inbox = Record(_INBOX, str(theirs.inbox_id), {"account": message.account.id})
            await self.runtime.store.write_record(None, inbox)
        details = {"inbox": theirs.channel or "", "status": "pending", "position": 0}
        conversation = await self.find_or_begin(Link(self.name, message.address, details), message.user)
        if User(conversation.user).guest and not User(message.user).guest:
            return await self.update(conversation, partial(replace, user=message.user))
        return conversation

    async def _customer_wrote(self, conversation: Conversation, message: TheirMessage) -> None:
        status = await self._status(conversation, message)
        subject = self.runtime.bot.clean((message.content_attributes.email.subject or "").strip()[:1000])
        earlier = link_of(conversation).details.get("subject", subject if conversation.last_id else None)
        text = with_subject(message.text, subject, earlier)
        replies_to = message.content_attributes.in_reply_to
        arrival = Arrival(
            str(message.id),
            text,
            pressed=bool(BUTTON_VALUE.fullmatch(text)),  # The widget and Telegram send a button's value as text.
            files=list(map(self._file, message.files)),
            position=message.id,
            replies_to=None if replies_to is None else str(replies_to),
        )

        def prepare(current: Conversation) -> Conversation:
            current = self._observed(status, message.id, current)
            return with_details(current, subject=subject) if subject else current

        await self.receive(conversation, arrival, prepare)

    def _file(self, attachment: Attachment) -> File:
        """The file, fetched from Chatwoot alone. For some inboxes it passes on an address that the customer gave."""
        ours = urlsplit(self.settings.chatwoot_url or "")
        theirs = urlsplit(attachment.data_url or "")
        is_stored = theirs.netloc == ours.netloc or theirs.path.startswith(_STORAGE)  # It may have a public name too.
        if not (is_stored and attachment.file_type in ("image", "file")):
            return File(attachment.file_type or "file")
        url = theirs._replace(scheme=ours.scheme, netloc=ours.netloc).geturl()
        return File(unquote(theirs.path.rpartition("/")[2]), partial(self._fetch, url))

    async def _fetch(self, url: str) -> bytes:
        """Chatwoot may tell of a file before it has finished storing it."""
        with contextlib.suppress(NotSent):
            return await self.download(url)
        await asyncio.sleep(STORING_SECONDS)
        return await self.download(url)

    async def _status(self, conversation: Conversation, message: TheirMessage) -> str:
        """Its status in Chatwoot. A message from just before a handoff looks like a hand-back, so we then ask."""
        status = message.conversation.status
        if (state.known_status(conversation), status) == ("open", "pending"):
            with contextlib.suppress(NotSent):
                return await replace(self._api(conversation), seconds=ASKING_SECONDS).status() or status
        return status

    async def _business_wrote(self, conversation: Conversation, message: TheirMessage) -> None:
        """An operator's words take the conversation over. A campaign's or an automation's count as the bot's own."""
        clean = self.runtime.bot.clean
        status = message.conversation.status
        key = self.key(message.id)
        name = " ".join(clean(message.sender.name or "").split())[:255] or UNNAMED_OPERATOR
        attachment = clean(self.named(conversation, map(self._file, message.files)))
        text = clean(message.text[: transcript.MAX_CHARACTERS]) or attachment

        def decide(current: Conversation) -> Change:
            current = self._observed(status, message.id, current)
            if not message.is_from_a_person:
                return transcript.append(with_question_unseen(current), "assistant", text, wording="code", key=key)
            if status == "pending" or current.with_person:
                current = state.taken_over(current, name)
            current = handoff.with_promise(handoff.attended(current), text)
            return transcript.append(current, "operator", text, author=name, key=key)

        await self.append_once(conversation, key, decide)

    def _observed(self, status: str, position: float | None, conversation: Conversation) -> Conversation:
        return state.observed(self.runtime.handoffs, conversation, status, position)

    # Delivering

    def with_notices(self, before: Conversation, change: Change) -> Conversation:
        after = super().with_notices(before, change)
        if after.status == "waiting" != before.status:
            after = self.with_notice(after, {"type": "note"})
        for run in (run for run in after.dialogue.runs if run.approval):
            if approvals.event_of(before.run(run.id), run) in (approvals.REQUESTED, approvals.LAPSED):
                after = self.with_notice(after, {"type": "note", "text": self._on_approval(after, run)})
        if state.is_behind(after) and not self.owes(after, {"type": "status"}):
            after = self.with_notice(after, {"type": "status"})
        return after

    async def deliver(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        [notice] = batch
        try:
            if notice.body["type"] == "note":
                note = notice.body.get("text") or await self._on_handoff(conversation)
                sent = await self._api(conversation).post(note, notice.id, private=True)
                await self.update(conversation, partial(delivered, ids=[notice.id], sent=sent))
            elif notice.body["type"] == "status" and state.is_behind(conversation):
                status = state.THEIR_STATUS[conversation.status]
                await self._api(conversation).set_status(status)
                await self.update(conversation, partial(state.told, status=status))
            else:
                await super().deliver(conversation, batch)
        except Rejected as rejected:
            # One message that Chatwoot will never take must not hold up the handoff behind it.
            rejected.final = rejected.status in (404, 422) and notice.attempts >= ATTEMPTS_AT_A_REJECTED_MESSAGE
            if rejected.final and notice.body["type"] == "status":  # Or it would be owed again at once.
                await self.update(conversation, lambda it: state.told(it, state.THEIR_STATUS[it.status]))
            raise

    async def send(self, conversation: Conversation, post: Post) -> Sent | None:
        api = self._api(conversation)
        message = post.message
        if post.files:
            return await api.post_file(post.files[0], post.id)
        is_the_teams = message and (message.is_unasked or message.wording == "code")
        if is_the_teams or await self._bot_may_speak(conversation):
            return await api.post(post.text, post.id, post.buttons)
        if message and conversation.changes_for(message.reply_to):
            return await api.post(self.runtime.say("note_unsent", text=post.text), post.id, private=True)
        return None

    async def _on_handoff(self, conversation: Conversation) -> str:
        reason = conversation.handoff.reason if conversation.handoff else ""
        return await self.runtime.handoff_notes.as_text(conversation, reason, with_transcript=False)

    def _on_approval(self, conversation: Conversation, run: ToolRun) -> str:
        request = approvals.ChangeToApprove.of(conversation, run)
        wording = "mail_approval_requested" if run.undecided else "mail_approval_lapsed"
        link = f"{(self.settings.public_url or '').rstrip('/')}/console#{conversation.id}"
        return self.runtime.say(wording, change=approvals.in_words(request.question, request.reason), link=link)

    async def _bot_may_speak(self, conversation: Conversation) -> bool:
        """A person may have taken over since the reply was written, and Chatwoot's word of that be on its way."""
        status = await self._api(conversation).status() if state.known_status(conversation) == "pending" else None
        if status:
            conversation = await self.update(conversation, partial(self._observed, status, None))
        return conversation.status in ("bot", "waiting")

    def _api(self, conversation: Conversation) -> Api:
        settings = self.settings
        if not (settings.chatwoot_url and settings.chatwoot_token):
            raise NotSent("unreachable", "this worker is not set up for it")
        account, id = link_of(conversation).address.split("/")
        url = f"{settings.chatwoot_url.rstrip('/')}/api/v1/accounts/{account}/conversations/{id}"
        return Api(self.http, url, settings.chatwoot_token.get_secret_value())


def _has_new_words(event: dict[str, Any]) -> bool:
    """Whether an event may hold what a person has said or decided. It need not be one that we can read."""
    attributes = event.get("content_attributes")
    if event.get("event") == "message_updated":
        return isinstance(attributes, dict) and bool(attributes.get("submitted_values"))
    sender = event.get("sender")
    is_ours = isinstance(sender, dict) and sender.get("type") == "agent_bot"
    return not (is_ours or event.get("private") or event.get("message_type") == "template")
