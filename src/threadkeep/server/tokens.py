"""Signed tokens: ours, and those of the owner's identity provider."""

import asyncio
import hashlib
import secrets
from datetime import timedelta
from typing import Literal

import jwt

from threadkeep.conversation import GUEST_PREFIX, now
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime

Kind = Literal["user", "owner", "sign-in"]

GUEST_LIFETIME = timedelta(days=400)
OWNER_LIFETIME = timedelta(hours=12)
SIGN_IN_LIFETIME = timedelta(hours=1)
_ISSUER = "threadkeep"


class Tokens:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._settings = runtime.store, runtime.settings
        self._secret = ""
        url = runtime.settings.jwks_url
        self._jwks = jwt.PyJWKClient(url, timeout=5) if url else None

    async def issue(self, kind: Kind, subject: str, lifetime: timedelta) -> str:
        claims = {"iss": _ISSUER, "aud": kind, "sub": subject, "exp": now() + lifetime}
        return jwt.encode(claims, await self._key(kind), "HS256")

    async def subject(self, kind: Kind, token: str) -> str | None:
        """Whom one of our tokens of this kind was issued to, if it is valid."""
        try:
            return str(jwt.decode(token, await self._key(kind), ["HS256"], audience=kind, issuer=_ISSUER)["sub"])
        except jwt.PyJWTError:
            return None

    async def sign_in_code(self) -> str:
        return await self.issue("sign-in", secrets.token_hex(8), SIGN_IN_LIFETIME)

    async def spend(self, code: str) -> bool:
        """True the first time that a valid sign-in code is used, on any worker."""
        subject = await self.subject("sign-in", code)
        seconds = SIGN_IN_LIFETIME.total_seconds()
        return bool(subject) and (await self._store.count(f"sign-in:{subject}", 1, seconds)).total == 1

    async def provider_subject(self, token: str) -> str | None:
        """The user that a valid token of the identity provider names."""
        settings = self._settings
        try:
            if self._jwks:
                key: jwt.PyJWK | str = await asyncio.to_thread(self._jwks.get_signing_key_from_jwt, token)
            elif settings.jwt_secret:
                key = settings.jwt_secret.get_secret_value()
            else:
                return None
            pinned = {"audience": settings.jwt_audience, "issuer": settings.jwt_issuer}
            claims = jwt.decode(token, key, settings.jwt_algorithms, {"require": ["exp", "sub"]}, **pinned)  # type: ignore[arg-type]
        except jwt.PyJWKClientConnectionError:
            raise ThreadkeepError("sign_in_unavailable", hint="THREADKEEP_JWKS_URL cannot be reached") from None
        except jwt.PyJWTError:
            return None
        return None if claims["sub"].startswith(GUEST_PREFIX) else str(claims["sub"])

    async def _key(self, kind: Kind) -> bytes:
        self._secret = self._secret or await self._store.signing_secret()
        # The owner's tokens also depend on the owner's key, so that changing the key signs every operator out.
        api_key = self._settings.api_key.get_secret_value() if self._settings.api_key and kind != "user" else ""
        return hashlib.sha256(f"{self._secret}\n{api_key}".encode()).digest()
