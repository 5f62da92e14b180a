"""Finding past conversations."""

from collections.abc import AsyncIterator

from threadkeep.conversation import Conversation, Status
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import EVERY, fact_label, label, labels


async def find(
    store: Store,
    *,
    user: str | None = None,
    status: Status | None = None,
    intent: str | None = None,
    fact: str | None = None,
    after: str | None = None,
) -> AsyncIterator[Conversation]:
    """Those that meet every given filter, newest first. A fact's value matches whatever its case and punctuation."""
    named = (("user", user), ("status", status), ("intent", intent))
    wanted = [
        *([fact_label(fact)] if fact else []),
        *(label(kind, value) for kind, value in named if value is not None),
    ]
    rarest, *others = wanted or [EVERY]
    async for conversation in each_conversation(store, rarest, after):
        if not others or labels(conversation).issuperset(others):
            yield conversation
