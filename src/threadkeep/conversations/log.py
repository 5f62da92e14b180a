"""A conversation's log: who did what to it, and the team's private notes. Neither the customer nor a model sees it."""

from threadkeep.core.conversation import Action, Conversation, LogEntry, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change, Derived, Store
from threadkeep.stores.records import decode, encode

MAX_NOTE_CHARACTERS = 10_000


def logged(change: Change, kind: Action, by: str | None, text: str = "") -> Change:
    """The entry stands before any messages that the change adds."""
    state = change.conversation.with_review(logged=change.conversation.review.logged + 1)
    entry = LogEntry(kind, by, now(), state.last_id - len(change.messages), text)
    return Change(state, change.messages, (*change.derived, Derived("log", state.review.logged, encode(entry))))


async def read_log(store: Store, conversation: Conversation, after: int = 0) -> list[LogEntry]:
    stored = await store.derived(conversation, "log", after + 1, conversation.review.logged)
    return [decode(LogEntry, data) for _, data in sorted(stored.items())]


def checked_note(text: str) -> str:
    if len(text) > MAX_NOTE_CHARACTERS:
        raise ThreadkeepError("too_large", f"A note may have at most {MAX_NOTE_CHARACTERS:,} characters.")
    return text
