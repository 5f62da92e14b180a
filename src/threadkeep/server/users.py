"""The routes of identity: tokens, and a user's own data."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from threadkeep.conversations.attributes import checked
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.conversation import User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.server import shapes
from threadkeep.server.access import Owner, TheGate, TheLimits, TheRuntime, TheUser, UserOrOwner, bearer
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

router = APIRouter(prefix="/v1")


@router.post("/tokens")
async def issue_token(
    request: Request, gate: TheGate, runtime: TheRuntime, limits: TheLimits, body: shapes.NewToken | None = None
) -> shapes.Token:
    """Get a token for a new anonymous visitor or, with the owner's key, for `user_id`."""
    owner = await gate.is_owner(request)
    if body and body.user_id is not None:
        if not owner:
            raise ThreadkeepError("forbidden" if await gate.user(request) else "unauthorized")
        user = User(checked_name("user id", str(body.user_id)), checked(body.attributes))
        return shapes.Token(token=await gate.tokens.for_user(user, timedelta(seconds=body.expires_in)))
    if body and body.attributes:
        raise ThreadkeepError("invalid_request", "attributes need a user_id, and the owner's key.")
    if not owner:
        if not runtime.settings.guests:
            raise ThreadkeepError("forbidden", "Please sign in to chat.")
        await limits.count_visitor(request)
    return shapes.Token(token=await gate.tokens.for_guest())


@router.delete("/tokens", status_code=204)
async def end_tokens(_: Owner, gate: TheGate, user_id: str) -> None:
    """End all the tokens that a user has been given so far, and their open streams."""
    await gate.tokens.end(checked_name("user id", user_id))


@router.get("/me")
async def read_caller(user: TheUser) -> shapes.Me:
    """Learn whom the server takes you for."""
    return shapes.Me(user=user, guest=User(user).guest)


async def _account(user: TheUser) -> str:
    if User(user).guest:
        raise ThreadkeepError("forbidden", "Only a signed-in user can take over a guest's conversations.")
    return user


Account = Annotated[str, Depends(_account)]


@router.post("/me/merge/preview")
async def preview_merge(_: Account, body: shapes.Guest, gate: TheGate, runtime: TheRuntime) -> shapes.GuestChats:
    """Learn what a merge would move, in order to ask the user whether it is theirs. It changes nothing."""
    guest = await gate.tokens.user(body.guest_token)
    if not (guest and guest.guest):
        return shapes.GuestChats(conversations=0, updated_at=None)
    times = [each.updated_at async for each in each_conversation(runtime.store, label("user", guest.id))]
    return shapes.GuestChats(conversations=len(times), updated_at=max(times, default=None))


@router.post("/me/merge")
async def merge_guest(user: Account, body: shapes.Guest, gate: TheGate, runtime: TheRuntime) -> shapes.Moved:
    """Move a guest's conversations to your account, without their email address, and end the guest's token.

    It is safe to repeat.
    """
    guest = await gate.tokens.end_guest(body.guest_token, user)
    return shapes.Moved(moved=await runtime.customer.move_conversations(guest, user) if guest else 0)


@router.post("/owner-tokens")
async def sign_in(request: Request, gate: TheGate, limits: TheLimits) -> shapes.Token:
    """Trade the owner's key, or a sign-in link's code, for a token that acts as the key for 12 hours."""
    await limits.count_visitor(request)
    if not (gate.is_api_key(bearer(request)) or await gate.tokens.spend(bearer(request))):
        raise ThreadkeepError("unauthorized", "That key is wrong, or that link is used up or has expired.")
    return shapes.Token(token=await gate.accounts.sign_in_with_key())


async def _subject(user_id: str, caller: UserOrOwner) -> str:
    if caller.user not in (None, user_id):
        raise ThreadkeepError("not_found", "There is no such user.")
    return user_id


Subject = Annotated[str, Depends(_subject)]


@router.get("/users/{user_id:path}")
async def export_user(user: Subject, caller: UserOrOwner, runtime: TheRuntime) -> dict[str, Any]:
    """Export all that is held about a user."""
    return await runtime.privacy.export_user(user, for_owner=caller.user is None)


@router.delete("/users/{user_id:path}")
async def erase_user(user: Subject, runtime: TheRuntime) -> shapes.Erased:
    """Erase all that is held about a user."""
    return shapes.Erased(erased=await runtime.privacy.erase_user(user))
