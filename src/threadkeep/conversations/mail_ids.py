"""The Message-ID of an email to a customer. Only its recipient can know it, so an answer that names it is theirs."""

import hmac
import re
from typing import NamedTuple

_FORM = re.compile(r"([0-9a-f]{32})\.(\d{1,9})\.([0-9a-f]{6})\.([0-9a-f]{20})@")


class MailId(NamedTuple):
    conversation: str
    message_id: int
    """The last message of the transcript that the email holds."""
    nonce: str

    def signed(self, secret: str, address: str) -> str:
        """The part before the @."""
        plain = f"{self.conversation}.{self.message_id}.{self.nonce}"
        signature = hmac.new(secret.encode(), f"mail\n{plain}\n{address.lower()}".encode(), "sha256").hexdigest()
        return f"{plain}.{signature[:20]}"


def for_notice(conversation: str, message_id: int, notice_id: str) -> MailId:
    """It is the same at each attempt, so that a mailbox drops a second copy."""
    return MailId(conversation, message_id, notice_id[-6:])


def named_in(text: str, secret: str, address: str) -> list[MailId]:
    """The emails to this address that the text names."""
    found = []
    for match in _FORM.finditer(text):
        id = MailId(match[1], int(match[2]), match[3])
        if hmac.compare_digest(f"{id.signed(secret, address)}@".encode(), match[0].encode()):
            found.append(id)
    return found
