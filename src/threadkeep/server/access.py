"""Who is calling, and what they may reach."""

import contextlib
import hmac
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from threadkeep.chatbot import Bot, runtime_of
from threadkeep.conversation import Conversation
from threadkeep.conversations.transcript import checked_name
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.server.tokens import Tokens

Authenticate = Callable[[Request], str | Awaitable[str | None] | None]


@dataclass(frozen=True)
class Caller:
    """`user` is None when the owner calls for nobody in particular, and may then reach any conversation."""

    user: str | None
    owner: bool = False


class Gate:
    def __init__(self, bot: Bot, authenticate: Authenticate | None) -> None:
        self.bot, self.runtime = bot, runtime_of(bot)
        self.tokens = Tokens(self.runtime)
        self._authenticate = authenticate

    def is_api_key(self, token: str) -> bool:
        key = self.runtime.settings.api_key
        return key is not None and hmac.compare_digest(token.encode(), key.get_secret_value().encode())

    async def is_owner(self, request: Request) -> bool:
        await self.bot.open()
        token = bearer(request)
        return bool(token) and (self.is_api_key(token) or bool(await self.tokens.subject("owner", token)))

    async def user(self, request: Request) -> str | None:
        signed_in = self._authenticate(request) if self._authenticate else None
        if user := await signed_in if inspect.isawaitable(signed_in) else signed_in:
            return user
        token = bearer(request)
        return await self.tokens.subject("user", token) or await self.tokens.provider_subject(token) if token else None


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
) -> Caller:
    if await gate.is_owner(request):
        if threadkeep_user is None:
            return Caller(None, owner=True)
        with contextlib.suppress(UnicodeDecodeError):  # Some clients send a header as UTF-8, and others as Latin-1.
            threadkeep_user = threadkeep_user.encode("latin-1").decode()
        return Caller(checked_name("user id", threadkeep_user), owner=True)
    if user := await gate.user(request):
        return Caller(user)
    raise ThreadkeepError("unauthorized")


TheRuntime = Annotated[Runtime, Depends(_runtime)]
Anyone = Annotated[Caller, Depends(_caller)]


async def _owner(caller: Anyone) -> Caller:
    if not caller.owner:
        raise ThreadkeepError("forbidden")
    return caller


async def _conversation(id: str, caller: Anyone, runtime: TheRuntime) -> Conversation:
    return await runtime.conversations.read(caller.user, id)


Owner = Annotated[Caller, Depends(_owner)]
Theirs = Annotated[Conversation, Depends(_conversation)]


async def _conversation_for_owner(conversation: Theirs, _: Owner) -> Conversation:
    """In this order, so that someone else's conversation is a 404 on every route."""
    return conversation


Owned = Annotated[Conversation, Depends(_conversation_for_owner)]
