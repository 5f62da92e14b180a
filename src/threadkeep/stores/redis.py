"""The store on plain Redis 7."""

import contextlib
import json
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

from threadkeep.core.conversation import Conversation, Message
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores import protocol, tallies, words
from threadkeep.stores.protocol import Change, Count, Derived, Kind, Record, Search
from threadkeep.stores.records import (
    ERASED,
    EVERY,
    OWNER,
    PAGE,
    Place,
    decode,
    encode,
    id_at,
    label,
    places,
    relabelling,
    revised,
    too_new,
)

FORMATS = ("1", "2", "3", "4")
"""The storage formats, oldest first. The third adds keys, which opening an older store builds from its data."""
CONNECTIONS = 32
SCANNED_AT_ONCE = 2000
"""Redis does nothing else while a script runs."""
_SLOTS_A_DAY = 86400 // tallies.SLOT_SECONDS

Command = tuple[str | bytes | int | float, ...]

# A full Redis refuses a script of the first kind whole. The second is for deleting, and what it takes to get there.
_NEEDS_ROOM, _EVEN_IF_FULL = "#!lua", "#!lua flags=allow-oom"

# ARGV holds the expected revision, then commands, each led by its length.
_IF_UNCHANGED = """
if (redis.call('HGET', KEYS[1], 'revision') or '') ~= ARGV[1] then return 0 end
local at = 2
while at <= #ARGV do
  local length = tonumber(ARGV[at])
  redis.call(unpack(ARGV, at + 1, at + length))
  at = at + length + 1
end
return 1
"""
_COUNT = f"""{_EVEN_IF_FULL}
local total = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2], 'NX')
return {{total, redis.call('PTTL', KEYS[1])}}
"""
_SET = f"{_EVEN_IF_FULL}\nreturn redis.call('SET', KEYS[1], unpack(ARGV))"
_RECORD_OF_EACH = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = redis.call('HGET', key, 'record') or '' end
return found
"""
# A thousand ids go out as one value and come back as one, which is ten times cheaper than a value for each.
_REVISIONS = """
local found = {}
for _, id in ipairs(cjson.decode(ARGV[1])) do
  found[id] = tonumber(redis.call('HGET', 'threadkeep:conversation:' .. id, 'revision'))
end
return cjson.encode(found)
"""
_UNLESS_INDEXED = f"""{_EVEN_IF_FULL}
if redis.call('EXISTS', (KEYS[1]:gsub(':conversation:', ':words:'))) == 1 then return 0 end"""
# KEYS are labels. ARGV holds where to start, how many to look at, how many to find, `since`, and then the needles.
_SEARCH = f"""{_EVEN_IF_FULL}
local function matches(place)
  for i = 2, #KEYS do
    if not redis.call('ZSCORE', KEYS[i], place) then return false end
  end
  local id = place:sub(21)
  local written = ARGV[4] ~= '' and (redis.call('HGET', 'threadkeep:conversation:' .. id, 'written_at') or 0)
  if written and tonumber(written) < tonumber(ARGV[4]) then return false end
  local text = #ARGV > 4 and table.concat(redis.call('HVALS', 'threadkeep:words:' .. id))
  for i = 5, #ARGV do
    if not text:find(ARGV[i], 1, true) then return false end
  end
  return true
end
local found, last = {{}}, ''
for _, place in ipairs(redis.call('ZRANGE', KEYS[1], ARGV[1], '-', 'BYLEX', 'REV', 'LIMIT', 0, ARGV[2])) do
  last = place
  if matches(place) then found[#found + 1] = place end
  if #found == tonumber(ARGV[3]) then break end
end
return {{last, found}}
"""
# The key is a day's. ARGV holds the first slot and the last.
_SUMS = f"""{_EVEN_IF_FULL}
local sums, flat = {{}}, {{}}
local first, last = tonumber(ARGV[1]), tonumber(ARGV[2])
local fields = redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local slot, name = fields[i]:match('^(%d+):(.*)')
  if tonumber(slot) >= first and tonumber(slot) <= last then sums[name] = (sums[name] or 0) + fields[i + 1] end
end
for name, sum in pairs(sums) do flat[#flat + 1] = {{name, sum}} end
return flat
"""


def _key(*parts: str) -> str:
    return ":".join(("threadkeep", *parts))


class RedisStore:
    files: Sequence[Path] = ()

    def __init__(self, url: str) -> None:
        waits = dict.fromkeys(("timeout", "socket_connect_timeout", "socket_timeout"), protocol.TIMEOUT)
        self._redis = Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS, **waits))

    async def exists(self) -> bool:
        return bool(await self._do("EXISTS", _key("format"), _key("label", EVERY)))

    async def open(self) -> None:
        found = (await self._do("GET", _key("format")) or b"").decode()
        if found and found not in FORMATS:
            raise too_new(found)
        if found in ("", "1", "2"):
            for place in await self._do("ZRANGE", _key("label", EVERY), 0, -1):
                with contextlib.suppress(ValidationError):  # A damaged one must not keep the others from opening.
                    await self._index_anew(id_at(place.decode()))
        if found != FORMATS[-1]:
            await self._do("EVAL", _SET, 1, _key("format"), FORMATS[-1])

    async def check(self) -> None:
        await self._do("EVAL", f"{_NEEDS_ROOM}\nreturn 1", 0)

    async def close(self) -> None:
        await self._redis.aclose()

    async def read(self, user: str | None, id: str) -> Conversation | None:
        found = await self._conversations([id])
        return found[0] if found and user in (None, found[0].user) else None

    async def write(self, before: Conversation | None, change: Change) -> bool:
        after = change.conversation
        due = after.due_at
        commands: list[Command] = [
            ("HSET", _key("conversation", after.id), "revision", after.revision, "record", encode(after)),
            ("ZADD", _key("due"), due.timestamp(), after.id) if due else ("ZREM", _key("due"), after.id),
            *(("RPUSH", _key("messages", after.id), encode(message)) for message in change.messages),
            *(("HSET", _key("keys", after.id), m.key, m.id) for m in change.messages if m.key is not None),
            *(_filing(after.id, entry) for entry in change.derived),
            *await self._indexing(before, change),
            _new_mark(),
        ]
        return await self._if_unchanged(_key("conversation", after.id), before, commands)

    async def delete(self, conversation: Conversation) -> bool:
        parts = ("conversation", "messages", "keys", "words", *get_args(Kind))
        commands: list[Command] = [
            ("DEL", *(_key(part, conversation.id) for part in parts)),
            ("ZREM", _key("due"), conversation.id),
            *_relabel(places(conversation), set()),
            _new_mark(),
        ]
        return await self._if_unchanged(_key("conversation", conversation.id), conversation, commands, _EVEN_IF_FULL)

    async def messages(self, conversation: Conversation, after: int, limit: int) -> list[Message]:
        records = await self._do("LRANGE", _key("messages", conversation.id), after, after + limit - 1) if limit else []
        return [decode(Message, record) for record in records]

    async def message_with_key(self, conversation: Conversation, key: str) -> Message | None:
        id = await self._do("HGET", _key("keys", conversation.id), key)
        return next(iter(await self.messages(conversation, int(id) - 1, 1)), None) if id else None

    async def derived(self, conversation: Conversation, kind: Kind, first: int, last: int) -> dict[int, bytes]:
        ids = range(first, last + 1)
        found = await self._do("HMGET", _key(kind, conversation.id), *ids) if ids else []
        return {id: data for id, data in zip(ids, found, strict=True) if data is not None}

    async def labelled(self, label: str, before: str | None, limit: int) -> list[Conversation]:
        start = f"({before}" if before else "+"
        found = await self._do("ZRANGE", _key("label", label), start, "-", "BYLEX", "REV", "LIMIT", 0, limit)
        return await self._conversations([id_at(place.decode()) for place in found])

    async def search(self, search: Search, before: str | None, limit: int) -> list[Conversation]:
        keys = [_key("label", name) for name in search.labels or [EVERY]]
        start = f"({before}" if before else "+"
        found: list[bytes] = []
        since = search.since and search.since.timestamp()
        while start != "(" and len(found) < limit:
            wanted = (start, SCANNED_AT_ONCE, limit - len(found), since or "", *search.needles)
            last, more = await self._do("EVAL", _SEARCH, len(keys), *keys, *wanted)
            start = f"({last.decode()}"
            found = found + more
        return await self._conversations([id_at(place.decode()) for place in found])

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        ids = await self._do("ZRANGE", _key("due"), "-inf", moment.timestamp(), "BYSCORE", "LIMIT", 0, limit)
        return await self._conversations([id.decode() for id in ids])

    async def revisions(self, ids: Collection[str]) -> dict[str, int]:
        return dict(json.loads(await self._do("EVAL", _REVISIONS, 0, json.dumps(list(ids)))))

    async def write_mark(self) -> str:
        return str(await self._do("GET", _key("count", "mark")))

    async def ids(self) -> set[str]:
        found = {id_at(place.decode()) for place in await self._do("ZRANGE", _key("label", EVERY), 0, -1)}
        cursor = None
        while cursor != 0:
            cursor, keys = await self._do("SCAN", cursor or 0, "MATCH", _key("*"), "COUNT", 1000)
            parts = (key.decode().split(":") for key in keys)
            found.update(part[2] for part in parts if part[1] in ("conversation", "messages"))
        return found

    async def read_record(self, kind: str, name: str) -> Record | None:
        return next((record for record in await self._records([label(kind, name)]) if not record.expired), None)

    async def write_record(self, before: Record | None, after: Record, at: datetime | None = None) -> Record | None:
        key = label(after.kind, after.name)
        stored = revised(after, at)
        if before and before.expired:
            return None
        if not before:
            for old in await self._records([key]):
                if old.expired:
                    await self.delete_record(old)
        commands: list[Command] = [
            ("HSET", _key("record", key), "revision", stored.revision, "record", encode(stored)),
            *(("ZREM", index, key) for index in (_indexes(before) if before else ())),
            *(("ZADD", index, score, key) for index, score in _indexes(stored).items()),
        ]
        room = _EVEN_IF_FULL if after.kind in (ERASED, OWNER) else _NEEDS_ROOM  # To start, and to make room.
        return stored if await self._if_unchanged(_key("record", key), before, commands, room) else None

    async def delete_record(self, record: Record) -> bool:
        key = label(record.kind, record.name)
        commands: list[Command] = [("DEL", _key("record", key)), *(("ZREM", index, key) for index in _indexes(record))]
        return bool(record.revision) and await self._if_unchanged(_key("record", key), record, commands, _EVEN_IF_FULL)

    async def records(self, kind: str | None = None, *, user: str | None = None) -> AsyncIterator[Record]:
        index = _key("records", EVERY if user is None else label("user", user))
        start, end = ("-", "+") if kind is None else (f"({kind}:", f"({kind};")  # A key starts with its kind.
        while keys := [key.decode() for key in await self._do("ZRANGE", index, start, end, "BYLEX", "LIMIT", 0, PAGE)]:
            for record in await self._records(keys):
                if not record.expired and kind in (None, record.kind):
                    yield record
            start = f"({keys[-1]}"

    async def count(self, name: str, amount: int, seconds: float) -> Count:
        total, left = await self._do("EVAL", _COUNT, 1, _key("count", name), amount, max(1, round(seconds * 1000)))
        return Count(total, left / 1000)

    async def totals(self, first: int, last: int) -> dict[str, int]:
        sums = Counter[str]()
        for day in dict.fromkeys(map(_day, (*range(first, last, _SLOTS_A_DAY), last))):
            found = await self._do("EVAL", _SUMS, 1, day, first, last)
            sums.update({name.decode(): total for name, total in found})
        return sums

    async def drop_expired(self) -> None:
        """Redis expires the counters itself. A record must also leave its indexes."""
        keys = await self._do("ZRANGE", _key("records", "expiry"), "-inf", time.time(), "BYSCORE")
        for record in await self._records([key.decode() for key in keys]):
            if record.expired:
                await self.delete_record(record)

    async def signing_secret(self, first: str | None = None) -> str:
        while not (secret := await self._do("GET", _key("secret"))):
            await self._do("EVAL", _SET, 1, _key("secret"), first or secrets.token_hex(32), "NX")
        return str(secret.decode())

    async def _indexing(self, before: Conversation | None, change: Change) -> list[Command]:
        after = change.conversation
        key = _key("words", change.conversation.id)
        commands = [*_relabel(*relabelling(before, after)), *_tally(before, change)]
        for part, more in words.new_words(before, change).items():
            stored = before and part != words.ABOUT and await self._do("HGET", key, part)
            text = words.merged(part, (stored or b"").decode(), more)
            commands.append(("HSET", key, part, text))
            commands.append(("HSET", _key("conversation", after.id), "written_at", after.updated_at.timestamp()))
        return commands

    async def _index_anew(self, id: str) -> None:
        """It takes effect once, even if several workers do it, or one that was stopped starts again."""
        conversation = await self.read(None, id)
        if conversation:
            traces = await self.derived(conversation, "trace", 1, conversation.last_id)
            messages = await self.messages(conversation, 0, conversation.last_id)
            whole = Change(conversation, messages, [Derived("trace", *each) for each in traces.items()])
            commands = await self._indexing(None, whole)
            await self._if_unchanged(_key("conversation", id), conversation, commands, _UNLESS_INDEXED)

    async def _if_unchanged(
        self, key: str, before: Conversation | Record | None, commands: Iterable[Command], kind: str = _NEEDS_ROOM
    ) -> bool:
        arguments = [part for command in commands for part in (len(command), *command)]
        revision = before.revision if before else ""
        return bool(await self._do("EVAL", kind + _IF_UNCHANGED, 1, key, revision, *arguments))

    async def _stored(self, part: str, ids: Collection[str]) -> list[bytes]:
        values = await self._do("EVAL", _RECORD_OF_EACH, len(ids), *(_key(part, id) for id in ids)) if ids else []
        return [value for value in values if value]

    async def _conversations(self, ids: Collection[str]) -> list[Conversation]:
        return [decode(Conversation, record) for record in await self._stored("conversation", ids)]

    async def _records(self, keys: Collection[str]) -> list[Record]:
        return [decode(Record, record) for record in await self._stored("record", keys)]

    async def _do(self, *command: object, **options: object) -> Any:
        try:
            return await self._redis.execute_command(*command, **options)  # type: ignore[no-untyped-call]
        except RedisError as error:
            raise ThreadkeepError("store_unavailable", hint=str(error)[:200]) from None


def _filing(id: str, entry: Derived) -> Command:
    key = _key(entry.kind, id)
    return ("HSET", key, entry.message_id, entry.data) if entry.data else ("HDEL", key, entry.message_id)


def _new_mark() -> Command:
    """Random, since a count could come back to a number that a worker has seen, if a restart loses the last writes."""
    return "SET", _key("count", "mark"), secrets.token_hex(8)


def _indexes(record: Record) -> dict[str, float]:
    """The sorted sets that list the record, with its score in each."""
    scores = {EVERY: 0.0}
    if record.user:
        scores[label("user", record.user)] = 0
    if record.expires_at:
        scores["expiry"] = record.expires_at.timestamp()
    return {_key("records", name): score for name, score in scores.items()}


def _relabel(left: set[Place], taken: set[Place]) -> Iterator[Command]:
    yield from (("ZREM", _key("label", name), place) for name, place in left)
    yield from (("ZADD", _key("label", name), 0, place) for name, place in taken)


def _tally(before: Conversation | None, change: Change) -> Iterator[Command]:
    amounts = tallies.tallies(before, change)
    yield from (("HINCRBY", _day(slot), f"{slot}:{name}", amount) for (slot, name), amount in amounts.items())
    for day, slot in {_day(slot): slot for slot, _ in amounts}.items():
        yield "EXPIREAT", day, int(slot * tallies.SLOT_SECONDS + tallies.KEPT.total_seconds())


def _day(slot: int) -> str:
    return _key("count", "day", str(slot // _SLOTS_A_DAY))
