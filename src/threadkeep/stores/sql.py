"""The store on SQLite or Postgres."""

import asyncio
import secrets
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Executable, Row, bindparam, case, delete, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from threadkeep.conversation import Conversation, Message
from threadkeep.errors import ThreadkeepError
from threadkeep.stores import tables
from threadkeep.stores.database import Database
from threadkeep.stores.migrations import migrate
from threadkeep.stores.protocol import Change, Count, Kind
from threadkeep.stores.records import decode, encode, labels, position

_conversation, _message, _derived = tables.conversations.c, tables.messages.c, tables.derived.c
_label, _counter = tables.labels.c, tables.counters.c

# The statements of every turn are built once: building one costs more than SQLite takes to run it.
_UNCHANGED = (_conversation.id == bindparam("of"), _conversation.revision == bindparam("was"))
_READ = select(_conversation.record).where(_conversation.id == bindparam("of"))
_UPDATE = update(tables.conversations).where(*_UNCHANGED)
_APPEND = insert(tables.messages)
_TRANSCRIPT = select(_message.record).where(_message.conversation == bindparam("of"))
_MESSAGES = _TRANSCRIPT.where(_message.id.between(bindparam("first"), bindparam("last"))).order_by(_message.id)
_KEYED = _TRANSCRIPT.where(_message.key == bindparam("key"))


class SqlStore:
    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self._upsert = sqlite.insert if self._database.sqlite else postgresql.insert
        derive = self._upsert(tables.derived)
        self._derive = derive.on_conflict_do_update(
            index_elements=list(tables.derived.primary_key), set_={"data": derive.excluded.data}
        )
        count, over = self._upsert(tables.counters), _counter.ends_at <= bindparam("now")
        self._count = count.on_conflict_do_update(
            index_elements=[_counter.name],
            set_={
                "total": count.excluded.total + case((over, 0), else_=_counter.total),
                "ends_at": case((over, count.excluded.ends_at), else_=_counter.ends_at),
            },
        ).returning(_counter.total, _counter.ends_at)

    async def open(self) -> None:
        await self._database.run(migrate)
        for attempts_left in reversed(range(50)):
            try:
                return await self._pragma("journal_mode=WAL")
            except ThreadkeepError:  # This switch does not wait for another starting worker's lock.
                if not attempts_left:
                    raise
                await asyncio.sleep(0.1)
        return None

    async def close(self) -> None:
        await self._database.close()

    async def read(self, user: str | None, id: str) -> Conversation | None:
        found = await self._conversations(_READ, of=id)
        return found[0] if found and user in (None, found[0].user) else None

    async def write(self, before: Conversation | None, change: Change) -> bool:
        after = change.conversation
        due = after.due_at
        row = {"revision": after.revision, "due_at": due and due.timestamp(), "record": encode(after).decode()}

        def work(connection: Connection) -> bool:
            if before:
                landed = connection.execute(_UPDATE, {**row, "of": after.id, "was": before.revision}).rowcount > 0
            else:
                create = self._upsert(tables.conversations).on_conflict_do_nothing().returning(_conversation.id)
                landed = connection.execute(create, {**row, "id": after.id}).first() is not None
            if not landed:
                return False
            of = {"conversation": after.id}
            if change.messages:
                rows = [{**of, "id": m.id, "key": m.key, "record": encode(m).decode()} for m in change.messages]
                connection.execute(_APPEND, rows)
            if change.derived:
                connection.execute(self._derive, [{**of, **entry._asdict()} for entry in change.derived])
            _relabel(connection, after, labels(before), labels(after))
            return True

        return await self._database.run(work)

    async def delete(self, conversation: Conversation) -> bool:
        def work(connection: Connection) -> bool:
            unchanged = {"of": conversation.id, "was": conversation.revision}
            if not connection.execute(delete(tables.conversations).where(*_UNCHANGED), unchanged).rowcount:
                return False
            for table in (tables.messages, tables.derived):
                connection.execute(delete(table).where(table.c.conversation == conversation.id))
            _relabel(connection, conversation, labels(conversation), set())
            return True

        if deleted := await self._database.run(work):
            await self._pragma("wal_checkpoint(TRUNCATE)")  # Or the text would linger in the write-ahead log.
        return deleted

    async def messages(self, conversation: Conversation, after: int, limit: int) -> list[Message]:
        rows = await self._rows(_MESSAGES, of=conversation.id, first=after + 1, last=after + limit)
        return [decode(Message, record) for (record,) in rows]

    async def message_with_key(self, conversation: Conversation, key: str) -> Message | None:
        rows = await self._rows(_KEYED, of=conversation.id, key=key)
        return decode(Message, rows[0].record) if rows else None

    async def derived(self, conversation: Conversation, kind: Kind, first: int, last: int) -> dict[int, bytes]:
        query = select(_derived.message_id, _derived.data).where(
            _derived.conversation == conversation.id, _derived.kind == kind, _derived.message_id.between(first, last)
        )
        return {row.message_id: row.data for row in await self._rows(query)}

    async def labelled(self, label: str, before: str | None, limit: int) -> list[Conversation]:
        query = select(_conversation.record).join(tables.labels, _label.conversation == _conversation.id)
        query = query.where(_label.label == label, *([_label.position < before] if before else []))
        return await self._conversations(query.order_by(_label.position.desc()).limit(limit))

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        query = select(_conversation.record).where(_conversation.due_at <= moment.timestamp())
        return await self._conversations(query.order_by(_conversation.due_at).limit(limit))

    async def revisions(self, ids: Collection[str]) -> dict[str, int]:
        rows = await self._rows(select(_conversation.id, _conversation.revision).where(_conversation.id.in_(ids)))
        return {row.id: row.revision for row in rows}

    async def count(self, name: str, amount: int, seconds: float) -> Count:
        moment = time.time()
        [row] = await self._rows(self._count, name=name, total=amount, ends_at=moment + seconds, now=moment)
        return Count(row.total, row.ends_at - moment)

    async def drop_old_counts(self) -> None:
        statement = delete(tables.counters).where(_counter.ends_at <= time.time())
        await self._database.run(lambda connection: connection.execute(statement).close())

    async def signing_secret(self, replacement: str | None = None) -> str:
        value = tables.secrets.c.value
        statement = self._upsert(tables.secrets).values(name="signing", value=replacement or secrets.token_hex(32))
        upsert = statement.on_conflict_do_update(index_elements=["name"], set_={"value": replacement or value})
        return str((await self._rows(upsert.returning(value)))[0].value)

    async def _rows(self, query: Executable, /, **values: object) -> Sequence[Row[Any]]:
        return await self._database.run(lambda connection: connection.execute(query, values).all())

    async def _conversations(self, query: Executable, **values: object) -> list[Conversation]:
        return [decode(Conversation, record) for (record,) in await self._rows(query, **values)]

    async def _pragma(self, pragma: str) -> None:
        if self._database.sqlite:
            await self._database.run(lambda connection: connection.exec_driver_sql(f"PRAGMA {pragma}").close())


def _relabel(connection: Connection, conversation: Conversation, old: set[str], new: set[str]) -> None:
    if dropped := old - new:
        here = _label.position == position(conversation)
        connection.execute(delete(tables.labels).where(_label.label.in_(dropped), here))
    if added := new - old:
        place = {"position": position(conversation), "conversation": conversation.id}
        connection.execute(insert(tables.labels), [{"label": name, **place} for name in added])
