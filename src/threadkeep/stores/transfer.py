"""Moving a store's contents as JSON Lines: a header, then one whole conversation a line."""

from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from threadkeep.conversation import Conversation, Message
from threadkeep.errors import ThreadkeepError
from threadkeep.stores.protocol import Change, Derived, Kind, Record, Store
from threadkeep.stores.reading import each_conversation, each_message

VERSION = 1

Row = TypeVar("Row", bound=BaseModel)


class Header(BaseModel):
    threadkeep_export: int
    signing_secret: str


class Entry(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    conversation: Conversation
    messages: list[Message]
    derived: list[Derived] = []


class RecordEntry(BaseModel):
    record: Record


class Imported(NamedTuple):
    added: int
    already_there: int


async def export_lines(store: Store) -> AsyncIterator[str]:
    yield Header(threadkeep_export=VERSION, signing_secret=await store.signing_secret()).model_dump_json()
    async for conversation in each_conversation(store):
        messages = [message async for message in each_message(store, conversation)]
        derived = [
            Derived(kind, id, data)
            for kind in get_args(Kind)
            for id, data in sorted((await store.derived(conversation, kind, 1, conversation.last_id)).items())
        ]
        if len(messages) == conversation.last_id:  # Otherwise it was erased while we read it.
            yield Entry(conversation=conversation, messages=messages, derived=derived).model_dump_json()
    async for record in store.records():
        yield RecordEntry(record=record).model_dump_json(exclude={"record": {"revision"}})


async def import_lines(store: Store, lines: Iterable[str]) -> Imported:
    """Add the conversations that the store lacks, so a stopped import can be run again.

    An empty store also takes the signing secret, which keeps visitors' tokens valid.
    """
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    header = _read(Header, *next(filled, (1, "")))
    if header.threadkeep_export > VERSION:
        raise ThreadkeepError("invalid_request", "a newer release wrote this export; upgrade Threadkeep")
    await store.signing_secret(header.signing_secret)
    landed = []
    for number, line in filled:
        if line.startswith('{"record"'):
            await store.write_record(None, _read(RecordEntry, number, line).record)
            continue
        entry = _read(Entry, number, line)
        if [message.id for message in entry.messages] != list(range(1, entry.conversation.last_id + 1)):
            raise ThreadkeepError("invalid_request", f"line {number}: messages are missing or out of order")
        landed.append(await store.write(None, Change(entry.conversation, entry.messages, entry.derived)))
    return Imported(landed.count(True), landed.count(False))


def _read(kind: type[Row], number: int, line: str) -> Row:
    try:
        return kind.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join((*map(str, first["loc"]), first["msg"]))
        raise ThreadkeepError("invalid_request", f"line {number} is not part of a Threadkeep export: {cause}") from None
