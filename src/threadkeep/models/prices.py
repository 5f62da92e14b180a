"""What a call costs."""

from contextlib import suppress

from threadkeep.settings import Price


def cost(
    model: str, *, input: int, output: int, cached: int = 0, written: int = 0, price: Price | None = None
) -> float | None:
    """Dollars, or None if the price is unknown. `input` includes the tokens read from and written to a cache.

    A `price` of the owner's own has no cache rates, so under it all input costs the same.
    """
    provider, _, name = model.partition(":")
    if price:
        return (input * price.input + output * price.output) / 1e6
    if provider == "local":
        return 0.0
    if provider in ("openai", "anthropic"):  # What a compatible server charges cannot be told from a model's name.
        from genai_prices import Usage, calc_price

        usage = Usage(input_tokens=input, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output)
        with suppress(LookupError):
            return float(calc_price(usage, name, provider_id=provider).total_price)
    return None
