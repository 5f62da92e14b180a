"""Following a turn, or a whole conversation, as events."""

import asyncio
from collections.abc import AsyncGenerator

from threadkeep.conversation import Conversation
from threadkeep.conversations.events import Draft, Event
from threadkeep.conversations.queue import Receipt
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.reading import each_message
from threadkeep.turn.commit import error_for
from threadkeep.turn.run import answer


def follow_turn(runtime: Runtime, receipt: Receipt) -> AsyncGenerator[Event]:
    """Start the turn at once. It runs to its end even if its events are never read."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    draft, id = Draft(events.put_nowait), receipt.message.id

    async def run() -> None:
        events.put_nowait(Event("status", conversation=receipt.conversation, message_id=id))
        try:
            turn = await answer(runtime, receipt, draft)
            draft.show(turn.reply.text if turn.reply else "")
            events.put_nowait(Event("status", conversation=turn.conversation, message_id=id))
            if turn.reply:
                events.put_nowait(Event("message", message=turn.reply))
        except ThreadkeepError as error:
            draft.show("")
            events.put_nowait(Event("error", error=error, message_id=id))
        finally:
            events.put_nowait(None)

    async def read() -> AsyncGenerator[Event]:
        while event := await events.get():
            yield event

    runtime.start_turn(run())
    return read()


async def follow_conversation(runtime: Runtime, conversation: Conversation, after: int) -> AsyncGenerator[Event]:
    """The stored messages after this id, then all that happens, on any worker, until the conversation is gone."""
    feed, told = runtime.conversations.feed(conversation), None
    while True:
        async for message in each_message(runtime.store, conversation, after):
            yield Event("message", message=message)
        after = max(after, conversation.last_id)
        if not told or _visible(told) != _visible(conversation):
            yield Event("status", conversation=conversation)
        for id in sorted(conversation.failures.keys() - (told or conversation).failures.keys()):
            yield Event("error", error=error_for(runtime, conversation, conversation.failures[id]), message_id=id)
        told, conversation = conversation, await feed.after(conversation)


def _visible(it: Conversation) -> object:
    waiting = [ticket.message_id for ticket in it.queue]
    return it.status, it.handoff, it.facts, it.summary, it.question, it.failures, it.runs, waiting
