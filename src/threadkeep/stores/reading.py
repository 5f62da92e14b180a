"""Reading more than a page from any store."""

from collections.abc import AsyncIterator

from threadkeep.conversation import Conversation, Message
from threadkeep.stores.protocol import Store
from threadkeep.stores.records import EVERY, PAGE, position


async def each_conversation(store: Store, label: str = EVERY, before: str | None = None) -> AsyncIterator[Conversation]:
    """The live conversations with this label, newest first."""
    while page := await store.labelled(label, before, PAGE):
        for conversation in page:
            if not (conversation.expired or conversation.importing):
                yield conversation
        before = position(page[-1])


async def each_message(store: Store, conversation: Conversation, after: int = 0) -> AsyncIterator[Message]:
    """The transcript as far as this state of the conversation knows it."""
    for start in range(after, conversation.last_id, PAGE):
        for message in await store.messages(conversation, start, min(PAGE, conversation.last_id - start)):
            yield message
