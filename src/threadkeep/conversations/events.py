"""What a listener hears of a conversation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from threadkeep.conversation import Conversation, Message
from threadkeep.errors import ThreadkeepError


@dataclass(frozen=True)
class Event:
    """`delta` adds `text` to the draft, `reset` clears it, and a stored `message` replaces it.

    `status` carries the `conversation`. `error` carries the `error` that the turn of `message_id` ended in.
    """

    kind: Literal["delta", "reset", "message", "status", "error"]
    text: str = ""
    message: Message | None = None
    conversation: Conversation | None = None
    error: ThreadkeepError | None = None
    message_id: int | None = None


Listener = Callable[[Event], None]


class Draft:
    """The reply as shown so far. Told what should be showing, it sends the listener the difference."""

    def __init__(self, listener: Listener | None) -> None:
        self.listener = listener
        self._shown = ""

    def show(self, text: str) -> None:
        if not self.listener:
            return
        if not text.startswith(self._shown):
            self.listener(Event("reset"))
            self._shown = ""
        if more := text[len(self._shown) :]:
            self.listener(Event("delta", more))
        self._shown = text
