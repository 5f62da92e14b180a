"""Issuing, checking and ending signed tokens."""

import contextlib
import hashlib
import secrets
import time
from datetime import timedelta
from typing import Literal

import jwt

from threadkeep.conversations.attributes import seal, unseal
from threadkeep.core.conversation import GUEST_PREFIX, User, now
from threadkeep.core.settings import Settings
from threadkeep.server.provider_tokens import Claims, ProviderTokens
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.records import label, put
from threadkeep.stores.transfer import imported_secrets

Kind = Literal["user", "sign-in"]

LONGEST_LIFETIME = timedelta(days=400)
SIGN_IN_LIFETIME = timedelta(hours=1)
_ISSUER = "threadkeep"
_ENDED = "ended_tokens"


class Tokens:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._provider = ProviderTokens(settings)
        self._secret = ""

    async def for_guest(self) -> str:
        return await self._issue("user", GUEST_PREFIX + secrets.token_hex(12), LONGEST_LIFETIME)

    async def for_user(self, user: User, lifetime: timedelta) -> str:
        """Issue a token for a signed-in user.

        It records when the user's tokens were last ended, so checking it compares no two workers' clocks.
        The attributes are encrypted, because the page that holds the token must not learn the private ones.
        """
        sealed = {"attributes": seal(user.attributes, await self._own_secret())} if user.attributes else {}
        return await self._issue("user", user.id, lifetime, after=await self._ended_at(user.id), **sealed)

    async def sign_in_code(self) -> str:
        return await self._issue("sign-in", secrets.token_hex(8), SIGN_IN_LIFETIME)

    async def spend(self, code: str) -> bool:
        """True the first time that a valid sign-in code is used, on any worker."""
        claims = await self._claims("sign-in", code)
        seconds = SIGN_IN_LIFETIME.total_seconds()
        return claims is not None and (await self._store.count(f"sign-in:{claims['sub']}", 1, seconds)).total == 1

    async def user(self, token: str) -> User | None:
        """Whom a token names, if it is valid and has not been ended. It may be ours or the identity provider's."""
        claims = await self._claims("user", token)
        if claims:
            issued = claims.get("after", 0)
            attributes = claims["attributes"]
        elif claims := await self._provider.claims(token):
            issued = claims.get("iat", 0)
            attributes = self._provider.attributes(claims)
        else:
            return None
        return User(claims["sub"], attributes) if float(issued) >= await self._ended_at(claims["sub"]) else None

    async def end(self, user: str) -> None:
        """End all the tokens that the user has been given so far."""
        await put(self._store, _new_ending(user))

    async def end_guest(self, token: str, heir: str) -> str | None:
        """End a guest's token in favour of an account, and name the guest. Only that account may ask again."""
        claims = await self._claims("user", token)
        if not claims or not claims["sub"].startswith(GUEST_PREFIX):
            return None
        guest = str(claims["sub"])
        mark = label("user", heir)
        ending = await self._store.write_record(None, _new_ending(guest, heir=mark)) or await self._ending(guest)
        return guest if ending and ending.value.get("heir") == mark else None

    async def _ending(self, user: str) -> Record | None:
        return await self._store.read_record(_ENDED, label("user", user))

    async def _ended_at(self, user: str) -> float:
        ending = await self._ending(user)
        return float(ending.value["at"]) if ending else 0

    async def _issue(self, kind: Kind, subject: str, lifetime: timedelta, **more: object) -> str:
        claims = {"iss": _ISSUER, "aud": kind, "sub": subject, "exp": now() + lifetime, **more}
        return jwt.encode(claims, self._key(kind, await self._own_secret()), "HS256")

    async def _claims(self, kind: Kind, token: str) -> Claims | None:
        def read(secret: str) -> Claims:
            claims = jwt.decode(token, self._key(kind, secret), ["HS256"], audience=kind, issuer=_ISSUER)
            return claims | {"attributes": unseal(claims["attributes"], secret) if "attributes" in claims else {}}

        if not token.isascii():
            return None
        with contextlib.suppress(jwt.PyJWTError):
            return read(await self._own_secret())
        with contextlib.suppress(jwt.PyJWTError):
            if kind == "user" and jwt.decode(token, options={"verify_signature": False}).get("iss") == _ISSUER:
                for secret in await imported_secrets(self._store):
                    with contextlib.suppress(jwt.PyJWTError):
                        return read(secret)
        return None

    async def _own_secret(self) -> str:
        self._secret = self._secret or await self._store.signing_secret()
        return self._secret

    def _key(self, kind: Kind, secret: str) -> bytes:
        # A sign-in code also depends on the owner's key, so that changing the key ends it.
        api_key = self._settings.api_key.get_secret_value() if self._settings.api_key and kind != "user" else ""
        return hashlib.sha256(f"{secret}\n{api_key}".encode()).digest()


def _new_ending(user: str, **more: str) -> Record:
    """The record that ends a user's tokens. It holds only a hash of their id, and outlasts their erasure."""
    return Record(_ENDED, label("user", user), {"at": time.time(), **more}, expires_at=now() + LONGEST_LIFETIME)
