"""Finding conversations: past ones, and those that need a person now."""

from collections.abc import AsyncIterator
from datetime import datetime

from threadkeep.core.conversation import Conversation, Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Search, Store
from threadkeep.stores.reading import each_conversation, each_found
from threadkeep.stores.records import PAGE, fact_label, label, position_at
from threadkeep.stores.words import needles

MAX_WORDS = 20


async def find(
    store: Store,
    *,
    user: str | None = None,
    status: Status | None = None,
    intent: str | None = None,
    fact: str | None = None,
    words: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
    after: str | None = None,
    page: int = PAGE,
) -> AsyncIterator[Conversation]:
    """Those that meet every given filter, newest first. A fact's value matches whatever its case and punctuation.

    `since` and `until` leave out those that had ended before the one, or began after the other.
    """
    named = (("user", user), ("intent", intent), ("status", status))
    labels = [*([fact_label(fact)] if fact else []), *(label(kind, it) for kind, it in named if it is not None)]
    if len(wanted := needles(words)) > MAX_WORDS:
        raise ThreadkeepError("too_large", f"A search may have at most {MAX_WORDS} words.")
    if words.strip() and not wanted:
        raise ThreadkeepError("invalid_request", "A search needs a letter or a digit.")
    if any(moment and not 1970 <= moment.year < 3000 for moment in (since, until)):
        raise ThreadkeepError("invalid_request", "A date must lie between the years 1970 and 2999.")
    before = min(filter(None, (after, position_at(until) if until else None)), default=None)
    # A number, or else the longest word, is likely to be the rarest.
    wanted.sort(key=lambda needle: (needle.strip().isalpha(), -len(needle)))
    async for conversation in each_found(store, Search(labels, wanted, since), before, page):
        yield conversation


async def with_status(store: Store, status: Status) -> list[Conversation]:
    """Of those that wait for a person or have one, longest first."""
    found = [each async for each in each_conversation(store, label("status", status))]
    return sorted(found, key=lambda it: it.handoff.since if it.handoff else it.updated_at)
