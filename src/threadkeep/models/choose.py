"""Which models the settings call for."""

import asyncio
from collections.abc import Sequence

from pydantic import SecretStr

from threadkeep.core import telemetry
from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Price, Settings
from threadkeep.local.llama import State
from threadkeep.local.model import TIMEOUT, LocalModel
from threadkeep.models import prices
from threadkeep.models.hosted import HostedModel
from threadkeep.models.protocol import Model, Request

EMBEDDED = "local:ibm-granite/granite-3.3-2b-instruct"
MAIN = {"openai": "openai:gpt-6.2-sol", "anthropic": "anthropic:claude-sonnet-5-5"}
FAST = {"openai": "openai:gpt-6-luna", "anthropic": "anthropic:claude-haiku-5-5"}


def model_name(settings: Settings) -> str:
    keyed = (name for provider, name in MAIN.items() if _key(settings, provider))
    return settings.model or next(keyed, EMBEDDED)


def fast_model_name(settings: Settings) -> str:
    main = model_name(settings)
    return settings.fast_model or FAST.get(main.partition(":")[0], main)


def check_settings(settings: Settings) -> None:
    """Refuse settings under which conversations would go elsewhere than was meant, or a cap would not hold."""
    main = model_name(settings)
    provider = main.partition(":")[0]
    names = (main, fast_model_name(settings), settings.fallback_model or "")
    url_is_unused = settings.model_url and not any(name.startswith("compatible:") for name in names)
    if url_is_unused and provider in MAIN and not _url(settings, provider):
        raise ThreadkeepError(
            "invalid_setup",
            f"THREADKEEP_MODEL_URL is only for compatible: models, and conversations would go to {main}; "
            f"set THREADKEEP_MODEL=compatible:NAME or, for a gateway, {provider.upper()}_BASE_URL",
        )
    capped = settings.spend_cap or settings.user_spend_cap
    if capped and prices.cost(main, input=1, output=1, price=settings.model_price) is None:
        raise ThreadkeepError("invalid_setup", f"a spend cap needs the price of {main}; set THREADKEEP_MODEL_PRICE")


class Models:
    """The main, fast and fallback models. Nothing is imported or loaded before `load`.

    `context` is the most tokens that a prompt and its reply take. `model` stands in for the main and the fast one.
    """

    def __init__(self, settings: Settings, *, context: int, model: Model | None = None) -> None:
        self._settings, self._context = settings, context
        self._ours: dict[str, HostedModel | LocalModel] = {}
        self.main: Model = model or self._named(model_name(settings))
        self.fast: Model = model or self._named(fast_model_name(settings))
        self.fallback: Model | None = self._named(settings.fallback_model) if settings.fallback_model else None
        self.local = [each for each in self._ours.values() if isinstance(each, LocalModel)]
        slow = self.local and "model_timeout" not in settings.model_fields_set
        self.timeout = TIMEOUT if slow else settings.model_timeout
        """Seconds for all the attempts at one request."""
        self.loaded = asyncio.Event()

    @property
    def progress(self) -> State:
        return next((state for each in self.local if not (state := each.state).url), State())

    @property
    def problems(self) -> list[str]:
        return [each.problem for each in self._ours.values() if each.problem]

    async def load(self, prefixes: Sequence[Request] = ()) -> None:
        """An embedded main model is warmed with `prefixes`. One that fails is among the `problems`."""
        providers = {name.partition(":")[0] for name in self._ours}
        if self._settings.model_url and providers and "compatible" not in providers:
            telemetry.log.warning(
                "THREADKEEP_MODEL_URL is ignored, because it is only for compatible: models and the model is %s. "
                "Set THREADKEEP_MODEL=compatible:NAME or, for a gateway, OPENAI_BASE_URL or ANTHROPIC_BASE_URL.",
                next(iter(self._ours)),
            )
        for each in self._ours.values():
            await (each.load(prefixes) if isinstance(each, LocalModel) and each is self.main else each.load())
        self.loaded.set()

    async def close(self) -> None:
        for each in self._ours.values():
            await each.close()

    def estimate(self, model: Model, input: int, output: int) -> Usage:
        """For a call that ended before the provider said what it used."""
        price = self._settings.model_price if model is self.main else _price(self._settings, model.name)
        return Usage(input, 0, output, prices.cost(model.name, input=input, output=output, price=price))

    def _named(self, name: str) -> Model:
        if name not in self._ours:
            self._ours[name] = self._new(name)
        return self._ours[name]

    def _new(self, name: str) -> HostedModel | LocalModel:
        settings = self._settings
        provider = name.partition(":")[0]
        if provider == "local":
            return LocalModel(name, settings.cache_dir, self._context, capable=bool(settings.model_tools))
        key = _key(settings, provider)
        return HostedModel(
            name,
            key.get_secret_value().strip() if key else None,
            timeout=settings.model_timeout,
            url=_url(settings, provider),
            capable=settings.model_tools is not False,
            price=_price(settings, name),
        )


def _key(settings: Settings, provider: str) -> SecretStr | None:
    keys = {"openai": settings.openai_api_key, "anthropic": settings.anthropic_api_key}
    return keys.get(provider, settings.model_key)


def _url(settings: Settings, provider: str) -> str | None:
    urls = {"openai": settings.openai_base_url, "anthropic": settings.anthropic_base_url}
    return urls.get(provider, settings.model_url)


def _price(settings: Settings, name: str) -> Price | None:
    given = (
        (model_name(settings), settings.model_price),
        (fast_model_name(settings), settings.fast_model_price),
        (settings.fallback_model, settings.fallback_model_price),
    )
    return next((price for model, price in given if price and model == name), None)
