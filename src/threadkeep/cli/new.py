"""`threadkeep new`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from threadkeep.core.errors import ThreadkeepError


def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    template: Annotated[str, typer.Option(help="shop, retail, booking or study-buddy.")] = "shop",
) -> None:
    """Start a bot of your own from a template."""
    from threadkeep.bot.config import TEMPLATES
    from threadkeep.bot.validation import did_you_mean

    if template not in TEMPLATES:
        raise ThreadkeepError("invalid_setup", f"'{template}' is not a template{did_you_mean(template, TEMPLATES)}")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ThreadkeepError("invalid_setup", f"{folder} already exists and is not empty")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(TEMPLATES[template], folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    print(f"Edit {folder / 'bot.toml'}, then run: threadkeep serve {shlex.quote(str(folder))}")
