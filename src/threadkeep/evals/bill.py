"""What a conversation's calls come to, in tokens and dollars, with and without a provider's prompt cache."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from itertools import zip_longest

from threadkeep.core.settings import Price
from threadkeep.models import prices
from threadkeep.models.protocol import Request
from threadkeep.models.tokens import count_line, count_tool

SHORTEST_CACHED = 1024
"""OpenAI's figure; Anthropic's runs from 512 to 4,096 by model."""


@dataclass(frozen=True)
class Call:
    """One call of a model. `input` includes what a cache gave back (`cached`) and what it took in (`written`)."""

    input: int
    output: int = 0
    cached: int = 0
    written: int = 0
    purpose: str = "reply"
    fast: bool = False


@dataclass(frozen=True)
class Scale:
    """How a provider's count of tokens stands to ours, which runs high, and higher for tools than for talk."""

    share: float = 1
    offset: float = 0
    """What to add for a prompt that begins with the bot's rules and tools."""


@dataclass
class Cache:
    """A provider's prompt cache, as one conversation meets it.

    A request leaves its instructions there, and all of its `stable` lines. A later one reads the longest of those
    that it begins with. `warm` is the chance that another conversation has left the instructions.
    """

    seconds: float = math.inf
    warm: float = 0
    scale: Scale = field(default_factory=Scale)
    shortest: int = SHORTEST_CACHED
    _used: dict[int, float] = field(default_factory=dict, init=False)

    def send(self, request: Request, output: int = 0, at: datetime | None = None, *, fast: bool = False) -> Call:
        moment = at.timestamp() if at else 0
        beginnings = list(self._beginnings(request))
        marked = (beginnings[0], beginnings[max(request.stable, 1) - 1])
        kept = {key: tokens for key, tokens in marked if tokens >= self.shortest}
        held = {key: tokens for key, tokens in beginnings if key in self._used}
        held = {key: tokens for key, tokens in held.items() if moment - self._used[key] <= self.seconds}
        read = max(held.values(), default=round(self.warm * kept.get(beginnings[0][0], 0)))
        self._used |= dict.fromkeys((*kept, *list(held)[-1:]), moment)
        written = max(0, max(kept.values(), default=0) - read)
        return Call(beginnings[-1][1], output, read, written, request.purpose, fast)

    def _beginnings(self, request: Request) -> Iterator[tuple[int, int]]:
        """For each line, a hash of the request up to its end, and the tokens in that."""
        key = hash(tuple((tool.name, tool.description) for tool in request.tools))
        tokens = sum(map(count_tool, request.tools))
        offset = self.scale.offset if request.purpose == "reply" else 0
        for line in request.lines:
            key = hash((key, line.role, line.text, repr(line.calls)))
            tokens += count_line(line)
            yield key, max(1, round(self.scale.share * tokens + offset))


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
    def lacks_cache_price(self) -> bool:
        if self.price:
            return self.price.cached is None and bool(self.price.input)
        call = Call(SHORTEST_CACHED, cached=SHORTEST_CACHED)
        plain = self.cost([call], caching=False)
        return bool(plain) and plain == self.cost([call], caching=True)

    def cost(self, calls: Iterable[Call], *, caching: bool) -> float | None:
        """Each call is priced by itself, since a price can rise with the length of a prompt."""
        return total(_cost(self, call if caching else replace(call, cached=0, written=0)) for call in calls)


@lru_cache(2**16)
def _cost(tariff: Tariff, call: Call) -> float | None:
    """Looking a price up is slow, and each call is priced for several figures."""
    model = tariff.model
    price = tariff.price
    if call.fast:
        model, price = tariff.fast_model, tariff.fast_price or (price if tariff.fast_model == model else None)
    return prices.cost(
        model, input=call.input, output=call.output, cached=call.cached, written=call.written, price=price
    )


@dataclass(frozen=True)
class Replayed:
    """One conversation under one strategy. It stands for `weight` conversations."""

    weight: float
    turns: Sequence[Sequence[Call]]
    kept: Sequence[bool]
    """For each question, whether the prompt had all of its answer."""
    in_view: int
    """How many turns the prompt still has word for word, after the last."""
    fixed: int
    """The tokens of the rules, the persona and the tools."""


Figure = Callable[[Sequence[Call]], float | None]
"""Something of a turn's calls, such as their cost. None stands for unknown."""


@dataclass(frozen=True)
class Bill:
    """All the conversations under one strategy."""

    chats: Sequence[Replayed]

    @property
    def calls(self) -> list[Call]:
        return [call for chat in self.chats for turn in chat.turns for call in turn]

    @property
    def kept(self) -> list[bool]:
        return [each for chat in self.chats for each in chat.kept]

    def cost(self, tariff: Tariff, *, caching: bool) -> float | None:
        """That of the average conversation."""
        return self.mean(lambda calls: tariff.cost(calls, caching=caching))

    def mean(self, figure: Figure) -> float | None:
        """The figure's sum over the turns of the average conversation."""
        return _mean([(chat.weight, total(map(figure, chat.turns))) for chat in self.chats])

    def by_turn(self, figure: Figure) -> list[float | None]:
        """Its mean at each turn, among the conversations that got that far."""
        columns = zip_longest(*([(chat.weight, figure(turn)) for turn in chat.turns] for chat in self.chats))
        return [_mean(list(filter(None, column))) for column in columns]


def largest_prompt(calls: Iterable[Call]) -> int:
    return max((call.input for call in calls if call.purpose == "reply"), default=0)


def total(figures: Iterable[float | None]) -> float | None:
    known = list(figures)
    return None if None in known else sum(each or 0.0 for each in known)


def _mean(weighted: Sequence[tuple[float, float | None]]) -> float | None:
    whole = sum(weight for weight, _ in weighted)
    return total(value and value * weight / whole for weight, value in weighted)
