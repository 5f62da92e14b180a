"""One conversation, as a program drives it."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from threadkeep.conversations.events import Event, follow_conversation
from threadkeep.conversations.queue import Receipt
from threadkeep.conversations.team import Operator
from threadkeep.core.conversation import Attachment, Conversation, Message, Status, Turn
from threadkeep.engine.preview import Preview, preview
from threadkeep.runtime import Runtime
from threadkeep.stores.reading import each_message, with_data


class Chat:
    """A handle on a stored conversation, from `Bot.start` or `Bot.resume`. Any number may share one."""

    def __init__(self, runtime: Runtime, conversation: Conversation) -> None:
        self._runtime, self._feed = runtime, runtime.conversations.feed(conversation)
        self.id, self.user = conversation.id, conversation.user

    async def send(
        self,
        text: str = "",
        *,
        attachments: Sequence[Attachment | str] = (),
        key: str | None = None,
        settle: float | None = None,
    ) -> Turn:
        """Store a message and wait for its reply. Sent again with the same `key`, it is stored and billed once.

        Messages that are sent with `settle` share one reply, which starts after a pause of that many seconds.
        `attachments` are from `attach`, or their ids.
        """
        receipt = await self._receive(text, attachments, key, settle)
        return await asyncio.shield(self._runtime.start_answer(receipt))

    async def stream(
        self,
        text: str = "",
        *,
        attachments: Sequence[Attachment | str] = (),
        key: str | None = None,
        settle: float | None = None,
    ) -> AsyncIterator[Event]:
        """Like `send`, as events. A failed turn ends in an `error` event instead of raising."""
        async for event in self._runtime.engine.follow(await self._receive(text, attachments, key, settle)):
            yield event

    async def attach(self, data: bytes, name: str) -> Attachment:
        """Clean and store a photo or a document, to be sent with a message. One that is never sent is dropped."""
        return await self._runtime.uploads.add(await self.state(), data, name, limited=False)

    async def attachment(self, id: str) -> Attachment:
        """An attachment, with its bytes in `data`."""
        return await with_data(self._runtime.store, await self.state(), id)

    async def stop(self) -> None:
        """End the replies that are being written or awaited. A tool that is running finishes, and is reported."""
        await self._runtime.customer.stop(await self.state())

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """The messages after this id, then each new message, change of status and failure as it happens."""
        async for event in follow_conversation(
            self._runtime.conversations, self._runtime.say, await self.state(), after
        ):
            yield event

    async def state(self) -> Conversation:
        return await self._runtime.conversations.read(self.user, self.id)

    async def messages(self) -> list[Message]:
        return [message async for message in each_message(self._runtime.store, await self.state())]

    async def preview(self, text: str) -> Preview:
        """What this message would lead to. It stores nothing, and calls no model or tool."""
        return await preview(self._runtime.engine, await self.state(), text)

    async def set_fact(self, name: str, value: str | None) -> Conversation:
        """Set a fact, declared or not, or forget it with None."""
        return await self._runtime.corrections.set_fact(await self.state(), name, [] if value is None else [value])

    async def set_address(self, address: str | None) -> Conversation:
        """Set where the user has asked for operators' replies to be emailed, or stop those emails with None."""
        return await self._runtime.customer.set_address(await self.state(), address)

    async def mark_seen(self, message_id: int) -> Conversation:
        """Say that the user has seen the messages up to this one, which are then not emailed."""
        return await self._runtime.customer.mark_seen(await self.state(), message_id)

    async def set_status(self, status: Status, *, operator: str | None = None) -> Conversation:
        """Queue it for a person, take it over as `operator`, hand it back or resolve it.

        After a hand-back, the bot answers what the user wrote in the meantime. Those replies arrive as `events`.
        """
        state = await self.state()
        return await self._runtime.team.set_status(state, status, Operator.named(operator), tell_customer=False)

    async def reply_as(self, operator: str, text: str, *, attachments: Sequence[Attachment | str] = ()) -> Message:
        """Answer as a person. This takes the conversation over."""
        state = await self.state()
        return await self._runtime.team.reply(state, Operator.named(operator), text, attachments=_ids(attachments))

    async def announce(self, text: str, *, key: str | None = None) -> Message:
        """Have the bot say this now, without taking the conversation over. With the same `key`, it is said once."""
        return await self._runtime.team.announce(await self.state(), text, key)

    async def erase(self) -> None:
        await self._runtime.privacy.erase(await self.state())

    async def _receive(
        self, text: str, attachments: Sequence[Attachment | str], key: str | None, settle: float | None
    ) -> Receipt:
        """A new message's write checks the state that it was based on; a resend or a refusal needs a fresh one."""
        seen = self._feed.latest
        state = await self.state() if key or seen.inbox.queue or seen.expired else seen
        return await self._runtime.queue.receive(state, text, key, attachments=_ids(attachments), settle=settle)


def _ids(attachments: Sequence[Attachment | str]) -> list[str]:
    return [each.id if isinstance(each, Attachment) else each for each in attachments]
