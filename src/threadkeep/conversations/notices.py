"""Delivering a conversation's outbox: webhooks, the callback, email and channels, each at least once."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import accumulate
from typing import Any

from pydantic_core import to_jsonable_python

from threadkeep.bot.definition import Definition
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import approvals, mail_ids, outbox, spend
from threadkeep.conversations.channels import not_delivered
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import CUSTOMER_WROTE, reason_for_customer
from threadkeep.conversations.handoff_note import HandoffNotes
from threadkeep.conversations.sending import MAIL_SECONDS, WEBHOOK_SECONDS, NotSent, NotYet, mail, post
from threadkeep.core import telemetry
from threadkeep.core.conversation import Attachment, Conversation, Notice, Undelivered, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import with_data
from threadkeep.stores.records import label
from threadkeep.tools.calling import call

MAX_ATTEMPTS = 36
LONGEST_PAUSE = 3600
LONGEST_ASKED_PAUSE = 86400
LETTER_BYTES = 7_000_000
"""Of attachments. Encoded, they stay under the 10 MB at which some mail servers refuse a letter."""
_SECONDS = dict.fromkeys(("operator_mail", "customer_mail", "handoff_mail"), MAIL_SECONDS)

Callback = Callable[[Mapping[str, Any]], object]


@dataclass(frozen=True)
class Notices:
    conversations: Conversations
    bot: Definition
    say: Wordings
    settings: Settings
    notes: HandoffNotes
    on_handoff: Callback | None

    async def deliver(self, conversation: Conversation, notice: Notice) -> None:
        """Send a notice that is due. On a channel, send all that is due there, one after another."""
        if notice.channel not in self.conversations.channels:
            await self._deliver_once(conversation, notice)
            return
        while (owed := outbox.on(conversation, notice.channel)) and owed[0].due <= now():
            conversation = await self._deliver_once(conversation, owed[0])

    async def _deliver_once(self, conversation: Conversation, notice: Notice) -> Conversation:
        """Claim the notice by putting off its due time, then send it. If this worker dies, it comes due again."""
        channel = self.conversations.channels.get(notice.channel)
        owed = outbox.on(conversation, notice.channel) if self._in_order(notice.channel) else [notice]
        size = 1 if channel and not channel.abilities(conversation).gathers else len(owed)
        seconds = channel.seconds if channel else _SECONDS.get(notice.channel, WEBHOOK_SECONDS)
        until = now() + timedelta(seconds=seconds + 5)
        batch = [replace(each, due=until, attempts=each.attempts + 1) for each in owed[:size]]
        behind = [replace(each, due=until, attempts=0) for each in owed[size:]]

        def claim(current: Conversation) -> Change | None:
            is_unclaimed = all(each in current.delivery.outbox for each in owed)
            has_grown = self._in_order(notice.channel) and len(outbox.on(current, notice.channel)) > len(owed)
            state = outbox.without_failure(current, notice.channel, retrying=False) if channel else current
            return Change(_swapped(state, [*batch, *behind])) if is_unclaimed and not has_grown else None

        conversation = (await self.conversations.update(conversation, claim, renew=False)).conversation
        if batch[0] not in conversation.delivery.outbox:
            return conversation
        failure = await self._attempt(conversation, batch, seconds)
        settle = partial(self._after_attempt, batch=batch, failure=failure)
        return (await self.conversations.update(conversation, settle, renew=False)).conversation

    def _in_order(self, channel: str) -> bool:
        """Whether all that is owed there is claimed together, so that no notice can overtake another."""
        return channel == "customer_mail" or channel in self.conversations.channels

    async def _attempt(self, conversation: Conversation, batch: Sequence[Notice], seconds: float) -> NotSent | None:
        try:
            async with asyncio.timeout(seconds):
                await self._send(conversation, batch)
        except NotYet as wait:
            return wait
        except Exception as error:
            failure = error if isinstance(error, NotSent) else NotSent("unreachable", type(error).__name__)
            failure.final |= batch[0].attempts >= MAX_ATTEMPTS
            hint = f"attempt {batch[0].attempts}: {failure.hint}{', giving up' * failure.final}"
            telemetry.report(ThreadkeepError("undelivered", hint=hint), batch[0].channel, conversation=conversation.id)
            return failure
        return None

    def _after_attempt(self, conversation: Conversation, batch: Sequence[Notice], failure: NotSent | None) -> Change:
        channel, ids = batch[0].channel, {each.id for each in batch}
        to_customer = channel in self.conversations.channels
        if isinstance(failure, NotYet):
            due = now() + timedelta(seconds=failure.pause)
            conversation = _swapped(conversation, [replace(it, due=due, attempts=it.attempts - 1) for it in batch])
            return Change(outbox.all_due(conversation, channel, due))
        if to_customer and ids.isdisjoint(each.id for each in conversation.delivery.outbox):
            failure = None  # The channel has struck it off, having learned some other way that it arrived.
        if failure and not failure.final:
            pause = max(min(2 ** (batch[0].attempts - 1), LONGEST_PAUSE), min(failure.pause, LONGEST_ASKED_PAUSE))
            due = now() + timedelta(seconds=pause)
            conversation = _swapped(conversation, [replace(each, due=due) for each in batch])
        else:
            due = now() + timedelta(seconds=self.settings.mail_delay if channel == "customer_mail" else 0)
            if failure:  # What the customer has seen in the meantime has left the outbox.
                owed = [each for each in conversation.delivery.outbox if each.id in ids]
                conversation = outbox.given_up(conversation, owed, failure.cause)
            conversation = outbox.without(conversation, lambda each: each.id in ids)
        if self._in_order(channel):
            conversation = outbox.all_due(conversation, channel, due)
        if channel == "customer_mail" and conversation.status != "bot" and not failure:
            conversation = conversation.with_customer(emailed=True)
        if to_customer and not failure:
            return Change(outbox.without_failure(conversation, channel, retrying=True))
        if not failure:
            return Change(outbox.with_outcome(conversation, channel, None))
        undelivered = Undelivered(channel, failure.cause, not failure.final, failure.hint if to_customer else "")
        if to_customer and failure.final:
            return not_delivered(conversation, undelivered)
        return Change(outbox.with_outcome(conversation, channel, undelivered))

    async def _send(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        settings, notice = self.settings, batch[-1]
        match notice.channel:
            case "webhook" if settings.webhook_url:
                await post(settings, notice.id, await self._event(conversation, notice))
            case "callback" if self.on_handoff:
                await call(self.on_handoff, None, await self._event(conversation, notice))
            case "operator_mail" if settings.smtp_url:
                words = await self._to_operators(conversation, notice)
                await mail(settings, settings.operator_emails, *words, id=notice.id, thread=f"team.{conversation.id}")
            case "handoff_mail" if settings.handoff_email:
                await self._mail_help_desk(settings.handoff_email, conversation, notice)
            case "customer_mail" if settings.smtp_url:
                if conversation.customer.address:
                    words = self._to_customer(conversation, batch)
                    id = mail_ids.for_notice(conversation.id, notice.body.get("message_id", 0), notice.id)
                    signed = id.signed(await self.conversations.store.signing_secret(), conversation.customer.address)
                    attached = [each for reply in batch for each in reply.body.get("attachments", ())]
                    files = await self._for_a_letter(conversation, attached)
                    await mail(
                        settings,
                        [conversation.customer.address],
                        *words,
                        id=signed,
                        thread=conversation.id,
                        files=files,
                    )
            case name if name in self.conversations.channels:
                await self.conversations.channels[name].deliver(conversation, batch)
            case _:
                raise NotSent("unreachable", "this worker is not set up for it")

    async def _event(self, conversation: Conversation, notice: Notice) -> Mapping[str, Any]:
        """An event about a conversation gets its note now, so that the outbox need not hold a transcript."""
        if not notice.body["type"].startswith("conversation."):
            return notice.body
        note = to_jsonable_python(await self.notes.of(conversation))
        return {**notice.body, "data": {**notice.body["data"], **note, "address": conversation.customer.address}}

    async def _mail_help_desk(self, to: str, conversation: Conversation, notice: Notice) -> None:
        """The help desk's reply goes to the customer, and may quote all of this. Later emails join the ticket."""
        link = conversation.delivery.link
        address = conversation.customer.address or (link.email if link else None)
        reason = reason_for_customer(conversation.handoff.reason if conversation.handoff else "")
        text = await self.notes.as_text(conversation, reason, with_transcript=True)
        text = text if address else f"{self.say('note_no_address')}\n\n{text}"
        subject = self.say("note_mail_subject", title=conversation.title or self.bot.name, id=conversation.id)
        thread = label("ticket", f"{conversation.id} {conversation.review.handoffs} {address}").replace(":", ".")
        id = thread if notice.body["opens_ticket"] else notice.id
        files = await self._for_a_letter(
            conversation, [it.attachment.id for it in conversation.uploads if it.message_id]
        )
        await mail(
            self.settings, [to], subject, text, id=id, thread=thread, reply_to=address, automatic=False, files=files
        )

    async def _for_a_letter(self, conversation: Conversation, ids: Collection[str]) -> list[Attachment]:
        """The latest of these attachments that fit. The letter's text names them all."""
        wanted = [upload.attachment for upload in reversed(conversation.uploads) if upload.attachment.id in ids]
        sizes = accumulate(each.size for each in wanted)
        fitting = [each for each, size in zip(wanted, sizes, strict=True) if size <= LETTER_BYTES]
        return [await with_data(self.conversations.store, conversation, each.id) for each in reversed(fitting)]

    async def _to_operators(self, conversation: Conversation, notice: Notice) -> tuple[str, str]:
        say, name = self.say, self.bot.name
        link = f"{(self.settings.public_url or '').rstrip('/')}/console#{conversation.id}"
        if notice.body.get("type") in (spend.NEAR_CAP, spend.CAP_REACHED):
            return say("mail_spend_subject", name=name), spend.in_words(say, notice.body)
        if notice.body.get("type") in (approvals.REQUESTED, approvals.LAPSED):
            wording = f"mail_{notice.body['type'].replace('.', '_')}"
            change = approvals.in_words(notice.body["data"]["question"], notice.body["data"]["reason"])
            return say(f"{wording}_subject", name=name), say(wording, change=change, link=link)
        if notice.body.get("type") == CUSTOMER_WROTE:
            text = say("mail_answered", operator=notice.body["operator"], link=link)
            return say("mail_answered_subject", name=name), text
        facts = "".join(f"{self.bot.label(key)}: {', '.join(it.values)}\n" for key, it in conversation.facts.items())
        text = say("mail_waiting", reason=notice.body["reason"], facts=facts, link=link)
        return say("mail_waiting_subject", name=name), f"{(await self.notes.of(conversation)).note}\n\n{text}"

    def _to_customer(self, conversation: Conversation, replies: Sequence[Notice]) -> tuple[str, str]:
        signed = {"name": self.bot.name, "operator": ", ".join(dict.fromkeys(it.body["operator"] for it in replies))}
        say = self.say.speaking(conversation.customer.language)
        text = say(
            "mail_reply_answerable" if self.settings.imap_url else "mail_reply",
            text="\n\n".join(each.body["text"] for each in replies),
            **signed,
        )
        public_url = self.settings.public_url
        if page := conversation.customer.page or (public_url and public_url.rstrip("/") + "/"):
            text += f"\n{page}#threadkeep={conversation.id}"
        return say("mail_reply_subject", **signed), text


def _swapped(conversation: Conversation, notices: Sequence[Notice]) -> Conversation:
    newer = {each.id: each for each in notices}
    return conversation.with_delivery(outbox=tuple(newer.get(each.id, each) for each in conversation.delivery.outbox))
