"""The tokens of the owner's identity provider: JWTs, signed with a shared secret or with published keys."""

import asyncio
import contextlib
import math
import re
import time
from typing import Any

import httpx2
import jwt

from threadkeep.conversations.attributes import checked
from threadkeep.core import telemetry
from threadkeep.core.conversation import GUEST_PREFIX, is_private
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.core.tls import authorities

CLOCK_LEEWAY = 60
FETCH_SECONDS = 5
FRESH_SECONDS = 300
USABLE_SECONDS = 86400
"""While the provider is down, the keys that it last published serve for this long."""
SECONDS_BETWEEN_FETCHES = 1
_OUR_NAMES = {"zoneinfo": "timezone", "phone_number": "phone"}
"""For two of OpenID Connect's standard claims."""

Claims = dict[str, Any]


class PublishedKeys:
    """The provider's key set. All callers share one fetch, and only those who lack a key wait for it.

    PyJWKClient would refuse keys with no `kid`, lock all callers behind one fetch, and keep no keys through an outage.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._keys: list[dict[str, Any]] = []
        self._fetched = self._tried = -math.inf
        self._fetching: asyncio.Task[bool] | None = None

    def known(self) -> list[dict[str, Any]]:
        age = time.monotonic() - self._fetched
        if age > FRESH_SECONDS:
            self._start_fetching()
        return self._keys if age < USABLE_SECONDS else []

    async def latest(self) -> list[dict[str, Any]]:
        if not await asyncio.shield(self._start_fetching()):
            raise ThreadkeepError("sign_in_unavailable")
        return self._keys

    def _start_fetching(self) -> asyncio.Task[bool]:
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> bool:
        await asyncio.sleep(max(0, self._tried + SECONDS_BETWEEN_FETCHES - time.monotonic()))
        try:
            async with asyncio.timeout(FETCH_SECONDS), httpx2.AsyncClient(verify=authorities()) as client:
                published = (await client.get(self._url)).raise_for_status().json()["keys"]
            self._keys = [key for key in published if key.get("use", "sig") == "sig"]
        except Exception as error:
            hint = f"THREADKEEP_JWKS_URL gave no key set: {type(error).__name__}"
            telemetry.report(ThreadkeepError("sign_in_unavailable", hint=hint), "sign-in")
            return False
        finally:
            self._tried = time.monotonic()
        self._fetched = self._tried
        return True


class ProviderTokens:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._published = PublishedKeys(settings.jwks_url) if settings.jwks_url else None

    async def claims(self, token: str) -> Claims | None:
        """What a valid token says, with `sub` as text. Why any other was refused goes to the log."""
        if not (self._published or self._settings.jwt_secret):
            return None
        try:
            claims = await self._verified(token)
            if type(claims["sub"]) not in (str, int) or str(claims["sub"]).startswith(GUEST_PREFIX):
                raise jwt.InvalidTokenError("Its sub is not a user's id")
            if float(claims["exp"]) <= time.time():  # The leeway is for a token that is new, not for an old one.
                raise jwt.ExpiredSignatureError("Signature has expired")
        except jwt.PyJWTError as error:
            telemetry.log.warning("A sign-in token was refused: %r", str(error)[:200])
            return None
        return claims | {"sub": str(claims["sub"])}

    def attributes(self, claims: Claims) -> dict[str, str]:
        """The claims that the settings name. One that cannot be an attribute is left out, and the user is let in."""
        found: dict[str, str] = {}
        for wanted in self._settings.jwt_attributes:
            claim = wanted if wanted in claims else wanted.removeprefix("_")
            name = re.split(r"[/:]", claim)[-1].replace("-", "_")  # Providers put a namespace before custom claims.
            value = claims.get(claim)
            if value is None or claims.get(f"{claim}_verified") in (False, "false"):
                continue
            name = "_" * (is_private(wanted) and not is_private(name)) + _OUR_NAMES.get(name, name)
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            try:
                found = checked(found | {name: text.lower() if isinstance(value, bool) else text})
            except ThreadkeepError as error:
                telemetry.log.warning("THREADKEEP_JWT_ATTRIBUTES: a claim was left out. %s", error.message)
        return found

    async def _verified(self, token: str) -> Claims:
        header = jwt.get_unverified_header(token)
        secret = self._settings.jwt_secret
        if header.get("alg") not in self._settings.jwt_algorithms:
            raise jwt.InvalidAlgorithmError("Its alg is not in THREADKEEP_JWT_ALGORITHMS")
        if not self._published or (secret and header["alg"].startswith("HS")):
            assert secret
            return self._decoded(token, secret.get_secret_value())
        claims = self._signed_by(self._published.known(), token, header)
        claims = claims or self._signed_by(await self._published.latest(), token, header)
        if claims:  # The key may be new.
            return claims
        raise jwt.InvalidSignatureError("No key at THREADKEEP_JWKS_URL signed it")

    def _signed_by(self, keys: list[dict[str, Any]], token: str, header: dict[str, Any]) -> Claims | None:
        """`kid` and `alg` are optional, so every key that they do not rule out is tried."""
        for key in keys:
            if all(key[name] == header[name] for name in ("kid", "alg") if name in key and name in header):
                with contextlib.suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, jwt.PyJWKError):
                    return self._decoded(token, jwt.PyJWK(key, header["alg"]))
        return None

    def _decoded(self, token: str, key: jwt.PyJWK | str) -> Claims:
        return jwt.decode(
            token,
            key,
            self._settings.jwt_algorithms,
            {"require": ["exp", "sub"], "verify_sub": False},
            audience=self._settings.jwt_audience,
            issuer=self._settings.jwt_issuer,
            leeway=CLOCK_LEEWAY,
        )
