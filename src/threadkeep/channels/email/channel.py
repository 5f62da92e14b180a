"""Email as a channel. A thread is a conversation, and only a Message-ID of ours shows that an email is part of it."""

import asyncio
import contextlib
import re
import secrets
from dataclasses import replace
from email.utils import parseaddr
from functools import partial
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from threadkeep.channels import markup
from threadkeep.channels.email import letters
from threadkeep.channels.email.letters import Letter
from threadkeep.channels.email.mailbox import Mailbox
from threadkeep.channels.messenger import Arrival, File, Messenger, Sent, link_of, with_details
from threadkeep.channels.posts import Post
from threadkeep.channels.subjects import with_subject
from threadkeep.conversations import mail_ids, outbox
from threadkeep.conversations.channels import MAIL, Abilities
from threadkeep.conversations.sending import MAIL_SECONDS, NotYet, mail
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Link, Undelivered, now
from threadkeep.stores.protocol import Record
from threadkeep.stores.records import label

POLL_SECONDS = 3.0
_MAILBOX = "mailbox"
_ABILITIES = replace(MAIL, gathers=True)
_TO_THE_TEAM = re.compile(r"<(team|ticket)\.[0-9a-f]{32}@")
# A mail program would fetch an image by itself.
_HTML = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")


class Email(Messenger):
    name = "email"
    seconds = MAIL_SECONDS
    address_form = f"(?!.*[A-Z]){letters.ADDRESS}", "their address, in lower case"

    @property
    def is_set_up(self) -> bool:
        return self.settings.imap_url is not None

    def abilities(self, conversation: Conversation) -> Abilities:
        return _ABILITIES

    async def check(self) -> str:
        (await self._connect()).close()
        return self._own_address

    # Receiving

    async def listen(self) -> None:
        """Our place in the mailbox is kept in the store, so an email that a person opens first is still answered."""
        store = self.runtime.store
        with contextlib.closing(await self._connect()) as mailbox:
            place = await self._place_in(mailbox)
            while True:
                for uid in await asyncio.to_thread(mailbox.since, place.value["next"]):
                    raw, was_read = await asyncio.to_thread(mailbox.fetch, uid)
                    is_history = was_read and uid < place.value["first"]
                    if raw and not is_history and await self._try_to_take(raw, uid):
                        await asyncio.to_thread(mailbox.mark_read, uid)
                    moved = replace(place, value={**place.value, "next": uid + 1})
                    place = await store.write_record(place, moved) or await self._place_in(mailbox)
                await asyncio.sleep(POLL_SECONDS)

    async def _connect(self) -> Mailbox:
        return await asyncio.to_thread(Mailbox, self.settings.imap_url or "")

    async def _place_in(self, mailbox: Mailbox) -> Record:
        """In a mailbox that is new to us, only what has been unread since yesterday is still to be answered."""
        server = urlsplit(self.settings.imap_url or "")
        name = label(_MAILBOX, f"{server.username}@{server.hostname}{server.path.rstrip('/')}")
        while True:
            known = await self.runtime.store.read_record(_MAILBOX, name)
            if known and known.value["validity"] == mailbox.validity:
                return known
            unread = await asyncio.to_thread(mailbox.recently_unread)
            value = {"validity": mailbox.validity, "first": mailbox.next_uid, "next": min([*unread, mailbox.next_uid])}
            await self.runtime.store.write_record(known, Record(_MAILBOX, name, value))

    async def _try_to_take(self, raw: bytes, uid: int) -> bool:
        """One that is not taken stays unread for a person to look at, and does not hold up the rest."""
        try:
            reason = await self._take(raw)
        except Exception as cause:
            self.pass_over(cause)
            reason = "it cannot be read"
        if reason:
            telemetry.log.info("email: number %d is left unread, since %s", uid, reason)
        return not reason

    async def _take(self, raw: bytes) -> str | None:
        """Store the email in its conversation, or return the reason not to."""
        parsed = await asyncio.to_thread(letters.parse, raw)
        for address, status in letters.failed_recipients(parsed).items():
            await self._bounced(raw.decode("latin-1"), address, status)
        reason = letters.why_not_to_answer(parsed)
        if reason:
            return reason
        letter = await asyncio.to_thread(letters.read, parsed)
        help_desk = parseaddr(self.settings.handoff_email or "")[1].lower()
        if letter.sender in (self._own_address, help_desk) or _TO_THE_TEAM.search(letter.named):
            return "it is our own, or answers a notice to the team"
        conversation, seen = await self._answered(letter.named, letter.sender)
        if conversation and not self._is_ours(conversation):
            await self._for_the_team(conversation, letter)
        else:
            await self._from_customer(conversation, letter, seen)
        return None

    async def _answered(self, named: str, address: str) -> tuple[Conversation | None, int]:
        """The conversation of the last email to this address that is named, and the last message that they hold."""
        ids = mail_ids.named_in(named, await self.runtime.store.signing_secret(), address)
        conversation = await self.runtime.conversations.find(None, ids[-1].conversation) if ids else None
        if not conversation:
            return None, 0
        return conversation, max(id.message_id for id in ids if id.conversation == conversation.id)

    async def _from_customer(self, answered: Conversation | None, letter: Letter, seen: int) -> None:
        subject = self.runtime.bot.clean(letter.subject)
        conversation = answered or await self._begin(letter.sender, letter.id)
        earlier = link_of(answered).details.get("subject") if answered else None

        def as_of_this_letter(current: Conversation) -> Conversation:
            current = with_details(current, subject=subject, references=letter.references)
            proven = replace(link_of(current), vouched={"email": letter.sender}, unproven=False)
            return current.with_delivery(link=proven) if answered else current

        arrival = Arrival(letter.id, with_subject(letter.text, subject, earlier), files=_files(letter), position=seen)
        await self.receive(await self.update(conversation, as_of_this_letter), arrival)

    async def _for_the_team(self, conversation: Conversation, letter: Letter) -> None:
        """The answer to an operator's emailed reply never goes to the bot, which would take it for the chat's user."""
        attachments, refused = await self.take_files(conversation, _files(letter))
        text = f"{letter.text}\n{self.named(conversation, refused) if refused else ''}".strip() or letter.subject or "…"
        hand_over = partial(self.with_team, "answered_email")
        await self.set_aside(conversation, self.key(letter.id), text, None, hand_over, attachments)

    async def _bounced(self, report: str, address: str, status: str) -> None:
        conversation, seen = await self._answered(report, address)
        if conversation and self._is_ours(conversation):
            await self.refused_later(conversation, str(seen), f"the email bounced with {status}")
        elif conversation:
            failure = Undelivered("customer_mail", "address_refused", retrying=False)
            await self.update(conversation, lambda it: outbox.with_outcome(it, failure.channel, failure))

    async def _begin(self, address: str, thread: str) -> Conversation:
        link = Link(self.name, address, {"subject": self.runtime.bot.name}, email=address, unproven=True)
        return await self.find_or_begin(link, self.user_at(address), thread)

    def could_see_question(self, conversation: Conversation, arrival: Arrival) -> bool:
        question = conversation.dialogue.question
        return bool(question and (arrival.position or 0) >= question.asked_in)

    # Delivering

    async def begin_at(self, address: str) -> Conversation:
        return await self._begin(address, secrets.token_hex(16))

    async def send(self, conversation: Conversation, post: Post) -> Sent:
        """Send one email. It waits for a reply that is being written, and for an operator who may add to theirs."""
        message = post.message
        if conversation.inbox.queue:
            raise NotYet(self.settle)
        age = (now() - message.at).total_seconds() if message else 0
        if message and message.role == "operator" and age < self.settings.mail_delay:
            raise NotYet(self.settings.mail_delay - age)
        link = link_of(conversation)
        references = link.details.get("references", [])
        subject = link.details["subject"] or self.runtime.bot.name
        is_reply = conversation.turns and not subject.lower().startswith("re:")
        id = mail_ids.for_notice(conversation.id, message.id if message else 0, post.id)
        text = f"{post.text}\n\n{self.runtime.bot.name}"
        await mail(
            self.settings,
            [link.address],
            f"Re: {subject}" if is_reply else subject,
            markup.render(text, markup.PLAIN),
            id=id.signed(await self.runtime.store.signing_secret(), link.address),
            thread=conversation.id,
            answering=references,
            files=post.files,
            html=f'<div dir="auto">{_HTML.render(text)}</div>',
        )
        return Sent(post.id, id.message_id)

    def _is_ours(self, conversation: Conversation) -> bool:
        link = conversation.delivery.link
        return link is not None and link.channel == self.name

    @property
    def _own_address(self) -> str:
        return parseaddr(self.settings.mail_from or "")[1].lower()


def _files(letter: Letter) -> list[File]:
    """An attached email has no bytes of its own, and is not opened."""

    async def held(data: bytes) -> bytes:
        return data

    return [File(name, partial(held, data) if data else None) for name, data in letter.files]
