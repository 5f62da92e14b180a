"""The routes that Chatwoot delivers to."""

import hmac
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request
from pydantic import TypeAdapter, ValidationError

from threadkeep.channels.chatwoot.events import is_signed
from threadkeep.channels.chatwoot.inbound import Inbound
from threadkeep.chatbot import runtime_of
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server.access import Gate
from threadkeep.server.limits import Limits

_EVENT = TypeAdapter(dict[str, Any])

router = APIRouter(prefix="/v1/chatwoot")


@router.post("")
async def take_from_chatwoot(
    request: Request,
    x_chatwoot_timestamp: Annotated[str, Header()] = "",
    x_chatwoot_signature: Annotated[str, Header()] = "",
) -> dict[str, Any]:
    """Take a signed event from Chatwoot. The reply is posted there afterwards."""
    if not is_signed(_secret(request), x_chatwoot_timestamp, x_chatwoot_signature, await request.body()):
        raise ThreadkeepError("unauthorized", "The signature is missing, wrong, or more than five minutes old.")
    return await _take(request)


@router.post("/{secret}")
async def take_unsigned_from_chatwoot(request: Request, secret: str) -> dict[str, Any]:
    """Take an event from a Chatwoot that is too old to sign it."""
    if not hmac.compare_digest(secret.encode(), _secret(request).encode()):
        raise ThreadkeepError("unauthorized", "That is not the secret.")
    return await _take(request)


def _secret(request: Request) -> str:
    gate: Gate = request.app.state.gate
    if not (secret := runtime_of(gate.bot).settings.chatwoot_secret):
        raise ThreadkeepError("unauthorized", "This bot is not set up for Chatwoot.")
    return secret.get_secret_value()


async def _take(request: Request) -> dict[str, Any]:
    gate: Gate = request.app.state.gate
    try:
        await gate.bot.open()
        runtime = runtime_of(gate.bot)
        inbound = Inbound(runtime, Limits(runtime.store, runtime.settings, runtime.say).count_message)
        await inbound.take(_EVENT.validate_json(await request.body()))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "The body"
        raise ThreadkeepError("invalid_request", f"{where}: {first['msg']}") from None
    except ThreadkeepError as error:
        if error.retryable:
            error.status = 500  # Chatwoot delivers again after a 500, and never after a 503.
        raise
    return {}
