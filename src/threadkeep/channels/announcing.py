"""Writing to a user first, on the channel where they are, unless they have asked for no more of that."""

import json
import secrets
from datetime import timedelta

from threadkeep.conversations import transcript
from threadkeep.core.conversation import Conversation, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Record, Records
from threadkeep.stores.records import label

SAME_WORDS_LAST = timedelta(days=1)
CONVERSATIONS_COMPARED = 20
_ANNOUNCED = "announced"
_UNWANTED = "no_announcements"


async def announce(runtime: Runtime, user: str, text: str, key: str | None) -> Conversation:
    """Say it once for each key or, with no key, once a day. Returns the conversation that it was said in."""
    user = transcript.checked_name("user id", user)
    text = transcript.checked(text, runtime.bot.clean)
    key = key if key is None else transcript.checked_name("idempotency key", key)
    name = label(_ANNOUNCED, json.dumps([user, key, None if key else text]))
    lasts = runtime.settings.ttl if key else SAME_WORDS_LAST
    while True:
        record = await runtime.store.read_record(_ANNOUNCED, name)
        conversation = await runtime.conversations.find(None, record.value["id"]) if record else None
        if record and conversation:
            await runtime.team.announce(conversation, text + record.value["ending"], record.value["key"])
            return await runtime.conversations.read(None, conversation.id)
        if await has_declined(runtime.store, user):
            raise ThreadkeepError("conflict", "This user has asked not to be written to first.")
        conversation = await _where_they_are(runtime, user)
        # It is a part of the message, so that a model can point to it when asked in other words.
        how_to_stop = runtime.say.speaking(conversation.customer.language)("how_to_stop")
        ending = f"\n\n{how_to_stop}" if conversation.delivery.link else ""
        place = {"id": conversation.id, "key": secrets.token_hex(8), "ending": ending}
        expiry = now() + lasts if lasts else None
        await runtime.store.write_record(record, Record(_ANNOUNCED, name, place, user, expiry))


async def has_declined(store: Records, user: str) -> bool:
    return await store.read_record(_UNWANTED, label(_UNWANTED, user)) is not None


async def set_declined(store: Records, user: str, *, declined: bool) -> None:
    record = await store.read_record(_UNWANTED, label(_UNWANTED, user))
    if declined and not record:
        await store.write_record(None, Record(_UNWANTED, label(_UNWANTED, user), user=user))
    elif record and not declined:
        await store.delete_record(record)


async def _where_they_are(runtime: Runtime, user: str) -> Conversation:
    for channel in runtime.channels.values():
        conversation = await channel.conversation_for(user)
        if conversation:
            return conversation
    newest = await runtime.store.labelled(label("user", user), None, CONVERSATIONS_COMPARED)
    live = [each for each in newest if not (runtime.conversations.is_over(each) or each.retention.importing)]
    if live:
        return max(live, key=lambda each: each.updated_at)
    if User(user).guest:
        raise ThreadkeepError("not_found", "This guest has no conversation, so there is nowhere to reach them.")
    return await runtime.starter.begin(user)
