"""Reading more than a page from any store."""

from collections.abc import AsyncIterator
from dataclasses import replace

from threadkeep.core.conversation import Attachment, Conversation, Message
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Search, Store
from threadkeep.stores.records import EVERY, PAGE, position


async def each_conversation(store: Store, label: str = EVERY, before: str | None = None) -> AsyncIterator[Conversation]:
    """The live conversations with this label, newest first."""
    while page := await store.labelled(label, before, PAGE):
        for conversation in page:
            if _is_live(conversation):
                yield conversation
        before = position(page[-1])


async def each_found(store: Store, search: Search, before: str | None, page: int = PAGE) -> AsyncIterator[Conversation]:
    """The live conversations that the search finds, newest first."""
    while found := await store.search(search, before, page):
        for conversation in found:
            if _is_live(conversation):
                yield conversation
        if len(found) < page:  # To ask again would be to scan all the rest a second time.
            return
        before = position(found[-1])


async def each_message(store: Store, conversation: Conversation, after: int = 0) -> AsyncIterator[Message]:
    """The transcript as far as this state of the conversation knows it."""
    for start in range(after, conversation.last_id, PAGE):
        for message in await store.messages(conversation, start, min(PAGE, conversation.last_id - start)):
            yield message


async def with_data(store: Store, conversation: Conversation, id: str) -> Attachment:
    """One of the conversation's attachments, with its bytes."""
    upload = conversation.upload(id)
    found = await store.derived(conversation, "file", upload.number, upload.number) if upload else {}
    if not (upload and found):
        raise ThreadkeepError("not_found", "There is no such attachment.")
    return replace(upload.attachment, data=found[upload.number])


def _is_live(conversation: Conversation) -> bool:
    return not (conversation.expired or conversation.retention.importing)
