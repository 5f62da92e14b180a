"""The store on plain Redis 7."""

import secrets
import time
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

from threadkeep.conversation import Conversation, Message
from threadkeep.errors import ThreadkeepError
from threadkeep.stores import protocol
from threadkeep.stores.protocol import Change, Count, Kind, Record
from threadkeep.stores.records import EVERY, PAGE, decode, encode, id_at, label, labels, position, revised, too_new

FORMATS = ("1", "2")
"""The second only adds keys."""
CONNECTIONS = 32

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
_FIELD_OF_EACH = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = redis.call('HGET', key, ARGV[1]) or '' end
return found
"""


def _key(*parts: str) -> str:
    return ":".join(("threadkeep", *parts))


class RedisStore:
    files: Sequence[Path] = ()

    def __init__(self, url: str) -> None:
        waits = dict.fromkeys(("timeout", "socket_connect_timeout", "socket_timeout"), protocol.PATIENCE)
        self._redis = Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS, **waits))

    async def exists(self) -> bool:
        return bool(await self._do("EXISTS", _key("format"), _key("label", EVERY)))

    async def open(self) -> None:
        found = (await self._do("GET", _key("format")) or b"").decode()
        if found and found not in FORMATS:
            raise too_new(found)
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
            *(("HSET", _key(kind, after.id), message_id, data) for kind, message_id, data in change.derived),
            *_relabel(after, labels(before), labels(after)),
        ]
        return await self._if_unchanged(_key("conversation", after.id), before, commands)

    async def delete(self, conversation: Conversation) -> bool:
        parts = ("conversation", "messages", "keys", *get_args(Kind))
        commands: list[Command] = [
            ("DEL", *(_key(part, conversation.id) for part in parts)),
            ("ZREM", _key("due"), conversation.id),
            *_relabel(conversation, labels(conversation), set()),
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

    async def due(self, moment: datetime, limit: int) -> list[Conversation]:
        ids = await self._do("ZRANGE", _key("due"), "-inf", moment.timestamp(), "BYSCORE", "LIMIT", 0, limit)
        return await self._conversations([id.decode() for id in ids])

    async def revisions(self, ids: Collection[str]) -> dict[str, int]:
        return {id: int(revision) for id, revision in (await self._field("conversation", ids, "revision")).items()}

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

    async def write_record(self, before: Record | None, after: Record) -> Record | None:
        key, stored = label(after.kind, after.name), revised(after)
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
        return stored if await self._if_unchanged(_key("record", key), before, commands) else None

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

    async def _if_unchanged(
        self, key: str, before: Conversation | Record | None, commands: Iterable[Command], kind: str = _NEEDS_ROOM
    ) -> bool:
        arguments = [part for command in commands for part in (len(command), *command)]
        revision = before.revision if before else ""
        return bool(await self._do("EVAL", kind + _IF_UNCHANGED, 1, key, revision, *arguments))

    async def _field(self, part: str, ids: Collection[str], field: str = "record") -> dict[str, bytes]:
        values = await self._do("EVAL", _FIELD_OF_EACH, len(ids), *(_key(part, id) for id in ids), field) if ids else []
        return {id: value for id, value in zip(ids, values, strict=True) if value}

    async def _conversations(self, ids: Collection[str]) -> list[Conversation]:
        return [decode(Conversation, record) for record in (await self._field("conversation", ids)).values()]

    async def _records(self, keys: Collection[str]) -> list[Record]:
        return [decode(Record, record) for record in (await self._field("record", keys)).values()]

    async def _do(self, *command: object, **options: object) -> Any:
        try:
            return await self._redis.execute_command(*command, **options)  # type: ignore[no-untyped-call]
        except RedisError as error:
            raise ThreadkeepError("store_unavailable", hint=str(error)[:200]) from None


def _indexes(record: Record) -> dict[str, float]:
    """The sorted sets that list the record, with its score in each."""
    scores = {EVERY: 0.0}
    if record.user:
        scores[label("user", record.user)] = 0
    if record.expires_at:
        scores["expiry"] = record.expires_at.timestamp()
    return {_key("records", name): score for name, score in scores.items()}


def _relabel(conversation: Conversation, old: set[str], new: set[str]) -> Iterator[Command]:
    yield from (("ZREM", _key("label", name), position(conversation)) for name in old - new)
    yield from (("ZADD", _key("label", name), 0, position(conversation)) for name in new - old)
