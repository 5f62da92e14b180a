"""Connections to SQLite and Postgres, used from threads so that the event loop never waits on one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sqlalchemy import Connection, StaticPool, create_engine, event, exc, make_url

from threadkeep.errors import ThreadkeepError

T = TypeVar("T")

POSTGRES_CONNECTIONS = 8
_SQLITE_PRAGMAS = ("synchronous=FULL", "secure_delete=ON", "wal_autocheckpoint=200")
_POSTGRES_OPTIONS = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
# A worker that freezes inside a write must not keep the conversation's row locked for the others.
_POSTGRES_SETUP = "SET idle_in_transaction_session_timeout = '10s'"


class Database:
    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
            self.sqlite = url.drivername == "sqlite"
            options: dict[str, Any] = (
                {"poolclass": StaticPool, "connect_args": {"timeout": 15, "check_same_thread": False}}
                if self.sqlite
                else {"pool_size": POSTGRES_CONNECTIONS, "pool_pre_ping": True, "connect_args": _POSTGRES_OPTIONS}
            )
            url = url if self.sqlite else url.set(drivername="postgresql+psycopg")
            self._engine = create_engine(url, hide_parameters=True, **options)
        except exc.ArgumentError as error:
            raise ValueError from error
        event.listen(self._engine, "connect", self._set_up)
        # SQLite has one writer at a time, and its lock is polled; a queue for one thread is fairer and faster.
        self._threads = ThreadPoolExecutor(1 if self.sqlite else POSTGRES_CONNECTIONS, "threadkeep-store")

    async def run(self, work: Callable[[Connection], T]) -> T:
        """Do the work in one transaction."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, work)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._engine.dispose)

    def _transact(self, work: Callable[[Connection], T]) -> T:
        try:
            with self._engine.begin() as connection:
                return work(connection)
        except exc.DBAPIError as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise
            raise ThreadkeepError("store_unavailable", hint=str(error.orig).partition("\n")[0]) from None

    def _set_up(self, connection: Any, _: object) -> None:
        for statement in [f"PRAGMA {pragma}" for pragma in _SQLITE_PRAGMAS] if self.sqlite else [_POSTGRES_SETUP]:
            connection.execute(statement)
        connection.commit()
