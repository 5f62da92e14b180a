"""Create the tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "threadkeep_conversations",
        Column("id", String, primary_key=True),
        Column("revision", Integer, nullable=False),
        Column("due_at", Double),
        Column("record", Text, nullable=False),
    )
    op.create_index("threadkeep_due", "threadkeep_conversations", ["due_at"])
    op.create_table(
        "threadkeep_messages",
        Column("conversation", String, primary_key=True),
        Column("id", Integer, primary_key=True),
        Column("key", String),
        Column("record", Text, nullable=False),
    )
    op.create_index("threadkeep_keys", "threadkeep_messages", ["conversation", "key"], unique=True)
    op.create_table(
        "threadkeep_derived",
        Column("conversation", String, primary_key=True),
        Column("kind", String, primary_key=True),
        Column("message_id", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "threadkeep_labels",
        Column("label", String, primary_key=True),
        Column("position", String, primary_key=True),
        Column("conversation", String, nullable=False),
    )
    op.create_table(
        "threadkeep_counters",
        Column("name", String, primary_key=True),
        Column("total", BigInteger, nullable=False),
        Column("ends_at", Double, nullable=False),
    )
    op.create_table(
        "threadkeep_secrets",
        Column("name", String, primary_key=True),
        Column("value", String, nullable=False),
    )
