"""What a conversation's calls come to, in tokens and dollars, with and without a provider's prompt cache."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache

from threadkeep.core.settings import Price
from threadkeep.evals.replay import Replayed, Sizes
from threadkeep.evals.traffic import Call, Shares, size_of
from threadkeep.models import prices

FULL = "full"
"""The name, among the strategies, of a bot that sends the whole history every time."""
SHORTEST_CACHED = 1024
"""OpenAI's figure; Anthropic's runs from 512 to 4,096 by model."""


@dataclass(frozen=True)
class Tariff:
    model: str
    fast_model: str
    price: Price | None = None
    fast_price: Price | None = None

    @property
    def local(self) -> bool:
        return self.model.startswith("local:")

    @property
    def cache_lifetime(self) -> timedelta:
        return timedelta(minutes=30 if self.model.startswith("openai:") else 5)

    @property
    def lacks_cache_price(self) -> bool:
        if self.price:
            return self.price.cached is None and bool(self.price.input)
        call = Call(SHORTEST_CACHED, 0, cached=SHORTEST_CACHED)
        return bool(plain := self.cost([call], caching=False)) and plain == self.cost([call], caching=True)

    def cost(self, calls: Iterable[Call], *, caching: bool) -> float | None:
        """Each call is priced by itself, since a price can rise with the length of a prompt."""
        return total(_cost(self, call if caching else replace(call, cached=0, written=0)) for call in calls)


@lru_cache(2**16)
def _cost(tariff: Tariff, call: Call) -> float | None:
    """Looking a price up is slow, and each call is priced for several figures."""
    model, price = tariff.model, tariff.price
    if call.fast:
        model, price = tariff.fast_model, tariff.fast_price or (price if tariff.fast_model == model else None)
    return prices.cost(
        model, input=call.input, output=call.output, cached=call.cached, written=call.written, price=price
    )


@dataclass
class Cache:
    """A provider's cache as one conversation meets it."""

    shortest: int = SHORTEST_CACHED
    lifetime: timedelta = timedelta.max
    warm: float = 0
    """The chance that another conversation has left the bot's rules and tools in it."""
    _used: datetime | None = field(default=None, init=False)

    def send(self, sizes: Sizes, at: datetime | None = None, billed: Callable[[int], int] = int) -> tuple[int, int]:
        """The tokens read from it and written to it. `billed` turns our count of a prompt into the provider's."""

        def cacheable(tokens: int) -> int:
            return size if tokens and (size := billed(tokens)) >= self.shortest else 0

        lapsed, self._used = at and self._used and at - self._used > self.lifetime, at
        read = (0 if lapsed else cacheable(sizes.repeated)) or round(self.warm * cacheable(sizes.shared))
        return read, max(0, cacheable(sizes.prefix) - read)


@dataclass(frozen=True)
class TurnBill:
    calls: Sequence[Call]
    summaries: Sequence[Call] = ()

    @property
    def every_call(self) -> list[Call]:
        return [*self.calls, *self.summaries]

    @property
    def largest(self) -> int:
        return max((call.input for call in self.calls), default=0)


def bills(replays: Mapping[str, Sequence[Replayed]], shares: Shares, cache: Cache) -> dict[str, list[TurnBill]]:
    """One conversation's, for each strategy that it was replayed under and for the full history."""
    every = {FULL: _full_history(replays), **replays}
    return {name: _billed(turns, shares, replace(cache)) for name, turns in every.items()}


def _full_history(replays: Mapping[str, Sequence[Replayed]]) -> list[Replayed]:
    """It makes the same calls as the strategies, with as many articles and results as any of them has room for."""
    turns, held, history = [], 0, 0
    for same in zip(*replays.values(), strict=True):
        turn, fixed = same[0].turn, min(each.sizes.fixed for each in same)
        history += size_of([turn.asked])
        prefix = fixed + history
        turns.append(
            Replayed(turn, Sizes(prefix + max(each.sizes.beside for each in same), prefix, held, shared=fixed))
        )
        held, history = prefix if turn.calls else held, history + size_of(turn.answers)
    return turns


def _billed(replayed: Sequence[Replayed], shares: Shares, cache: Cache) -> list[TurnBill]:
    return [TurnBill([*_calls(each, shares, cache), *each.turn.asides], _scaled(each, shares)) for each in replayed]


def _calls(replayed: Replayed, shares: Shares, cache: Cache) -> list[Call]:
    """A turn that was really billed keeps that figure, and only the difference in its prompt is estimated."""
    turn, sizes, calls = replayed.turn, replayed.sizes, []

    def billed(tokens: int) -> int:
        """The provider's count of so much of the prompt, from its beginning and short of what stands beside."""
        if not turn.billed:
            return round(shares.whole * tokens)
        ours, theirs = turn.counted - sizes.beside, turn.calls[-1].input - shares.beside * sizes.beside
        return round(theirs + shares.talk * (tokens - ours))

    for call in turn.calls:
        if turn.billed:
            input = max(1, round(call.input + shares.talk * (sizes.tokens - turn.counted)))
        else:
            input = billed(min(sizes.tokens + call.input, sizes.most or sizes.tokens + call.input))
        read, written = cache.send(sizes, turn.asked.at, billed)
        calls.append(Call(input, call.output, read := min(read, input), min(written, input - read)))
        sizes = replace(sizes, repeated=sizes.prefix)
    return calls


def _scaled(replayed: Replayed, shares: Shares) -> list[Call]:
    return [
        replace(it, input=round(shares.talk * it.input), output=round(shares.talk * it.output))
        for it in replayed.summaries
    ]


def total(costs: Iterable[float | None]) -> float | None:
    known = list(costs)
    return None if None in known else sum(cost or 0.0 for cost in known)
