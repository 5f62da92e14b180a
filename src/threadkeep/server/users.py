"""The routes of identity: tokens, and a user's own data."""

import secrets
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from threadkeep.conversation import GUEST_PREFIX
from threadkeep.conversations.transcript import checked_name
from threadkeep.desk import privacy
from threadkeep.errors import ThreadkeepError
from threadkeep.server import limits, shapes
from threadkeep.server.access import Anyone, TheGate, TheRuntime, bearer
from threadkeep.server.tokens import GUEST_LIFETIME, OWNER_LIFETIME

router = APIRouter(prefix="/v1")


@router.post("/tokens")
async def issue_token(request: Request, gate: TheGate, body: shapes.NewToken | None = None) -> shapes.Token:
    """Get a token for a new anonymous visitor or, with the owner's key, for `user_id`."""
    owner = await gate.is_owner(request)
    if body and body.user_id is not None:
        if not owner:
            raise ThreadkeepError("forbidden" if await gate.user(request) else "unauthorized")
        user = checked_name("user id", body.user_id)
        return shapes.Token(token=await gate.tokens.issue("user", user, timedelta(seconds=body.expires_in)))
    if not owner:
        if not gate.runtime.settings.guests:
            raise ThreadkeepError("forbidden", "Please sign in to chat.")
        await limits.count_visitor(gate.runtime, request)
    return shapes.Token(token=await gate.tokens.issue("user", GUEST_PREFIX + secrets.token_hex(12), GUEST_LIFETIME))


@router.post("/owner-tokens")
async def sign_in(request: Request, gate: TheGate) -> shapes.Token:
    """Trade the owner's key, or a sign-in link's code, for a token that acts as the key for 12 hours."""
    await limits.count_visitor(gate.runtime, request)
    if not (gate.is_api_key(bearer(request)) or await gate.tokens.spend(bearer(request))):
        raise ThreadkeepError("unauthorized", "That key is wrong, or that link is used up or has expired.")
    return shapes.Token(token=await gate.tokens.issue("owner", "owner", OWNER_LIFETIME))


async def _subject(user_id: str, caller: Anyone) -> str:
    if caller.user not in (None, user_id):
        raise ThreadkeepError("not_found", "There is no such user.")
    return user_id


Subject = Annotated[str, Depends(_subject)]


@router.get("/users/{user_id:path}")
async def export_user(user: Subject, runtime: TheRuntime) -> dict[str, Any]:
    """Export all that is held about a user."""
    return await privacy.export_user(runtime, user)


@router.delete("/users/{user_id:path}")
async def erase_user(user: Subject, runtime: TheRuntime) -> shapes.Erased:
    """Erase all that is held about a user."""
    return shapes.Erased(erased=await privacy.erase_user(runtime, user))
