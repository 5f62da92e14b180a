"""`threadkeep learn`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from threadkeep.cli.terminal import printable
from threadkeep.core.errors import ThreadkeepError


def learn(
    url: Annotated[str, typer.Argument(metavar="URL", help="Pages at or below this address are read.")],
    bot: Annotated[Path, typer.Argument(metavar="[BOT]", help="A bot's folder.")] = Path(),
    max_pages: Annotated[int, typer.Option(min=1, max=50_000, help="Stop after this many pages.")] = 2000,
    rate: Annotated[float, typer.Option(min=0.01, max=1000, help="The most requests in a second.")] = 4,
) -> None:
    """Read a help site into a bot's knowledge folder, or bring it up to date."""
    from threadkeep.knowledge.site import learn as site

    if not (bot / "bot.toml").exists():
        advice = "name the bot's folder after the address, or make one with `threadkeep new`"
        raise ThreadkeepError("invalid_setup", f"'{bot}' has no bot.toml: {advice}")
    report = site.learn(url, bot / "knowledge", max_pages=max_pages, rate=rate, progress=_show)
    for label, lines in (("Skipped", report.skipped), ("Failed", report.failed)):
        for line in lines:
            print(printable(f"{label}: {line}"))
    counts = f"{report.added} added, {report.changed} changed, {report.unchanged} unchanged, {report.removed} removed"
    print(f"{report.folder}: {counts}.")
    if report.cut_short:
        print("The site has more than one run takes. Raise --max-pages, or learn it a part at a time.")
    if report.failed:
        sys.exit("threadkeep: some pages could not be fetched. What was saved of them is kept; run this again.")


def _show(done: int, known: int, address: str) -> None:
    print(printable(f"[{done + 1}/{known}] {address}"), file=sys.stderr, flush=True)
