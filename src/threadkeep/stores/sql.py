"""The store on SQLite or Postgres."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, case, delete, func, insert, select, text, union, update
from sqlalchemy.dialects import postgresql, sqlite

from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores import tables, tallies
from threadkeep.stores.database import Database, Statement, empty_log
from threadkeep.stores.migrations import is_created, migrate
from threadkeep.stores.protocol import Change, Count, Kind, Record, Search
from threadkeep.stores.records import EVERY, PAGE, decode, encode, label, revised
from threadkeep.stores.sql_index import Index, matching

SWITCH_SECONDS = 5
PROBE_BYTES = 100_000

_conversation, _message, _derived = tables.conversations.c, tables.messages.c, tables.derived.c
_label, _counter, _record, _tally = tables.labels.c, tables.counters.c, tables.records.c, tables.tallies.c

_UNCHANGED = (_conversation.id == bindparam("of"), _conversation.revision == bindparam("was"))
_READ = Statement(select(_conversation.record).where(_conversation.id == bindparam("of")))
_UPDATE = Statement(update(tables.conversations).where(*_UNCHANGED), "revision", "due_at", "record")
_APPEND = Statement(insert(tables.messages))
_TRANSCRIPT = select(_message.record).where(_message.conversation == bindparam("of"))
_MESSAGES = Statement(
    _TRANSCRIPT.where(_message.id.between(bindparam("first"), bindparam("last"))).order_by(_message.id)
)
_KEYED = Statement(_TRANSCRIPT.where(_message.key == bindparam("key")))
_DERIVED = Statement(
    select(_derived.message_id, _derived.data).where(
        _derived.conversation == bindparam("of"),
        _derived.kind == bindparam("kind"),
        _derived.message_id.between(bindparam("first"), bindparam("last")),
    )
)
_UNFILE = Statement(
    delete(tables.derived).where(*(column == bindparam(column.name) for column in tables.derived.primary_key))
)
_DUE = Statement(
    select(_conversation.record)
    .where(_conversation.due_at <= bindparam("moment"))
    .order_by(_conversation.due_at)
    .limit(bindparam("most"))
)
_RECORD = Statement(select(_record.record).where(_record.key == bindparam("of")))
_TOTALS = Statement(
    select(_tally.name, func.sum(_tally.total))
    .where(_tally.slot.between(bindparam("first"), bindparam("last")))
    .group_by(_tally.name)
)

# A thousand ids go out as one value and come back as one, which is ten times cheaper than a value and a row for each.
_REVISIONS = {
    "sqlite": "SELECT json_group_object(id, revision) FROM {table} WHERE id IN (SELECT value FROM json_each(:ids))",
    "postgresql": (
        "SELECT CAST(json_object_agg(id, revision) AS text) FROM {table} "
        "WHERE id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:ids AS json))))"
    ),
}
# SQLite counts other connections' commits and this one's changes apart. Postgres's snapshot lists the transactions that
# have ended, and unlike LISTEN it works through a pooler.
_MARK = {
    "sqlite": "SELECT data_version || ' ' || total_changes() FROM pragma_data_version",
    "postgresql": "SELECT CAST(txid_current_snapshot() AS text)",
}


class SqlStore:
    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.files = self._database.files
        self._log_holds_deleted = False
        self._outlasted: ThreadkeepError | None = None
        """The last failure that a check has shown to be over."""
        self._upsert = sqlite.insert if self._database.sqlite else postgresql.insert
        dialect = "sqlite" if self._database.sqlite else "postgresql"
        self._index = Index(dialect)
        self._mark = Statement(text(_MARK[dialect]))
        self._revisions = Statement(text(_REVISIONS[dialect].format(table=tables.conversations.name)))
        self._create = Statement(self._upsert(tables.conversations).on_conflict_do_nothing())
        derive = self._upsert(tables.derived)
        key = list(tables.derived.primary_key)
        self._derive = Statement(derive.on_conflict_do_update(index_elements=key, set_={"data": derive.excluded.data}))
        count = self._upsert(tables.counters)
        over = _counter.ends_at <= bindparam("now")
        count = count.on_conflict_do_update(
            index_elements=[_counter.name],
            set_={
                "total": count.excluded.total + case((over, 0), else_=_counter.total),
                "ends_at": case((over, count.excluded.ends_at), else_=_counter.ends_at),
            },
        )
        self._count = Statement(count.returning(_counter.total, _counter.ends_at))

    async def exists(self) -> bool:
        return (not self.files or self.files[0].exists()) and await self._database.run(is_created)

    async def open(self) -> None:
        for file in self.files[:1]:
            with contextlib.suppress(OSError):  # It is there already, or SQLite will say why it cannot be.
                file.touch(0o600, exist_ok=False)
        await self._database.run(migrate, slow=True)
        give_up = time.monotonic() + SWITCH_SECONDS
        while self._database.sqlite:
            try:
                await self._rows(text("PRAGMA journal_mode=WAL"))
                return
            except ThreadkeepError:  # This switch does not wait for another starting worker's lock.
                if time.monotonic() > give_up:
                    raise
                await asyncio.sleep(0.1)

    async def check(self) -> None:
        # A full disk often has room left for a small row, so after a failure it must take a large one.
        failure = self._database.failure
        id = secrets.token_hex(8)
        padding = "" if failure is self._outlasted else secrets.token_urlsafe(PROBE_BYTES)

        def work(connection: Connection) -> None:
            connection.execute(insert(tables.conversations), {"id": id, "revision": 0, "record": ""})
            _APPEND.run(connection, conversation=id, id=0, record=padding)
            for column in (_conversation.id, _message.conversation):
                connection.execute(delete(column.table).where(column == id))

        await self._database.run(work)
        self._outlasted = failure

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
                landed = _UPDATE.run(connection, **row, of=after.id, was=before.revision)
            else:
                landed = self._create.run(connection, **row, id=after.id)
            if not landed.rowcount:
                return False
            of = {"conversation": after.id}
            if change.messages:
                rows = [{**of, "id": m.id, "key": m.key, "record": encode(m).decode()} for m in change.messages]
                _APPEND.run_each(connection, rows)
            for has_data, entries in groupby(change.derived, lambda entry: bool(entry.data)):
                statement = self._derive if has_data else _UNFILE
                statement.run_each(connection, [{**of, **entry._asdict()} for entry in entries])
            self._index.write(connection, [(before, change)])
            return True

        files = [entry.data for entry in change.derived if entry.kind == "file"]
        written = await self._database.run(work, slow=bool(files))
        if not all(files):
            await self._leave_no_copy()
        return written

    async def delete(self, conversation: Conversation) -> bool:
        def work(connection: Connection) -> bool:
            unchanged = {"of": conversation.id, "was": conversation.revision}
            if not connection.execute(delete(tables.conversations).where(*_UNCHANGED), unchanged).rowcount:
                return False
            for table in (tables.messages, tables.derived):
                connection.execute(delete(table).where(table.c.conversation == conversation.id))
            self._index.remove(connection, conversation)
            return True

        deleted = await self._database.run(work, slow=True)
        if deleted:
            await self._leave_no_copy()
        return deleted

    async def messages(self, conversation: Conversation, after: int, limit: int) -> list[Message]:
        rows = await self._rows(_MESSAGES, of=conversation.id, first=after + 1, last=after + limit)
        return [decode(Message, record) for (record,) in rows]

    async def message_with_key(self, conversation: Conversation, key: str) -> Message | None:
        rows = await self._rows(_KEYED, of=conversation.id, key=key)
        return decode(Message, rows[0][0]) if rows else None

    async def derived(self, conversation: Conversation, kind: Kind, first: int, last: int) -> dict[int, bytes]:
        return dict(await self._rows(_DERIVED, of=conversation.id, kind=kind, first=first, last=last))

    async def labelled(self, label: str, before: str | None, limit: int) -> list[Conversation]:
        query = select(_conversation.record).join(tables.labels, _label.conversation == _conversation.id)
        query = query.where(_label.label == label, *([_label.position < before] if before else []))
        return await self._conversations(query.order_by(_label.position.desc()).limit(limit))

    async def search(self, search: Search, before: str | None, limit: int) -> list[Conversation]:
        return await self._conversations(matching(search, before, limit))

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        return await self._conversations(_DUE, moment=moment.timestamp(), most=limit)

    async def revisions(self, ids: Collection[str]) -> dict[str, int]:
        [(found,)] = await self._rows(self._revisions, ids=json.dumps(list(ids)))
        return dict(json.loads(found or "{}"))

    async def write_mark(self) -> str:
        [(mark,)] = await self._rows(self._mark)
        return str(mark)

    async def ids(self) -> set[str]:
        listed = select(_label.conversation).where(_label.label == EVERY)
        query = union(select(_conversation.id), select(_message.conversation).where(_message.id == 1), listed)
        return await self._database.run(lambda connection: set(connection.scalars(query)), slow=True)

    async def read_record(self, kind: str, name: str) -> Record | None:
        return next(iter(_live(await self._rows(_RECORD, of=label(kind, name)))), None)

    async def write_record(self, before: Record | None, after: Record, at: datetime | None = None) -> Record | None:
        if before and before.expired:
            return None
        key = label(after.kind, after.name)
        stored = revised(after, at)
        row = {
            "kind": stored.kind,
            "owner": stored.user and label("user", stored.user),
            "revision": stored.revision,
            "expires_at": stored.expires_at and stored.expires_at.timestamp(),
            "record": encode(stored).decode(),
        }
        statement = (
            update(tables.records).where(_record.key == key, _record.revision == before.revision).values(row)
            if before
            else self._upsert(tables.records)
            .values(key=key, **row)
            .on_conflict_do_update(index_elements=["key"], set_=row, where=_record.expires_at <= time.time())
        )
        return stored if await self._rows(statement.returning(_record.key)) else None

    async def delete_record(self, record: Record) -> bool:
        unchanged = (_record.key == label(record.kind, record.name), _record.revision == record.revision)
        deleted = bool(await self._rows(delete(tables.records).where(*unchanged).returning(_record.key)))
        if deleted and record.user:
            await self._leave_no_copy()
        return deleted

    async def records(self, kind: str | None = None, *, user: str | None = None) -> AsyncIterator[Record]:
        query = select(_record.key, _record.record).order_by(_record.key).limit(PAGE)
        last = ""
        query = query if kind is None else query.where(_record.kind == kind)
        query = query if user is None else query.where(_record.owner == label("user", user))
        while rows := await self._rows(query.where(_record.key > last)):
            for record in _live(rows):
                yield record
            last = rows[-1].key

    async def count(self, name: str, amount: int, seconds: float) -> Count:
        moment = time.time()
        [(total, end)] = await self._rows(self._count, name=name, total=amount, ends_at=moment + seconds, now=moment)
        # Another caller may have started the counter after `moment`, so the clock is read again.
        return Count(total, max(0.0, end - time.time()))

    async def totals(self, first: int, last: int) -> dict[str, int]:
        return {name: int(total) for name, total in await self._rows(_TOTALS, first=first, last=last)}

    async def drop_expired(self) -> None:
        def work(connection: Connection) -> None:
            for column in (_counter.ends_at, _record.expires_at):
                connection.execute(delete(column.table).where(column <= time.time()))
            connection.execute(delete(tables.tallies).where(_tally.slot < tallies.slot_at(now() - tallies.KEPT)))

        if self._log_holds_deleted:
            self._log_holds_deleted = False
            await self._leave_no_copy()
        await self._database.run(work)

    async def signing_secret(self, first: str | None = None) -> str:
        secret = tables.secrets.c
        create = self._upsert(tables.secrets).values(name="signing", value=first or secrets.token_hex(32))
        while not (rows := await self._rows(select(secret.value).where(secret.name == "signing"))):
            await self._rows(create.on_conflict_do_nothing().returning(secret.name))
        return str(rows[0].value)

    async def _move_to(self, url: str) -> None:
        """Use another database of the same kind."""
        await self._database.close()
        self._database = Database(url)
        self.files = self._database.files

    async def _rows(self, query: Statement | Executable, /, **values: object) -> Sequence[Any]:
        if isinstance(query, Statement):
            return await self._database.run(lambda connection: query.run(connection, **values).fetchall())
        return await self._database.run(lambda connection: connection.execute(query, values).all())

    async def _conversations(self, query: Statement | Executable, **values: object) -> list[Conversation]:
        return [decode(Conversation, record) for (record,) in await self._rows(query, **values)]

    async def _leave_no_copy(self) -> None:
        """While a backup reads, the log cannot be emptied, and `drop_expired` tries again."""
        if self._database.sqlite and not self._log_holds_deleted:
            emptied = False
            with contextlib.suppress(ThreadkeepError):
                emptied = await self._database.run(empty_log)
            self._log_holds_deleted |= not emptied


def _live(rows: Sequence[Any]) -> list[Record]:
    return [record for row in rows if not (record := decode(Record, row[-1])).expired]
