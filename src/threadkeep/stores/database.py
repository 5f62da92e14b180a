"""Transactions on SQLite and Postgres, run in threads so that the event loop never waits on one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import ClauseElement, Connection, Engine, StaticPool, create_engine, event, exc
from sqlalchemy.engine.interfaces import DBAPICursor

from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores import protocol

T = TypeVar("T")

SLOW_TIMEOUT = 60
_SQLITE_PRAGMAS = ("synchronous=FULL", "secure_delete=ON", "wal_autocheckpoint=200")


class Statement:
    """A statement that every turn runs. It is compiled once, and then goes straight to the driver.

    SQLAlchemy takes several times as long to pass a statement on as SQLite takes to run it. `columns` are those that
    an insert or an update sets, if not all.
    """

    def __init__(self, statement: ClauseElement, *columns: str) -> None:
        self._statement = statement
        self._columns = list(columns) or None
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def run(self, connection: Connection, **values: object) -> DBAPICursor:
        return self.run_each(connection, [values])

    def run_each(self, connection: Connection, rows: Sequence[Mapping[str, object]]) -> DBAPICursor:
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            named = type(dialect)(paramstyle="named") if dialect.positional else dialect  # type: ignore[call-arg]
            compiled = self._statement.compile(dialect=named, column_keys=self._columns)
            self._compiled[dialect.name] = str(compiled), dict(compiled.params or {})
        text, constants = self._compiled[dialect.name]
        try:
            cursor = connection.connection.cursor()
            if len(rows) == 1:
                cursor.execute(text, {**constants, **rows[0]})
            elif rows:
                cursor.executemany(text, [{**constants, **row} for row in rows])
        except dialect.loaded_dbapi.Error as error:
            if dialect.is_disconnect(error, connection.connection, None):
                connection.invalidate(error)
            raise exc.DBAPIError.instance(text, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from None
        return cursor


class Database:
    def __init__(self, address: str) -> None:
        self.sqlite = address.startswith("sqlite")
        self.failure: ThreadkeepError | None = None
        """Why the database was last unavailable."""
        self._begin: Callable[[Connection, float | None], None] | None = None
        try:
            if self.sqlite:
                # It has one writer at a time, and its lock is polled; a queue for one thread is fairer and faster.
                self._engine = _sqlite_engine(address)
                threads = 1
            else:
                from threadkeep.stores import postgres

                self._engine = postgres.engine_at(address)
                threads = postgres.CONNECTIONS
                self._begin = postgres.begin
        except exc.ArgumentError as error:
            raise ValueError from error
        self._threads = ThreadPoolExecutor(threads, "threadkeep-store")

    @property
    def files(self) -> Sequence[Path]:
        """SQLite's database, and then those that it keeps beside it."""
        name = self._engine.url.database
        if not self.sqlite or name in (None, "", ":memory:"):
            return ()
        file = Path(str(name).removeprefix("file:")).resolve()
        return [file.with_name(file.name + ending) for ending in ("", "-wal", "-shm", "-journal")]

    async def run(self, work: Callable[[Connection], T], *, slow: bool = False) -> T:
        """Do the work in one transaction. One statement of `slow` work may rightly take long."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._transact, work, slow, self.failure)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._engine.dispose)

    def _transact(self, work: Callable[[Connection], T], slow: bool, known: ThreadkeepError | None) -> T:
        if self.failure and self.failure is not known:
            # It failed while this work waited for a thread. Each in the queue would otherwise add its own timeout.
            raise ThreadkeepError("store_unavailable", hint=self.failure.hint)
        try:
            with self._engine.connect() as connection:
                if self._begin:
                    self._begin(connection, SLOW_TIMEOUT if slow else None)
                else:
                    connection.begin()
                result = work(connection)
                connection.commit()
                return result
        except exc.DBAPIError as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise
            hint = str(error.orig).partition("\n")[0]
            self.failure = ThreadkeepError("store_unavailable", hint=hint)
            raise ThreadkeepError("store_unavailable", hint=hint) from None


def empty_log(connection: Connection) -> bool:
    """Empty SQLite's write-ahead log, where deleted text lingers. False, at once, if a reader still needs it."""
    usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
    connection.exec_driver_sql("PRAGMA busy_timeout=50")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={usual}")


def _sqlite_engine(address: str) -> Engine:
    # Workers take turns at one lock, so a wait is no sign of trouble as soon as a server's silence is.
    options = {"timeout": 2 * protocol.TIMEOUT, "check_same_thread": False}
    engine = create_engine(address, hide_parameters=True, poolclass=StaticPool, connect_args=options)

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine
