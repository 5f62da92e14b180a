"""What a call costs."""

import math
import re
from contextlib import suppress

from threadkeep.core.settings import Price


def cache_seconds(model_name: str) -> float:
    """How long after a request its prompt can still be read from the provider's cache.

    OpenAI promises half an hour from GPT-5.6 on, and the embedded model keeps a prompt until it needs the room.
    Anthropic keeps one for five minutes, which is also assumed of any other.
    """
    if model_name.startswith("local:"):
        return math.inf
    return 1800 if re.match(r"openai:gpt-(5\.[6-9]|[6-9])", model_name) else 300


def cost(
    model: str, *, input: int, output: int, cached: int = 0, written: int = 0, price: Price | None = None
) -> float | None:
    """Dollars, or None if the price is unknown. `input` includes the tokens read from and written to a cache."""
    provider, _, name = model.partition(":")
    if price:
        read, write = (price.input if rate is None else rate for rate in (price.cached, price.written))
        return (
            (input - cached - written) * price.input + cached * read + written * write + output * price.output
        ) / 1e6
    if provider == "local":
        return 0.0
    if provider in ("openai", "anthropic"):  # What a compatible server charges cannot be told from a model's name.
        from genai_prices import Usage as Tokens
        from genai_prices import calc_price

        usage = Tokens(input_tokens=input, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output)
        with suppress(LookupError):
            return float(calc_price(usage, name, provider_id=provider).total_price)
    return None
