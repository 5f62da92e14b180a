"""Delivering a conversation's outbox: webhooks, the callback, email and channels, each at least once."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from threadkeep.bot.definition import Definition
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import outbox, spend
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import CUSTOMER_WROTE
from threadkeep.conversations.sending import MAIL_SECONDS, WEBHOOK_SECONDS, NotSent, mail, post
from threadkeep.core import telemetry
from threadkeep.core.conversation import Channel, Conversation, Notice, Undelivered, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.stores.protocol import Change
from threadkeep.tools.calling import call

MAX_ATTEMPTS = 36
LONGEST_PAUSE = 3600
LONGEST_ASKED_PAUSE = 86400
_SECONDS = {"operator_mail": MAIL_SECONDS, "customer_mail": MAIL_SECONDS, "chatwoot": 2 * WEBHOOK_SECONDS}

Callback = Callable[[Mapping[str, Any]], object]
Sender = Callable[[Conversation, Sequence[Notice]], Awaitable[None]]


@dataclass(frozen=True)
class Notices:
    conversations: Conversations
    bot: Definition
    say: Wordings
    settings: Settings
    on_handoff: Callback | None
    senders: dict[Channel, Sender] = field(default_factory=dict)
    """For the channels that send their own notices."""

    async def deliver(self, conversation: Conversation, notice: Notice) -> None:
        """Claim the notice by putting off its due time, then send it. If this worker dies, it comes due again."""
        batch = outbox.on(conversation, notice.channel) if notice.channel in outbox.IN_ORDER else [notice]
        seconds = _SECONDS.get(notice.channel, WEBHOOK_SECONDS)
        until = now() + timedelta(seconds=seconds + 5)
        claimed = [replace(each, due=until, attempts=each.attempts + 1) for each in batch]

        def claim(current: Conversation) -> Change | None:
            return (
                Change(_swapped(current, claimed)) if all(each in current.delivery.outbox for each in batch) else None
            )

        conversation = (await self.conversations.update(conversation, claim, renew=False)).conversation
        if claimed[0] in conversation.delivery.outbox:
            failure = await self._attempt(conversation, claimed, seconds)
            await self.conversations.update(
                conversation, lambda current: Change(self._after_attempt(current, claimed, failure)), renew=False
            )

    async def _attempt(self, conversation: Conversation, batch: Sequence[Notice], seconds: float) -> NotSent | None:
        try:
            async with asyncio.timeout(seconds):
                await self._send(conversation, batch)
        except Exception as error:
            failure = error if isinstance(error, NotSent) else NotSent("unreachable", type(error).__name__)
            failure.final |= batch[0].attempts >= MAX_ATTEMPTS
            hint = f"attempt {batch[0].attempts}: {failure.hint}{', giving up' * failure.final}"
            telemetry.report(ThreadkeepError("undelivered", hint=hint), batch[0].channel, conversation=conversation.id)
            return failure
        return None

    def _after_attempt(
        self, conversation: Conversation, batch: Sequence[Notice], failure: NotSent | None
    ) -> Conversation:
        channel, ids = batch[0].channel, {each.id for each in batch}
        if failure and not failure.final:
            pause = max(min(2 ** (batch[0].attempts - 1), LONGEST_PAUSE), min(failure.pause, LONGEST_ASKED_PAUSE))
            due = now() + timedelta(seconds=pause)
            conversation = _swapped(conversation, [replace(each, due=due) for each in batch])
        else:
            due = now() + timedelta(seconds=self.settings.mail_delay if channel == "customer_mail" else 0)
            conversation = outbox.without(conversation, lambda each: each.id in ids)
        if channel in outbox.IN_ORDER:
            conversation = outbox.all_due(conversation, channel, due)
        if channel == "customer_mail" and conversation.status != "bot" and not failure:
            conversation = conversation.with_customer(emailed=True)
        undelivered = Undelivered(channel, failure.cause, retrying=not failure.final) if failure else None
        return outbox.with_outcome(conversation, channel, undelivered)

    async def _send(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        settings, notice = self.settings, batch[-1]
        match notice.channel:
            case "webhook" if settings.webhook_url:
                await post(settings, notice)
            case "callback" if self.on_handoff:
                await call(self.on_handoff, None, notice.body)
            case "operator_mail" if settings.smtp_url:
                words = self._to_operators(conversation, notice)
                await mail(settings, settings.operator_emails, *words, id=notice.id, thread=f"team.{conversation.id}")
            case "customer_mail" if settings.smtp_url:
                if conversation.customer.address:
                    words = self._to_customer(conversation, batch)
                    await mail(settings, [conversation.customer.address], *words, id=notice.id, thread=conversation.id)
            case channel if channel in self.senders:
                await self.senders[channel](conversation, batch)
            case _:
                raise NotSent("unreachable", "this worker is not set up for it")

    def _to_operators(self, conversation: Conversation, notice: Notice) -> tuple[str, str]:
        say, name = self.say, self.bot.name
        link = f"{(self.settings.public_url or '').rstrip('/')}/console#{conversation.id}"
        if notice.body.get("type") in (spend.NEAR_CAP, spend.CAP_REACHED):
            return say("mail_spend_subject", name=name), spend.in_words(say, notice.body)
        if notice.body.get("type") == CUSTOMER_WROTE:
            text = say("mail_answered", operator=notice.body["operator"], link=link)
            return say("mail_answered_subject", name=name), text
        facts = "".join(f"{self.bot.label(key)}: {', '.join(it.values)}\n" for key, it in conversation.facts.items())
        text = say("mail_waiting", reason=notice.body["reason"], facts=facts, link=link)
        return say("mail_waiting_subject", name=name), text

    def _to_customer(self, conversation: Conversation, replies: Sequence[Notice]) -> tuple[str, str]:
        signed = {"name": self.bot.name, "operator": ", ".join(dict.fromkeys(it.body["operator"] for it in replies))}
        say = self.say.speaking(conversation.customer.language)
        text = say("mail_reply", text="\n\n".join(each.body["text"] for each in replies), **signed)
        public_url = self.settings.public_url
        if page := conversation.customer.page or (public_url and public_url.rstrip("/") + "/"):
            text += f"\n{page}#threadkeep={conversation.id}"
        return say("mail_reply_subject", **signed), text


def _swapped(conversation: Conversation, notices: Sequence[Notice]) -> Conversation:
    newer = {each.id: each for each in notices}
    return conversation.with_delivery(outbox=tuple(newer.get(each.id, each) for each in conversation.delivery.outbox))
