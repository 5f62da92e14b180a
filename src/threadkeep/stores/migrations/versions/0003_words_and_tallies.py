"""Add the words that conversations are found by and the overview's figures, and fill them from what is stored."""

import contextlib
from collections import defaultdict

from alembic import op
from pydantic import ValidationError
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, String, Text, select

from threadkeep.core.conversation import Conversation, Message
from threadkeep.stores import tables
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.records import PAGE, decode
from threadkeep.stores.sql_index import Index

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "threadkeep_words",
        Column("position", String, primary_key=True),
        Column("part", Integer, primary_key=True),
        Column("written_at", Double, nullable=False),
        Column("words", Text, nullable=False),
    )
    op.create_table(
        "threadkeep_tallies",
        Column("slot", Integer, primary_key=True),
        Column("name", String, primary_key=True),
        Column("lane", Integer, primary_key=True),
        Column("total", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    connection, label = op.get_bind(), tables.labels.c
    oldest_first = select(label.conversation).where(label.label == "all").order_by(label.position)
    ids, index = connection.scalars(oldest_first).all(), Index(connection.dialect.name)
    for start in range(0, len(ids), PAGE):
        index.write(connection, [(None, change) for change in _whole(connection, list(ids[start : start + PAGE]))])


def _whole(connection: Connection, ids: list[str]) -> list[Change]:
    conversation, message, derived = tables.conversations.c, tables.messages.c, tables.derived.c
    messages, traces, found = defaultdict(list), defaultdict(list), []
    transcripts = select(message.conversation, message.record).where(message.conversation.in_(ids))
    for id, record in connection.execute(transcripts.order_by(message.conversation, message.id)):
        messages[id].append(record)
    theirs = select(derived.conversation, derived.message_id, derived.data).where(derived.conversation.in_(ids))
    for id, number, data in connection.execute(theirs.where(derived.kind == "trace")):
        traces[id].append(Derived("trace", number, data))
    for id, record in connection.execute(select(conversation.id, conversation.record).where(conversation.id.in_(ids))):
        with contextlib.suppress(ValidationError):  # A damaged conversation must not keep the others from opening.
            found.append(Change(decode(Conversation, record), [decode(Message, m) for m in messages[id]], traces[id]))
    return found
