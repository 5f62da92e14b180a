"""Storing what Chatwoot delivers, once. Replies are left to the turn and the outbox."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from threadkeep.channels import threads
from threadkeep.channels.chatwoot import state
from threadkeep.channels.chatwoot.api import api_for
from threadkeep.channels.chatwoot.buttons import VALUE, pressed
from threadkeep.channels.chatwoot.events import TheirConversation, TheirMessage
from threadkeep.conversations import handoff, mirror, transcript
from threadkeep.conversations.queue import Admit
from threadkeep.conversations.sending import NotSent
from threadkeep.core.conversation import Conversation, Thread, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change, Record

ASKING_SECONDS = 2
"""Chatwoot waits five seconds for our 200."""
_INBOX = "chatwoot_inbox"
_REFUSALS = ("rate_limited", "queue_full", "spend_cap", "too_large")
_STATUS_EVENTS = ("conversation_opened", "conversation_resolved", "conversation_status_changed")


@dataclass(frozen=True)
class Inbound:
    runtime: Runtime
    admit: Admit

    async def take(self, event: Mapping[str, Any]) -> None:
        """Raises ValidationError for an event that we know by its name but cannot read."""
        if event.get("event") in _STATUS_EVENTS:
            await self._status_changed(TheirConversation.model_validate(event))
        elif event.get("event") in ("message_created", "message_updated"):
            await self._message(TheirMessage.model_validate(event))

    async def _status_changed(self, theirs: TheirConversation) -> None:
        """An older Chatwoot leaves the account out of these events, so it is known by the inbox."""
        inbox = None if theirs.account else await self.runtime.store.read_record(_INBOX, str(theirs.inbox_id))
        account = theirs.account.id if theirs.account else inbox and inbox.value["account"]
        if conversation := await threads.find(self.runtime, _name(account, theirs.id)):
            follow = partial(state.observed, self.runtime.handoffs, status=theirs.status, position=theirs.position)
            await self._update(conversation, follow)

    async def _message(self, message: TheirMessage) -> None:
        attributes, theirs = message.content_attributes, message.conversation
        if message.event == "message_updated":
            if attributes.submitted_values:
                await self._button(message, str(attributes.submitted_values[0].value))
        elif attributes.mark:
            if conversation := await threads.find(self.runtime, _name(message.account.id, theirs.id)):
                await self._update(conversation, lambda it: state.delivered(it, attributes.mark, message.id))
        elif message.private or attributes.email.auto_reply:  # Two machines would answer each other for ever.
            return
        elif message.is_from_a_person:
            await self._operator_wrote(await self._conversation(message), message)
        elif message.message_type == "incoming" and theirs.status != "resolved":  # As a blocked contact's stays.
            await self._customer_wrote(await self._conversation(message), message)

    async def _conversation(self, message: TheirMessage) -> Conversation:
        runtime, theirs, account = self.runtime, message.conversation, message.account.id

        async def start() -> Conversation:
            await runtime.store.write_record(None, Record(_INBOX, str(theirs.inbox_id), {"account": account}))
            thread = Thread(account, theirs.id, theirs.channel or "")
            return await self._update(
                await runtime.starter.begin(message.user), lambda new: new.with_delivery(thread=thread)
            )

        conversation = await threads.find_or_begin(runtime, _name(account, theirs.id), start)
        if User(conversation.user).guest and not User(message.user).guest:
            return await self._update(conversation, partial(replace, user=message.user))
        return conversation

    async def _customer_wrote(self, conversation: Conversation, message: TheirMessage) -> None:
        status = await self._status(conversation, message)

        def prepare(current: Conversation) -> Conversation:
            current = state.observed(self.runtime.handoffs, current, status, message.id)
            seen = state.could_see_question(current, message.id, message.content_attributes.in_reply_to)
            return current if seen else threads.with_question_unseen(current)

        if message.attachments or not message.text:
            decide = partial(self._with_attachment, prepare)
            conversation = await self._append(conversation, f"{_key(message)}-attachment", decide)
        if message.text:
            await self._receive(conversation, message.text, _key(message), message.id, prepare)

    async def _status(self, conversation: Conversation, message: TheirMessage) -> str:
        """A message from just before a handoff looks like a hand-back, so Chatwoot is asked, if it will say."""
        thread, status = state.thread_of(conversation), message.conversation.status
        if (thread.status, status) == ("open", "pending"):
            with contextlib.suppress(NotSent):
                async with api_for(self.runtime.settings, thread, ASKING_SECONDS) as api:
                    return await api.status() or status
        return status

    async def _button(self, message: TheirMessage, value: str) -> None:
        theirs = message.conversation
        if VALUE.fullmatch(value):  # Not a rating, or the answer to some other form.
            prepare = partial(state.observed, self.runtime.handoffs, status=theirs.status, position=theirs.position)
            await self._receive(
                await self._conversation(message), value, f"{_key(message)}-button", message.id, prepare
            )

    async def _receive(
        self, known: Conversation, text: str, key: str, position: int, prepare: Callable[[Conversation], Conversation]
    ) -> None:
        runtime = self.runtime
        if await runtime.store.message_with_key(known, key):
            return
        text, answers = pressed(runtime.config.speaking(known.customer.language).language, text)
        admit, settle = None if known.with_person else self.admit, runtime.settings.chatwoot_settle
        try:
            receipt = await runtime.queue.receive(
                known, text, key, admit, answers=answers, settle=settle, position=position, prepare=prepare
            )
        except ThreadkeepError as error:
            if error.code not in _REFUSALS:
                raise
            # What was refused may have been a no. Chatwoot keeps the message, and the customer is told why we did not.
            tell = partial(self._telling, error.message)
            await self._update(known, lambda it: tell(threads.with_question_unseen(prepare(it))))
        else:
            if receipt.ticket:
                runtime.start_answer(receipt)

    def _with_attachment(self, prepare: Callable[[Conversation], Conversation], it: Conversation, key: str) -> Change:
        say, it = self.runtime.say.speaking(it.customer.language), threads.with_question_unseen(prepare(it))
        sent = transcript.append(replace(it, turns=it.turns + 1), "user", say("attachment"), key=key)
        if (told := self._telling(say("no_attachments"), sent.conversation)) is sent.conversation:
            return sent
        details = {"reply_to": told.last_id, "wording": "authored", "key": f"{key}-reply"}
        reply = transcript.append(told, "assistant", say("no_attachments"), **details)
        return Change(reply.conversation, (*sent.messages, *reply.messages))

    def _telling(self, text: str, conversation: Conversation) -> Conversation:
        """It waits out the settle time, so that five photos or a flood of messages are told once."""
        body = {"type": "text", "text": text}
        if conversation.with_person or mirror.has_notice(conversation, body):
            return conversation
        return mirror.with_notice(conversation, body, now() + timedelta(seconds=self.runtime.settings.chatwoot_settle))

    async def _operator_wrote(self, conversation: Conversation, message: TheirMessage) -> None:
        runtime, status = self.runtime, message.conversation.status
        name = " ".join(runtime.bot.clean(message.sender.name or "").split())[:255] or handoff.UNNAMED_OPERATOR
        text = runtime.bot.clean(message.text[: transcript.MAX_CHARACTERS]) or runtime.say("attachment")

        def decide(current: Conversation, key: str) -> Change:
            current = state.observed(runtime.handoffs, current, status, message.id)
            if status == "pending" or current.with_person:
                current = state.taken_over(current, name)
            current = handoff.with_promise(handoff.attended(current), text)
            return transcript.append(current, "operator", text, author=name, key=key)

        await self._append(conversation, _key(message), decide)

    async def _append(self, it: Conversation, key: str, decide: Callable[[Conversation, str], Change]) -> Conversation:
        """The key is looked up after the state was read, so a copy that is stored in between makes the write fail."""
        conversations = self.runtime.conversations
        while not await conversations.store.message_with_key(it, key):
            if stored := await conversations.write(it, decide(it, key)):
                return stored.conversation
            it = await conversations.read(None, it.id)
        return it

    async def _update(self, known: Conversation, change: Callable[[Conversation], Conversation]) -> Conversation:
        return await state.update(self.runtime.conversations, known, change)


def _name(account: object, conversation: int) -> str:
    return f"chatwoot/{account}/{conversation}"


def _key(message: TheirMessage) -> str:
    return f"{mirror.KEY_PREFIX}{message.id}"
