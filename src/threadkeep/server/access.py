"""Who is calling, and what they may reach."""

import contextlib
import hmac
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated
from urllib.parse import unquote
from uuid import UUID

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from threadkeep.chatbot import Bot, runtime_of
from threadkeep.console.attendance import Attendance
from threadkeep.conversations.attributes import Values, checked
from threadkeep.conversations.spend import network_of
from threadkeep.conversations.team import Expected, Operator
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.conversation import Conversation, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.runtime import Runtime
from threadkeep.server import shapes
from threadkeep.server.accounts import Accounts, Session
from threadkeep.server.limits import Limits, address_of
from threadkeep.server.origins import origin_of
from threadkeep.server.tokens import Tokens
from threadkeep.stores.protocol import Store

SignedIn = str | int | UUID | User
Authenticate = Callable[[Request], SignedIn | Awaitable[SignedIn | None] | None]


@dataclass(frozen=True)
class Caller:
    """Who is calling. `user` is None for one of the team who acts for nobody, and may reach any conversation."""

    user: str | None
    owner: bool = False
    session: Session | None = None
    attributes: Values | None = field(default=None, repr=False)
    """Those of the user's own sign-in. None when someone else acts for them."""
    network: str = ""
    """Stands for the address of an anonymous web visitor, who is held to the guests' spend caps."""

    @property
    def on_team(self) -> bool:
        return self.owner or self.session is not None

    @property
    def limited_user(self) -> str | None:
        """The user whose actions count toward a limit. The owner's never do."""
        return None if self.owner else self.user

    @property
    def name(self) -> str | None:
        """Their account's, if they have one."""
        return self.session.name if self.session else None


class Gate:
    """Works out who is calling."""

    def __init__(self, bot: Bot, store: Store, settings: Settings, authenticate: Authenticate | None) -> None:
        self.bot = bot
        self.authenticate = authenticate
        self.tokens = Tokens(store, settings)
        self.accounts = Accounts(store, settings)
        self._origins = settings.origins
        self._key = settings.api_key

    def is_api_key(self, token: str) -> bool:
        key = self._key
        return bool(token) and key is not None and hmac.compare_digest(token.encode(), key.get_secret_value().encode())

    async def member(self, request: Request) -> Caller | None:
        """The owner or the operator who is calling, if one is."""
        await self.bot.open()
        token = bearer(request)
        if token and self.is_api_key(token):
            return Caller(None, owner=True)
        session = await self.accounts.session(token)
        return Caller(None, session.role == "owner", session) if session else None

    async def is_owner(self, request: Request) -> bool:
        member = await self.member(request)
        return member is not None and member.owner

    async def user(self, request: Request) -> User | None:
        answer = self.authenticate(request) if self.authenticate and not self._may_be_forged(request) else None
        signed_in: object = await answer if inspect.isawaitable(answer) else answer
        if signed_in and (signed_in is True or not isinstance(signed_in, SignedIn)):
            raise TypeError(f"authenticate must return a user's id, a User or None, not a {type(signed_in).__name__}")
        if isinstance(signed_in, User):
            try:
                return User(checked_name("user id", str(signed_in.id)), checked(signed_in.attributes))
            except ThreadkeepError as error:
                raise TypeError(f"authenticate returned a User that cannot be used. {error.message}") from None
        if signed_in:
            return User(str(signed_in))
        token = bearer(request)
        return await self.tokens.user(token) if token else None

    async def confirm(self, request: Request, caller: Caller) -> None:
        """Raise unless a request that has been open for a while would still be let in as this caller."""
        if not (await self.member(request) if caller.on_team else await self.user(request) == User(caller.user or "")):
            raise ThreadkeepError("unauthorized")

    def _may_be_forged(self, request: Request) -> bool:
        """Whether a page of a site that is not listed has made the browser send a write, with the user's cookies."""
        headers = request.headers
        if request.method == "GET" or "cookie" not in headers or headers.get("sec-fetch-site") != "cross-site":
            return False
        return headers.get("origin", "") not in map(origin_of, self._origins)


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _gate(request: Request) -> Gate:
    gate: Gate = request.app.state.gate
    await gate.bot.open()  # An app that is mounted in another is never told that the server has started.
    return gate


TheGate = Annotated[Gate, Depends(_gate)]


async def _runtime(gate: TheGate) -> Runtime:
    return runtime_of(gate.bot)


async def _any_caller(
    request: Request,
    gate: TheGate,
    _: Annotated[object, Depends(HTTPBearer(auto_error=False))],
    threadkeep_user: Annotated[str | None, Header(description="With the owner's key: the user to act for.")] = None,
    threadkeep_expected_user: Annotated[
        str | None, Header(description="A user's id, percent-encoded. Anyone else's sign-in is then refused.")
    ] = None,
) -> Caller:
    member = await gate.member(request)
    if member:
        if threadkeep_user is None or not member.owner:
            return member
        with contextlib.suppress(UnicodeDecodeError):  # Some clients send a header as UTF-8, and others as Latin-1.
            threadkeep_user = threadkeep_user.encode("latin-1").decode()
        return replace(member, user=checked_name("user id", threadkeep_user))
    user = await gate.user(request)
    if not user:
        raise ThreadkeepError("unauthorized")
    if threadkeep_expected_user is not None and unquote(threadkeep_expected_user) != user.id:
        raise ThreadkeepError("unauthorized", "Someone else is signed in now.")
    return Caller(user.id, attributes=user.attributes, network=network_of(address_of(request)) if user.guest else "")


TheRuntime = Annotated[Runtime, Depends(_runtime)]
AnyCaller = Annotated[Caller, Depends(_any_caller)]


async def _limits(runtime: TheRuntime) -> Limits:
    return Limits(runtime.store, runtime.settings, runtime.say)


async def _viewer(caller: AnyCaller, runtime: TheRuntime) -> shapes.Viewer:
    """A backend that acts for a user gets what the user would, since it may pass that on."""
    return partial(shapes.Conversation.of, runtime.config, for_team=caller.user is None)


TheLimits = Annotated[Limits, Depends(_limits)]
TheViewer = Annotated[shapes.Viewer, Depends(_viewer)]


async def _user_or_owner(caller: AnyCaller) -> Caller:
    """A route is closed to operators unless it asks for them."""
    if caller.on_team and not caller.owner:
        raise ThreadkeepError("forbidden")
    return caller


async def _team(caller: AnyCaller) -> Caller:
    if not caller.on_team:
        raise ThreadkeepError("forbidden", "Only the owner and operators may do this.")
    return caller


UserOrOwner = Annotated[Caller, Depends(_user_or_owner)]
Team = Annotated[Caller, Depends(_team)]


async def _owner(caller: UserOrOwner) -> Caller:
    if not caller.owner:
        raise ThreadkeepError("forbidden")
    return caller


async def _editor(caller: AnyCaller) -> Caller:
    if not (caller.owner or (caller.session and caller.session.role == "editor")):
        raise ThreadkeepError("forbidden", "Only an owner or an editor may do this.")
    return caller


async def _user(caller: UserOrOwner) -> str:
    if caller.user is None:
        raise ThreadkeepError("invalid_request", "Name the user in a Threadkeep-User header.")
    return caller.user


async def _conversation(id: str, caller: UserOrOwner, runtime: TheRuntime) -> Conversation:
    return await runtime.conversations.read(caller.user, id)


async def _conversation_for_any_caller(id: str, caller: AnyCaller, runtime: TheRuntime) -> Conversation:
    return await _conversation(id, caller, runtime)


ConversationForAnyCaller = Annotated[Conversation, Depends(_conversation_for_any_caller)]
Owner = Annotated[Caller, Depends(_owner)]
Editor = Annotated[Caller, Depends(_editor)]
TheUser = Annotated[str, Depends(_user)]
ConversationForUser = Annotated[Conversation, Depends(_conversation)]


async def _conversation_for_owner(conversation: ConversationForUser, _: Owner) -> Conversation:
    """In this order, so that someone else's conversation is a 404 on every route."""
    return conversation


async def _conversation_for_team(conversation: ConversationForAnyCaller, _: Team) -> Conversation:
    return conversation


async def _id_for_team(id: str, caller: AnyCaller, runtime: TheRuntime) -> str:
    """The id of a conversation that may have been deleted, or of a change, which begins with its conversation's."""
    if not caller.on_team:  # Someone else's is a 404 on every route.
        await runtime.conversations.read(caller.user, id.partition("-")[0])
    await _team(caller)
    return id


IdForTeam = Annotated[str, Depends(_id_for_team)]
ConversationForOwner = Annotated[Conversation, Depends(_conversation_for_owner)]
ConversationForTeam = Annotated[Conversation, Depends(_conversation_for_team)]


@dataclass(frozen=True)
class Signer:
    """Gives the name under which one of the team acts."""

    caller: Caller
    accounts: Accounts
    attendance: Attendance

    async def name(self, given: str | None) -> str:
        """Their account's name. The owner's key may give any that is nobody's account."""
        if self.caller.name:
            return self.caller.name
        name = Operator.named(given).name
        if await self.accounts.exists(name):
            message = f"“{name}” is the name of an account. Sign in to it, or act under another name."
            raise ThreadkeepError("conflict", message)
        return name

    async def operator(self, given: str | None, expects: Expected | None) -> Operator:
        """The same, noting if they are at the console. A program that has traded the key for a token is not."""
        name = await self.name(given)
        if not (self.caller.session and (self.caller.name or expects)):
            return Operator(name, expects)
        await self.attendance.attend(self.caller.session.id, name)
        return Operator(name, expects, in_console=True)


async def _signer(caller: AnyCaller, gate: TheGate, runtime: TheRuntime) -> Signer:
    return Signer(caller, gate.accounts, runtime.attendance)


TheSigner = Annotated[Signer, Depends(_signer)]
