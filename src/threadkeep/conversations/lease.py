"""One worker's right to answer one message: waiting for it, keeping it, and writing only while it holds."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import replace
from datetime import timedelta
from typing import Any, Self, TypeVar

from threadkeep.conversations.feed import Conversations, Decision
from threadkeep.core.conversation import Conversation, Ticket, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change

T = TypeVar("T")


class Superseded(Exception):
    """A takeover or a correction came while the turn ran. What it had prepared no longer applies."""


class StoppedByUser(Exception):
    """The user has pressed Stop. What the turn has said and done so far stands, and no model is asked for more."""


class Joined(Exception):
    """An earlier message's turn has answered this one too, or has failed for both."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation


class Lease:
    """Use it as a context manager, which renews it in the background."""

    def __init__(
        self, conversations: Conversations, conversation: Conversation, ticket: Ticket, seconds: float
    ) -> None:
        self._conversations, self._seconds, self._holder = conversations, seconds, ticket.holder
        self._feed = conversations.feed(conversation)

    def __enter__(self) -> Self:
        self._renewing = asyncio.create_task(self._renew())
        return self

    def __exit__(self, *_: object) -> None:
        self._renewing.cancel()

    async def wait_for_turn(self, *, may_be_joined: bool) -> Conversation:
        """The conversation, once all earlier messages have had their turn."""
        conversation = self._feed.latest
        while not may_be_joined or any(ticket.holder == self._holder for ticket in conversation.inbox.queue):
            if self._ticket(conversation) == conversation.inbox.queue[0]:
                return conversation
            conversation = await self._feed.after(conversation, self._seconds)
        raise Joined(conversation)

    async def unless_superseded(self, begun: Conversation, work: Coroutine[Any, Any, T]) -> T:
        """Do the work, but stop it at once if the conversation is taken over, corrected, erased or stopped."""
        if self._is_stopped(self._feed.latest):
            work.close()
            raise StoppedByUser

        async def watch() -> None:
            conversation = begun
            while conversation.version == begun.version:
                if self._is_stopped(conversation):
                    raise StoppedByUser
                conversation = await self._feed.after(conversation)

        working, watching = asyncio.create_task(work), asyncio.create_task(watch())
        try:
            await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                return working.result()
            raise watching.exception() or Superseded()
        finally:
            working.cancel()
            watching.cancel()

    async def write(self, decide: Decision, *, begun: Conversation | None = None) -> Change:
        """Write, if the lease holds and the version is still `begun`'s. Outlasts a short outage of the store."""

        def guarded(current: Conversation) -> Change | None:
            self._ticket(current)
            if begun and current.version != begun.version:
                self._feed.publish(current)
                raise Superseded
            return decide(current)

        while True:
            try:
                return await self._conversations.update(self._feed.latest, guarded)
            except ThreadkeepError as error:
                if error.code != "store_unavailable":
                    raise
                self._ticket(self._feed.latest)
                await asyncio.sleep(0.25)

    def _is_stopped(self, conversation: Conversation) -> bool:
        return any(ticket.stopped and ticket.holder == self._holder for ticket in conversation.inbox.queue)

    def _ticket(self, conversation: Conversation) -> Ticket:
        for ticket in conversation.inbox.queue:
            if ticket.holder == self._holder and ticket.until > now():
                return ticket
        raise ThreadkeepError("interrupted", hint="the lease ran out")

    async def _renew(self) -> None:
        def extend(current: Conversation) -> Change:
            self._ticket(current)
            until = now() + timedelta(seconds=self._seconds)
            queue = (replace(it, until=until) if it.holder == self._holder else it for it in current.inbox.queue)
            return Change(current.with_inbox(queue=tuple(queue)))

        while True:
            await asyncio.sleep(self._seconds / 4)
            with contextlib.suppress(ThreadkeepError):  # The turn itself finds out, when it next writes.
                await self._conversations.update(self._feed.latest, extend)


def without_lapsed(conversation: Conversation) -> Change | None:
    """Mark as failed the messages whose worker died or stalled, so that the queue moves and Retry works."""
    overdue = (ticket for ticket in conversation.inbox.queue if ticket.until <= now() and not ticket.is_for_news)
    lapsed = {ticket.message_id: "interrupted" for ticket in overdue}
    if not lapsed:
        return None
    queue = tuple(ticket for ticket in conversation.inbox.queue if ticket.message_id not in lapsed)
    return Change(conversation.with_inbox(queue=queue, failures={**conversation.inbox.failures, **lapsed}))
