"""Delivering a conversation's outbox: webhooks, the callback and email, each at least once."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from email.message import EmailMessage
from email.utils import formatdate
from typing import Any
from urllib.parse import unquote, urlsplit

from threadkeep import telemetry
from threadkeep.bot.definition import Definition
from threadkeep.bot.wordings import Wordings
from threadkeep.conversation import Conversation, Notice, now
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.presence import Presence
from threadkeep.errors import ThreadkeepError
from threadkeep.settings import Settings
from threadkeep.stores.protocol import Change
from threadkeep.tools.calling import call

TIMEOUT = 10
MAX_ATTEMPTS = 36
LONGEST_PAUSE = 3600

Callback = Callable[[Mapping[str, Any]], object]


@dataclass(frozen=True)
class Notices:
    conversations: Conversations
    bot: Definition
    say: Wordings
    settings: Settings
    on_handoff: Callback | None

    async def deliver(self, conversation: Conversation, notice: Notice) -> None:
        """Claim the notice by putting off its due time, then send it. If this worker dies, it comes due again."""

        async def swap(old: Notice, new: Notice | None) -> bool:
            def decide(current: Conversation) -> Change | None:
                outbox = tuple(filter(None, (new if each == old else each for each in current.outbox)))
                return Change(replace(current, outbox=outbox)) if old in current.outbox else None

            return new in (await self.conversations.update(conversation, decide, renew=False)).conversation.outbox

        claimed = replace(notice, due=now() + timedelta(seconds=TIMEOUT + 5), attempts=notice.attempts + 1)
        if not await swap(notice, claimed):
            return
        try:
            await call(self._send, TIMEOUT, conversation, notice)
        except Exception as error:
            giving_up = claimed.attempts >= MAX_ATTEMPTS
            hint = (
                f"attempt {claimed.attempts}: {getattr(error, 'hint', type(error).__name__)}{', giving up' * giving_up}"
            )
            telemetry.report(ThreadkeepError("undelivered", hint=hint), notice.channel, conversation=conversation.id)
            pause = timedelta(seconds=min(2**notice.attempts, LONGEST_PAUSE))
            await swap(claimed, None if giving_up else replace(claimed, due=now() + pause))
        else:
            await swap(claimed, None)

    async def _send(self, conversation: Conversation, notice: Notice) -> None:
        settings, say, name = self.settings, self.say, self.bot.name
        match notice.channel:
            case "webhook" if settings.webhook_url:
                await _post(settings, notice)
            case "callback" if self.on_handoff:
                await call(self.on_handoff, TIMEOUT, notice.body)
            case "operator_mail" if settings.smtp_url:
                facts = "".join(f"{self.bot.label(key)}: {fact.value}\n" for key, fact in conversation.facts.items())
                link = f"{(settings.public_url or '').rstrip('/')}/console#{conversation.id}"
                text = say("mail_waiting", reason=notice.body["reason"], facts=facts, link=link)
                await _mail(settings, ", ".join(settings.operator_emails), say("mail_waiting_subject", name=name), text)
            case "customer_mail" if settings.smtp_url:
                if (
                    conversation.address
                    and not await Presence(self.conversations.store, "reading", conversation.id).count()
                ):
                    subject = say("mail_reply_subject", name=name, operator=notice.body["operator"])
                    await _mail(settings, conversation.address, subject, say("mail_reply", name=name, **notice.body))
            case _:
                raise ThreadkeepError("undelivered", hint="this worker is not set up for it")


async def _post(settings: Settings, notice: Notice) -> None:
    import httpx2
    from standardwebhooks import Webhook

    assert settings.webhook_url and settings.webhook_secret
    body, moment = json.dumps(notice.body), now()
    headers = {
        "content-type": "application/json",
        "webhook-id": notice.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(settings.webhook_secret.get_secret_value()).sign(notice.id, moment, body),
    }
    async with httpx2.AsyncClient(timeout=TIMEOUT) as client:
        response = await client.post(settings.webhook_url, content=body, headers=headers)
    if not response.is_success:
        raise ThreadkeepError("undelivered", hint=f"HTTP {response.status_code}")


async def _mail(settings: Settings, to: str, subject: str, text: str) -> None:
    import aiosmtplib

    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.mail_from, to, " ".join(subject.split())
    message["Date"], message["Auto-Submitted"] = formatdate(), "auto-generated"
    message.set_content(text)
    server = urlsplit(settings.smtp_url or "")
    await aiosmtplib.send(
        message,
        hostname=server.hostname,
        port=server.port,
        username=server.username and unquote(server.username),
        password=server.password and unquote(server.password),
        use_tls=server.scheme == "smtps",
        # A password never crosses the network in the clear; without one, STARTTLS is used where it is offered.
        start_tls=True if server.password and server.scheme == "smtp" else None,
    )
