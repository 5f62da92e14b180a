"""The SQL tables, as the latest migration leaves them."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

conversations = Table(
    "threadkeep_conversations",
    metadata,
    Column("id", String, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("due_at", Double),
    Column("record", Text, nullable=False),
    Index("threadkeep_due", "due_at"),
)
messages = Table(
    "threadkeep_messages",
    metadata,
    Column("conversation", String, primary_key=True),
    Column("id", Integer, primary_key=True),
    Column("key", String),
    Column("record", Text, nullable=False),
    Index("threadkeep_keys", "conversation", "key", unique=True),
)
derived = Table(
    "threadkeep_derived",
    metadata,
    Column("conversation", String, primary_key=True),
    Column("kind", String, primary_key=True),
    Column("message_id", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
labels = Table(
    "threadkeep_labels",
    metadata,
    Column("label", String, primary_key=True),
    Column("position", String, primary_key=True),
    Column("conversation", String, nullable=False),
)
words = Table(
    "threadkeep_words",
    metadata,
    Column("position", String, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("written_at", Double, nullable=False),
    Column("words", Text, nullable=False),
)
tallies = Table(
    "threadkeep_tallies",
    metadata,
    Column("slot", Integer, primary_key=True),
    Column("name", String, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("total", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
counters = Table(
    "threadkeep_counters",
    metadata,
    Column("name", String, primary_key=True),
    Column("total", BigInteger, nullable=False),
    Column("ends_at", Double, nullable=False),
)
secrets = Table(
    "threadkeep_secrets",
    metadata,
    Column("name", String, primary_key=True),
    Column("value", String, nullable=False),
)
records = Table(
    "threadkeep_records",
    metadata,
    Column("key", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("owner", String),
    Column("revision", String, nullable=False),
    Column("expires_at", Double),
    Column("record", Text, nullable=False),
    Index("threadkeep_record_kinds", "kind", "key"),
    Index("threadkeep_record_owners", "owner"),
    Index("threadkeep_record_expiry", "expires_at"),
)
