"""Finding the store that a command is meant for. `bot` is a bot's folder or a template's name, if one was given."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.core.settings import Settings
    from threadkeep.stores.protocol import Store


@contextlib.asynccontextmanager
async def open_store(bot: str | Path | None, *, create: bool = False, id: str | None = None) -> AsyncIterator["Store"]:
    """Open the bot's store. `id` is that of the bot, where the command knows it and has no folder."""
    from threadkeep.bot.config import find_folder
    from threadkeep.bot.definition import Definition
    from threadkeep.bot.validation import read_toml
    from threadkeep.stores import default, ownership, store_at

    settings = settings_of(bot)
    folder = find_folder(bot) if bot else None
    if folder:
        exported_by = id
        id = read_toml(folder / "bot.toml", Definition).identity
        if exported_by not in (None, id):
            raise ownership.not_its_store("the export", exported_by, id)
    if "store" in settings.model_fields_set:
        store = store_at(settings.store)
    else:
        store = store_at(default.address_of(default.file_for(Path.cwd(), id, folder) if id else _only_file()))
    try:
        if not (create or await store.exists()):
            place = f"at {store.files[0]}" if store.files else "in this database"
            advice = "run this in the folder that the server runs in, or set the variable"
            raise ThreadkeepError("invalid_setup", f"THREADKEEP_STORE: there is no store {place}; {advice}")
        await store.open()
        if id:
            await (ownership.claim if create else ownership.check_owner)(store, id)
        yield store
    finally:
        await store.close()


def settings_of(bot: str | Path | None) -> "Settings":
    """The bot's settings. With none named, it refuses to pass over a bot nearby whose `.env` names a store."""
    from dotenv import dotenv_values

    from threadkeep.bot.config import find_folder
    from threadkeep.bot.validation import read_settings

    settings = read_settings(find_folder(bot) if bot else None)
    if not bot and "store" not in settings.model_fields_set:
        for file in Path().glob("*/bot.toml"):
            if "THREADKEEP_STORE" in map(str.upper, dotenv_values(file.with_name(".env"))):
                raise _name_the_bot(f"{file.with_name('.env')} names a store")
    return settings


def _only_file() -> Path:
    from threadkeep.stores.default import FIRST, stores_in

    files = list(stores_in(Path.cwd()))
    if len(files) > 1:
        raise _name_the_bot(f"several bots have stores here ({', '.join(file.name for file in files)})")
    return files[0] if files else Path(FIRST)


def _name_the_bot(cause: str) -> ThreadkeepError:
    return ThreadkeepError("invalid_setup", f"{cause}; say which bot you mean, with --bot FOLDER")
