"""Which memory strategy to choose, from what each one costs and keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from threadkeep.evals.bill import SHORTEST_CACHED, Bill, Tariff
from threadkeep.evals.replay import FULL, STRATEGIES

TOO_CLOSE = 0.03
"""Bills that differ by less than this share are not told apart."""
USUAL_CACHE_PRICE = 0.1


def missing_price(bills: Mapping[str, Bill], tariff: Tariff) -> str | None:
    """The option that would give a price which is needed and unknown."""
    calls = [call for bill in bills.values() for call in bill.calls]
    for option, fast in (("--price", False), ("--fast-price", True)):
        if tariff.cost((call for call in calls if call.fast == fast), caching=False) is None:
            return option
    return None


def cheapest(bills: Mapping[str, Bill], tariff: Tariff, *, caching: bool) -> str | None:
    costs = {name: bills[name].cost(tariff, caching=caching) or 0 for name in STRATEGIES}
    return min(costs, key=costs.__getitem__) if all(costs.values()) else None


def advice(bills: Mapping[str, Bill], tariff: Tariff, current: str) -> Iterator[str]:
    """Sentences about these bills, of which the last says what to do. `current` is the bot's strategy."""
    option = missing_price(bills, tariff)
    if option:
        model = tariff.model if option == "--price" else tariff.fast_model
        yield f"The price of {model} is unknown. Give dollars per million tokens with {option} IN,OUT[,CACHED]."
        return
    if not bills[FULL].calls:
        yield "No turn of these conversations called a model."
        return
    if not cheapest(bills, tariff, caching=False):
        yield f"{tariff.model} costs nothing. To price a hosted model, add --model openai:gpt-6.2-sol."
        return

    chosen = _choice(bills, tariff, caching=True)
    if tariff.lacks_cache_price:
        yield "Caching is not counted, since no price was given for a cached token. Add it: --price IN,OUT,CACHED."
        price = tariff.price and tariff.price._replace(cached=tariff.price.input * USUAL_CACHE_PRICE)
        other = _choice(bills, replace(tariff, price=price), caching=True)
        if other != chosen:
            yield f"That would change the advice: at the usual tenth of the input price, choose {other}."
    elif not any(call.cached for bill in bills.values() for call in bill.calls):
        yield f"Nothing is read from a cache: no prompt repeats {SHORTEST_CACHED:,} tokens within a cache's lifetime."
    elif (other := _choice(bills, tariff, caching=False)) != chosen:
        yield f"Where a provider has no cache, choose {other} instead."

    costs = {name: bill.cost(tariff, caching=True) or 0 for name, bill in bills.items()}
    if bills[chosen].kept:
        reason = "No strategy that keeps as many answers is clearly cheaper."
    elif chosen == STRATEGIES[-1]:
        reason = "It forgets the least, and no other strategy is clearly cheaper."
    else:
        reason = "It forgets more than recall, so check with `threadkeep compare --questions` that it keeps enough."
    yield f"With {chosen}, the bill is {_against(costs[chosen], costs[FULL])} for resending the whole history."
    if chosen == current:
        yield f'Keep strategy = "{chosen}". {reason}'
    else:
        change = _against(costs[chosen], costs[current])
        yield f'Set strategy = "{chosen}" under [memory] in bot.toml. The bill is {change} with {current}. {reason}'


def _choice(bills: Mapping[str, Bill], tariff: Tariff, *, caching: bool) -> str:
    """The cheapest of those that kept the most answers. A near tie goes to the one that forgets less."""
    most = max(sum(bills[name].kept) for name in STRATEGIES)
    best = [name for name in STRATEGIES if sum(bills[name].kept) == most]
    costs = {name: bills[name].cost(tariff, caching=caching) or 0 for name in best}
    return next(name for name in reversed(best) if costs[name] <= min(costs.values()) * (1 + TOO_CLOSE))


def _against(cost: float, other: float) -> str:
    change = cost / other - 1
    if abs(change) < TOO_CLOSE:
        return "about the same as"
    return f"{abs(change):.0%} {'higher' if change > 0 else 'lower'} than"
