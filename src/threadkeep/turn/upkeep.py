"""After the reply: summarising and indexing. Either may fail without harm, and is tried again after a later turn."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from threadkeep.conversation import Conversation, Message, Summary, Trace, Usage, now
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.recall import embed_message
from threadkeep.memory.summary import Piece, Summariser
from threadkeep.memory.window import anchor, in_reading_order
from threadkeep.stores.protocol import Change, Derived
from threadkeep.stores.reading import each_message
from threadkeep.stores.records import decode, encode
from threadkeep.turn import spend, telemetry
from threadkeep.turn.cleaning import clean
from threadkeep.turn.runtime import Runtime

INDEX_BATCH = 64


def after_turn(runtime: Runtime, conversation: Conversation, recent: Sequence[Message]) -> None:
    if runtime.memory.strategy == "window":
        return
    composer = runtime.composer(conversation)
    before = composer.budget.fold_before(composer.turns(conversation, recent)) or conversation.window_start
    through = min([before, *(ticket.message_id for ticket in conversation.queue)]) - 1
    if through > conversation.summary.through:
        start(runtime, "summary", conversation, partial(_fold, runtime, conversation, through))
    if through > conversation.indexed:
        start_indexing(runtime, conversation, through)


def start_indexing(runtime: Runtime, conversation: Conversation, through: int) -> asyncio.Task[None] | None:
    if runtime.memory.strategy != "recall" or not runtime.embedder:
        return None
    return start(runtime, "index", conversation, partial(_index, runtime, conversation, through))


def start(
    runtime: Runtime, job: str, conversation: Conversation, work: Callable[[], Coroutine[Any, Any, None]], key: str = ""
) -> asyncio.Task[None]:
    """Run a job in the background, unless this worker is already doing it for this conversation."""
    name = f"{conversation.id} {job} {key}"

    async def guarded() -> None:
        try:
            with telemetry.span(job, conversation=conversation.id):
                await work()
        except Exception as error:
            if not (isinstance(error, ThreadkeepError) and error.code == "not_found"):
                telemetry.report(error, job, conversation=conversation.id)

    if name not in runtime.upkeep:
        runtime.upkeep[name] = asyncio.create_task(guarded())
        runtime.upkeep[name].add_done_callback(lambda _: runtime.upkeep.pop(name))
    return runtime.upkeep[name]


async def _index(runtime: Runtime, conversation: Conversation, through: int) -> None:
    def embed(messages: Sequence[Message]) -> list[Derived]:
        assert runtime.embedder
        return [Derived("vectors", message.id, embed_message(runtime.embedder, message)) for message in messages]

    def add(vectors: Sequence[Derived], current: Conversation) -> Change:
        return Change(replace(current, indexed=max(current.indexed, vectors[-1].message_id)), derived=vectors)

    while (left := through - conversation.indexed) > 0:
        if not (messages := await runtime.store.messages(conversation, conversation.indexed, min(left, INDEX_BATCH))):
            return
        vectors = await asyncio.get_running_loop().run_in_executor(runtime.background, embed, messages)
        conversation = (await runtime.ledger.update(conversation, partial(add, vectors), renew=False)).conversation
    async with runtime.archives.open(conversation, through + 1):
        pass  # Opening fills it, so the next question does not wait for that.


async def _fold(runtime: Runtime, conversation: Conversation, through: int) -> None:
    """Fold the backlog into the summary a batch at a time, keeping each batch that succeeds."""
    await runtime.models_loaded.wait()
    reply_id, claimed = conversation.last_id, now() + timedelta(seconds=runtime.models.patience)

    def claim(current: Conversation) -> Change | None:
        taken = current.folding_until and current.folding_until > now()
        return None if taken or current.summary.through >= through else Change(replace(current, folding_until=claimed))

    conversation = (await runtime.ledger.update(conversation, claim, renew=False)).conversation
    if conversation.folding_until != claimed:
        return
    summariser, text, spent = Summariser(runtime.composer(conversation)), conversation.summary.text, Usage()
    try:
        after = conversation.summary.through
        backlog = [m async for m in each_message(runtime.store, conversation, after) if anchor(m) <= through]
        batches = await asyncio.to_thread(list, summariser.batches(in_reading_order(backlog)))
        for batch, following in zip(batches, [*batches[1:], None], strict=False):
            await spend.check(runtime, conversation.user)
            async with asyncio.timeout(runtime.models.patience):
                answer = await runtime.models.fast.complete(summariser.request(text, batch))
            spent += answer.usage
            await spend.record(runtime, conversation.user, answer.usage)
            if not (text := summariser.checked(clean(answer.text), text, batch, conversation.facts)):
                raise ThreadkeepError("model_refused", hint="the summary was empty or unsupported")
            summary = Summary(text, max(after, anchor(following[0].message) - 1) if following else through)
            keep = partial(_folded, runtime, summariser, conversation.summary, summary, answer.text, batch)
            conversation = (await runtime.ledger.update(conversation, keep, renew=False)).conversation
    except TimeoutError:
        raise ThreadkeepError("model_timeout") from None
    finally:
        with contextlib.suppress(ThreadkeepError):
            await _settle(runtime, conversation, reply_id, spent)


def _folded(
    runtime: Runtime,
    summariser: Summariser,
    old: Summary,
    new: Summary,
    answer: str,
    batch: Sequence[Piece],
    current: Conversation,
) -> Change:
    if current.summary != old:
        raise ThreadkeepError("conflict", hint="another worker wrote the summary")
    state = replace(
        summariser.with_picked(current, answer, batch),
        summary=new,
        window_start=max(current.window_start, new.through + 1),
        folding_until=now() + timedelta(seconds=runtime.models.patience),
    )
    return Change(state, derived=[Derived("summary", new.through, new.text.encode())])


async def _settle(runtime: Runtime, conversation: Conversation, reply_id: int, spent: Usage) -> None:
    """Release the claim, and put the cost on the conversation and on the reply that set the work off."""
    stored = await runtime.store.derived(conversation, "trace", reply_id, reply_id)
    traces = [Derived("trace", id, encode(replace(decode(Trace, data), upkeep=spent))) for id, data in stored.items()]

    def release(current: Conversation) -> Change:
        return Change(replace(current, folding_until=None, usage=current.usage + spent), derived=traces)

    await runtime.ledger.update(conversation, release, renew=False)
