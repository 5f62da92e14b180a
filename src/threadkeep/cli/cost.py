"""`threadkeep cost`."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import BotName, FastPrice, ModelName, Price, tariff_of, with_model
from threadkeep.cli.stores import open_store

if TYPE_CHECKING:
    from threadkeep.bot.config import BotConfig
    from threadkeep.evals.traffic import Measured

_SHAPE = {"turns", "message_tokens", "reply_tokens", "notes_tokens", "question_share", "calls_per_turn", "photos"}
"""The options that describe a conversation, and so take the place of the stored ones."""


def _size(help: str, least: int = 6, most: int = 20_000) -> Any:
    return typer.Option(min=least, max=most, help=help)


def cost(
    bot: BotName = "shop",
    turns: Annotated[int | None, _size("Turns in a conversation; 20 unless set.", 1, 2000)] = None,
    message_tokens: Annotated[int | None, _size("Tokens in a user's message; 60.")] = None,
    reply_tokens: Annotated[int | None, _size("Tokens in a reply; 90.")] = None,
    system_tokens: Annotated[int | None, _size("In place of the bot's own rules, persona and tools.")] = None,
    notes_tokens: Annotated[int | None, _size("Facts, articles and lookups beside a message; 0.", 0)] = None,
    summary_tokens: Annotated[int | None, _size("Tokens in a summary; the most that it may have.")] = None,
    question_share: Annotated[float | None, _size("The share of messages that recall old turns; 0.5.", 0, 1)] = None,
    calls_per_turn: Annotated[float | None, _size("Calls of the model in a turn, on average; 1.", 0, 25)] = None,
    photos: Annotated[int | None, _size("Photos in a conversation; 0.", 0, 100)] = None,
    conversations_per_day: Annotated[float | None, _size("1,000.", 0, 10**9)] = None,
    from_store: Annotated[bool, typer.Option("--from-store", help="Replay what THREADKEEP_STORE holds.")] = False,
    model: ModelName = None,
    price: Price = None,
    fast_price: FastPrice = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every turn's figures.")] = False,
) -> None:
    """Forecast the monthly bill under each memory strategy."""
    options = locals()
    from threadkeep.bot.config import load_config
    from threadkeep.bot.validation import read_settings
    from threadkeep.evals.forecast import forecast
    from threadkeep.evals.replay import STRATEGIES, replay
    from threadkeep.evals.traffic import Traffic, measure

    config = load_config(bot)
    settings = with_model(read_settings(config.path), model)
    tariff = tariff_of(settings, price, fast_price)
    by_user = config.definition.memory.scope == "user"
    given = {name: options[name] for name in vars(Traffic()) if options.get(name) is not None}

    async def run() -> dict[str, Any]:
        measured = None
        if from_store:
            async with open_store(bot) as store:
                measured = await measure(store, local=tariff.local, by_user=by_user)
        traffic = replace(measured.traffic if measured else Traffic(), **given)
        notes = list(_assumptions(config, measured, given))
        stored = measured.chats if measured and not given.keys() & _SHAPE else []
        chats = [replace(chat, summary_tokens=traffic.summary_tokens) for chat in stored] or [traffic.chat()]
        # A store knows how closely its conversations really follow each other.
        gap = None if stored and "conversations_per_day" not in given else 86_400 / (traffic.conversations_per_day or 1)
        with terminal.progress("Replaying", sum(len(chat.turns) for chat in chats) * (len(STRATEGIES) + 1)) as tick:
            bills = await replay(config, settings, chats, system_tokens=system_tokens, gap=gap, on_turn=tick)
        strategy = settings.memory or config.definition.memory.strategy
        return forecast(bills, traffic, tariff, strategy) | {"replayed": len(stored), "notes": notes}

    found = asyncio.run(run())
    if as_json:
        print(json.dumps(found))
    else:
        _show(found)


def _assumptions(config: "BotConfig", measured: "Measured | None", given: Mapping[str, object]) -> Iterator[str]:
    if not measured:
        if config.tools and "calls_per_turn" not in given:
            yield "Each turn counts as one call, but a lookup makes two: set --calls-per-turn, or use --from-store."
        if (config.tools or config.has_articles) and "notes_tokens" not in given:
            yield "Articles and tools' results are not counted: set --notes-tokens, or use --from-store."
        return
    yield from measured.notes
    if measured.span.days < 1 and "conversations_per_day" not in given:
        yield "The store has less than a day of conversations, which count as one day's: set --conversations-per-day."
    flags = [f"--{name.replace('_', '-')}" for name in given if name in _SHAPE]
    if flags:
        yield (
            f"Because of {' and '.join(flags)}, every conversation is priced as the average one. That understates the "
            "full history, whose bill comes mostly from the longest."
        )


def _show(found: dict[str, Any]) -> None:
    from threadkeep.evals.chart import bars

    rows = found["strategies"]
    caching = not found["missing_cache_price"]
    heading = (
        "{conversations_per_day:,g} conversations a day of {turns} turns{mean}, on {model}.\n"
        "Tokens{mean}: {system_tokens:,} of system prompt, {message_tokens:,} a message, {notes_tokens:,} beside it, "
        "{reply_tokens:,} a reply.\nCalls of the model a turn: {calls_per_turn:g}.\n"
    )
    print(heading.format(**found, **found["traffic"], mean=" on average" * bool(found["replayed"])))
    terminal.print_table(
        ("Strategy", "Largest prompt", "Input a chat", "Summaries", "Checks", "A month", "With caching"),
        [
            [
                name,
                f"{row['largest_prompt']:,}",
                f"{row['input_tokens']:,}",
                f"{row['side_input_tokens'] + row['side_output_tokens']:,}",
                f"{row['check_input_tokens'] + row['check_output_tokens']:,}",
                _dollars(row["monthly_cost"]),
                _dollars(row["monthly_cost_with_caching"] if caching else None),
            ]
            for name, row in rows.items()
        ],
    )
    priced = bool(found["cheapest"])
    series = {
        name: row["cost_by_turn_with_caching" if priced else "input_tokens_by_turn"] for name, row in rows.items()
    }
    print(f"\nCost by turn, with{'' if caching else 'out'} caching:" if priced else "\nInput tokens by turn:")
    for name, (upper, lower) in bars(series).items():
        peak = f"${max(series[name]):.4f}" if priced else f"{max(series[name]):,}"
        print(f"{'':8} {upper}".rstrip(), f"{name:8} {lower} at most {peak}", sep="\n")
    print("", *found["notes"], *found["advice"], sep="\n")


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.2f}"
