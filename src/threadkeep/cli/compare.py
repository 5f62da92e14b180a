"""`threadkeep compare`."""

import asyncio
import logging
from contextlib import nullcontext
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
    from threadkeep.bot.config import load_config
    from threadkeep.bot.validation import read_settings
    from threadkeep.evals import report
    from threadkeep.evals.advice import advice
    from threadkeep.evals.bill import Bill
    from threadkeep.evals.replay import STRATEGIES, replay
    from threadkeep.evals.sandbox import Watched
    from threadkeep.evals.transcripts import doubts, read_transcripts
    from threadkeep.memory.prefix import context_tokens
    from threadkeep.models.choose import Models

    if len(arguments) > 2:
        raise typer.BadParameter("give one bot and one file")
    _check_output(output, [Path(arguments[-1]), *([questions] if questions else [])])
    config = load_config(["shop", *arguments][-2])
    settings = with_model(read_settings(config.path), model)
    tariff = tariff_of(settings, price, fast_price)
    chats = read_transcripts(Path(arguments[-1]), questions, local=tariff.local)
    turns = [turn for chat in chats for turn in chat.turns]

    # Only the fast model is ever called, so only it is loaded, and only it needs a key.
    alone = {"model": tariff.fast_model, "fast_model": tariff.fast_model, "fallback_model": None}
    fast = Models(settings.model_copy(update=alone), context=context_tokens(config))
    summariser = Watched(fast.main) if summaries else None

    async def run() -> dict[str, Bill]:
        async with terminal.loaded(fast) if summaries else nullcontext():
            with terminal.progress("Replaying", len(turns) * (len(STRATEGIES) + 1)) as tick:
                return await replay(config, settings, chats, summariser=summariser, timeout=fast.timeout, on_turn=tick)

    terminal.start_logging("text", logging.WARNING)
    bills = asyncio.run(run())
    failed = summariser.failures if summariser else 0
    unbilled = any(turn.outputs and not turn.billed for turn in turns)
    remarks = {
        "The summaries were left blank, so what a real one would keep is not counted.": not summaries,
        f"{failed} calls for a summary failed, so summary and recall were not at their best.": failed,
        "Where no provider's bill came with a turn, its tokens are our own count, which runs high.": unbilled,
    }
    said = [*doubts(chats), *(remark for remark, applies in remarks.items() if applies)]
    said += advice(bills, tariff, settings.memory or config.definition.memory.strategy)
    output.write_text(report.page(config.definition.name, chats, bills, tariff, said), "utf-8", "replace")
    terminal.print_table(report.COLUMNS, report.overall(bills, tariff))
    print(f"The report is in {output}.", *map(terminal.printable, said), sep="\n")
    raise typer.Exit(bool(failed))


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
