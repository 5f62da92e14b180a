"""Storing a message once, and giving it a place in the conversation's queue."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from threadkeep.bot.config import BotConfig
from threadkeep.conversations import transcript, uploads
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.handoff import Handoffs
from threadkeep.conversations.spend import Spending
from threadkeep.core.conversation import Conversation, Message, Ticket, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import MAX_SETTLE_SECONDS, Settings
from threadkeep.language.cues import is_plain_yes
from threadkeep.language.detection import after_message
from threadkeep.language.escalation import wants_person
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import label

Admit = Callable[[Conversation], Awaitable[None]]


@dataclass(frozen=True)
class Receipt:
    """`ticket` is None for a resend whose turn is already running or finished."""

    conversation: Conversation
    message: Message
    ticket: Ticket | None


@dataclass(frozen=True)
class Queue:
    conversations: Conversations
    spending: Spending
    settings: Settings
    config: BotConfig
    handoffs: Handoffs

    async def receive(
        self,
        known: Conversation,
        text: str,
        key: str | None,
        admit: Admit | None = None,
        *,
        attachments: Sequence[str] = (),
        answers: str | None = None,
        settle: float | None = None,
        position: int | None = None,
        page: str | None = None,
        network: str = "",
        prepare: Callable[[Conversation], Conversation] = lambda conversation: conversation,
    ) -> Receipt:
        """Store a message and queue it. `admit` may refuse a new one, and is never asked about a resend.

        `attachments` (by their ids), `answers`, `settle`, `position` and `page` are the message's own. `prepare` is a
        channel's change to the conversation, made in the write that stores a new message. `network` is an anonymous
        web visitor's.
        """
        if settle is not None and not 0 <= settle <= MAX_SETTLE_SECONDS:
            raise ThreadkeepError("invalid_request", f"settle must be 0 to {MAX_SETTLE_SECONDS} seconds.")
        details = {"answers": answers, "settle": settle, "position": position, "page": page}
        text = transcript.checked(text, self.config.definition.clean, attachments)
        key = key if key is None else transcript.checked_name("idempotency key", key)
        feed = self.conversations.feed(known)
        async with feed.lock:
            conversation = await self.conversations.read(None, known.id) if attachments else feed.latest
            while True:
                # The key is looked up after the state was read, so a copy stored in between makes the write fail.
                earlier = await self.conversations.store.message_with_key(conversation, key) if key else None
                if earlier:
                    break
                state = prepare(conversation).with_customer(network=network)
                state = state if answers else after_message(self.config, state, text)
                await self._check_room(state, text)
                if admit:
                    await admit(state)
                    admit = None
                state, attached = uploads.sent(state, attachments, self.config.say, by_customer=True)
                state = with_new_turn(state, text or attached[0].name)
                change = transcript.append(state, "user", text, key=key, attachments=attached, **details)
                ticket = self._ticket(change.messages[0])
                queued = self.handoffs.customer_wrote(change.conversation).with_inbox(
                    queue=(*conversation.inbox.queue, ticket)
                )
                if stored := await self.conversations.write(conversation, Change(queued, change.messages)):
                    return Receipt(stored.conversation, change.messages[0], ticket)
                conversation = await self.conversations.read(known.user, known.id)
        if earlier.text != text or {each.id for each in earlier.attachments} != set(attachments):
            raise ThreadkeepError("conflict", "This idempotency key was already used for another message.")
        return await self.receive_again(conversation, earlier)

    async def receive_again(self, conversation: Conversation, message: Message) -> Receipt:
        """Queue a stored message again if, and only if, its turn failed."""
        if message.id in conversation.inbox.failures:
            await self._check_room(conversation, message.text)
        ticket = self._ticket(message)

        def requeue(current: Conversation) -> Change | None:
            if message.id not in current.inbox.failures:
                return None
            behind = sorted((*current.inbox.queue[1:], ticket), key=lambda each: each.message_id)
            failures = {id: code for id, code in current.inbox.failures.items() if id != message.id}
            return Change(current.with_inbox(queue=(*current.inbox.queue[:1], *behind), failures=failures))

        conversation = (await self.conversations.update(conversation, requeue)).conversation
        return Receipt(conversation, message, ticket if ticket in conversation.inbox.queue else None)

    async def count_message(self, conversation: Conversation) -> None:
        """Refuse a user who writes faster than the rate limit allows. It serves as an `admit`."""
        rate = self.settings.rate_limit
        if not rate:
            return
        count = await self.conversations.store.count(label("messages", conversation.user), 1, rate.seconds)
        if count.total > rate.limit:
            message = self.config.speaking(conversation.customer.language).say("error_rate_limited")
            raise ThreadkeepError("rate_limited", message, retry_after=count.seconds_left)

    def receipts(self, conversation: Conversation, messages: Sequence[Message]) -> list[Receipt]:
        """For stored messages that are to have another turn. The caller adds their tickets to the queue."""
        return [Receipt(conversation, message, self._ticket(message)) for message in messages]

    async def until_answered(self, receipt: Receipt) -> Conversation:
        """The conversation, once the turn that this message already has is over, on whichever worker."""
        conversation = receipt.conversation
        feed = self.conversations.feed(conversation)
        while conversation.is_queued(receipt.message.id):
            newer = await feed.after(conversation, self.settings.lease)
            conversation = newer if newer is not conversation else await self.conversations.read(newer.user, newer.id)
        return conversation

    async def _check_room(self, conversation: Conversation, text: str) -> None:
        config = self.config.speaking(conversation.customer.language)
        if len(conversation.inbox.queue) >= self.settings.queue_limit:
            raise ThreadkeepError("queue_full", config.say("error_queue_full"), retry_after=2)
        if self.spending.is_capped(conversation) and not _is_free(config, conversation, text):
            await self.spending.check(conversation)

    def _ticket(self, message: Message) -> Ticket:
        until = now() + timedelta(seconds=self.settings.lease)
        return Ticket(message.id, secrets.token_hex(8), until, is_for_news=message.is_news)


def _is_free(config: BotConfig, conversation: Conversation, text: str) -> bool:
    """Whether a message is let in at a spend cap. The way to a person stays open, and a hook has to see it."""
    if "on_message" in config.hooks or conversation.with_person or wants_person(text):
        return True
    meaning = config.meaning(text)
    return meaning == "person" or (conversation.dialogue.asks("person") and (meaning == "yes" or is_plain_yes(text)))


def with_new_turn(conversation: Conversation, text: str) -> Conversation:
    status = "bot" if conversation.status == "resolved" else conversation.status
    title = conversation.title or transcript.title_of(text)
    return replace(conversation, status=status, title=title, turns=conversation.turns + 1)
