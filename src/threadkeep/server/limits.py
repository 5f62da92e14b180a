"""Rates, counted in the store so that all workers share them."""

import ipaddress
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from threadkeep.core.conversation import Conversation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Rate
from threadkeep.runtime import Runtime
from threadkeep.server.access import Caller
from threadkeep.stores.records import label

ACTIONS = Rate(60, 60)
GUESSES = Rate(10, 900)
"""Of one person's password from one address. A stranger who uses them up does not lock that person out."""
GUESSES_BY_ADDRESS, GUESSES_BY_NAME = Rate(50, 900), Rate(100, 3600)


async def count_message(runtime: Runtime, conversation: Conversation) -> None:
    await _count(
        runtime, label("messages", conversation.user), runtime.settings.rate_limit, conversation.customer.language
    )


async def count_action(runtime: Runtime, caller: Caller) -> None:
    """Anything else that a user can make us write: a new conversation, a status, feedback."""
    if caller.user and not caller.owner and runtime.settings.rate_limit:
        await _count(runtime, label("actions", caller.user), ACTIONS)


async def count_visitor(runtime: Runtime, request: Request) -> None:
    await _count(runtime, label("visitors", _address(request)), runtime.settings.visitor_limit)


@asynccontextmanager
async def guess(runtime: Runtime, request: Request, name: str) -> AsyncIterator[None]:
    """Counted before the password is checked, so that many at once gain nothing, and taken back if it was right."""
    address = _address(request)
    rates = {
        label("guesses", f"{address} {name}"): GUESSES,
        label("guesses_by_address", address): GUESSES_BY_ADDRESS,
        label("guesses_by_name", name): GUESSES_BY_NAME,
    }
    for counter, rate in rates.items():
        if (count := await runtime.store.count(counter, 1, rate.seconds)).total > rate.limit:
            message = f"There have been too many wrong tries. Try again in {math.ceil(count.seconds_left / 60)} min."
            raise ThreadkeepError("rate_limited", message, retry_after=count.seconds_left)
    yield
    for counter, rate in rates.items():
        await runtime.store.count(counter, -1, rate.seconds)


async def _count(runtime: Runtime, name: str, rate: Rate | None, language: str | None = None) -> None:
    if rate and (count := await runtime.store.count(name, 1, rate.seconds)).total > rate.limit:
        message = runtime.say.speaking(language)("error_rate_limited")
        raise ThreadkeepError("rate_limited", message, retry_after=count.seconds_left)


def _address(request: Request) -> str:
    """An IPv6 visitor owns a whole /64, so that is what counts as one address."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
