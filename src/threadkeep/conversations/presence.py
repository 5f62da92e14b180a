"""Counting what is open right now, across workers, in a way that heals when a worker dies."""

import asyncio
import contextlib
import time

from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Counters
from threadkeep.stores.records import label

SLOT_SECONDS = 60


class Presence:
    """Whoever is present adds one to each minute's counter just before it begins, and takes that back on leaving."""

    def __init__(self, counters: Counters, kind: str, whose: str) -> None:
        self._counters, self._name = counters, label(kind, whose)
        self._slots: list[int] = []
        self._staying: asyncio.Task[None] | None = None

    async def enter(self) -> int:
        """How many are present, this one included."""
        self._slots = [_slot()]
        present = await self._add(self._slots[0], 1)
        self._staying = asyncio.create_task(self._stay())
        return present

    async def leave(self) -> None:
        if self._staying:
            self._staying.cancel()
        slots, self._slots = self._slots, []
        with contextlib.suppress(ThreadkeepError):
            for slot in slots:
                await self._add(slot, -1)

    async def _stay(self) -> None:
        while True:
            following = self._slots[-1] + 1
            await asyncio.sleep(following * SLOT_SECONDS - 5 - time.time())
            self._slots = [self._slots[-1], following]
            with contextlib.suppress(ThreadkeepError):
                await self._add(following, 1)

    async def _add(self, slot: int, amount: int) -> int:
        seconds_left = max(1, (slot + 1) * SLOT_SECONDS - time.time())
        return (await self._counters.count(f"{self._name}:{slot}", amount, seconds_left)).total


def _slot() -> int:
    return int(time.time() // SLOT_SECONDS)
