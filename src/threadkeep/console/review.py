"""What went wrong, for the team to go through."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, get_args

from threadkeep.console.grouping import by_meaning
from threadkeep.console.versions import read_history
from threadkeep.conversations.feed import Conversations
from threadkeep.core.conversation import Conversation, Outcome, Problem, ProblemKind, ToolRun, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.search.embedder import Embedder
from threadkeep.stores import orphans
from threadkeep.stores.protocol import Change, Store
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import OPEN_CHANGE, PAGE, problem_label, problem_positions

QUESTIONS_GROUPED = 2000
CASES_LISTED = 100
_CHARACTERS = 300
_READ_AT_ONCE = 4
"""Few enough to leave the store's other connections to the customers."""


@dataclass(frozen=True)
class Case:
    """A problem, with the customer's message and the reply to it."""

    conversation: str
    message_id: int
    kind: ProblemKind
    at: datetime
    text: str
    reply: str
    detail: str
    group: str = ""
    """What it shares with others of its kind: their most typical question, or their cause."""


@dataclass(frozen=True)
class Group:
    """Questions that mean much the same. `text` is the most typical."""

    text: str
    cases: list[Case]


@dataclass(frozen=True)
class Doubt:
    """A change that is pending, or whose outcome is unknown. `deleted` says whether its conversation is."""

    conversation: str
    message_id: int
    user: str | None
    verified_as: str | None
    at: datetime | None
    tool: str
    arguments: Mapping[str, Any]
    outcome: Outcome
    key: str
    deleted: bool


@dataclass(frozen=True)
class Review:
    """`cut` names the kinds that have more cases in the period than are here."""

    in_doubt: list[Doubt]
    unanswered: list[Group]
    cases: dict[ProblemKind, list[Case]]
    cut: list[ProblemKind]


async def review(store: Store, embedder: Embedder | None, since: datetime) -> Review:
    """The problems since that time that nobody has dealt with, and all the changes in doubt."""
    most: dict[ProblemKind, int] = dict.fromkeys(get_args(ProblemKind), CASES_LISTED)
    most["unanswered"] = QUESTIONS_GROUPED
    found = {kind: await latest(store, kind, since, limit + 1) for kind, limit in most.items()}
    cases = {kind: found[kind][:limit] for kind, limit in most.items()}
    pieces = (await read_history(store)).pieces().values()
    answered = {_words(piece.title): piece.at for piece in pieces if piece.part == "answers"}
    groups = await _grouped(_still_open(cases.pop("unanswered"), answered), embedder)
    not_helped = await _grouped(_still_open(cases["not_helped"], answered), embedder)
    cases["not_helped"] = [case for group in not_helped for case in group.cases]
    cut = [kind for kind, limit in most.items() if len(found[kind]) > limit]
    return Review(await _in_doubt(store), groups, cases, cut)


async def _in_doubt(store: Store) -> list[Doubt]:
    doubts = [
        _doubt(run, it.id, it.user, it.customer.verified, deleted=False)
        async for it in each_conversation(store, OPEN_CHANGE)
        for run in it.dialogue.runs
        if run.is_unsettled and not it.is_queued(run.message_id)
    ]
    left = [each for each in await orphans.every(store) if each.run.is_unsettled]
    return doubts + [_doubt(each.run, each.conversation, each.user, None, deleted=True) for each in left]


def _doubt(run: ToolRun, conversation: str, user: str | None, verified: User | None, *, deleted: bool) -> Doubt:
    return Doubt(
        conversation=conversation,
        message_id=run.message_id or 0,
        user=user,
        verified_as=verified.id if verified else None,
        at=run.at,
        tool=run.tool,
        arguments=run.arguments,
        outcome=run.outcome,
        key=run.key,
        deleted=deleted,
    )


def _still_open(cases: list[Case], answered: Mapping[str, datetime]) -> list[Case]:
    """Without those whose very question has had an answer written since. Only a person can judge another wording."""
    return [case for case in cases if answered.get(_words(case.text), case.at) <= case.at]


def _words(question: str) -> str:
    return " ".join(re.findall(r"\w+", question.casefold()))


async def _grouped(cases: list[Case], embedder: Embedder | None) -> list[Group]:
    groups = []
    for rows in await by_meaning([case.text for case in cases], embedder):
        typical = cases[rows[0]].text
        groups.append(Group(typical, [replace(cases[row], group=typical) for row in sorted(rows)]))
    return groups


async def latest(
    store: Store, kind: ProblemKind, since: datetime, limit: int, *, reviewed_too: bool = False
) -> list[Case]:
    """The latest cases of one kind, newest first."""
    name = problem_label(kind)
    before = None
    found: list[tuple[Problem, Conversation]] = []
    while page := await store.labelled(name, before, min(limit, PAGE)):
        problems = [(each, it) for it in page for each in it.review.problems if each.kind == kind]
        live = [(each, it) for each, it in problems if not it.expired and (reviewed_too or not each.reviewed)]
        found = sorted((*found, *live), key=lambda pair: pair[0].at, reverse=True)[:limit]
        # No conversation after this page has had a problem later than the last one on it.
        reached = max((each.at for each, it in problems if it is page[-1]), default=since)
        if reached <= since or (len(found) == limit and found[-1][0].at >= reached):
            break
        before = problem_positions(page[-1])[name]
    recent = [(each, it) for each, it in found if each.at >= since]
    cases: list[Case | None] = []
    for start in range(0, len(recent), _READ_AT_ONCE):
        cases += await asyncio.gather(*(_case(store, it, each) for each, it in recent[start : start + _READ_AT_ONCE]))
    return sorted((case for case in cases if case and case.at >= since), key=lambda case: case.at, reverse=True)


async def mark_reviewed(conversations: Conversations, cases: Iterable[tuple[str, ProblemKind, int]]) -> None:
    """Take cases off the review. Each is named by its conversation, its kind and its message."""

    def decide(named: set[tuple[ProblemKind, int]], it: Conversation) -> Change:
        problems = (replace(p, reviewed=True) if (p.kind, p.message_id) in named else p for p in it.review.problems)
        return Change(it.with_review(problems=tuple(problems)))

    by_conversation = defaultdict[str, set[tuple[ProblemKind, int]]](set)
    for id, kind, message_id in cases:
        by_conversation[id].add((kind, message_id))
    for id, named in by_conversation.items():
        try:
            await conversations.update(await conversations.read(None, id), partial(decide, named), renew=False)
        except ThreadkeepError as error:
            if error.code != "not_found":
                raise


async def _case(store: Store, conversation: Conversation, problem: Problem) -> Case | None:
    messages = await store.messages(conversation, problem.message_id - 1, 3)
    if not messages:
        return None
    message = messages[0]
    reply = next((each for each in messages if each.reply_to == problem.message_id), None)
    if problem.kind == "unanswered" and reply and reply.wording == "outage":
        return None  # Release 1.0 noted these as unanswered.
    at = message.at if problem.kind == "unanswered" else problem.at
    said = message.text[:_CHARACTERS]
    replied = reply.text[:_CHARACTERS] if reply else ""
    return Case(conversation.id, message.id, problem.kind, at, said, replied, problem.detail, problem.detail)
