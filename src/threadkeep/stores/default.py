"""The store that is used when none is set: a SQLite file for each bot, in the current folder.

The first bot gets `threadkeep.db`, and each later one a file that is named after its id.
"""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sqlalchemy import URL

from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores import ownership, protocol, tables
from threadkeep.stores.protocol import Record
from threadkeep.stores.records import OWNER, decode, label
from threadkeep.stores.sql import SqlStore

FIRST = "threadkeep.db"


class DefaultStore(SqlStore):
    """Its file is chosen as it opens, since another bot may take `threadkeep.db` until then."""

    def __init__(self, bot: str, folder: Path) -> None:
        self._bot = bot
        self._folder = folder.resolve()
        self._place = Path.cwd()
        super().__init__(address_of(self._place / FIRST))

    async def open(self) -> None:
        while True:
            file = file_for(self._place, self._bot, self._folder)
            is_new = not file.exists()
            await self._move_to(address_of(file))
            await super().open()
            if file.name != FIRST or await ownership.take(self, self._bot):
                break
        await ownership.claim(self, self._bot)
        await self._note_folder()
        if is_new and file.name != FIRST:
            telemetry.log.warning("%s is another bot's, so this one begins with an empty store, %s.", FIRST, file.name)

    async def _note_folder(self) -> None:
        record = await self.read_record(OWNER, "")
        if record and record.value.get("folder") != str(self._folder):
            await self.write_record(record, replace(record, value={**record.value, "folder": str(self._folder)}))


def file_for(place: Path, bot: str, folder: Path | None = None) -> Path:
    """The bot's file, which need not exist yet. A bot that was renamed in its `folder` must not start afresh."""
    found = stores_in(place)
    for file, owner in found.items():
        if owner.get("id") == bot:
            return file
    for file, owner in found.items():
        if folder and owner.get("folder") == str(folder.resolve()):
            raise ownership.not_its_store(file.name, owner["id"], bot)
    return place / (_name_for(bot) if found.get(place / FIRST) else FIRST)


def stores_in(place: Path) -> dict[Path, dict[str, str]]:
    """The default stores in a folder, each with the `id` and `folder` of any bot that it has. Copies do not count."""
    owners = {file: _read_owner(file) for file in sorted(place.glob("threadkeep*.db"))}
    return {file: owner for file, owner in owners.items() if file.name in (FIRST, _name_for(owner.get("id", "")))}


def address_of(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


def _name_for(bot: str) -> str:
    words = re.findall(r"\w+", bot.casefold())
    return f"threadkeep-{'-'.join(words)[:50]}.db"


def _read_owner(file: Path) -> dict[str, str]:
    """Read without opening it as a store, which would upgrade it."""
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", 2 * protocol.TIMEOUT, uri=True)) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [tables.records.name]).fetchone():
                return {}
            query = f"SELECT record FROM {tables.records.name} WHERE key = ?"
            row = connection.execute(query, [label(OWNER, "")]).fetchone()
    except sqlite3.Error as error:
        raise ThreadkeepError("store_unavailable", hint=f"{file.name}: {error}") from None
    return dict(decode(Record, row[0]).value) if row else {}
