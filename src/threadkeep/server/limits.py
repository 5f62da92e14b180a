"""Rates, counted in the store so that all workers share them."""

import ipaddress
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import Request

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations.presence import Presence
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate, Settings
from threadkeep.stores.protocol import Counters
from threadkeep.stores.records import label

ACTIONS = Rate(60, 60)
GUESSES = Rate(10, 900)
"""Of one person's password from one address. A stranger who uses them up does not lock that person out."""
GUESSES_BY_ADDRESS, GUESSES_BY_NAME = Rate(50, 900), Rate(100, 3600)


@dataclass(frozen=True)
class Limits:
    store: Counters
    settings: Settings
    say: Wordings

    async def count_action(self, user: str | None) -> None:
        """Count anything else that a user can make us write: a new conversation, a status, feedback."""
        if user and self.settings.rate_limit:
            await self._count(label("actions", user), ACTIONS)

    async def count_visitor(self, request: Request) -> None:
        await self._count(label("visitors", address_of(request)), self.settings.visitor_limit)

    @asynccontextmanager
    async def guess(self, request: Request, name: str) -> AsyncIterator[None]:
        """Count a try at a password. It is counted first, so many at once gain nothing, and taken back if right."""
        address = address_of(request)
        rates = {
            label("guesses", f"{address} {name}"): GUESSES,
            label("guesses_by_address", address): GUESSES_BY_ADDRESS,
            label("guesses_by_name", name): GUESSES_BY_NAME,
        }
        for counter, rate in rates.items():
            count = await self.store.count(counter, 1, rate.seconds)
            if count.total > rate.limit:
                message = (
                    f"There have been too many wrong tries. Try again in {math.ceil(count.seconds_left / 60)} min."
                )
                raise ThreadkeepError("rate_limited", message, retry_after=count.seconds_left)
        yield
        for counter, rate in rates.items():
            await self.store.count(counter, -1, rate.seconds)

    @asynccontextmanager
    async def stream(self, user: str | None) -> AsyncIterator[Presence | None]:
        """Count one more open stream for the user, or refuse it. The block hands the count to an `EventStream`."""
        if user is None:
            yield None
            return
        presence = Presence(self.store, "streams", user)
        open_now = await presence.enter()
        try:
            if open_now > self.settings.stream_limit:
                raise ThreadkeepError(
                    "rate_limited", "Too many streams are open. Close one and try again.", retry_after=5
                )
            yield presence
        except BaseException:
            await presence.leave()
            raise

    async def _count(self, name: str, rate: Rate | None) -> None:
        if rate and (count := await self.store.count(name, 1, rate.seconds)).total > rate.limit:
            message = self.say("error_rate_limited")
            raise ThreadkeepError("rate_limited", message, retry_after=count.seconds_left)


def address_of(request: Request) -> str:
    """The caller's address. An IPv6 visitor owns a whole /64, so that counts as one."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
