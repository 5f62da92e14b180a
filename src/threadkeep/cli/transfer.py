"""`threadkeep export` and `threadkeep import`."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TextIO

import typer

from threadkeep.cli.arguments import open_store
from threadkeep.errors import ThreadkeepError

File = Annotated[Path, typer.Argument(metavar="[FILE]", help="JSON Lines; - is standard input or output.")]
_STANDARD = Path("-")


def export(file: File = _STANDARD) -> None:
    """Write all of THREADKEEP_STORE as JSON Lines. The file holds the signing secret: keep it private."""
    from threadkeep.stores.transfer import export_lines

    async def run() -> None:
        async with open_store() as store:
            with _writing(file) as output:
                async for line in export_lines(store):
                    print(line, file=output)

    asyncio.run(run())


def import_(file: File = _STANDARD) -> None:
    """Add an export's conversations to THREADKEEP_STORE."""
    from threadkeep.stores.transfer import import_lines

    async def run() -> None:
        with open(sys.stdin.fileno() if file == _STANDARD else file, encoding="utf-8-sig") as lines:  # noqa: PTH123
            async with open_store() as store:
                added, already_there = await import_lines(store, lines)
        print(f"Imported {added} conversations; {already_there} were already there.")

    try:
        asyncio.run(run())
    except UnicodeDecodeError:
        raise ThreadkeepError("invalid_request", f"{file}: not UTF-8 text") from None


@contextlib.contextmanager
def _writing(file: Path) -> Iterator[TextIO]:
    """A file takes its name only once it is whole, so a failed export never replaces a good one."""
    if file == _STANDARD:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as output:
            yield output
        return
    partial = file.with_name(f"{file.name}.part")
    with open(partial, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        yield output
    partial.replace(file)
