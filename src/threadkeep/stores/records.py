"""How the plain types are written down, and the labels that a conversation is found by."""

import hashlib
import secrets
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

from pydantic import TypeAdapter

from threadkeep.core.conversation import Conversation, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.outcomes import ended_at, figure_labels
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.upgrade import StoredConversation

T = TypeVar("T")

Place = tuple[str, str]
"""A label, and a position under it."""

EVERY = "all"
GUIDANCE_CHANGED = "answers_changed"
ERASED = "erased"
OWNER = "owner"
SAVED_TEST = "saved_test"
"""The kind of record that holds a copy of the conversation whose id is its name."""
OPEN_CHANGE = "in_doubt"
UNDECIDED = "undecided"
UNDELIVERED = "undelivered"
UNASSESSED = "unassessed"
PAGE = 200
ID_STARTS = 20
"""The index at which the conversation's id begins in a `position`."""
_LABELLED = attrgetter(
    "user",
    "status",
    "facts",
    "dialogue.runs",
    "customer.verified",
    "review.intents",
    "review.problems",
    "review.feedback",
    "review.assessment",
    "review.assess_at",
)
"""All that `places` depends on."""


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(StoredConversation if kind is Conversation else kind)


def encode(record: object) -> bytes:
    kind: type = type(record)
    return _adapter(kind).dump_json(record, exclude_defaults=True)


def decode(kind: type[T], data: str | bytes) -> T:
    hashable: type = kind
    record: T = _adapter(hashable).validate_json(data)
    return record


def label(kind: str, value: str) -> str:
    """A name of fixed size that is safe in any key or index, and does not give the value away."""
    return f"{kind}:{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:32]}"


def fact_label(value: str) -> str:
    return label("fact", "".join(filter(str.isalnum, value.casefold())))


def labels(conversation: Conversation | None) -> set[str]:
    if conversation is None:
        return set()
    found = {EVERY, label("user", conversation.user), label("status", conversation.status)}
    found.update(label("intent", intent) for intent in conversation.review.intents)
    found.update(OPEN_CHANGE for run in conversation.dialogue.runs if run.is_open)
    found.update(UNDECIDED for run in conversation.dialogue.runs if run.undecided)
    found.update(label("verified", user.id) for user in [conversation.customer.verified] if user)
    found.update(UNDELIVERED for it in conversation.review.problems if it.kind == "undelivered" and not it.reviewed)
    for fact in conversation.facts.values():
        found.update(fact_label(value) for value in fact.all_values)
    return found


def places(conversation: Conversation | None) -> set[Place]:
    if conversation is None:
        return set()
    at = position(conversation)
    found = {(name, at) for name in labels(conversation)} | set(problem_positions(conversation).items())
    if conversation.review.assess_at:
        found.add((UNASSESSED, position_at(conversation.review.assess_at) + conversation.id))
    return found | {(name, ending_position(conversation)) for name in figure_labels(conversation)}


def relabelling(before: Conversation | None, after: Conversation) -> tuple[set[Place], set[Place]]:
    """The places that it leaves, and those that it takes. Most writes change none, and are spared the hashing."""
    if before and _LABELLED(before) == _LABELLED(after):
        return set(), set()
    old = places(before)
    new = places(after)
    return old - new, new - old


def problem_label(kind: str) -> str:
    return f"problem:{kind}"


def problem_positions(conversation: Conversation) -> dict[str, str]:
    """Under the label of each kind of problem that it has had, a conversation stands at the time of the latest."""
    problems = sorted(conversation.review.problems, key=lambda problem: problem.at)
    return {problem_label(problem.kind): position_at(problem.at) + conversation.id for problem in problems}


def ending_position(conversation: Conversation) -> str:
    """Under the label of a figure, a conversation stands at the time at which it counts there."""
    return position_at(ended_at(conversation) or conversation.created_at) + conversation.id


def position(conversation: Conversation) -> str:
    """Sorts by age, and ends in the id."""
    return position_at(conversation.created_at) + conversation.id


def position_at(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%d%H%M%S%f}"


def id_at(position: str) -> str:
    return position[ID_STARTS:]


def revised(record: Record, at: datetime | None) -> Record:
    return replace(record, revision=secrets.token_hex(8), written_at=at or now())


async def put(store: Store, record: Record) -> None:
    """Store the record in place of any other of its name."""
    while not await store.write_record(await store.read_record(record.kind, record.name), record):
        pass


async def mark_guidance_changed(store: Store) -> None:
    """Tell every worker to read the published guidance again."""
    await put(store, Record(GUIDANCE_CHANGED, ""))


def too_new(format: str) -> ThreadkeepError:
    return ThreadkeepError(
        "invalid_setup", f"THREADKEEP_STORE: a newer release wrote this store (format {format}); upgrade Threadkeep"
    )
