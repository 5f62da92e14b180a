"""Marks of what has been erased, so that no import of a backup brings it back. A mark holds only a hash."""

from collections.abc import Iterable
from datetime import datetime

from threadkeep.core.conversation import Conversation
from threadkeep.stores.protocol import LONG_AGO, Record, Store
from threadkeep.stores.records import ERASED, SAVED_TEST, label, put


async def mark_conversation(store: Store, id: str) -> None:
    await put(store, Record(ERASED, label("conversation", id)))


async def mark_user(store: Store, user: str) -> None:
    await put(store, Record(ERASED, label("user", user)))


class Erasures:
    """The erasures that are marked among `records`, and that a store with the records `others` has not heard of."""

    def __init__(self, records: Iterable[Record], others: Iterable[Record]) -> None:
        known = _times(others)
        self._times = {name: at for name, at in _times(records).items() if at > known.get(name, LONG_AGO)}

    def __bool__(self) -> bool:
        return bool(self._times)

    def cover(self, held: Conversation | Record) -> bool:
        if isinstance(held, Record):
            if held.kind == SAVED_TEST and label("conversation", held.name) in self._times:
                return True
            return held.user is not None and self._erased_after(held.user, held.written_at)
        return label("conversation", held.id) in self._times or self._erased_after(held.user, held.updated_at)

    def _erased_after(self, user: str, moment: datetime) -> bool:
        return self._times.get(label("user", user), LONG_AGO) > moment


def _times(records: Iterable[Record]) -> dict[str, datetime]:
    return {record.name: record.written_at for record in records if record.kind == ERASED}
