"""The team's accounts, and the sessions of whoever is signed in to the console."""

import asyncio
import hashlib
import secrets
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from threadkeep.core.cleaning import normalized
from threadkeep.core.conversation import now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.stores.protocol import Record, Store

Role = Literal["owner", "editor", "operator"]
Expectation = Literal["new", "member"]

SESSION_LIFETIME = timedelta(hours=12)
INVITATION_LIFETIME = timedelta(days=7)
PASSWORD_CHARACTERS = range(10, 1001)
MAX_NAME_CHARACTERS = 60
_TOKEN_PREFIX = "tks_"
_HASHER = PasswordHasher()


@dataclass(frozen=True)
class Session:
    """`name` is None for one that was begun with the owner's key."""

    id: str
    role: Role
    name: str | None


@dataclass(frozen=True)
class Member:
    name: str
    role: Role
    has_password: bool
    invited_until: datetime | None


class Accounts:
    """Invites the team's members, and signs them in and out.

    A removed account and an ended session are emptied and not deleted, so that no import of a backup revives them.
    A session holds for as long as its account has the `stamp` that it began with.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._hashing = asyncio.Semaphore(2)
        """Each hash takes 64 MB."""

    async def members(self) -> list[Member]:
        found = [_member(record) async for record in self._store.records("account") if record.value]
        return sorted(found, key=lambda member: member.name.casefold())

    async def exists(self, name: str) -> bool:
        account = await self._account(name)
        return bool(account and account.value)

    async def password_id(self, name: str) -> str:
        """Names the account's present password. Wrong guesses count against that, so a new one starts afresh."""
        account = await self._account(name)
        return f"{folded(name)} {account.value.get('stamp', '') if account else ''}"

    async def invite(self, name: str, role: Role | None, expect: Expectation | None) -> tuple[Member, str]:
        """Give an invitation's code. Someone who has an account sets a new password with it, and keeps their role."""
        name = " ".join(normalized(name).split())
        code = secrets.token_urlsafe(24)
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable() and any(map(str.isalnum, name))):
            raise ThreadkeepError("invalid_request", f"A name must be 1 to {MAX_NAME_CHARACTERS} printable characters.")
        invitation = {"invitation": _digest(code), "invited_until": (now() + INVITATION_LIFETIME).isoformat()}
        while True:
            before = await self._account(name)
            held = before.value if before else {}
            if expect == "member" and not held:
                raise ThreadkeepError("not_found", f"{name} is no longer on the team.")
            if expect == "new" and held:
                advice = "Add an initial, or give them a new link from the list."
                raise ThreadkeepError("conflict", f"Someone on the team has that name. {advice}")
            value = {"name": name, **held, "role": role or held.get("role", "operator"), **invitation}
            stored = await self._store.write_record(before, Record("account", folded(name), value))
            if stored:
                return _member(stored), code

    async def remove(self, name: str) -> Member:
        while (account := await self._account(name)) and account.value:
            if await self._store.write_record(account, replace(account, value={})):
                return _member(account)
        raise ThreadkeepError("not_found", "Nobody on the team has that name.")

    async def accept(self, name: str, code: str, password: str) -> str | None:
        """Spend an invitation on a password, and give a session's token."""
        account = await self._account(name)
        if not (account and secrets.compare_digest(account.value.get("invitation", ""), _digest(code))):
            return None
        return await self._with_password(account, password) if _member(account).invited_until else None

    async def sign_in(self, name: str, password: str) -> str | None:
        account = await self._matching(name, password)
        return await self._begin(account) if account else None

    async def change_password(self, name: str, old: str, new: str) -> str | None:
        """It ends all the account's sessions, and gives a new one's token."""
        account = await self._matching(name, old)
        return await self._with_password(account, new) if account else None

    async def sign_in_with_key(self) -> str:
        return await self._begin(None)

    async def session(self, token: str) -> Session | None:
        return await self.session_by_id(self._id(token)) if token.startswith(_TOKEN_PREFIX) else None

    async def session_by_id(self, id: str) -> Session | None:
        found = await self._store.read_record("session", id)
        if not (found and found.value):
            return None
        if not found.value["account"]:
            return Session(found.name, "owner", None)
        account = await self._account(found.value["account"])
        if not account or account.value.get("stamp") != found.value["stamp"]:
            return None
        return Session(found.name, account.value["role"], account.value["name"])

    async def sign_out(self, session: Session) -> None:
        while (found := await self._store.read_record("session", session.id)) and found.value:
            await self._store.write_record(found, replace(found, value={}))

    async def _account(self, name: str) -> Record | None:
        return await self._store.read_record("account", folded(name))

    async def _matching(self, name: str, password: str) -> Record | None:
        account = await self._account(name)
        async with self._hashing:
            matches = await asyncio.to_thread(_matches, account.value.get("password") if account else None, password)
        return account if matches else None

    async def _with_password(self, account: Record, password: str) -> str | None:
        if len(password) not in PASSWORD_CHARACTERS:
            least = PASSWORD_CHARACTERS[0]
            most = PASSWORD_CHARACTERS[-1]
            raise ThreadkeepError("invalid_request", f"A password must have {least} to {most:,} characters.")
        async with self._hashing:
            hashed = await asyncio.to_thread(_HASHER.hash, _bytes(password))
        value = {name: account.value[name] for name in ("name", "role")}
        value |= {"password": hashed, "stamp": secrets.token_hex(8)}
        stored = await self._store.write_record(account, replace(account, value=value))
        return await self._begin(stored) if stored else None

    async def _begin(self, account: Record | None) -> str:
        token = _TOKEN_PREFIX + secrets.token_urlsafe(32)
        value = {"account": account and account.name, "stamp": account and account.value["stamp"]}
        await self._store.write_record(None, Record("session", self._id(token), value, None, now() + SESSION_LIFETIME))
        return token

    def _id(self, token: str) -> str:
        """The store holds no token, and changing the owner's key signs everyone out."""
        return _digest(f"{token}\n{self._key}")


def folded(name: str) -> str:
    return " ".join(normalized(name).casefold().split())


def _member(account: Record) -> Member:
    value = account.value
    until = datetime.fromisoformat(value["invited_until"]) if "invited_until" in value else None
    return Member(value["name"], value["role"], "password" in value, until if until and until > now() else None)


def _matches(hashed: str | None, password: str) -> bool:
    """Whether the password is right. It takes as long for a name that has no account."""
    try:
        return _HASHER.verify(hashed or _decoy(), _bytes(password))
    except VerifyMismatchError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes(32))


def _bytes(text: str) -> bytes:
    return normalized(text).encode(errors="surrogatepass")


def _digest(secret: str) -> str:
    return hashlib.sha256(_bytes(secret)).hexdigest()
