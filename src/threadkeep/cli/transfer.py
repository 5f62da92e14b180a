"""`threadkeep export` and `threadkeep import`."""

import asyncio
import itertools
import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from threadkeep.cli.stores import open_store, settings_of
from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.stores.protocol import Store

File = Annotated[Path, typer.Argument(metavar="[FILE]", help="JSON Lines; - is standard input or output.")]
WhoseStore = Annotated[str | None, typer.Option(help="The bot's folder, if several bots run here or it has a .env.")]
_STANDARD = Path("-")


def export(file: File = _STANDARD, bot: WhoseStore = None) -> None:
    """Write all of the store as JSON Lines. The file holds the signing secret: keep it private."""

    async def run() -> None:
        async with open_store(bot) as store:
            if file != _STANDARD and (file.is_file() or not file.exists()):
                await _replace(store, file)
                return
            stream = os.dup(sys.stdout.fileno()) if file == _STANDARD else file
            with open(stream, "w", encoding="utf-8") as output:  # noqa: PTH123
                await _write(store, output)

    asyncio.run(run())


def import_(file: File = _STANDARD, bot: WhoseStore = None) -> None:
    """Add what an export holds to the store."""
    from threadkeep.stores.transfer import Header, import_lines, read_line

    settings = settings_of(bot)
    ttl = settings.ttl if "ttl" in settings.model_fields_set else None

    async def run() -> None:
        with open(sys.stdin.fileno() if file == _STANDARD else file, encoding="utf-8-sig") as lines:  # noqa: PTH123
            first = next(filter(str.strip, lines), "")
            async with open_store(bot, create=True, id=read_line(Header, 1, first).bot) as store:
                print(await import_lines(store, itertools.chain([first], lines), ttl))

    try:
        asyncio.run(run())
    except UnicodeDecodeError:
        raise ThreadkeepError("invalid_request", f"{file}: not UTF-8 text, or cut short in a character") from None


async def _write(store: "Store", output: TextIO) -> int:
    """Returns how many conversations there were."""
    from threadkeep.stores.transfer import export_lines

    count = -1
    async for line in export_lines(store):
        print(line, file=output)
        count += 1
    return count


async def _replace(store: "Store", file: Path) -> None:
    """The export takes the file's name only once it is whole and on the disk."""
    from threadkeep.stores.transfer import Incomplete

    target = file.resolve()
    had_conversations = await _check_replaceable(store, file)
    if not target.parent.is_dir():
        raise ThreadkeepError("invalid_request", f"there is no folder {file.parent}")
    descriptor, name = tempfile.mkstemp(".part", f"{target.name}.", target.parent)
    partial = Path(name)
    try:
        with open(descriptor, "w", encoding="utf-8") as output:  # noqa: PTH123
            if not await _write(store, output) and had_conversations:
                raise _refusal(file, "holds conversations, and this store has none")
            output.flush()
            os.fsync(descriptor)
        partial.replace(target)
    except Incomplete as error:
        kept = partial.replace(target.with_name(f"{target.name}.incomplete"))
        raise ThreadkeepError(error.code, f"{error.message}\nAll the rest is in {kept}.") from None
    finally:
        partial.unlink(missing_ok=True)


async def _check_replaceable(store: "Store", file: Path) -> bool:
    """An export replaces nothing but an earlier one of the same store. Returns whether that one has conversations."""
    from threadkeep.stores.transfer import Header, imported_secrets, read_line

    if file.resolve() in store.files:
        raise ThreadkeepError("invalid_request", f"{file} is the store itself; name another file")
    if not (file.exists() and file.stat().st_size):
        return False
    with file.open(encoding="utf-8-sig") as lines:
        try:
            header = read_line(Header, 1, lines.readline())
            more = bool(lines.read(100).strip())
        except (ThreadkeepError, UnicodeDecodeError):
            raise _refusal(file, "is not an export") from None
    if more and header.signing_secret not in (await store.signing_secret(), *await imported_secrets(store)):
        raise _refusal(file, "is the export of another store")
    return more


def _refusal(file: Path, why: str) -> ThreadkeepError:
    advice = "Check THREADKEEP_STORE and the folder that you are in, or name another file."
    return ThreadkeepError("invalid_request", f"{file} {why}, so it was left as it is. {advice}")
