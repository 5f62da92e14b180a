"""Limiting guesses at a proof, such as the email address that an order was placed with."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from threadkeep.bot.tools import Denied
from threadkeep.core.conversation import User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Counters
from threadkeep.stores.records import label

DENIALS_PER_USER = 3
DENIALS_OF_ALL_GUESTS = 10
LOCK_SECONDS = 86400
_PAUSE = 0.05


class Locked(Exception):
    """Too many guesses were denied."""


@contextlib.asynccontextmanager
async def limited(counters: Counters, user: User, subject: str, seconds: float) -> AsyncIterator[None]:
    """Count a `Denied` against the user and the subject of the call, which takes `seconds` at most.

    No more calls run at once than there are guesses left, so a burst cannot slip past. The others wait their turn.
    """
    limits = {f"{user.id}\n{subject}": DENIALS_PER_USER, **({subject: DENIALS_OF_ALL_GUESTS} if user.guest else {})}

    async def count(kind: str, amount: int) -> list[int]:
        lasts = LOCK_SECONDS if kind == "denied" else 6 * seconds
        return [(await counters.count(label(kind, name), amount, lasts)).total for name in limits]

    async with asyncio.timeout(2 * seconds):
        while True:
            running = await count("trying", 1)
            left = [most - denied for most, denied in zip(limits.values(), await count("denied", 0), strict=True)]
            if all(0 < room >= calls for room, calls in zip(left, running, strict=True)):
                break
            await count("trying", -1)
            if min(left) <= 0:
                raise Locked
            await asyncio.sleep(_PAUSE)
    try:
        yield
    except Denied:
        await count("denied", 1)
        raise
    finally:
        with contextlib.suppress(ThreadkeepError):
            await count("trying", -1)
