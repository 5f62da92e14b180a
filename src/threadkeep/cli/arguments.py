"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.core.settings import Settings
    from threadkeep.evals.bill import Tariff

_DOLLARS = "IN,OUT[,CACHED[,WRITTEN]]"

BotName = Annotated[str, typer.Argument(metavar="[BOT]", help="A bot's folder, or a template's name.")]
ModelName = Annotated[str | None, typer.Option(help="In place of THREADKEEP_MODEL, such as openai:gpt-6.2-sol.")]
Price = Annotated[str | None, typer.Option(metavar=_DOLLARS, help="The model's dollars per million tokens.")]
FastPrice = Annotated[str | None, typer.Option(metavar=_DOLLARS, help="The same for the fast model.")]


def tariff_of(settings: "Settings", price: str | None, fast_price: str | None) -> "Tariff":
    from threadkeep.core.settings import read_price
    from threadkeep.evals.bill import Tariff
    from threadkeep.models.choose import fast_model_name, model_name

    try:
        main, fast = (read_price(text) if text else None for text in (price, fast_price))
    except ValueError as error:
        raise typer.BadParameter(f"a price {error}") from None
    return Tariff(
        model_name(settings), fast_model_name(settings), main or settings.model_price, fast or settings.fast_model_price
    )


def with_model(settings: "Settings", model: str | None) -> "Settings":
    """The settings with this model in place of theirs. A price in them does not pass to another model."""
    from threadkeep.models.choose import fast_model_name, model_name

    if not model or (name := named_model(model, "--model")) == model_name(settings):
        return settings
    chosen = settings.model_copy(update={"model": name, "model_price": None})
    same_fast = fast_model_name(chosen) == fast_model_name(settings)
    return chosen if same_fast else chosen.model_copy(update={"fast_model_price": None})


def named_model(model: str, flag: str) -> str:
    from threadkeep.core.settings import read_model

    try:
        return read_model(model)
    except ValueError as error:
        raise typer.BadParameter(f"{flag} {error}") from None


def refuse_a_template(folder: Path) -> None:
    """For a command that writes into the bot's folder."""
    from threadkeep.bot.config import TEMPLATES

    if folder in TEMPLATES.values():
        raise ThreadkeepError("invalid_request", "a template cannot be changed; start your own bot with threadkeep new")
