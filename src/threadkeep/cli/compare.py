"""`threadkeep compare`."""

import asyncio
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import FastPrice, ModelName, Price, tariff_of, with_model

_HTML = b"<!doctype html>"


def compare(
    arguments: Annotated[list[str], typer.Argument(metavar="[BOT] FILE", help="A bot, and transcripts as JSON Lines.")],
    questions: Annotated[Path | None, typer.Option(metavar="FILE", help="JSON Lines of question and answer.")] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the report goes.")] = Path("compare.html"),
    summaries: Annotated[bool, typer.Option(help="Have the fast model write the summaries, or leave blanks.")] = True,
    model: ModelName = None,
    price: Price = None,
    fast_price: FastPrice = None,
) -> None:
    """Replay your transcripts under each memory strategy, and write an HTML report. No tool is run."""
    from rich.console import Console
    from rich.progress import Progress

    from threadkeep.bot.folder import load_folder
    from threadkeep.bot.mistakes import read_settings
    from threadkeep.lab import comparison, report
    from threadkeep.lab.blank import BlankSummariser
    from threadkeep.lab.transcripts import read_transcripts
    from threadkeep.models.choose import Models

    if len(arguments) > 2:
        raise typer.BadParameter("give one bot and one file")
    _check_output(output, [Path(arguments[-1]), *([questions] if questions else [])])
    folder, settings = load_folder(["shop", *arguments][-2]), with_model(read_settings(), model)
    transcripts, tariff = read_transcripts(Path(arguments[-1]), questions), tariff_of(settings, price, fast_price)
    memory, done = folder.definition.memory, []
    models = Models(settings, context=memory.context)
    if not summaries:
        models = Models(settings, context=0, model=BlankSummariser(memory.budget // 12, models.main.capable))

    async def run() -> None:
        turns, console = sum(it.role == "user" for each in transcripts for it in each.messages), Console(stderr=True)
        async with terminal.loaded(models):
            with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
                bar = progress.add_task("Replaying", total=turns * len(comparison.STRATEGIES))
                for number, each in enumerate(transcripts, 1):
                    done.append(await comparison.compare(folder, settings, models, each, lambda: progress.advance(bar)))
                    print(f"Replayed {number} of {len(transcripts)}", file=sys.stderr)

    terminal.start_logging("text", logging.WARNING)
    asyncio.run(run())
    rows, failed = (
        report.overall(done, tariff),
        sum(it.failed_summaries for each in done for it in each.results.values()),
    )
    remarks = [
        remark
        for remark, applies in (
            ("The summaries were left blank, so what a real one would keep is not counted.", not summaries),
            (f"{failed} calls for a summary failed, so those strategies were not at their best.", failed),
            ("A price is unknown: set it with --price or --fast-price.", any("unknown" in row for row in rows)),
            ("There was nothing to ask: add --questions.", not any(each.questions for each in done)),
        )
        if applies
    ]
    output.write_text(report.page(folder.definition.name, done, tariff, remarks), "utf-8", "replace")
    terminal.print_table(report.COLUMNS, rows)
    print(*remarks, f"The report is in {output}.", sep="\n")


def _check_output(output: Path, inputs: list[Path]) -> None:
    if not output.parent.is_dir():
        raise typer.BadParameter(f"--output: there is no folder {output.parent}")
    if output.is_dir():
        raise typer.BadParameter(f"--output: {output} is a folder")
    if not output.is_file():
        return
    if any(map(output.samefile, inputs)):
        raise typer.BadParameter(f"--output: {output} is also an input")
    with output.open("rb") as file:
        opening = file.read(len(_HTML))
    if opening not in (b"", _HTML) and output.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"--output: {output} is not a report, so it will not be replaced")
