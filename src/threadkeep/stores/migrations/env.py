"""Alembic runs this file to migrate the connection that `migrate` hands it."""

from alembic import context

from threadkeep.stores.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
