"""Moving a store's contents as JSON Lines: a header, then one whole conversation a line.

From version 2 on, the header holds the named records, and the last line says how many conversations the file has, so
that a file which was cut short is known.
"""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from threadkeep.core.conversation import Conversation, Message, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.erasures import Erasures
from threadkeep.stores.ownership import claim, owner_of
from threadkeep.stores.protocol import LONG_AGO, Change, Derived, Kind, Record, Store
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import ERASED, GUIDANCE_CHANGED, OWNER, label, mark_guidance_changed, position
from threadkeep.stores.upgrade import StoredConversation

VERSION = 3
LOST = "[This message was lost.]"
PROBLEMS_SHOWN = 20
_SECRET = "signing_secret"

Outcome = Literal["added", "updated", "already_there", "differs", "erased"]


class _Line(BaseModel):
    total: int | None = Field(None, exclude_if=lambda total: total is None)


Line = TypeVar("Line", bound=_Line)


class Header(_Line):
    threadkeep_export: int
    signing_secret: str = Field(min_length=1)
    bot: str | None = None
    records: list[Record] = []


class Entry(_Line):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    conversation: StoredConversation
    messages: list[Message]
    derived: list[Derived] = []


class Incomplete(ThreadkeepError):
    """Raised at the end, when all that could be moved has been."""

    def __init__(self, summary: str, problems: Sequence[str]) -> None:
        more = [f"and {len(problems) - PROBLEMS_SHOWN} more"] if len(problems) > PROBLEMS_SHOWN else []
        super().__init__("invalid_request", "\n  ".join([summary, *problems[:PROBLEMS_SHOWN], *more]))


async def imported_secrets(store: Store) -> list[str]:
    """The signing secrets of other stores whose users were imported here, and who still hold their tokens."""
    return [record.value["secret"] async for record in store.records(_SECRET)]


async def export_lines(store: Store) -> AsyncIterator[str]:
    """The store as lines, the newest conversation first. Raises `Incomplete` at the end if any is damaged."""
    records = [replace(record, revision="") async for record in store.records() if record.kind != OWNER]
    records.sort(key=lambda record: (record.kind, record.name))
    secret = await store.signing_secret()
    line: _Line = Header(threadkeep_export=VERSION, signing_secret=secret, bot=await owner_of(store), records=records)
    total = 0
    damage: dict[str, str] = {}
    for id in await _newest_first(store):
        entry = await _entry(store, id, damage)
        if entry:
            yield line.model_dump_json()
            line = entry
            total = total + 1
    line.total = total
    yield line.model_dump_json()
    # What has no part left in the store was erased while we read it.
    if damage and (damaged := sorted(damage.keys() & await store.ids())):
        raise Incomplete("The store is damaged:", [f"conversation {id} {damage[id]}" for id in damaged])


async def _newest_first(store: Store) -> list[str]:
    places = dict.fromkeys(await store.ids(), "")
    for id in places:
        try:
            found = await store.read(None, id)
            places[id] = position(found) if found else ""
        except ValidationError:
            continue
    return sorted(places, key=places.__getitem__, reverse=True)


async def _entry(store: Store, id: str, damage: dict[str, str]) -> Entry | None:
    try:
        conversation = await store.read(None, id)
        if not conversation:
            damage[id] = "has lost its state, and is left out"
            return None
        if conversation.expired or conversation.retention.importing:
            return None
        found = {message.id: message async for message in each_message(store, conversation)}
    except ValidationError:
        damage[id] = "cannot be read, and is left out"
        return None
    ids = range(1, conversation.last_id + 1)
    lost = sum(number not in found for number in ids)
    if lost:
        if not await store.revisions([id]):
            return None
        damage[id] = f"has lost {lost} of its {len(ids)} messages, and a note stands in for each"
    messages = [found.get(number) or Message(number, "assistant", LOST, conversation.created_at) for number in ids]
    last = max(conversation.last_id, conversation.review.logged, conversation.last_upload)
    derived = [
        Derived(kind, number, data)
        for kind in get_args(Kind)
        for number, data in sorted((await store.derived(conversation, kind, 1, last)).items())
    ]
    return Entry(conversation=conversation.with_customer(sealed=""), messages=messages, derived=derived)


async def import_lines(store: Store, lines: Iterable[str], ttl: timedelta | None = None) -> str:
    """Add what the store lacks, and say what was done. It undoes no later change, so it can be run again.

    `ttl` is the one that the owner has set for this store. Raises `Incomplete` if a part could not be taken.
    """
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    header = read_line(Header, *next(filled, (1, "")))
    last: _Line = header
    if header.threadkeep_export > VERSION:
        raise ThreadkeepError("invalid_request", "a newer release wrote this export; upgrade Threadkeep")
    if header.bot:
        await claim(store, header.bot)
    marks = [record async for record in store.records(ERASED)]
    erased_here = Erasures(marks, header.records)
    erased_now = await _erase(store, Erasures(header.records, marks))
    taken = await _take_records(store, header, erased_here)
    outcomes = Counter[Outcome]()
    problems = []
    count = 0
    renewed = 0
    for number, line in filled:
        count += 1
        try:
            last = entry = read_line(Entry, number, line)
        except ThreadkeepError as error:
            problems.append(error.message)
            continue
        if [message.id for message in entry.messages] != list(range(1, entry.conversation.last_id + 1)):
            problems.append(f"line {number}: messages are missing or out of order")
            continue
        if erased_here.cover(entry.conversation):
            outcomes["erased"] += 1
            continue
        conversation = _with_time_to_live(entry.conversation, ttl)
        outcome = await _take(store, Change(conversation, entry.messages, entry.derived))
        outcomes[outcome] += 1
        renewed += outcome in ("added", "updated") and conversation is not entry.conversation
        if outcome == "differs":
            problems.append(f"line {number}: conversation {conversation.id} went on differently here, and stays so")
    summary = f"Imported {outcomes['added']} conversations; {outcomes['already_there']} were already there."
    if outcomes["updated"]:
        summary += f" {outcomes['updated']} more were brought up to date."
    if renewed:
        summary += f" {renewed} had outlived their TTL, which starts again now."
    if outcomes["erased"]:
        summary += f" {outcomes['erased']} were erased after the export was made, and stay so."
    if erased_now:
        summary += f" {erased_now} had been erased where the export was made, and are now erased here too."
    if taken:
        summary += f" Also imported: {', '.join(f'{kind} ({number})' for kind, number in sorted(taken.items()))}."
    if header.threadkeep_export == 1:
        summary += " An export of release 1.0 does not show whether it was cut short."
    elif last.total is None:
        problems.insert(0, "the file was cut short, or its last line is damaged")
    elif last.total != count:
        problems.insert(0, f"the file has {count} conversations, but was written with {last.total}")
    if problems:
        raise Incomplete(f"{summary} The import is not complete:", problems)
    return summary


async def _erase(store: Store, erasures: Erasures) -> int:
    """Repeat in this store what was erased in another. Returns the number of conversations."""
    if not erasures:
        return 0
    erased = 0
    async for conversation in each_conversation(store):
        current: Conversation | None = conversation
        while current and erasures.cover(current):
            erased += await store.delete(current)
            current = await store.read(None, current.id)
    for record in [record async for record in store.records() if erasures.cover(record)]:
        await store.delete_record(record)
    return erased


async def _take_records(store: Store, header: Header, erased: Erasures) -> Counter[str]:
    """Of two versions, the later stays. Counts by their kind those taken that are the team's own, such as answers."""
    secret = header.signing_secret
    records = header.records
    if await store.signing_secret(secret) != secret:
        records = [*records, Record(_SECRET, label(_SECRET, secret), {"secret": secret})]
    taken = Counter[str]()
    for record in records:
        here = await store.read_record(record.kind, record.name)
        if erased.cover(record) or (here and _recency(here) >= _recency(record)):
            continue
        written = await store.write_record(here, record, record.written_at)
        is_bookkeeping = record.user or record.expires_at or record.kind == _SECRET
        if written and not is_bookkeeping and (record.value or (here and here.value)):
            taken[("" if record.value else "removal of ") + record.kind.replace("_", " ")] += 1
    if any(record.kind == GUIDANCE_CHANGED for record in records):
        await mark_guidance_changed(store)
    return taken


def _recency(record: Record) -> tuple[datetime, datetime]:
    """Release 1.1 noted no time of writing, but the version that expires later was written later."""
    return record.written_at, record.expires_at or LONG_AGO


def _with_time_to_live(conversation: Conversation, ttl: timedelta | None) -> Conversation:
    """The conversation, with its TTL started again if that has run out, or it would be deleted a second later."""
    if not (conversation.expired or conversation.outlived(ttl)):
        return conversation
    if not ttl and conversation.retention.expires_at:
        ttl = conversation.retention.expires_at - conversation.kept_since
    restored = conversation.with_retention(restored_at=now())
    return restored.with_retention(expires_at=restored.expiry(ttl))


async def _take(store: Store, change: Change) -> Outcome:
    """Store one conversation. Where one transcript is the other's beginning, the one that has gone further wins."""
    theirs = change.conversation
    while not await store.write(None, change):
        ours = await store.read(None, theirs.id)
        if not ours:
            continue
        shared = min(ours.last_id, theirs.last_id)
        held = [message async for message in each_message(store, replace(ours, last_id=shared))]
        if held != list(change.messages[:shared]):
            return "differs"
        newer = theirs
        derived = change.derived
        if _progress(ours) >= _progress(theirs):
            if not ours.expired:
                return "already_there"
            newer = _with_time_to_live(ours, None)
            derived = ()
        newer = replace(newer, revision=max(newer.revision, ours.revision + 1))
        if await store.write(ours, Change(newer, change.messages[shared:], derived)):
            return "updated"
    return "added"


def _progress(conversation: Conversation) -> tuple[int, float, int]:
    return conversation.last_id, conversation.updated_at.timestamp(), conversation.revision


def read_line(kind: type[Line], number: int, line: str) -> Line:
    try:
        return kind.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join((*map(str, first["loc"]), first["msg"]))
        raise ThreadkeepError("invalid_request", f"line {number} is not part of a Threadkeep export: {cause}") from None
