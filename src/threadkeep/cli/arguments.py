"""Arguments that several commands share."""

from typing import Annotated

import typer

BotName = Annotated[str, typer.Argument(metavar="[BOT]", help="A bot's folder, or a template's name.")]
