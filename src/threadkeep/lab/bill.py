"""What a conversation's requests come to, in tokens and dollars, with and without a provider's prompt cache."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from threadkeep.begin import PastMessage
from threadkeep.lab.replay import Replay, turns_of
from threadkeep.lab.sandbox import Recorder
from threadkeep.models import prices
from threadkeep.models.protocol import Line, Request
from threadkeep.models.tokens import count_line, count_request, count_tool
from threadkeep.settings import Price

SHORTEST_CACHED = 1024
"""OpenAI's figure; Anthropic's runs from 512 to 4,096 by model."""


@dataclass(frozen=True)
class Tokens:
    """One turn's. `input` includes what a cache would give back (`cached`) and take in (`written`)."""

    input: int
    cached: int
    written: int
    output: int
    side_input: int = 0
    side_output: int = 0


@dataclass(frozen=True)
class Tariff:
    model: str
    fast_model: str
    price: Price | None = None
    fast_price: Price | None = None

    def cost(self, turn: Tokens, *, caching: bool) -> float | None:
        cached, written = (turn.cached, turn.written) if caching else (0, 0)
        main = prices.cost(
            self.model, input=turn.input, output=turn.output, cached=cached, written=written, price=self.price
        )
        if not turn.side_input or main is None:
            return main
        price = self.fast_price or (self.price if self.fast_model == self.model else None)
        side = prices.cost(self.fast_model, input=turn.side_input, output=turn.side_output, price=price)
        return None if side is None else main + side


@dataclass
class Cache:
    """A provider's cache as one conversation meets it, if its turns come within the cache's lifetime."""

    shortest: int = SHORTEST_CACHED
    _held: Sequence[Line] = field(default=(), init=False)

    def send(self, request: Request) -> tuple[int, int]:
        """The tokens read from it and written to it."""
        front, tools = request.lines[: request.stable], sum(map(count_tool, request.tools))
        whole, held = tools + sum(map(count_line, front)), self._held
        shared = held if front[: len(held)] == held else held[:1] if front[:1] == held[:1] else ()
        read = tools + sum(map(count_line, shared)) if shared else 0
        self._held = front
        read = read if read >= self.shortest else 0
        return read, whole - read if whole >= self.shortest else 0


async def replayed(
    replay: Replay,
    messages: Sequence[PastMessage],
    summariser: Recorder,
    notes: Sequence[str] = (),
    on_turn: Callable[[], object] = lambda: None,
) -> list[Tokens]:
    cache, turns = Cache(), []
    for asked, answers in turns_of(messages):
        before = len(summariser.answered)
        request = await replay.turn(asked, answers, notes)
        side_input = sum(count_request(each) for each, _ in summariser.answered[before:])
        side_output = sum(answer.usage.output for _, answer in summariser.answered[before:])
        turns.append(Tokens(count_request(request), *cache.send(request), _size(answers), side_input, side_output))
        on_turn()
    return turns


def full_history(front: int, messages: Sequence[PastMessage], notes: int = 0) -> list[Tokens]:
    """A bot that sends everything every time, after a system prompt of `front` tokens."""
    turns, held, history = [], 0, front
    for asked, answers in turns_of(messages):
        history += _size([asked])
        written = history - held if history >= SHORTEST_CACHED else 0
        turns.append(Tokens(history + notes, held, written, _size(answers)))
        held, history = held + written, history + _size(answers)
    return turns


def total(costs: Iterable[float | None]) -> float | None:
    known = list(costs)
    return None if None in known else sum(cost or 0.0 for cost in known)


def _size(messages: Sequence[PastMessage]) -> int:
    return sum(count_line(Line(message.role, message.text)) for message in messages)
