"""A store belongs to the first bot that opens it, so that no bot gets another's users or team."""

import json

from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import OWNER


async def owner_of(store: Store) -> str | None:
    """The id of the bot that the store belongs to, if any has opened it."""
    record = await store.read_record(OWNER, "")
    return record.value["id"] if record else None


async def take(store: Store, bot: str) -> bool:
    """Make the store this bot's, unless it is another's. Returns whether it is now this bot's."""
    while await owner_of(store) is None:
        await store.write_record(None, Record(OWNER, "", {"id": bot}))
    return await owner_of(store) == bot


async def claim(store: Store, bot: str) -> None:
    """Like `take`, and refuses a store that is another bot's."""
    if not await take(store, bot):
        await check_owner(store, bot)


async def check_owner(store: Store, bot: str) -> None:
    owner = await owner_of(store)
    if owner not in (None, bot):
        raise not_its_store(store.files[0].name if store.files else "THREADKEEP_STORE", owner, bot)


def not_its_store(store: str, owner: str, bot: str) -> ThreadkeepError:
    owner, bot = (json.dumps(each, ensure_ascii=False) for each in (owner, bot))
    return ThreadkeepError(
        "invalid_setup",
        f"{store} belongs to the bot {owner}, and this is {bot}. Give this bot a store of its own in THREADKEEP_STORE "
        f"or, if you have renamed it, keep this one by writing id = {owner} at the top of its bot.toml.",
    )
