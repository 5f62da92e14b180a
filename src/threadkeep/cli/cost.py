"""`threadkeep cost`."""

import asyncio
import json
from dataclasses import replace
from typing import Annotated, Any

import typer

from threadkeep.cli.arguments import BotName, FastPrice, ModelName, Price, open_store, tariff_of, with_model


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
    question_share: Annotated[float | None, _size("The share of messages that recall old turns; 0.9.", 0, 1)] = None,
    conversations_per_day: Annotated[float | None, _size("1,000.", 0, 10**9)] = None,
    from_store: Annotated[bool, typer.Option("--from-store", help="Measure the rest from THREADKEEP_STORE.")] = False,
    model: ModelName = None,
    price: Price = None,
    fast_price: FastPrice = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every turn's figures.")] = False,
) -> None:
    """Forecast the monthly bill under each memory strategy."""
    options = locals()
    from threadkeep.bot.folder import load_folder
    from threadkeep.bot.mistakes import read_settings
    from threadkeep.lab.forecast import Traffic, forecast, measure

    folder, settings = load_folder(bot), with_model(read_settings(), model)

    async def run() -> dict[str, Any]:
        traffic = Traffic()
        if from_store:
            async with open_store() as store:
                traffic = await measure(store)
        given = {name: options[name] for name in vars(traffic) if options.get(name) is not None}
        return await forecast(folder, settings, replace(traffic, **given), tariff_of(settings, price, fast_price))

    found = asyncio.run(run())
    if as_json:
        print(json.dumps(found))
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    from threadkeep.cli.terminal import print_table
    from threadkeep.lab.chart import bars

    rows, priced = found["strategies"], not found["missing_price"] and bool(found["cheapest"])
    print(
        "{conversations_per_day:,g} conversations a day of {turns} turns, on {model}.\nTokens: {system_tokens:,} of "
        "system prompt, {message_tokens:,} a message, {reply_tokens:,} a reply.\n".format(**found, **found["traffic"])
    )
    print_table(
        ("Strategy", "Last prompt", "Input a chat", "Side work", "A month", "With caching"),
        [
            [name, f"{row['input_tokens_by_turn'][-1]:,}", f"{row['input_tokens']:,}"]
            + [f"{row['side_input_tokens'] + row['side_output_tokens']:,}"]
            + ["unknown" if row[key] is None else f"${row[key]:,.2f}" for key in row if key.startswith("monthly")]
            for name, row in rows.items()
        ],
    )
    series = {
        name: row["cost_by_turn_with_caching" if priced else "input_tokens_by_turn"] for name, row in rows.items()
    }
    print(f"\n{'Cost by turn, with caching' if priced else 'Input tokens by turn'}:")
    for name, (upper, lower) in bars(series).items():
        peak = f"${max(series[name]):.4f}" if priced else f"{max(series[name]):,}"
        print(f"{'':8} {upper}".rstrip(), f"{name:8} {lower} at most {peak}", sep="\n")
    print(f"\n{_verdict(found)}")


def _verdict(found: dict[str, Any]) -> str:
    if flag := found["missing_price"]:
        model = found["model" if flag == "--price" else "fast_model"]
        return f"The price of {model} is unknown. Give dollars per million tokens with {flag} IN,OUT[,CACHED]."
    if not found["cheapest"]:
        return f"{found['model']} costs nothing. To price a hosted model, add --model openai:gpt-6.2-sol."
    if found["cheapest"] == "full":
        return "The full history with caching is the cheapest for chats this short. It has no ceiling, though."
    return f"The cheapest is {found['cheapest']}, with caching. `threadkeep compare` shows what each one forgets."
