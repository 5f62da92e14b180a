"""Handing over, or erasing, all that is held about one user."""

from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python

from threadkeep.conversations.log import read_log
from threadkeep.core.conversation import Conversation, Option, ToolRun, Trace
from threadkeep.stores import erasures, orphans
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation, each_message, with_data
from threadkeep.stores.records import SAVED_TEST, decode, label


@dataclass(frozen=True)
class Privacy:
    store: Store
    delete: Callable[[Conversation], Awaitable[bool]]
    """Deletes a conversation if it is still as given, and says whether it did."""

    async def export_user(self, user: str, *, for_owner: bool = True) -> dict[str, Any]:
        """All that is held about a user. Private notes, and what was only for a model, are `for_owner` to hand over."""
        theirs = each_conversation(self.store, label("user", user))
        conversations = [await self._exported(each, for_owner) async for each in theirs]
        held = {"user": user, "conversations": to_jsonable_python(conversations)}
        records = [{"kind": it.kind, "name": it.name, "value": it.value} async for it in self.store.records(user=user)]
        return {**held, "records": records} if records and for_owner else held

    async def erase(self, conversation: Conversation) -> None:
        """Delete it. A turn or a job that is still running finds the conversation gone, and so can write nothing."""
        await erasures.mark_conversation(self.store, conversation.id)
        current: Conversation | None = conversation
        while current and not await self.delete(current):
            current = await self.store.read(current.user, current.id)
        while test := await self.store.read_record(SAVED_TEST, conversation.id):
            await self.store.delete_record(test)

    async def erase_user(self, user: str) -> int:
        await erasures.mark_user(self.store, user)
        erased = 0
        while page := await self.store.labelled(label("user", user), None, 100):
            for conversation in page:
                await self.erase(conversation)
            erased += len(page)
        await orphans.forget_user(self.store, user)
        while records := [record async for record in self.store.records(user=user)]:
            for record in records:
                await self.store.delete_record(record)
        return erased

    async def _exported(self, conversation: Conversation, for_owner: bool) -> dict[str, Any]:
        messages = [message async for message in each_message(self.store, conversation)]
        runs = await self._runs(conversation)
        if not for_owner:
            messages = [replace(it, options=tuple(Option(each.label) for each in it.options)) for it in messages]
            runs = [run.for_customer() for run in runs]
        customer = conversation.customer
        known_of_them = {"page": customer.page, "timezone": customer.timezone, "attributes": customer.attributes}
        exported = {
            **{name: getattr(conversation, name) for name in ("id", "created_at", "status", "facts")},
            "address": customer.address,
            **{name: value for name, value in known_of_them.items() if value},
            "summary": conversation.summary.text,
            "messages": messages,
            "tool_runs": runs,
        }
        if conversation.review.feedback:
            exported["feedback"] = conversation.review.feedback
        if for_owner and conversation.review.assessment:
            exported["assessment"] = conversation.review.assessment
        sent = {each.id for message in messages for each in message.attachments}
        if ids := [it.attachment.id for it in conversation.uploads if for_owner or it.attachment.id in sent]:
            files = [await with_data(self.store, conversation, id) for id in ids]
            exported["attachments"] = [replace(file, data=b64encode(file.data)) for file in files]
        if for_owner and conversation.review.logged:
            exported["log"] = await read_log(self.store, conversation)
        return exported

    async def _runs(self, conversation: Conversation) -> list[ToolRun]:
        """Those in the replies' traces, and then those that no reply has told of, or that have been settled since."""
        traces = await self.store.derived(conversation, "trace", 1, conversation.last_id)
        told = [run for _, data in sorted(traces.items()) for run in decode(Trace, data).runs]
        known = {(run.id, run.outcome) for run in told if run.id}
        others = (run for run in conversation.dialogue.runs if run not in told and (run.id, run.outcome) not in known)
        return [*told, *others]
