"""Changing conversations safely, and hearing of changes, whichever worker makes them."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from datetime import timedelta
from operator import attrgetter
from weakref import WeakSet, WeakValueDictionary

from threadkeep.conversations.channels import Channels
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.log import Log
from threadkeep.models.tokens import LINE_OVERHEAD
from threadkeep.stores.protocol import Change, Store
from threadkeep.stores.records import decode

_ID = re.compile(r"[0-9a-f]{32}")
_A_PAUSE = timedelta(minutes=1)
_PROGRESS = attrgetter("turns", "review.handoffs", "review.feedback")

Decision = Callable[[Conversation], Change | None]


class Feed:
    """The newest state of one conversation that this worker has seen, for as long as anyone holds the feed."""

    def __init__(self, conversation: Conversation, on_listener: Callable[["Feed"], None]) -> None:
        self.latest, self._on_listener = conversation, on_listener
        self.tail: list[Message] = []
        """The end of the transcript, as last read or written here. Messages never change, so it is never wrong."""
        self.logs: dict[int, Log | None] = {}
        """The logs of the recent replies, which never change either."""
        self.gone = False
        self.listeners = 0
        self.checked_at: str | None = None
        """The store's write mark when a poll last found it up to date."""
        self.lock = asyncio.Lock()
        """Spares this worker's writers from racing each other. Safety comes from the store's revision check."""
        self._changed = asyncio.Event()

    def publish(self, conversation: Conversation | None) -> None:
        if conversation is None or conversation.revision > self.latest.revision:
            self.latest = conversation or self.latest
            self.gone = conversation is None
            self._changed.set()
            self._changed = asyncio.Event()

    async def after(self, seen: Conversation, seconds: float | None = None) -> Conversation:
        """A newer state than `seen`, or the same one once the time is up."""
        if not self.gone and self.latest.revision <= seen.revision:
            self.listeners += 1
            self._on_listener(self)
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._changed.wait()
            finally:
                self.listeners -= 1
        if self.gone:
            raise ThreadkeepError("not_found")
        return self.latest


class Conversations:
    """Every read and write of a conversation goes through here, so that its feed hears of it."""

    def __init__(
        self, store: Store, ttl: timedelta | None, *, ttl_is_chosen: bool = False, assess_after: timedelta | None = None
    ) -> None:
        self.store = store
        self.ttl = ttl
        self.ttl_is_chosen = ttl_is_chosen
        """Only a TTL that the owner has set reaches back to what was stored under another. A script that is run
        without the server's settings must not delete by the default."""
        self.assess_after = min(assess_after, max(ttl / 2, _A_PAUSE)) if assess_after and ttl else assess_after
        """How long a conversation is quiet before it is assessed, which must be before it expires. None is never."""
        self.channels = Channels()
        self._feeds: WeakValueDictionary[str, Feed] = WeakValueDictionary()
        self._newly_watched: WeakSet[Feed] = WeakSet()
        self._polled_at: str | None = None
        """The store's write mark at the last whole poll. While it stands, only a newly watched feed can be behind."""

    def feed(self, conversation: Conversation) -> Feed:
        if not (feed := self._feeds.get(conversation.id)):
            feed = self._feeds[conversation.id] = Feed(conversation, self._newly_watched.add)
        feed.publish(conversation)
        return feed

    def is_over(self, conversation: Conversation) -> bool:
        return conversation.outlived(self.ttl) if self.ttl_is_chosen else conversation.expired

    async def find(self, user: str | None, id: str) -> Conversation | None:
        conversation = await self.store.read(user, id) if _ID.fullmatch(id) else None
        return conversation if conversation and not self.is_over(conversation) else None

    async def read(self, user: str | None, id: str) -> Conversation:
        if not (conversation := await self.find(user, id)):
            raise ThreadkeepError("not_found")
        return conversation

    async def write(self, before: Conversation | None, change: Change, *, renew: bool = True) -> Change | None:
        """The change as it was stored, or None if someone else wrote first. Only `renew` restarts the TTL."""
        channel = self.channels.of(before) if before else None
        after = channel.with_notices(before, change) if before and channel else change.conversation
        after = replace(after, updated_at=now()) if renew else after
        if self.assess_after and before and _needs_assessing(before, after):
            after = after.with_review(assess_at=now() + self.assess_after, assess_attempts=0)
        after = replace(after, revision=after.revision + 1).with_retention(expires_at=after.expiry(self.ttl))
        stored = Change(after, change.messages, change.derived)
        if not await self.store.write(before, stored):
            return None
        feed = self.feed(after)
        if feed.tail and change.messages and feed.tail[-1].id == change.messages[0].id - 1:
            feed.tail += change.messages
            logs = {each.message_id: decode(Log, each.data) for each in change.derived if each.kind == "prompt"}
            feed.logs |= {message.id: logs.get(message.id) for message in change.messages if message.reply_to}
        return stored

    async def recent(self, conversation: Conversation, window_tokens: int) -> list[Message]:
        """The messages from the window's start, but no more than could ever fit in it."""
        most = window_tokens // LINE_OVERHEAD + 2 * len(conversation.inbox.queue) + 2
        after = max(conversation.memory.marks.window_start - 1, conversation.last_id - most)
        feed = self.feed(conversation)
        wanted = conversation.last_id - after
        held = [message for message in feed.tail if after < message.id <= conversation.last_id]
        feed.tail = held if len(held) == wanted else await self.store.messages(conversation, after, wanted)
        return feed.tail.copy()

    async def logs(self, conversation: Conversation, replies: Collection[int]) -> dict[int, Log]:
        """The logs of those of the replies that have one."""
        feed = self.feed(conversation)
        known = feed.logs.copy()
        if missing := [id for id in replies if id not in known]:
            stored = await self.store.derived(conversation, "prompt", min(missing), max(missing))
            known |= {id: decode(Log, stored[id]) if id in stored else None for id in missing}
        feed.logs = {id: known[id] for id in replies}
        return {id: log for id, log in feed.logs.items() if log}

    async def update(self, known: Conversation, decide: Decision, *, renew: bool = True) -> Change:
        """Apply a decision to the current state, again if that changes meanwhile. A decision of None writes nothing."""
        feed = self.feed(known)
        async with feed.lock:
            seen = feed.latest  # It is nearly always current, and the write shows whether it was.
            try:
                change = None if self.is_over(seen) else decide(seen)
            except ThreadkeepError:
                change = None
            if change and (stored := await self.write(seen, change, renew=renew)):
                return stored
            while True:
                current = await self.read(None, known.id)  # A guest's may have moved to an account meanwhile.
                change = decide(current)
                if change is None:
                    return Change(current)
                if stored := await self.write(current, change, renew=renew):
                    return stored

    async def update_reading(
        self, known: Conversation, decide: Callable[[Conversation], Awaitable[Change | None]]
    ) -> Conversation:
        """Like `update`, for a decision that has to read the transcript."""
        while change := await decide(known):
            if stored := await self.write(known, change):
                return stored.conversation
            known = await self.read(None, known.id)
        return known

    async def delete(self, conversation: Conversation) -> bool:
        if deleted := await self.store.delete(conversation):
            self.feed(conversation).publish(None)
        return deleted

    async def poll(self) -> None:
        """Bring in other workers' changes to all that anyone here waits on."""
        if not any(feed.listeners for feed in self._feeds.values()):
            return
        mark = await self.store.write_mark()  # Read first, so that it changes with any write that is missed below.
        maybe_behind = list(self._newly_watched if mark == self._polled_at else self._feeds.values())
        self._newly_watched.clear()
        self._polled_at = None
        if feeds := {feed.latest.id: feed for feed in maybe_behind if feed.listeners and feed.checked_at != mark}:
            revisions = await self.store.revisions(feeds)
            for id, feed in feeds.items():
                if revisions.get(id) != feed.latest.revision:
                    feed.publish(await self.store.read(None, id))
                feed.checked_at = mark
        self._polled_at = mark


def _needs_assessing(before: Conversation, after: Conversation) -> bool:
    """Whether it has gone on, and is not waiting for its assessment already.

    So history that was imported, or stored by an older release, is never paid for unless its customer comes back.
    """
    is_waiting = after.review.assess_at and not after.review.assess_attempts
    went_on = _PROGRESS(before) != _PROGRESS(after) and not before.retention.importing
    return went_on and after.turns > 0 and not is_waiting
