"""Bringing a SQL store up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from threadkeep.stores.records import too_new

VERSION_TABLE = "threadkeep_version"
_FOLDER = Path(__file__).parent
_REVISIONS = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))
_POSTGRES_LOCK = 0x7468726561646B


def migrate(connection: Connection) -> None:
    """Migrate in the caller's transaction, one worker at a time."""
    sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if sqlite else f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})")
    if inspect(connection).has_table(VERSION_TABLE):
        revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar_one()
        if revision not in _REVISIONS:
            raise too_new(revision)
        if revision == _REVISIONS[-1]:
            return

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "threadkeep.stores:migrations")
    command.upgrade(config, "head")
