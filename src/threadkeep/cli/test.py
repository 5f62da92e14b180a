"""`threadkeep test`."""

import asyncio
import logging
import textwrap
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import BotName, named_model, refuse_a_template
from threadkeep.cli.stores import open_store
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.bot.config import BotConfig
    from threadkeep.evals.scripts import Test
    from threadkeep.evals.suite import Result


def test(
    bot: BotName = "shop",
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each conversation.")] = 1,
    pass_rate: Annotated[float, typer.Option(min=0, max=1, help="The share of runs that must pass.")] = 1,
    only: Annotated[str, typer.Option(metavar="WORDS", help="Run those with this in their name or file's name.")] = "",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show passing conversations too.")] = False,
    save: Annotated[str | None, typer.Option(metavar="ID", help="Save a stored conversation as a test.")] = None,
    record: Annotated[bool, typer.Option("--record", help="Keep the model's answers in tests/recordings.")] = False,
    replay: Annotated[bool, typer.Option("--replay", help="Use the recorded answers, and call no model.")] = False,
    customer_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model that plays customers, if not the bot's own.")
    ] = None,
) -> None:
    """Play the scripts and simulated customers in a bot's tests folder. A tool with no stand-in really runs."""
    from threadkeep.bot.config import load_config
    from threadkeep.bot.validation import read_settings
    from threadkeep.evals import suite
    from threadkeep.evals.sandbox import SETUP_FAILURES
    from threadkeep.evals.scripts import read_scripts
    from threadkeep.memory.prefix import context_tokens
    from threadkeep.models.choose import Models

    if record and replay:
        raise typer.BadParameter("give --record or --replay, but not both")
    config = load_config(bot)
    settings = read_settings(config.path)
    if save or record:
        refuse_a_template(config.path)
    if save:
        return asyncio.run(_save(config, save))
    every = read_scripts(config)
    if record or replay:
        _refuse_shared_names(every)
    tests = [(file, it) for file, it in every if only.casefold() in f"{file.name} {it.name}".casefold()]
    if not tests:
        raise ThreadkeepError("invalid_request", f"no conversation has '{only}' in its name")

    # A test is of the main model, so it has no fallback. The customer's model takes that place, to be loaded with it.
    playing = named_model(customer_model, "--customer-model") if customer_model else None
    chosen = settings.model_copy(update={"fallback_model": playing, "fallback_model_price": None})
    models = Models(chosen, context=context_tokens(config))
    runner = suite.Suite(config, settings, models, models.fallback or models.main, repeat, pass_rate)
    play = runner.replay if replay else runner.record if record else runner.play
    results: list[suite.Result] = []

    async def run() -> None:
        async with nullcontext() if replay else terminal.loaded(models):
            print("Model: none, since its answers are replayed" if replay else f"Model: {models.main.name}")
            for file, each in tests:
                result = await play(file, each)
                results.append(result)
                _show(result, verbose=verbose)
                if result.error and result.error.code in SETUP_FAILURES:
                    raise ThreadkeepError(result.error.code, f"stopped: {result.error.hint or result.error.message}")

    terminal.start_logging("text", logging.WARNING)
    try:
        asyncio.run(run())
    finally:
        if junit and results:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_text(suite.junit(config.definition.name, results), "utf-8")
    if record:
        kept = sum(not each.error for each in results)
        print(f"Recorded {kept} of {len(results)} tests in {config.path / 'tests' / 'recordings'}.")
    passes = sum(each.passes for each in results)
    runs = sum(len(each.runs) for each in results)
    print(f"{passes} of {runs} passed ({passes / runs:.0%}).")
    raise typer.Exit(not runner.passed(results))


def _show(result: "Result", *, verbose: bool) -> None:
    rate = f" ({result.rate})" * (len(result.runs) > 1)
    lines = [f"{'ok  ' if result.passed else 'FAIL'} {result.file.name}: {result.test.name}{rate}"]
    if verbose or not result.passed:
        lines.append(textwrap.indent((result.failed or result.runs)[0].account, "     "))
    print(terminal.printable("\n".join(lines)), flush=True)


def _refuse_shared_names(tests: "list[tuple[Path, Test]]") -> None:
    for (file, name), times in Counter((file, each.name) for file, each in tests).items():
        if times > 1:
            raise ThreadkeepError(
                "invalid_setup", f"{file}: {times} tests are named '{name}'; a recording needs its own"
            )


async def _save(config: "BotConfig", id: str) -> None:
    from threadkeep.console.save_as_test import as_script

    async with open_store(config.path) as store:
        conversation = await store.read(None, id)
        if not conversation:
            raise ThreadkeepError("not_found", f"THREADKEEP_STORE has no conversation {id}")
        script = await as_script(store, conversation)
    file = config.path / "tests" / f"saved-{conversation.id[:8]}.toml"
    file.parent.mkdir(exist_ok=True)
    with file.open("x", encoding="utf-8") as output:
        output.write(script)
    print(f"Saved {file}. It holds the user's own words: read it before you commit it.")
