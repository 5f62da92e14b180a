"""Connecting to Postgres, directly or through a pooler, so that no call waits for ever."""

import logging
import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from threadkeep.stores import protocol

T = TypeVar("T")

CONNECTIONS = 8
IDLE_SECONDS = 10
# These are set for each transaction, since behind a pooler the next one may run in another session. The first keeps
# abandoned queries from piling up behind a lock; the second frees the rows of a worker that froze inside a write.
_LIMITS = "SET LOCAL lock_timeout = {lock}; SET LOCAL idle_in_transaction_session_timeout = {idle}"


class _Silent(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. libpq has no such timeout, and a frozen server's kernel keeps TCP alive."""

    timeout: float | None = None

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        try:
            return super().wait(self._unless_silent(gen), *arguments, **options)
        except _Silent:
            self.close()
            raise

    def _unless_silent(self, exchange: PQGen[T]) -> PQGen[T]:
        timeout = self.timeout or protocol.TIMEOUT
        heard = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if ready:  # psycopg also resumes us ten times a second with nothing ready.
                    heard = time.monotonic()
                elif time.monotonic() - heard > timeout:
                    raise _Silent(f"Postgres has not answered for {timeout:g} seconds")
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


def engine_at(address: str) -> Engine:
    engine = create_engine(_url(address), hide_parameters=True, pool_size=CONNECTIONS)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: list[Any], given: dict[str, Any]) -> _Connection:
        defaults = {"connect_timeout": protocol.TIMEOUT, "tcp_user_timeout": 10_000, "client_encoding": "utf8"}
        # A pooler in transaction mode would run a prepared statement in a session that has never seen it.
        return _Connection.connect(*arguments, **{**defaults, **given, "prepare_threshold": None})

    @event.listens_for(engine, "first_connect")
    def check_encoding(connection: _Connection, _record: object) -> None:
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            logging.getLogger("threadkeep").warning(
                "THREADKEEP_STORE: a %s database refuses emoji and many scripts; move to one in UTF8", encoding
            )

    return engine


def begin(connection: Connection, timeout: float | None) -> None:
    """Start a transaction. This also replaces a connection that the server has closed since its last use."""
    limits = _LIMITS.format(lock=round(protocol.TIMEOUT * 800), idle=round(1000 * (timeout or IDLE_SECONDS)))
    try:
        _driver(connection).timeout = None
        connection.exec_driver_sql(limits)
    except exc.DBAPIError as error:
        if not error.connection_invalidated or isinstance(error.orig, _Silent):
            raise
        connection.rollback()
        connection.exec_driver_sql(limits)
    _driver(connection).timeout = timeout


def _driver(connection: Connection) -> _Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, _Connection)
    return driver


def _url(address: str) -> URL:
    try:
        url = make_url(address)
    except ValueError:  # Only libpq reads several hosts with their ports, and only SQLAlchemy a password with a slash.
        try:
            url = URL.create("", query={name: str(value) for name, value in conninfo_to_dict(address).items()})
        except psycopg.ProgrammingError:
            raise ValueError from None
    return url.set(drivername="postgresql+psycopg")
