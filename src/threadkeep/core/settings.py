"""Settings, from the environment or `.env`."""

import contextlib
import re
from datetime import timedelta
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from platformdirs import user_cache_path
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, SecretStr, model_validator
from pydantic_settings import NoDecode, SettingsConfigDict

from threadkeep.core.environment import PREFIX, CheckedSettings

MAX_SETTLE_SECONDS = 30
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

Strategy = Literal["window", "summary", "recall"]


class Rate(NamedTuple):
    limit: int
    seconds: int


class Price(NamedTuple):
    """Dollars per million tokens. Where a cache's read or write price is left out, it is that of any input."""

    input: float
    output: float
    cached: float | None = None
    written: float | None = None


def _text(parse: Any) -> BeforeValidator:
    """Parse a value that was typed, in any letter case; leave one that code passed."""
    return BeforeValidator(lambda value: parse(value.strip().lower()) if isinstance(value, str) else value)


def _duration(value: object) -> timedelta | None:
    if value is None or (isinstance(value, timedelta) and value > timedelta(0)):
        return value
    text = str(value).strip().lower()
    if text == "never":
        return None
    if re.fullmatch(r"\d+ ?m", text):
        raise ValueError("m could mean minutes or months; write minutes as in 30min, and months in days, as in 365d")
    found = re.fullmatch(r"([1-9]\d{0,4}) ?(s|seconds?|min|minutes?|h|hours?|d|days?)", text)
    if not found:
        raise ValueError("should be a time such as 90d, 12h, 30min or 90s, or never")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2][0]])


def _rate(text: str) -> Rate | None:
    if text == "off":
        return None
    if not (found := re.fullmatch(r"([1-9]\d*) ?/ ?(second|minute|hour|day)", text)):
        raise ValueError("should be a rate such as 30/minute (per second, minute, hour or day), or off")
    return Rate(int(found[1]), _SECONDS[found[2][0]])


def _dollars(text: str) -> float | None:
    if text == "off":
        return None
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError("should be dollars a day, such as 200, or off")
    return float(text)


def read_price(text: str) -> Price:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?( ?, ?\d{1,6}(\.\d+)?){1,3}", text):
        raise ValueError("should be dollars per million tokens as INPUT,OUTPUT[,CACHED[,WRITTEN]], such as 2,10,0.2")
    return Price(*map(float, text.split(",")))


def _webhook_secret(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(
        r"(whsec_)?([A-Za-z0-9+/]{4}){4,}([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?", secret.get_secret_value()
    ):
        raise ValueError("should be whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 24)")
    return secret


def _mail_server(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        whole = url.path in ("", "/") and not (url.query or url.fragment) and bool(url.username) == bool(url.password)
        if whole and re.fullmatch(r"[\w.:-]+", url.hostname or "") and url.port != 0:
            return text
    raise ValueError("should be smtp://user:password@host:587, with any / ? or # in the password percent-encoded")


def _reachable(text: str) -> str:
    with contextlib.suppress(ValueError):
        if (url := urlsplit(text)).hostname and url.port != 0 and not re.search(r"\s", url.netloc):
            return text
    raise ValueError("should be an address such as https://shop.example:8443/path")


def _mailbox(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        if url.username and url.password and url.hostname and url.port != 0 and not (url.query or url.fragment):
            return text
    raise ValueError("should be imaps://user:password@host, with any / ? or # in the password percent-encoded")


def _phone_id(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text):
        raise ValueError("should be the phone number ID from Meta's dashboard, which is not the phone number")
    return text


def _template(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]+:[a-z]{2,3}(_[A-Z]{2,3})?", text):
        raise ValueError("should be an approved template's name and language, such as order_update:en_US")
    return text


def _sender(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1]):
        raise ValueError("should be an email address, such as help@shop.example or Shop <help@shop.example>")
    return text


def _names_a_file(text: str) -> str:
    if text == "sqlite:///":  # SQLite would keep everything in memory.
        raise ValueError("should name a file, as in sqlite:///bot.db")
    return text


def read_model(text: str) -> str:
    provider, _, name = (part.strip() for part in text.partition(":"))
    if provider.lower() not in ("openai", "anthropic", "compatible", "local") or not name:
        raise ValueError("should be openai:NAME, anthropic:NAME, compatible:NAME or local:NAME")
    return f"{provider.lower()}:{name}"


def _url(*schemes: str) -> AfterValidator:
    def check(text: str) -> str:
        if not text.startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"should start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
        return text

    return AfterValidator(check)


ModelName = Annotated[str, AfterValidator(read_model)]
ModelPrice = Annotated[Price | None, NoDecode, _text(read_price)]
WebUrl = Annotated[str, _url("http", "https")]
ServiceUrl = Annotated[WebUrl, AfterValidator(_reachable)]
StoreUrl = Annotated[str, _url("sqlite", "postgresql", "postgres", "redis", "rediss"), AfterValidator(_names_a_file)]
Duration = Annotated[timedelta | None, NoDecode, BeforeValidator(_duration)]
RateLimit = Annotated[Rate | None, NoDecode, _text(_rate)]
_commas = BeforeValidator(lambda value: re.findall(r"[^,\s]+", value) if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], NoDecode, _commas]


class Settings(CheckedSettings):
    """Each field is read from `THREADKEEP_<NAME>`, unless it is passed here."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    model: ModelName | None = None
    model_url: WebUrl | None = None
    model_key: SecretStr | None = None
    model_tools: bool | None = None
    model_price: ModelPrice = None
    model_timeout: float = Field(60, gt=0, allow_inf_nan=False)
    fast_model: ModelName | None = None
    fast_model_price: ModelPrice = None
    fallback_model: ModelName | None = None
    fallback_model_price: ModelPrice = None
    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    openai_base_url: WebUrl | None = Field(None, validation_alias="OPENAI_BASE_URL", repr=False)
    anthropic_base_url: WebUrl | None = Field(None, validation_alias="ANTHROPIC_BASE_URL", repr=False)
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("threadkeep"))

    memory: Annotated[Strategy | None, _text(str)] = None
    store: StoreUrl = Field("sqlite:///threadkeep.db", repr=False)
    ttl: Duration = timedelta(days=90)
    assess_after: Duration = timedelta(minutes=30)
    lease: float = Field(15, ge=1, allow_inf_nan=False)

    api_key: SecretStr | None = None
    origins: Annotated[tuple[WebUrl, ...], NoDecode, _commas] = ()
    trusted_proxies: Names = ()
    guests: bool = True
    jwt_secret: SecretStr | None = None
    jwks_url: ServiceUrl | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_algorithms: Names = ()
    jwt_attributes: Names = ()

    rate_limit: RateLimit = Rate(30, 60)
    visitor_limit: RateLimit = Rate(240, 60)
    queue_limit: int = Field(50, ge=1)
    stream_limit: int = Field(60, ge=1)
    user_spend_cap: float | None = Field(None, gt=0)
    spend_cap: float | None = Field(None, gt=0)
    guest_spend_cap: Annotated[PositiveFloat | None, NoDecode, _text(_dollars)] = 50

    public_url: WebUrl | None = None
    smtp_url: Annotated[str, _url("smtp", "smtps"), AfterValidator(_mail_server)] | None = Field(None, repr=False)
    imap_url: Annotated[str, _url("imap", "imaps"), AfterValidator(_mailbox)] | None = Field(None, repr=False)
    mail_from: Annotated[str, AfterValidator(_sender)] | None = None
    mail_delay: float = Field(10, ge=0, le=86400)
    operator_emails: Names = ()
    handoff_email: Annotated[str, AfterValidator(_sender)] | None = None
    operator_timeout: float = Field(300, ge=1, le=86400)
    webhook_url: ServiceUrl | None = None
    webhook_secret: Annotated[SecretStr, AfterValidator(_webhook_secret)] | None = None
    chatwoot_url: ServiceUrl | None = None
    chatwoot_token: SecretStr | None = None
    chatwoot_secret: SecretStr | None = None
    chatwoot_settle: float = Field(1.5, ge=0, le=MAX_SETTLE_SECONDS)
    telegram_token: SecretStr | None = None
    telegram_url: ServiceUrl = "https://api.telegram.org"
    whatsapp_token: SecretStr | None = None
    whatsapp_phone_id: Annotated[str, AfterValidator(_phone_id)] | None = None
    whatsapp_secret: SecretStr | None = None
    whatsapp_verify_token: SecretStr | None = None
    whatsapp_template: Annotated[str, AfterValidator(_template)] | None = None
    whatsapp_url: ServiceUrl = "https://graph.facebook.com/v26.0"
    log_format: Annotated[Literal["text", "json"] | None, _text(str)] = None

    @model_validator(mode="after")
    def _companions_are_set(self) -> Self:
        models = (self.model, self.fast_model, self.fallback_model)
        jwt = ("jwt_issuer", "jwt_audience", "jwt_algorithms")
        whatsapp = ("whatsapp_phone_id", "whatsapp_secret", "whatsapp_verify_token")
        for cause, present, companions in (
            ("a compatible: model", any(name and name.startswith("compatible:") for name in models), ("model_url",)),
            (f"{PREFIX}JWT_SECRET", self.jwt_secret, jwt),
            (f"{PREFIX}JWKS_URL", self.jwks_url, jwt),
            (f"{PREFIX}SMTP_URL", self.smtp_url, ("mail_from",)),
            (f"{PREFIX}IMAP_URL", self.imap_url, ("smtp_url", "mail_from")),
            (f"{PREFIX}OPERATOR_EMAILS", self.operator_emails, ("smtp_url",)),
            (f"{PREFIX}HANDOFF_EMAIL", self.handoff_email, ("smtp_url",)),
            (f"{PREFIX}WEBHOOK_URL", self.webhook_url, ("webhook_secret",)),
            (f"{PREFIX}CHATWOOT_URL", self.chatwoot_url, ("chatwoot_token", "chatwoot_secret")),
            (f"{PREFIX}CHATWOOT_SECRET", self.chatwoot_secret, ("chatwoot_url",)),
            (f"{PREFIX}WHATSAPP_TOKEN", self.whatsapp_token, whatsapp),
            (f"{PREFIX}WHATSAPP_SECRET", self.whatsapp_secret, ("whatsapp_token",)),
        ):
            if present and (missing := [PREFIX + name.upper() for name in companions if not getattr(self, name)]):
                raise ValueError(f"{cause} needs {' and '.join(missing)}")
        return self
