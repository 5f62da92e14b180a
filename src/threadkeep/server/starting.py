"""Starting a conversation over HTTP: once for each idempotency key, and with what the browser says of itself."""

import contextlib
from collections.abc import Awaitable, Callable
from datetime import timedelta

import httpx2

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.privacy import Privacy
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.conversation import Conversation, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Record
from threadkeep.stores.records import label

KEY_LIFETIME = timedelta(days=1)
MAX_PAGE_CHARACTERS = 2000
_STARTED = "started"


async def once(
    conversations: Conversations,
    privacy: Privacy,
    user: str,
    key: str,
    request: str,
    begin: Callable[[], Awaitable[Conversation]],
) -> Conversation:
    """The conversation that this key has begun, or else a new one. Of two that race, the later is erased."""
    name, digest = label(_STARTED, f"{user}\n{checked_name('idempotency key', key)}"), label("request", request)
    while True:
        if earlier := await conversations.store.read_record(_STARTED, name):
            if earlier.value["request"] != digest:
                raise ThreadkeepError("conflict", "This idempotency key was already used for another conversation.")
            if found := await conversations.find(user, earlier.value["id"]):
                return found
        begun = await begin()
        record = Record(_STARTED, name, {"id": begun.id, "request": digest}, user, now() + KEY_LIFETIME)
        if await conversations.store.write_record(earlier, record):
            return begun
        await privacy.erase(begun)


def own_page(page: str | None, sites: list[str]) -> str | None:
    """The page's address, if it is on one of these sites. An email in the owner's name must link to no other."""
    if not page or len(page) > MAX_PAGE_CHARACTERS or not page.isprintable() or " " in page:
        return None
    return page.partition("#")[0] if (origin := origin_of(page)) and origin in map(origin_of, sites) else None


def origin_of(address: str) -> str | None:
    """As a browser sends it: in lower case and ASCII, without a path or the scheme's usual port."""
    with contextlib.suppress(httpx2.InvalidURL):
        if (url := httpx2.URL(address)).host and not url.userinfo and "*" not in url.host:
            return f"{url.scheme}://{url.netloc.decode()}"
    return None
