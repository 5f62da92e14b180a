"""Giving a conversation back to the bot, which then answers what the customer wrote in the meantime."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from threadkeep.conversations import bursts
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.queue import Queue, Receipt
from threadkeep.core.conversation import Conversation, Message
from threadkeep.language.cues import is_small_talk
from threadkeep.language.escalation import only_wants_person
from threadkeep.memory.window import as_one
from threadkeep.stores.protocol import Change

MOST_REPLIES = 3
"""Where more messages await an answer, the earliest share one reply."""
_LOOKED_BACK = 50


@dataclass(frozen=True)
class HandBack:
    conversations: Conversations
    queue: Queue
    start_answer: Callable[[Receipt], object]

    async def update(self, known: Conversation, decide: Callable[[Conversation], Change | None]) -> Conversation:
        """Apply a decision. If it gives the conversation back to the bot, the same write queues what is unanswered."""
        receipts: list[Receipt] = []

        async def with_unanswered(current: Conversation) -> Change | None:
            receipts.clear()
            change = decide(current)
            if not (change and current.handoff and change.conversation.status == "bot"):
                return change
            receipts.extend(self.queue.receipts(current, await self._unanswered(current, current.handoff.since)))
            return replace(change, conversation=_with_tickets(change.conversation, receipts))

        return self._start(await self.conversations.update_reading(known, with_unanswered), receipts)

    async def after_turn(self, before: Conversation, after: Conversation) -> None:
        """Do the same after a turn in which the customer has left the queue in words."""
        if not (before.handoff and after.status == "bot"):
            return
        since = before.handoff.since
        receipts: list[Receipt] = []

        async def with_unanswered(current: Conversation) -> Change | None:
            receipts[:] = self.queue.receipts(current, await self._unanswered(current, since))
            return Change(_with_tickets(current, receipts)) if receipts else None

        self._start(await self.conversations.update_reading(after, with_unanswered), receipts)

    def _start(self, conversation: Conversation, receipts: list[Receipt]) -> Conversation:
        for receipt in receipts:
            self.start_answer(replace(receipt, conversation=conversation))
        return conversation

    async def _unanswered(self, conversation: Conversation, since: datetime) -> list[Message]:
        """What the customer has asked since the handoff began, or since an operator last replied."""
        recent = await self.conversations.store.messages(
            conversation, max(0, conversation.last_id - _LOOKED_BACK), _LOOKED_BACK
        )
        dealt_with = {ticket.message_id for ticket in conversation.inbox.queue}
        found: list[Message] = []
        for message in reversed(recent):
            dealt_with.update(message.burst or (message.reply_to or 0,))
            if message.role == "operator" or (message.role == "assistant" and message.at < since):
                break
            if message.role == "user" and message.id not in dealt_with and asks_something(message):
                found.insert(0, replace(message, settle=None))
        together = len(found) - MOST_REPLIES + 1
        return [as_one(found[:together]), *found[together:]] if together > 1 else found


def asks_something(message: Message) -> bool:
    """Whether it is more than a press of a button, small talk, or a request for a person."""
    if message.attachments:
        return True
    return not (message.answers or is_small_talk(message.text) or only_wants_person(message.text))


def _with_tickets(conversation: Conversation, receipts: list[Receipt]) -> Conversation:
    """Queue them. The mood of those messages is not counted, or it would hand it straight over again."""
    tickets = [replace(it.ticket, message_id=id) for it in receipts if it.ticket for id in bursts.ids(it.message)]
    ids = {ticket.message_id for ticket in tickets}
    failures = {id: code for id, code in conversation.inbox.failures.items() if id not in ids}
    queued = conversation.with_inbox(queue=(*conversation.inbox.queue, *tickets), failures=failures)
    return queued.with_dialogue(triggers=replace(conversation.dialogue.triggers, through=conversation.last_id))
