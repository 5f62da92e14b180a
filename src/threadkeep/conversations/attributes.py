"""Attributes: what the site that signed a user in knows of them. Those named with a leading _ are private."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cryptography.fernet import Fernet

from threadkeep.bot.definition import Definition
from threadkeep.core.conversation import Conversation, Fact, User, is_private, now, public_attributes
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.facts import MAX_CHARACTERS
from threadkeep.stores.protocol import Store

MAX_ATTRIBUTES = 30
MAX_BYTES = 4000
"""Of them all, as JSON. A token that holds them then fits the 8 KB that proxies allow a header."""
_NAME = re.compile(r"\w{1,64}")

Values = Mapping[str, str]
Apply = Callable[[Conversation], Conversation]


def checked(attributes: object) -> dict[str, str]:
    """The attributes, if they are valid, without the empty ones. No refusal repeats a value."""

    def refusal(cause: str) -> ThreadkeepError:
        return ThreadkeepError("invalid_request", f"attributes: {cause}.")

    if not isinstance(attributes, Mapping) or len(attributes) > MAX_ATTRIBUTES:
        raise refusal(f"give an object of at most {MAX_ATTRIBUTES} strings")
    for name, value in attributes.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise refusal("a name has 1 to 64 letters, digits and underscores")
        if not isinstance(value, str) or re.search(r"[\x00-\x1f\ud800-\udfff]", value):
            raise refusal(f"{name} must be a string of one line")
        if len(value) > MAX_CHARACTERS and not is_private(name):
            raise refusal(f"{name} is longer than the limit of {MAX_CHARACTERS} characters")
    if len(_as_json(attributes)) > MAX_BYTES:
        raise refusal(f"together they are over the limit of {MAX_BYTES:,} bytes")
    return {name: value for name, value in attributes.items() if value.strip()}


def seal(attributes: Values, secret: str) -> str:
    return _cipher(secret).encrypt(_as_json(attributes)).decode()


def unseal(sealed: str, secret: str) -> dict[str, str]:
    return dict(json.loads(_cipher(secret).decrypt(sealed)))


def known_zone(name: str | None) -> str | None:
    try:
        return name and ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


class Attributes:
    """Keeps a user's attributes with their conversation, so that whichever worker takes a turn has them."""

    def __init__(self, store: Store, bot: Definition) -> None:
        self._store, self._bot = store, bot

    async def given(self, attributes: Values | None) -> Apply:
        """The change that makes these the conversation's attributes. None leaves it those that it has."""
        if attributes is None:
            return lambda conversation: conversation
        private = {name: value for name, value in attributes.items() if is_private(name)}
        plain = public_attributes(attributes)
        sealed = seal(private, await self._store.signing_secret()) if private else ""
        return lambda conversation: self._with(conversation, plain, sealed)

    async def user_of(self, conversation: Conversation) -> User:
        customer = conversation.customer
        private = unseal(customer.sealed, await self._store.signing_secret()) if customer.sealed else {}
        user = User(conversation.user, {**customer.attributes, **private})
        link = conversation.delivery.link
        user = replace(user, channel=link.channel, vouched=link.vouched) if link else user
        verified = customer.verified
        return user.verified_as(verified.id, verified.attributes) if verified and user.guest else user

    def _with(self, conversation: Conversation, plain: Values, sealed: str) -> Conversation:
        if (plain, sealed) == (conversation.customer.attributes, conversation.customer.sealed):
            return conversation
        facts = {name: fact for name, fact in conversation.facts.items() if not fact.signed_in}
        for name, value in self._as_facts(plain).items():
            old = conversation.facts.get(name)
            if old and old.signed_in and old.value == value:
                facts[name] = old
            else:
                facts[name] = Fact(value, None, now(), signed_in=True)
        timezone = known_zone(plain.get("timezone")) or conversation.customer.timezone
        return replace(conversation, facts=facts).with_customer(attributes=plain, sealed=sealed, timezone=timezone)

    def _as_facts(self, plain: Values) -> dict[str, str]:
        """A name, an email address or a phone number also fills the bot's one fact of that kind."""
        facts = dict(plain)
        for kind, value in plain.items():
            names = [name for name, rule in self._bot.facts.items() if rule.kind == kind]
            if len(names) == 1:
                facts.setdefault(names[0], value)
        return facts


def _as_json(attributes: Values) -> bytes:
    return json.dumps(dict(attributes), ensure_ascii=False, separators=(",", ":")).encode()


def _cipher(secret: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"attributes\n{secret}".encode()).digest()))
