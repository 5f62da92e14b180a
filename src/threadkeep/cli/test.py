"""`threadkeep test`."""

import asyncio
import logging
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli import terminal
from threadkeep.cli.arguments import BotName, open_store
from threadkeep.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.bot.folder import Folder


def test(
    bot: BotName = "shop",
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each conversation.")] = 1,
    pass_rate: Annotated[float, typer.Option(min=0, max=1, help="The share of runs that must pass.")] = 1,
    only: Annotated[str, typer.Option(metavar="WORDS", help="Run those with this in their name or file's name.")] = "",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show passing conversations too.")] = False,
    save: Annotated[str | None, typer.Option(metavar="ID", help="Save a stored conversation as a test.")] = None,
) -> None:
    """Play the scripted conversations in a bot's tests folder. Its tools really run."""
    from threadkeep.bot.folder import load_folder
    from threadkeep.bot.mistakes import read_settings
    from threadkeep.lab.junit import junit as as_junit
    from threadkeep.lab.rehearsal import Rehearsal, rehearse
    from threadkeep.lab.scripts import read_scripts
    from threadkeep.models.choose import Models

    folder, settings = load_folder(bot), read_settings()
    if save:
        return asyncio.run(_save(folder, save))
    scripts = [
        (file, it) for file, it in read_scripts(folder) if only.casefold() in f"{file.name} {it.name}".casefold()
    ]
    if not scripts:
        raise ThreadkeepError("invalid_request", f"no conversation has '{only}' in its name")
    results: list[tuple[Path, str, Rehearsal]] = []

    async def run() -> None:
        async with terminal.loaded(Models(settings, context=folder.definition.memory.context)) as models:
            print(f"Model: {models.main.name}")
            for file, script in scripts:
                runs = [await rehearse(folder.path, settings, models, script) for _ in range(repeat)]
                names = [script.name + f" ({number})" * (repeat > 1) for number in range(1, repeat + 1)]
                results.extend((file, name, run) for name, run in zip(names, runs, strict=True))
                failed = [run for run in runs if run.faults]
                rate = f" ({repeat - len(failed)} of {repeat})" * (repeat > 1)
                print(
                    terminal.printable(f"{'FAIL' if failed else 'ok  '} {file.name}: {script.name}{rate}"), flush=True
                )
                for shown in failed[:1] or runs[:verbose]:
                    print(terminal.printable(textwrap.indent(shown.account, "     ")), flush=True)

    terminal.start_logging("text", logging.WARNING)
    asyncio.run(run())
    passed = sum(not run.faults for *_, run in results)
    print(f"{passed} of {len(results)} passed ({passed / len(results):.0%}).")
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(as_junit(folder.definition.name, results), "utf-8")
    raise typer.Exit(passed / len(results) < pass_rate)


async def _save(folder: "Folder", id: str) -> None:
    from threadkeep.bot.folder import TEMPLATES
    from threadkeep.desk.scripting import as_script

    if folder.path in TEMPLATES.values():
        raise ThreadkeepError("invalid_request", "a template cannot be changed; start your own bot with threadkeep new")
    async with open_store() as store:
        if not (conversation := await store.read(None, id)):
            raise ThreadkeepError("not_found", f"THREADKEEP_STORE has no conversation {id}")
        script = await as_script(store, conversation)
    file = folder.path / "tests" / f"saved-{conversation.id[:8]}.toml"
    file.parent.mkdir(exist_ok=True)
    with file.open("x", encoding="utf-8") as output:
        output.write(script)
    print(f"Saved {file}. It holds the user's own words: read it before you commit it.")
