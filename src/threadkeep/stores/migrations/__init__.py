"""Bringing a SQL store up to date."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from threadkeep.stores.records import too_new

VERSION_TABLE = "threadkeep_version"
_FOLDER = Path(__file__).parent
_REVISIONS = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))
_POSTGRES_LOCK = f"SET LOCAL lock_timeout = '50s'; SELECT pg_advisory_xact_lock({0x7468726561646B})"
_ALEMBIC = threading.Lock()
"""Alembic keeps the running migration in a global, so two stores that a program opens at once would share it."""


def migrate(connection: Connection) -> None:
    """Migrate in the caller's transaction, one worker at a time. A store that is up to date is only read."""
    if _is_current(connection):
        return

    from alembic import command
    from alembic.config import Config

    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else _POSTGRES_LOCK)
    if _is_current(connection):
        return
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "threadkeep.stores:migrations")
    with _ALEMBIC:
        command.upgrade(config, "head")


def is_created(connection: Connection) -> bool:
    return inspect(connection).has_table(VERSION_TABLE)


def _is_current(connection: Connection) -> bool:
    if not is_created(connection):
        return False
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar_one()
    if revision not in _REVISIONS:
        raise too_new(revision)
    return bool(revision == _REVISIONS[-1])
