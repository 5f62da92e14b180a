"""Adding to the transcript."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import Conversation, Message, Role, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change

MAX_CHARACTERS = 100_000
TITLE_CHARACTERS = 80


def checked(text: str, clean: Clean, attachments: Sequence[object] = ()) -> str:
    """A person's message, made safe to store; refused if it is empty or too long."""
    if not text.strip():
        if attachments:
            return ""
        raise ThreadkeepError("invalid_request", "The message is empty.")
    if len(text) > MAX_CHARACTERS:
        raise ThreadkeepError("too_large", f"The message is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return clean(text)


def checked_name(what: str, name: str) -> str:
    if not (name.strip() and len(name) <= 255 and name.isprintable()):
        raise ThreadkeepError("invalid_request", f"The {what} must be 1 to 255 printable characters.")
    return name


def title_of(text: str) -> str:
    return " ".join(text[: 4 * TITLE_CHARACTERS].split())[:TITLE_CHARACTERS]


def append(conversation: Conversation, role: Role, text: str, **details: Any) -> Change:
    message = Message(conversation.last_id + 1, role, text, now(), **details)
    unread = 0 if role == "user" else conversation.customer.unread + 1
    return Change(replace(conversation, last_id=message.id).with_customer(unread=unread), (message,))
