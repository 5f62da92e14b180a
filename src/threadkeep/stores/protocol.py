"""What Threadkeep asks of a store.

A store decides nothing. Order, leases and handoffs are all built on one primitive, a write that lands whole and only
on the revision that was read, so they behave the same everywhere. A store that cannot be reached raises
`store_unavailable`.
"""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from threadkeep.core.conversation import Conversation, Message, now

Kind = Literal["trace", "summary", "vectors", "rules", "log", "prompt", "file", "text"]

TIMEOUT: float = 5
"""The seconds that a store may stay silent before it counts as unavailable."""
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Derived(NamedTuple):
    """Data that is filed beside a conversation, under a message's id. Empty data removes what was there.

    The log has numbers of its own, and so have the attachments, each with its "file" and its "text".
    """

    kind: Kind
    message_id: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Change:
    """A conversation's next state, with the messages and derived data to add in the same write."""

    conversation: Conversation
    messages: Sequence[Message] = ()
    derived: Sequence[Derived] = ()


@dataclass(frozen=True, slots=True)
class Record:
    """A small piece of JSON that belongs to no one conversation, such as an account or a claim on a change.

    `kind` is a word that the code chooses, and `name` is any text. A record that has a `user` is handed over and
    erased with that user. One that has expired counts as absent.
    """

    kind: str
    name: str
    value: Mapping[str, Any] = field(default_factory=dict)
    user: str | None = None
    expires_at: datetime | None = None
    revision: str = ""
    """Set by the store, and never used twice, so an old copy matches no record that is made anew under its name."""
    written_at: datetime = field(default=LONG_AGO, compare=False)
    """Set by the store, since release 2.0. An import keeps the later of two versions."""

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()


@dataclass(frozen=True, slots=True)
class Search:
    """A conversation must meet all of it."""

    labels: Sequence[str] = ()
    """The rarest first."""
    needles: Sequence[str] = ()
    """As `words.needles` gives them."""
    since: datetime | None = None
    """Something was said in it at this time or later."""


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

    async def search(self, search: Search, before: str | None, limit: int) -> list[Conversation]:
        """Like `labelled`, for the conversations that the search finds."""

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        """Conversations whose `due_at` has come, longest due first."""

    async def revisions(self, ids: Collection[str]) -> dict[str, int]: ...

    async def write_mark(self) -> str:
        """It stays the same only while no conversation is written or deleted, by any worker. It is cheap to ask for."""

    async def ids(self) -> set[str]:
        """Every conversation of which a part is stored, even one that damage hides from the other calls."""


class Records(Protocol):
    async def read_record(self, kind: str, name: str) -> Record | None: ...

    async def write_record(self, before: Record | None, after: Record, at: datetime | None = None) -> Record | None:
        """Store `after` if `before` is still what `read_record` gives. Returns it as stored, or else None.

        `at` is when it was first written, if it comes from a backup.
        """

    async def delete_record(self, record: Record) -> bool:
        """Remove it, if it is still at this revision. An import would bring it back, but not one that was emptied."""

    def records(self, kind: str | None = None, *, user: str | None = None) -> AsyncIterator[Record]:
        """The records of this kind and this user, in no particular order. None stands for any."""


class Counters(Protocol):
    async def count(self, name: str, amount: int, seconds: float) -> Count:
        """Add to a counter, which starts again from zero `seconds` after it was first touched."""

    async def totals(self, first: int, last: int) -> dict[str, int]:
        """The sum of each of the `tallies` over these slots."""


class Store(Conversations, Catalogue, Records, Counters, Protocol):
    files: Sequence[Path]
    """Those that it keeps on this machine, if any."""

    async def exists(self) -> bool:
        """Whether it was ever created. Needs no `open`, and creates nothing."""

    async def open(self) -> None:
        """Create or migrate it. A store written by a newer release is refused untouched."""

    async def close(self) -> None: ...

    async def check(self) -> None:
        """Raise `store_unavailable` unless a message could be stored now."""

    async def drop_expired(self) -> None:
        """Remove the counters and records whose time is over."""

    async def signing_secret(self, first: str | None = None) -> str:
        """The secret for tokens. A store that has none yet takes `first`, or makes one at random."""
