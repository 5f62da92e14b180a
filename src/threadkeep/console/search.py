"""Finding conversations: past ones, and those that need a person now."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime

from threadkeep.core.conversation import OTHER, Conversation, Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Search, Store
from threadkeep.stores.reading import each_conversation, each_found
from threadkeep.stores.records import PAGE, UNDELIVERED, fact_label, label, position_at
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
    wanted = needles(words)
    if len(wanted) > MAX_WORDS:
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


def intent_named(typed: str | None, intents: Collection[str]) -> str | None:
    """The intent that someone means, who may have typed "Order status" for `order_status`."""
    if typed is None or typed in intents:
        return typed
    return next((name for name in (*intents, OTHER) if _letters(name) == _letters(typed)), typed)


async def queue(store: Store) -> tuple[list[Conversation], list[Conversation], list[Conversation]]:
    """Those that wait for a person, those that have one, and the others with a reply that could not be delivered.

    Each list has the longest wait first.
    """
    found: dict[str, Conversation] = {}  # One that is taken between two reads is in both, and the later counts.
    for name in (UNDELIVERED, label("status", "waiting"), label("status", "human")):
        found |= {each.id: each async for each in each_conversation(store, name)}
    ordered = sorted(found.values(), key=lambda it: it.handoff.since if it.handoff else it.updated_at)
    return (
        [each for each in ordered if each.status == "waiting"],
        [each for each in ordered if each.status == "human"],
        [each for each in ordered if not each.with_person],
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
