"""Where conversations live: SQLite, Postgres or Redis, behind one protocol."""

from pathlib import Path

from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.stores.protocol import Store


def store_of(settings: Settings, bot: str, folder: Path) -> Store:
    """The store for the bot with this id and folder, not yet opened."""
    if "store" in settings.model_fields_set:
        return store_at(settings.store)
    from threadkeep.stores.default import DefaultStore

    return DefaultStore(bot, folder)


def store_at(url: str) -> Store:
    """The store that a `THREADKEEP_STORE` value names, not yet opened."""
    try:
        if url.startswith("redis"):
            from threadkeep.stores.redis import RedisStore

            return RedisStore(url)
        from threadkeep.stores.sql import SqlStore

        return SqlStore(url)
    except ModuleNotFoundError:
        extra = "redis" if url.startswith("redis") else "postgres"
        raise ThreadkeepError(
            "invalid_setup", f"THREADKEEP_STORE: install threadkeep with its [{extra}] extra"
        ) from None
    except ValueError:
        raise ThreadkeepError("invalid_setup", "THREADKEEP_STORE: the address cannot be read") from None
