"""Reading one email: who it says that it is from, what it answers, what is new in it, and whether a person wrote it."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage, MIMEPart
from mimetypes import guess_extension

import webencodings

from threadkeep.channels.email.quoting import new_part, text_of
from threadkeep.conversations.customer import EMAIL_ADDRESS

ADDRESS = f"(?=.{{3,240}}$){EMAIL_ADDRESS.pattern}"
"""One that is short enough to be a part of a user's id."""
MAX_HTML_CHARACTERS = 1_000_000
LOGO_BYTES = 40_000
"""A picture in the text that is smaller than this is taken for a part of the signature."""
REFERENCES_KEPT = 10
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{3,250}>")
_ROBOTS = re.compile(r"(mailer-daemon|postmaster|(do[-_.]?not|no)[-_.]?reply)\b|owner-|.*-(bounces|request|owner)\b")
_MARKS_OF_A_MACHINE = (
    "List-Id",
    "List-Unsubscribe",
    "List-Post",
    "X-Autoreply",
    "X-Autorespond",
    "X-Failed-Recipients",
)
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")


@dataclass(frozen=True)
class Letter:
    id: str
    """The same for each copy of it. It is not its Message-ID, which anyone can reuse."""
    sender: str
    """The one address in its From line, in lower case. That is no proof of anything."""
    subject: str
    text: str
    files: list[tuple[str, bytes]]
    """The name and the bytes of each attachment."""
    named: str
    """The Message-IDs that it answers, as one text."""
    references: list[str]
    """Those that a reply should name, ending with its own."""


def parse(raw: bytes) -> EmailMessage:
    return message_from_bytes(raw, policy=policy.default)


def why_not_to_answer(mail: EmailMessage) -> str | None:
    """None for what a person has written, as far as its headers show."""
    if not _sender(mail):
        return "it has no single sender"
    if any(re.search(r"\bdmarc=fail\b", str(each).lower()) for each in mail.get_all("Authentication-Results", ())):
        return "the mail server found its sender to be forged"
    is_automatic = (
        _word(mail, "Auto-Submitted") not in ("", "no")
        or _word(mail, "Precedence") in ("bulk", "junk", "list", "auto_reply")
        or any(name in mail for name in _MARKS_OF_A_MACHINE)
        or re.search(r"all|autoreply", _word(mail, "X-Auto-Response-Suppress"))
        or _word(mail, "Return-Path") == "<>"
        or mail.get_content_type() == "multipart/report"
        or _ROBOTS.match(_sender(mail).partition("@")[0])
    )
    return "it is an automatic reply, a bounce, or from a list" if is_automatic else None


def failed_recipients(mail: EmailMessage) -> dict[str, str]:
    """The addresses that a bounce reports as failed, each with its status code."""
    return {
        str(part["Final-Recipient"]).rpartition(";")[2].strip(" <>").lower(): _word(part, "Status")
        for part in (mail.walk() if mail.get_content_type() == "multipart/report" else ())
        if _word(part, "Action") == "failed" and "Final-Recipient" in part
    }


def read(mail: EmailMessage) -> Letter:
    parts = list(_parts(mail))
    answered = ["".join(str(mail.get(name, "")).split()) for name in ("References", "In-Reply-To")]
    named = "".join(answered)
    own_id = "".join(value for name, value in mail.raw_items() if name.lower() == "message-id")
    subject = " ".join(str(mail.get("Subject", "")).split())[:500]
    text = new_part(_body(parts), is_reply=bool(named))
    files = [(_name(part), _bytes(part)) for part in parts if _is_file(part)]
    identity = repr(
        (_sender(mail), own_id.strip() or str(mail.get("Date")), subject, text, [name for name, _ in files])
    )
    references = list(dict.fromkeys(_MESSAGE_ID.findall(named + own_id)))[-REFERENCES_KEPT:]
    return Letter(
        hashlib.sha256(identity.encode()).hexdigest()[:32], _sender(mail), subject, text, files, named, references
    )


def _sender(mail: EmailMessage) -> str:
    senders = [each.addr_spec.lower() for header in mail.get_all("From", ()) for each in header.addresses]
    return senders[0] if len(senders) == 1 and re.fullmatch(ADDRESS, senders[0]) else ""


def _word(part: MIMEPart, header: str) -> str:
    return re.split(r"[;(]", str(part.get(header, "")))[0].strip().lower()


def _parts(mail: EmailMessage) -> Iterator[MIMEPart]:
    """Its texts and files, in order. An email that is attached to it is one file."""
    left: list[MIMEPart] = [mail]
    while left:
        part = left.pop()
        if part.get_content_maintype() == "multipart":
            left += reversed(list(part.iter_parts()))
        else:
            yield part


def _is_text(part: MIMEPart, subtype: str) -> bool:
    return part.get_content_type() == f"text/{subtype}" and not part.is_attachment()


def _is_file(part: MIMEPart) -> bool:
    is_logo = "Content-ID" in part and part.get_content_maintype() == "image" and len(_bytes(part)) < LOGO_BYTES
    return not (_is_text(part, "plain") or _is_text(part, "html") or is_logo or part.get_content_type() in _SIGNATURES)


def _name(part: MIMEPart) -> str:
    return part.get_filename() or part.get_content_maintype() + (guess_extension(part.get_content_type()) or "")


def _body(parts: list[MIMEPart]) -> str:
    """Some programs end the text at each picture, and go on in another part."""
    plain, html = ("\n".join(_text(it) for it in parts if _is_text(it, subtype)) for subtype in ("plain", "html"))
    return plain if plain.strip() else text_of(html[:MAX_HTML_CHARACTERS])


def _text(part: MIMEPart) -> str:
    encoding = webencodings.lookup(part.get_content_charset("")) or webencodings.UTF8
    return str(webencodings.decode(_bytes(part), encoding)[0])


def _bytes(part: MIMEPart) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""
