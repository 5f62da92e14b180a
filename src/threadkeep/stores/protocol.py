"""What Threadkeep asks of a store.

A store decides nothing. Order, leases and handoffs are all built on one primitive, a write that lands whole and only
on the revision that was read, so they behave the same everywhere. A store that cannot be reached raises
`store_unavailable`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from threadkeep.conversation import Conversation, Message

Kind = Literal["trace", "summary", "vectors"]


class Derived(NamedTuple):
    """Data worked out from the transcript, filed under a message's id."""

    kind: Kind
    message_id: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Change:
    """A conversation's next state, with the messages and derived data to add in the same write."""

    conversation: Conversation
    messages: Sequence[Message] = ()
    derived: Sequence[Derived] = ()


class Count(NamedTuple):
    total: int
    seconds_left: float


class Conversations(Protocol):
    async def read(self, user: str | None, id: str) -> Conversation | None:
        """The conversation, if it is this user's. None for `user` is the bot's owner, who may read any."""

    async def write(self, before: Conversation | None, change: Change) -> bool:
        """Apply the change if the stored revision is still `before`'s, or, given None, if the id is new."""

    async def delete(self, conversation: Conversation) -> bool:
        """Remove it with all that belongs to it, if it is still at this revision."""

    async def messages(self, conversation: Conversation, after: int, limit: int) -> list[Message]: ...

    async def message_with_key(self, conversation: Conversation, key: str) -> Message | None: ...

    async def derived(self, conversation: Conversation, kind: Kind, first: int, last: int) -> dict[int, bytes]: ...


class Catalogue(Protocol):
    async def labelled(self, label: str, before: str | None, limit: int) -> list[Conversation]:
        """Conversations with this label, newest first, from just past a `position`."""

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        """Conversations whose `due_at` has come, longest due first."""

    async def revisions(self, ids: Collection[str]) -> dict[str, int]: ...


class Counters(Protocol):
    async def count(self, name: str, amount: int, seconds: float) -> Count:
        """Add to a counter, which starts again from zero `seconds` after it was first touched."""

    async def drop_old_counts(self) -> None: ...


class Store(Conversations, Catalogue, Counters, Protocol):
    async def open(self) -> None:
        """Create or migrate it. A store written by a newer release is refused untouched."""

    async def close(self) -> None: ...

    async def signing_secret(self, replacement: str | None = None) -> str:
        """The secret for tokens, made at random on first use."""
