"""Who is calling, and what they may reach."""

import contextlib
import hmac
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote
from uuid import UUID

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from threadkeep.chatbot import Bot, runtime_of
from threadkeep.conversation import Conversation
from threadkeep.conversations.transcript import checked_name
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.server.tokens import Tokens

UserId = str | int | UUID
Authenticate = Callable[[Request], UserId | Awaitable[UserId | None] | None]


@dataclass(frozen=True)
class Caller:
    """`user` is None when the owner calls for nobody in particular, and may then reach any conversation."""

    user: str | None
    owner: bool = False


class Gate:
    def __init__(self, bot: Bot, authenticate: Authenticate | None) -> None:
        self.bot, self.runtime = bot, runtime_of(bot)
        self.tokens = Tokens(self.runtime.store, self.runtime.settings)
        self.authenticate = authenticate

    def is_api_key(self, token: str) -> bool:
        key = self.runtime.settings.api_key
        return key is not None and hmac.compare_digest(token.encode(), key.get_secret_value().encode())

    async def is_owner(self, request: Request) -> bool:
        await self.bot.open()
        token = bearer(request)
        return bool(token) and (self.is_api_key(token) or await self.tokens.is_owners(token))

    async def user(self, request: Request) -> str | None:
        answer = self.authenticate(request) if self.authenticate else None
        signed_in: object = await answer if inspect.isawaitable(answer) else answer
        if signed_in and (signed_in is True or not isinstance(signed_in, UserId)):
            raise TypeError(f"authenticate must return the user's id or None, not a {type(signed_in).__name__}")
        if signed_in:
            return str(signed_in)
        return await self.tokens.user(token) if (token := bearer(request)) else None

    async def confirm(self, request: Request, caller: Caller) -> None:
        """Raise unless a request that has been open for a while would still be let in as this caller."""
        if not (await self.is_owner(request) if caller.owner else await self.user(request) == caller.user):
            raise ThreadkeepError("unauthorized")


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _gate(request: Request) -> Gate:
    gate: Gate = request.app.state.gate
    await gate.bot.open()  # An app that is mounted in another is never told that the server has started.
    return gate


TheGate = Annotated[Gate, Depends(_gate)]


async def _runtime(gate: TheGate) -> Runtime:
    return gate.runtime


async def _caller(
    request: Request,
    gate: TheGate,
    _: Annotated[object, Depends(HTTPBearer(auto_error=False))],
    threadkeep_user: Annotated[str | None, Header(description="With the owner's key: the user to act for.")] = None,
    threadkeep_expected_user: Annotated[
        str | None, Header(description="A user's id, percent-encoded. Anyone else's sign-in is then refused.")
    ] = None,
) -> Caller:
    if await gate.is_owner(request):
        if threadkeep_user is None:
            return Caller(None, owner=True)
        with contextlib.suppress(UnicodeDecodeError):  # Some clients send a header as UTF-8, and others as Latin-1.
            threadkeep_user = threadkeep_user.encode("latin-1").decode()
        return Caller(checked_name("user id", threadkeep_user), owner=True)
    if not (user := await gate.user(request)):
        raise ThreadkeepError("unauthorized")
    if threadkeep_expected_user is not None and unquote(threadkeep_expected_user) != user:
        raise ThreadkeepError("unauthorized", "Someone else is signed in now.")
    return Caller(user)


TheRuntime = Annotated[Runtime, Depends(_runtime)]
Anyone = Annotated[Caller, Depends(_caller)]


async def _owner(caller: Anyone) -> Caller:
    if not caller.owner:
        raise ThreadkeepError("forbidden")
    return caller


async def _user(caller: Anyone) -> str:
    if caller.user is None:
        raise ThreadkeepError("invalid_request", "Name the user in a Threadkeep-User header.")
    return caller.user


async def _conversation(id: str, caller: Anyone, runtime: TheRuntime) -> Conversation:
    return await runtime.conversations.read(caller.user, id)


Owner = Annotated[Caller, Depends(_owner)]
TheUser = Annotated[str, Depends(_user)]
Theirs = Annotated[Conversation, Depends(_conversation)]


async def _conversation_for_owner(conversation: Theirs, _: Owner) -> Conversation:
    """In this order, so that someone else's conversation is a 404 on every route."""
    return conversation


Owned = Annotated[Conversation, Depends(_conversation_for_owner)]
