"""Sending one webhook or one email, and telling a failure that may pass from one that will not."""

import json
import ssl
from collections.abc import Mapping, Sequence
from email.message import EmailMessage
from email.policy import Policy
from email.utils import formatdate, parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from threadkeep.core.conversation import Attachment, Cause, now
from threadkeep.core.retry_after import retry_after
from threadkeep.core.settings import Settings
from threadkeep.core.tls import authorities

WEBHOOK_SECONDS = 10
MAIL_SECONDS = 120
"""A server that is given up on may still deliver, and then the retry is a second copy. So this is generous."""
_SIGN_IN_CODES = (530, 534, 535, 538)


class NotSent(Exception):
    """`hint` is for the log. `pause` is how many seconds the other side asked us to wait."""

    def __init__(self, cause: Cause, hint: str, *, final: bool = False, pause: float = 0) -> None:
        self.cause, self.hint, self.final, self.pause = cause, hint, final, pause


class NotYet(NotSent):
    """Nothing has gone wrong, but it has to wait, as for a service's rate limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__("unreachable", "not yet", pause=seconds)


async def post(settings: Settings, id: str, event: Mapping[str, Any]) -> None:
    import httpx2
    from standardwebhooks import Webhook

    assert settings.webhook_url and settings.webhook_secret
    body, moment = json.dumps(event), now()
    headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(settings.webhook_secret.get_secret_value()).sign(id, moment, body),
    }
    async with httpx2.AsyncClient(verify=authorities(), timeout=WEBHOOK_SECONDS) as client:
        response = await client.post(settings.webhook_url, content=body, headers=headers)
    if not response.is_success:
        pause = retry_after(response.headers) or 0
        raise NotSent("refused", f"HTTP {response.status_code}", final=response.status_code == 410, pause=pause)


class _MessageIds(str):
    """A header that lists Message-IDs. The library's own would fold or encode a long one, which breaks the thread."""

    name: str

    def fold(self, *, policy: Policy) -> str:
        return f"{self.name}: {f'{policy.linesep} '.join(self.split())}{policy.linesep}"


def _set_ids(message: EmailMessage, name: str, ids: Sequence[str]) -> None:
    header = _MessageIds(" ".join(ids))
    header.name = name
    message[name] = header


async def mail(
    settings: Settings,
    to: Sequence[str],
    subject: str,
    text: str,
    *,
    id: str,
    thread: str,
    reply_to: str | None = None,
    automatic: bool = True,
    answering: Sequence[str] = (),
    html: str | None = None,
    files: Sequence[Attachment] = (),
) -> None:
    """Send an email. A mailbox drops a second one with the same `id`, and groups those with the same `thread`.

    One that is marked as `automatic` gets no out-of-office reply, but a help desk makes no ticket of it either.
    `answering` lists the Message-IDs of a thread that the recipient began, and ends with the one that is answered.
    """
    import aiosmtplib

    domain = parseaddr(settings.mail_from or "")[1].rpartition("@")[2]
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.mail_from, ", ".join(to), " ".join(subject.split())
    _set_ids(message, "Message-ID", [f"<{id}@{domain}>"])
    message["Date"] = formatdate()
    if automatic:
        message["Auto-Submitted"] = "auto-replied" if answering else "auto-generated"
        message["X-Auto-Response-Suppress"] = "OOF, AutoReply"  # Exchange goes by this one.
    if reply_to:
        message["Reply-To"] = reply_to
    _set_ids(message, "References", answering or [f"<{thread}@{domain}>"])
    if answering:
        _set_ids(message, "In-Reply-To", answering[-1:])
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for file in files:
        maintype, _, subtype = file.media_type.partition("/")
        message.add_attachment(file.data, maintype, subtype, filename=file.name)
    server = urlsplit(settings.smtp_url or "")
    try:
        refused, _ = await aiosmtplib.send(
            message,
            hostname=server.hostname,
            port=server.port,
            username=server.username and unquote(server.username),
            password=server.password and unquote(server.password),
            use_tls=server.scheme == "smtps",
            # A password never crosses the network in the clear; without one, STARTTLS is used where it is offered.
            start_tls=True if server.password and server.scheme == "smtp" else None,
            # A relay that would be trusted with plain text is trusted with a certificate of its own making, too.
            validate_certs=bool(server.password) or server.scheme == "smtps",
            timeout=MAIL_SECONDS,
        )
    except aiosmtplib.SMTPRecipientsRefused as error:
        raise _refusal(min(each.code for each in error.recipients), "address_refused") from None
    except aiosmtplib.SMTPResponseException as error:
        raise _refusal(error.code, "refused") from None
    except aiosmtplib.SMTPNotSupported as error:  # The address needs SMTPUTF8, which this server lacks.
        raise NotSent("address_refused", error.message, final=True) from None
    except OSError as error:
        if not isinstance(error.__cause__ or error, ssl.SSLCertVerificationError):
            raise
        raise NotSent("unreachable", "the mail server's certificate is not trusted: see SSL_CERT_FILE") from None
    if refused:  # The other recipients have it, and must not get it again.
        raise NotSent("address_refused", f"SMTP refused {len(refused)} of {len(to)} addresses", final=True)


def _refusal(code: int, cause: Cause) -> NotSent:
    if code in _SIGN_IN_CODES:  # Worth retrying, because the owner can mend the password.
        return NotSent("sign_in_refused", f"SMTP {code}: check the user and password in THREADKEEP_SMTP_URL")
    return NotSent(cause if code >= 500 else "refused", f"SMTP {code}", final=code >= 500)
