"""Knowing a conversation by the history that a client resends, when the client gives it no name."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.channels.completions.shapes import Said
from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Record
from threadkeep.stores.records import label

RETRIES_LAST = timedelta(hours=1)
REGENERATING_LASTS = timedelta(days=1)
MOST_AT_ONE_HISTORY = 20
_PLACES = "history"


@dataclass(frozen=True)
class Place:
    """A point in a conversation: just past the reply to the message `after`."""

    conversation: Conversation
    after: int
    confirming: bool = False
    """That reply asked for a yes to a change."""
    followed_by: Message | None = None

    def key(self, number: int = 0) -> str:
        """The idempotency key of whatever comes next, so that only one message can."""
        return f"after-{self.after}-{number}"


def fingerprint(user: str | None, said: Sequence[Said], key: str | None = None) -> str:
    messages = ((each.role, squashed(each.text), *(file.url for file in each.files)) for each in said)
    return label(_PLACES, json.dumps([user, key, *messages]))


def squashed(text: str) -> str:
    """The text with single spaces, since clients trim a reply or change its line ends before they resend it."""
    return " ".join(text.split())


async def at(runtime: Runtime, name: str) -> list[Place]:
    """The places that have this history, newest first. Many chats open with the same words."""
    record = await runtime.store.read_record(_PLACES, name)
    if not record:
        return []
    found = []
    for id, after, confirming in record.value["places"]:
        conversation = await runtime.conversations.find(record.user, id)
        if conversation:
            place = Place(conversation, after, confirming)
            found.append(replace(place, followed_by=await runtime.store.message_with_key(conversation, place.key())))
    return found


async def add(runtime: Runtime, name: str, user: str | None, place: Place, lasts: timedelta | None) -> None:
    while True:
        record = await runtime.store.read_record(_PLACES, name)
        earlier = record.value["places"] if record else []
        if any(id == place.conversation.id for id, *_ in earlier):
            return
        value = {"places": [[place.conversation.id, place.after, place.confirming], *earlier][:MOST_AT_ONE_HISTORY]}
        expiry = now() + lasts if lasts else None
        if await runtime.store.write_record(record, Record(_PLACES, name, value, user, expiry)):
            return


def likeliest_first(places: Sequence[Place], *, anonymous: bool, is_retry: bool) -> list[Place]:
    """The places, in the order in which a request with their history is likely to mean them.

    One user means their newest chat. With no user, a second request with one history is someone else's.
    The exceptions are a retry, and the answer to a confirmation: taken for someone else's, a yes would count twice.
    """

    def rank(place: Place) -> int:
        if not place.followed_by:
            return 1
        age = now() - place.followed_by.at
        if (is_retry and age < RETRIES_LAST) or (anonymous and place.confirming and age < REGENERATING_LASTS):
            return 0
        return 2 if anonymous else 1

    return sorted(places, key=rank)
