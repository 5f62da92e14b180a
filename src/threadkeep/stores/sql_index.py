"""The SQL that keeps a conversation findable and counted: its labels, its words and its tallies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    Select,
    and_,
    bindparam,
    delete,
    exists,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from threadkeep.core.conversation import Conversation
from threadkeep.stores import tables, words
from threadkeep.stores.database import Statement
from threadkeep.stores.protocol import Change, Search
from threadkeep.stores.records import EVERY, ID_STARTS, Place, places, position, relabelling
from threadkeep.stores.tallies import tallies

_label, _word, _tally = tables.labels.c, tables.words.c, tables.tallies.c

_UNLABEL = Statement(delete(tables.labels).where(_label.label == bindparam("name"), _label.position == bindparam("at")))
_WORDS = Statement(select(_word.words).where(_word.position == bindparam("at"), _word.part == bindparam("of")))
# All turns add to the same few figures. Each takes a lane that no other transaction has, so none waits for another.
_FREE_LANE = (
    "coalesce((SELECT n FROM generate_series(0, 99) n WHERE pg_try_advisory_xact_lock(1953194860, n) LIMIT 1), 100)"
)


class Index:
    def __init__(self, dialect: str) -> None:
        is_sqlite = dialect == "sqlite"
        upsert: Any = sqlite.insert if is_sqlite else postgresql.insert
        put = upsert(tables.words)
        lane = literal_column("0" if is_sqlite else _FREE_LANE, Integer)
        add = upsert(tables.tallies).values(lane=lane, **{name: bindparam(name) for name in ("slot", "name", "total")})
        newer = {name: put.excluded[name] for name in ("words", "written_at")}
        self._label = Statement(upsert(tables.labels).on_conflict_do_nothing())
        self._put = Statement(put.on_conflict_do_update(index_elements=["position", "part"], set_=newer))
        total = {"total": _tally.total + add.excluded.total}
        self._add = Statement(add.on_conflict_do_update(index_elements=["slot", "name", "lane"], set_=total))

    def write(self, connection: Connection, changes: Sequence[tuple[Conversation | None, Change]]) -> None:
        """Each change comes with the state before it."""
        labels = []
        rows = []
        amounts: dict[tuple[int, str], int] = {}
        for before, change in changes:
            after = change.conversation
            at = position(change.conversation)
            left, taken = relabelling(before, after)
            _unlabel(connection, left)
            labels += [{"label": name, "position": place, "conversation": after.id} for name, place in taken]
            for part, more in words.new_words(before, change).items():
                grows = before and part != words.ABOUT
                stored = _WORDS.run(connection, at=at, of=part).fetchall() if grows else ()
                text = words.merged(part, stored[0][0] if stored else "", more)
                rows.append({"position": at, "part": part, "written_at": after.updated_at.timestamp(), "words": text})
            for key, amount in tallies(before, change).items():
                amounts[key] = amounts.get(key, 0) + amount
        added = [{"slot": slot, "name": name, "total": amount} for (slot, name), amount in sorted(amounts.items())]
        for statement, values in ((self._label, labels), (self._put, rows), (self._add, added)):
            if values:
                statement.run_each(connection, values)

    def remove(self, connection: Connection, conversation: Conversation) -> None:
        _unlabel(connection, places(conversation))
        connection.execute(delete(tables.words).where(_word.position == position(conversation)))


def matching(search: Search, before: str | None, limit: int) -> Select[Any]:
    """The records of the conversations that it finds, newest first."""
    first, *others = search.labels or [EVERY]
    if not search.labels and _tests(search, tables.words):
        # Reading the words straight through is several times faster than looking up those of each conversation.
        lead = tables.words.alias()
        place = lead.c.position
        rest = _tests(search, tables.words)[1:]
        found = select(place).where(_tests(search, lead)[0]).distinct()
    else:
        place = _label.position
        rest = _tests(search, tables.words)
        found = select(place).where(_label.label == first)
    for name in others:
        also = tables.labels.alias()
        found = found.where(exists().where(also.c.label == name, also.c.position == place))
    found = found.where(*(exists().where(_word.position == place, test) for test in rest))
    page = found.where(*([place < before] if before else [])).order_by(place.desc()).limit(limit).subquery()
    conversation = tables.conversations.c
    record = select(conversation.record).where(conversation.id == func.substr(page.c.position, ID_STARTS + 1))
    return select(record.scalar_subquery()).select_from(page).where(record.exists()).order_by(page.c.position.desc())


def _tests(search: Search, part: FromClause) -> list[ColumnElement[bool]]:
    """Each must hold for some part of a conversation's words."""
    recent = [part.c.written_at >= search.since.timestamp()] if search.since else []
    # LIKE stops at each place where a pattern's first character is, so one that starts with a space is tried last.
    patterns = (dict.fromkeys((needle.strip(), needle)) for needle in search.needles)
    return [*(and_(*(part.c.words.like(f"%{each}%") for each in both)) for both in patterns), *recent]


def _unlabel(connection: Connection, gone: set[Place]) -> None:
    if gone:
        _UNLABEL.run_each(connection, [{"name": name, "at": place} for name, place in gone])
