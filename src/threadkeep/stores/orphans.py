"""Orphans: changes that were pending or unknown when their conversation was deleted, kept until they are settled."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import timedelta

from pydantic_core import from_json, to_json

from threadkeep.core.conversation import Conversation, ToolRun, now
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import decode, encode, put

KIND = "orphan"
KEPT_ONCE_SETTLED = timedelta(days=30)
"""So that another attempt gets the same key, and a backend can repeat what it has reported."""


@dataclass(frozen=True)
class Orphan:
    conversation: str
    run: ToolRun
    user: str | None = None
    """None once the user has been erased."""


def name_of(conversation: str, message_id: int | None) -> str:
    """A message leaves one change unsettled at most, since those that share its yes stop there."""
    return f"{conversation}-{message_id}"


async def keep(store: Store, conversation: Conversation, proofs: Callable[[str], Collection[str]]) -> None:
    """Keep what settling needs of a conversation that is about to be deleted. `proofs` names a tool's."""
    unsettled = {run.message_id: run for run in conversation.dialogue.runs if run.is_unsettled}
    for run in unsettled.values():
        arguments = {name: value for name, value in run.arguments.items() if name not in proofs(run.tool)}
        await write(store, Orphan(conversation.id, _bare(run, arguments), conversation.user))
    for id in {run.message_id for run in conversation.dialogue.runs if run.changes} - unsettled.keys():
        stale = await store.read_record(KIND, name_of(conversation.id, id))
        if stale:  # An earlier deletion was overtaken.
            await store.delete_record(stale)


async def forget_user(store: Store, user: str) -> None:
    """Leave of each of their unsettled changes only its tool, key and time."""
    for orphan in await every(store, user):
        if orphan.run.is_unsettled:
            await write(store, Orphan(orphan.conversation, _bare(orphan.run, {})))


async def every(store: Store, user: str | None = None) -> list[Orphan]:
    found = [_read(record) async for record in store.records(KIND, user=user)]
    alive = await store.revisions({each.conversation for each in found}) if found else {}
    return [each for each in found if each.conversation not in alive]


async def read(store: Store, conversation: str, message_id: int | None) -> Orphan | None:
    record = await store.read_record(KIND, name_of(conversation, message_id))
    return _read(record) if record else None


async def write(store: Store, orphan: Orphan) -> None:
    expiry = None if orphan.run.is_unsettled else now() + KEPT_ONCE_SETTLED
    name = name_of(orphan.conversation, orphan.run.message_id)
    await put(store, Record(KIND, name, from_json(encode(orphan)), orphan.user, expiry))


def with_outcome(orphan: Orphan, run: ToolRun) -> Orphan:
    return replace(orphan, run=replace(orphan.run, outcome=run.outcome, undone=run.undone))


def _bare(run: ToolRun, arguments: dict[str, object]) -> ToolRun:
    return ToolRun(run.tool, arguments, run.outcome, changes=True, message_id=run.message_id, at=run.at, key=run.key)


def _read(record: Record) -> Orphan:
    return decode(Orphan, to_json(record.value))
