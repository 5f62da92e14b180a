"""Who has the console open, and putting back in the queue what those who have gone were holding."""

from datetime import timedelta
from functools import partial

from threadkeep.conversations.holding import holder, queued
from threadkeep.conversations.log import logged
from threadkeep.core.conversation import Conversation, now
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change, Record, Store
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

_PRESENT = "present"


async def attend(runtime: Runtime, session: str, name: str) -> None:
    """Note that someone is at the console. It asks every few seconds, and few of those need a write."""
    lasts = timedelta(seconds=runtime.settings.operator_timeout)
    noted = await runtime.store.read_record(_PRESENT, key := f"{session} {name}")
    if not (noted and noted.expires_at and noted.expires_at > now() + 0.9 * lasts):
        await runtime.store.write_record(noted, Record(_PRESENT, key, {"name": name}, expires_at=now() + lasts))


async def present(store: Store) -> set[str]:
    return {record.value["name"] async for record in store.records(_PRESENT)}


async def leave(runtime: Runtime, *, session: str = "", name: str = "") -> None:
    """One session has ended, or all of one person's."""
    async for record in runtime.store.records(_PRESENT):
        if record.name.startswith(f"{session} ") or record.value["name"] == name:
            await runtime.store.delete_record(record)
    await requeue_abandoned(runtime)


async def requeue_abandoned(runtime: Runtime) -> None:
    def decide(operator: str, current: Conversation) -> Change | None:
        if holder(current) != operator:
            return None
        opening = runtime.say.speaking(current.customer.language)("operator_gone", operator=operator)
        return logged(queued(runtime, current, "operator_gone", opening), "operator_gone", operator)

    taken = each_conversation(runtime.store, label("status", "human"))
    if held := [each async for each in taken if each.handoff and each.handoff.in_console]:
        here = await present(runtime.store)  # Read last, since an operator is noted here before they take anything.
        for conversation in held:
            if (operator := holder(conversation)) and operator not in here:
                await runtime.conversations.update(conversation, partial(decide, operator))
