"""Real conversations as cases to replay: recent ones, and those that the team has saved as tests."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from threadkeep.conversations.feed import Conversations
from threadkeep.core.conversation import Attachment, Conversation, Message, ToolRun, Trace, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.scripts import Script, Step
from threadkeep.stores.protocol import Record, Store
from threadkeep.stores.reading import each_message, with_data
from threadkeep.stores.records import EVERY, SAVED_TEST, decode, put

MAX_TESTS = 200
MAX_TEST_TURNS = 30
SAMPLE = 20
SAMPLE_TURNS = 6
_LOOKED_THROUGH = 100


@dataclass(frozen=True)
class CaseTurn:
    message: Message
    reply: Message
    trace: Trace
    """Only its tool runs and what it used."""
    should: str | None = None

    @property
    def step(self) -> Step:
        names = tuple(each.name for each in self.message.attachments)
        return Step(say=self.message.text or None, attach=names, now=self.message.at, should=self.should)


@dataclass(frozen=True)
class Case:
    id: str
    """That of its conversation."""
    title: str
    user: str
    attributes: Mapping[str, str]
    persona: str | None
    turns: tuple[CaseTurn, ...]
    verified: User | None = None
    saved_by: str | None = None

    @property
    def runs(self) -> list[ToolRun]:
        return [run for turn in self.turns for run in turn.trace.runs]

    @property
    def attachments(self) -> list[Attachment]:
        return [each for turn in self.turns for each in turn.message.attachments]

    def script(self, persona: str | None) -> Script:
        steps = (turn.step for turn in self.turns)
        return Script(name=self.id, user=self.user, attributes=dict(self.attributes), persona=persona, turns=(*steps,))


_STORED = TypeAdapter(Case)


async def opening_of(store: Store, conversation: Conversation) -> Case:
    """Its first few turns, up to any handoff."""
    turns = []
    async for turn in _turns_of(store, conversation):
        turns.append(turn)
        if len(turns) == SAMPLE_TURNS or turn.trace.plan == "hand_over":
            break
    return _case(conversation, turns)


async def files_of(conversations: Conversations, case: Case) -> dict[str, bytes]:
    """What the customer attached, by name. A saved test keeps no copy of it."""
    if not case.attachments:
        return {}
    conversation = await conversations.find(None, case.id)
    if not conversation:
        names = ", ".join(each.name for each in case.attachments)
        cause = f"what the customer attached ({names}) has expired with the conversation"
        raise ThreadkeepError("conflict", f"This cannot be compared, as {cause}.")
    return {it.name: (await with_data(conversations.store, conversation, it.id)).data for it in case.attachments}


async def recent_cases(conversations: Conversations) -> list[Case]:
    """The latest conversations in which the bot replied."""
    cases: list[Case] = []
    for conversation in await conversations.store.labelled(EVERY, None, _LOOKED_THROUGH):
        if len(cases) < SAMPLE and not conversations.is_over(conversation):
            case = await opening_of(conversations.store, conversation)
            cases += [case] if case.turns else []
    return cases


async def saved_tests(store: Store) -> list[Case]:
    """The latest to be saved comes first."""
    records = [record async for record in store.records(SAVED_TEST) if record.value]
    records.sort(key=lambda record: record.written_at, reverse=True)
    return [_STORED.validate_python(record.value) for record in records]


async def saved_test(store: Store, id: str) -> Case | None:
    record = await store.read_record(SAVED_TEST, id)
    return _STORED.validate_python(record.value) if record and record.value else None


async def save_test(store: Store, conversation: Conversation, reply_id: int, should: str, by: str) -> Case:
    """Keep the conversation as far as this reply, with what the bot `should` have done there.

    A conversation has one test, so what was said of its other replies stays.
    """
    before = await saved_test(store, conversation.id)
    if not before and len(await saved_tests(store)) >= MAX_TESTS:
        raise ThreadkeepError("too_large", f"There may be at most {MAX_TESTS} saved tests. Delete one first.")
    expected = {turn.reply.id: turn.should for turn in (before.turns if before else ()) if turn.should}
    expected[reply_id] = should
    turns: list[CaseTurn] = []
    async for turn in _turns_of(store, conversation):
        if turn.reply.id > max(expected):
            break
        if len(turns) == MAX_TEST_TURNS:
            raise ThreadkeepError("too_large", f"A test must end within the bot's first {MAX_TEST_TURNS} replies.")
        turns.append(replace(turn, should=expected.get(turn.reply.id)))
    if reply_id not in (turn.reply.id for turn in turns):
        raise ThreadkeepError("invalid_request", "That message is no reply of the bot to the customer's words.")
    case = replace(_case(conversation, turns), saved_by=by)
    value = _STORED.dump_python(case, mode="json", exclude_defaults=True)
    await put(store, Record(SAVED_TEST, conversation.id, value, conversation.user))
    if not await store.revisions([conversation.id]):  # It was erased while we read it.
        await delete_test(store, conversation.id)
        raise ThreadkeepError("not_found")
    return case


async def delete_test(store: Store, id: str) -> None:
    """It is emptied and not deleted, so that no import of a backup revives it."""
    if await store.read_record(SAVED_TEST, id):
        await put(store, Record(SAVED_TEST, id))


def _case(conversation: Conversation, turns: list[CaseTurn]) -> Case:
    customer = conversation.customer
    return Case(
        id=conversation.id,
        title=conversation.title,
        user=conversation.user,
        attributes=customer.attributes,
        persona=conversation.persona,
        turns=tuple(turns),
        verified=customer.verified,
    )


async def _turns_of(store: Store, conversation: Conversation) -> AsyncIterator[CaseTurn]:
    """Messages that shared one reply count as one."""
    said: dict[int, Message] = {}
    async for message in each_message(store, conversation):
        if message.role == "user":
            said[message.id] = message
        elif message.role == "assistant" and message.reply_to in said:
            burst = [said[id] for id in message.burst or [message.reply_to] if id in said]
            text = "\n".join(each.text for each in burst).strip()
            files = tuple(file for each in burst for file in each.attachments)
            stored = await store.derived(conversation, "trace", message.id, message.id)
            if (text or files) and stored:
                trace = decode(Trace, stored[message.id])
                asked = Message(message.reply_to, "user", text, said[message.reply_to].at, attachments=files)
                kept = Trace(trace.at, plan=trace.plan, runs=trace.runs, usage=trace.usage)
                yield CaseTurn(asked, replace(message, sources=()), kept)
