"""Handing over, or erasing, all that is held about one user."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from threadkeep.conversations.log import read_log
from threadkeep.core.conversation import Conversation, Trace
from threadkeep.runtime import Runtime
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import decode, label


async def export_user(runtime: Runtime, user: str, *, for_owner: bool = True) -> dict[str, Any]:
    """The team's private notes, and the data that tools gave only the model, are for the owner to hand over."""
    store, conversations = runtime.store, []
    async for conversation in each_conversation(store, label("user", user)):
        traces = await store.derived(conversation, "trace", 1, conversation.last_id)
        told = [run for _, data in sorted(traces.items()) for run in decode(Trace, data).runs]
        known = {(run.id, run.outcome) for run in told if run.id}
        runs = [
            *told,
            *(run for run in conversation.dialogue.runs if run not in told and (run.id, run.outcome) not in known),
        ]
        customer = conversation.customer
        known_of_them = {"page": customer.page, "timezone": customer.timezone, "attributes": customer.attributes}
        conversations.append(
            {
                **{name: getattr(conversation, name) for name in ("id", "created_at", "status", "facts")},
                "address": customer.address,
                **{name: value for name, value in known_of_them.items() if value},
                "summary": conversation.summary.text,
                "messages": [message async for message in each_message(store, conversation)],
                "tool_runs": runs if for_owner else [replace(run, data=None) for run in runs],
                **({"log": await read_log(store, conversation)} if for_owner and conversation.review.logged else {}),
            }
        )
    held = {"user": user, "conversations": to_jsonable_python(conversations)}
    if records := [{"kind": it.kind, "name": it.name, "value": it.value} async for it in store.records(user=user)]:
        held["records"] = records
    return held


async def erase(runtime: Runtime, conversation: Conversation) -> None:
    """A turn or a job that is still running finds the conversation gone, and so can write nothing."""
    current: Conversation | None = conversation
    while current and not await runtime.sweeper.delete(current):
        current = await runtime.store.read(current.user, current.id)


async def erase_user(runtime: Runtime, user: str) -> int:
    erased = 0
    while page := await runtime.store.labelled(label("user", user), None, 100):
        for conversation in page:
            await erase(runtime, conversation)
        erased += len(page)
    while records := [record async for record in runtime.store.records(user=user)]:
        for record in records:
            await runtime.store.delete_record(record)
    return erased
