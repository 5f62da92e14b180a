"""Add the named records."""

from alembic import op
from sqlalchemy import Column, Double, String, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "threadkeep_records",
        Column("key", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("owner", String),
        Column("revision", String, nullable=False),
        Column("expires_at", Double),
        Column("record", Text, nullable=False),
    )
    op.create_index("threadkeep_record_kinds", "threadkeep_records", ["kind", "key"])
    op.create_index("threadkeep_record_owners", "threadkeep_records", ["owner"])
    op.create_index("threadkeep_record_expiry", "threadkeep_records", ["expires_at"])
