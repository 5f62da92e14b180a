"""The monthly bill for a kind of traffic, under the full history and each strategy, and what to make of it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import zip_longest
from typing import Any, get_args

from threadkeep.bot.config import BotConfig
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings, Strategy
from threadkeep.evals.bill import FULL, SHORTEST_CACHED, Cache, Tariff, TurnBill, bills, total
from threadkeep.evals.blank import BlankSummariser, blank
from threadkeep.evals.replay import Replay, Replayed
from threadkeep.evals.sandbox import Watched, sandbox, with_models
from threadkeep.evals.traffic import DAYS_A_MONTH, Measured, PastChat, Shares, Traffic
from threadkeep.memory.budget import LEAST_ROOM
from threadkeep.memory.prompt import Composer
from threadkeep.models.choose import Models
from threadkeep.models.tokens import LINE_OVERHEAD

STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
TOO_CLOSE = 0.03
"""Bills that differ by less than this share are not told apart."""
USUAL_CACHE_PRICE = 0.1


@dataclass(frozen=True)
class _Priced:
    """One strategy's bills, each conversation's with the share of all conversations that it stands for."""

    chats: Sequence[tuple[float, Sequence[TurnBill]]]

    def a_chat(self, figure: Callable[[TurnBill], float | None]) -> float | None:
        return total(value and weight * value for weight, turns in self.chats for value in map(figure, turns))

    def by_turn(self, figure: Callable[[TurnBill], float | None]) -> list[float | None]:
        """The mean of the conversations that got that far."""
        columns = zip_longest(*([(weight, figure(turn)) for turn in turns] for weight, turns in self.chats))
        reached = ([each for each in column if each] for column in columns)
        return [total(it and it * weight / sum(w for w, _ in turn) for weight, it in turn) for turn in reached]


async def forecast(
    config: BotConfig,
    settings: Settings,
    traffic: Traffic,
    tariff: Tariff,
    measured: Measured | None = None,
    on_turn: Callable[[], object] = lambda: None,
) -> dict[str, Any]:
    """Ready for JSON. Without `measured`, every conversation is the average one. No model or embedder is loaded."""
    chats, number = (measured.chats, measured.count) if measured else ([traffic.chat()], 1)
    replays: dict[str, list[list[Replayed]]] = {}
    for strategy in STRATEGIES:
        replays[strategy], sized = await _replay(config, settings, strategy, traffic, chats, on_turn)

    # Conversations are taken to begin at random. A store knows how closely they really follow each other.
    gap = measured.span / number if measured and number > 1 else timedelta(days=1)
    if not measured or traffic.conversations_per_day != measured.traffic.conversations_per_day:
        gap = timedelta(days=1) / max(traffic.conversations_per_day, 0.001)
    cache = Cache(
        lifetime=tariff.cache_lifetime, warm=1 - math.exp(-tariff.cache_lifetime / (gap or timedelta.resolution))
    )
    shares = (
        Shares.fitted(turn for chat in chats for turn in chat.turns)
        if measured
        else Shares(*[traffic.billed_share] * 3)
    )
    each = [bills({it: replays[it][at] for it in STRATEGIES}, shares, cache) for at in range(len(chats))]
    priced = {
        name: _Priced([(chat.weight / number, billed[name]) for chat, billed in zip(chats, each, strict=True)])
        for name in each[0]
    }

    prefix = min(turn.sizes.fixed for turn in replays["window"][0])
    cached, plain = (_costs(priced, tariff, caching=caching) for caching in (True, False))
    missing = "--price" if cached[FULL] is None else "--fast-price" if None in cached.values() else None
    return {
        "model": tariff.model,
        "fast_model": tariff.fast_model,
        "traffic": vars(replace(traffic, system_tokens=prefix, summary_tokens=sized)),
        "strategies": {name: _row(it, traffic, tariff) for name, it in priced.items()},
        "cheapest": _cheapest(cached),
        "cheapest_without_caching": _cheapest(plain),
        "missing_price": missing,
        "missing_cache_price": tariff.lacks_cache_price,
        "advice": list(_advice(priced, tariff, missing)),
    }


async def _replay(
    config: BotConfig,
    settings: Settings,
    strategy: Strategy,
    traffic: Traffic,
    chats: Sequence[PastChat],
    on_turn: Callable[[], object],
) -> tuple[list[list[Replayed]], int]:
    """With the size that the summaries were given."""
    named = Models(settings, context=0)
    summariser = Watched(blanks := BlankSummariser(0, named.fast.capable))
    chosen, replayed = settings.model_copy(update={"memory": strategy}), list[list[Replayed]]()
    async with sandbox(config, chosen, with_models(named, named.main, summariser), search=False) as runtime:
        composers = runtime.composers.by_persona
        composers |= {persona: _with_system(it, traffic.system_tokens) for persona, it in composers.items()}
        blanks.tokens = traffic.summary_tokens or composers[runtime.bot.default_persona].budget.summary
        for chat in chats:
            replay = await Replay.begin(runtime, chat)
            replayed.append([])
            for turn in chat.turns:
                replayed[-1].append(await replay.turn(turn, summariser))
                on_turn()
    return replayed, blanks.tokens


def _with_system(composer: Composer, tokens: int | None) -> Composer:
    if tokens is None:
        return composer
    if (room := composer.budget.rules.budget - tokens) < LEAST_ROOM:
        raise ThreadkeepError("invalid_request", "--system-tokens leaves no room in the bot's memory.budget")
    instructions, budget = blank(tokens - LINE_OVERHEAD), replace(composer.budget, room=room)
    return replace(
        composer, instructions=instructions, examples=(), tools=(), built_in=(), budget=budget, shortlist_tokens=0
    )


def _row(priced: _Priced, traffic: Traffic, tariff: Tariff) -> dict[str, Any]:
    def tokens(calls: str, kind: str) -> int:
        return round(priced.a_chat(lambda turn: sum(getattr(call, kind) for call in getattr(turn, calls))) or 0)

    def costs(suffix: str, *, caching: bool) -> dict[str, Any]:
        def cost(turn: TurnBill) -> float | None:
            return tariff.cost(turn.every_call, caching=caching)

        monthly = (each := priced.a_chat(cost)) and round(each * traffic.conversations_per_day * DAYS_A_MONTH, 6)
        return {f"cost_by_turn{suffix}": priced.by_turn(cost), f"monthly_cost{suffix}": monthly}

    inputs = priced.by_turn(lambda turn: sum(call.input for call in turn.calls))
    return {
        **{f"{kind}_tokens": tokens("calls", kind) for kind in ("input", "cached", "written", "output")},
        **{f"side_{kind}_tokens": tokens("summaries", kind) for kind in ("input", "output")},
        "largest_prompt": max(turn.largest for _, turns in priced.chats for turn in turns),
        "input_tokens_by_turn": [round(each or 0) for each in inputs],
        **costs("", caching=False),
        **costs("_with_caching", caching=True),
    }


def _costs(priced: Mapping[str, _Priced], tariff: Tariff, *, caching: bool) -> dict[str, float | None]:
    return {name: it.a_chat(lambda turn: tariff.cost(turn.every_call, caching=caching)) for name, it in priced.items()}


def _cheapest(costs: Mapping[str, float | None]) -> str | None:
    return min(costs, key=lambda name: costs[name] or 0) if all(costs.values()) else None


def _verdict(costs: Mapping[str, float | None]) -> str:
    least = min(cost or 0 for cost in costs.values())
    *others, last = (name for name, cost in costs.items() if (cost or 0) <= least * (1 + TOO_CLOSE))
    return f"{', '.join(others)} and {last} are about equally cheap" if others else f"the cheapest is {last}"


def _advice(priced: Mapping[str, _Priced], tariff: Tariff, missing: str | None) -> Iterator[str]:
    if missing:
        model = tariff.model if missing == "--price" else tariff.fast_model
        yield f"The price of {model} is unknown. Give dollars per million tokens with {missing} IN,OUT[,CACHED]."
        return
    cached, plain = (_costs(priced, tariff, caching=caching) for caching in (True, False))
    if not _cheapest(plain):
        unused = not any(turn.calls for _, turns in priced[FULL].chats for turn in turns)
        hosted = f"{tariff.model} costs nothing. To price a hosted model, add --model openai:gpt-6.2-sol."
        yield "No turn of these conversations called a model." if unused else hosted
        return
    if tariff.lacks_cache_price:
        yield f"Without caching, {_verdict(plain)}."
        yield "Caching is not counted, since no price was given for a cached token. Add it: --price IN,OUT,CACHED."
        if price := tariff.price:
            usual = replace(tariff, price=price._replace(cached=price.input * USUAL_CACHE_PRICE))
            if (verdict := _verdict(_costs(priced, usual, caching=True))) != _verdict(plain):
                yield f"That would change the advice: at the usual tenth of the input price, {verdict}."
    elif cached == plain:
        yield f"With or without caching, {_verdict(plain)}."
    else:
        yield f"With caching, {_verdict(cached)}. Without it, {_verdict(plain)}."
    if not any(call.cached for it in priced.values() for _, turns in it.chats for each in turns for call in each.calls):
        yield f"Nothing is read from a cache: no prompt repeats {SHORTEST_CACHED:,} tokens within a cache's lifetime."
    if _cheapest(cached) == FULL:
        caching = "" if tariff.lacks_cache_price else " with caching"
        yield f"The full history{caching} is the cheapest for chats this short. It has no ceiling, though."
    yield "`threadkeep compare` shows what each strategy forgets."
