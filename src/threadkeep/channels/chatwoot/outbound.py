"""Sending a conversation's notices to Chatwoot, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from threadkeep.channels.chatwoot import state
from threadkeep.channels.chatwoot.api import ECHO_SECONDS, Api, Rejected, api_for
from threadkeep.channels.chatwoot.buttons import buttons
from threadkeep.conversations import mirror
from threadkeep.conversations.problems import error_for
from threadkeep.conversations.sending import NotSent
from threadkeep.core import telemetry
from threadkeep.core.conversation import Cause, Conversation, Message, Notice
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.tools.questions import listed

ATTEMPTS_AT_A_REJECTED_MESSAGE = 8
"""About two minutes' worth. A 422 may be Chatwoot's limit for a minute, or a message that it will never take."""


@dataclass(frozen=True)
class Outbound:
    runtime: Runtime

    async def send(self, conversation: Conversation, batch: Sequence[Notice]) -> None:
        """Raises NotSent. Each notice is struck off as it goes, so a retry repeats none."""
        async with api_for(self.runtime.settings, state.thread_of(conversation)) as api:
            for notice in batch:
                try:
                    await self._carry_out(api, conversation, notice)
                except Rejected as rejected:
                    await self._give_up_or_raise(conversation, notice, rejected)

    async def _carry_out(self, api: Api, known: Conversation, notice: Notice) -> None:
        it = await self.runtime.conversations.read(None, known.id)
        if all(each.id != notice.id for each in it.delivery.outbox):
            return
        posted = 0
        match notice.body:
            case {"type": "status"} if mirror.is_behind(it):
                await api.set_status(status := mirror.THEIR_STATUS[it.status])
                await self._update(it, partial(_with_status, status))
            case {"type": "note"}:
                posted = await api.post(self._note(it), notice.id, private=True)
            case {"type": "message", "message_id": id, "start": start, "end": end}:
                posted = await self._post_part(api, it, notice, await self._message(it, id), slice(start, end))
            case {"type": "text", "text": text} if await self._bot_may_speak(api, it):
                posted = await api.post(text, notice.id)
            case {"type": "failure", "message_ids": ids}:
                if (text := await self._recover(it, ids)) and await self._bot_may_speak(api, it):
                    posted = await api.post(text, notice.id)
        await self._update(it, lambda current: state.delivered(current, notice.id, posted))

    async def _post_part(self, api: Api, it: Conversation, notice: Notice, message: Message, part: slice) -> int:
        config, question, whole = (
            self.runtime.config.speaking(it.customer.language),
            it.dialogue.question,
            message.text_with_options,
        )
        text = whole[part].strip()
        if message.role == "operator":
            return await api.post(config.say("from_operator", name=message.author, text=text), notice.id)
        if message.wording == "code" or await self._bot_may_speak(api, it):
            asks = question and question.asked_in == message.id and part.stop == len(whole)
            offered = buttons(config.language, state.thread_of(it).channel, question) if question and asks else ()
            return await api.post(text, notice.id, offered)
        if it.changes_for(message.reply_to):
            return await api.post(self.runtime.say("note_unsent", text=text), notice.id, private=True)
        return 0

    async def _bot_may_speak(self, api: Api, it: Conversation) -> bool:
        """A person may have taken over since the reply was written, and Chatwoot's word of that be on its way."""
        if state.thread_of(it).status == "pending" and (status := await api.status()):
            it = await self._update(it, lambda current: state.observed(self.runtime.handoffs, current, status, None))
        return it.status in ("bot", "waiting")

    async def _recover(self, it: Conversation, ids: Sequence[int]) -> str | None:
        """Nobody there can press Retry, so a turn that was interrupted starts again. Any other failure is told."""
        runtime, text = self.runtime, None
        for id in ids:
            if (code := it.inbox.failures.get(id)) == "interrupted":
                try:
                    receipt = await runtime.queue.receive_again(it, await self._message(it, id))
                except ThreadkeepError as error:
                    if error.code != "spend_cap":
                        raise
                    return error.message
                runtime.start_answer(receipt)
            elif code:
                text = error_for(runtime.say, it, code).message
        return text

    def _note(self, it: Conversation) -> str:
        bot, say = self.runtime.bot, self.runtime.say
        facts = listed({bot.label(name): list(fact.values) for name, fact in it.facts.items()})
        changes = "\n".join(f"- {run.tool} ({run.outcome}): {run.result}" for run in it.dialogue.runs if run.changes)
        parts = (
            say("note_handoff", reason=it.handoff.reason if it.handoff else "", summary=it.summary.text or it.title),
            facts and say("note_facts", facts=facts),
            changes and say("note_changes", changes=changes),
        )
        return "\n\n".join(filter(None, parts))

    async def _give_up_or_raise(self, it: Conversation, notice: Notice, rejected: Rejected) -> None:
        """One message that Chatwoot will never take must not hold up the handoff behind it."""
        status = rejected.status
        hint = f"HTTP {status}" + ": check THREADKEEP_CHATWOOT_TOKEN" * (status == 401)
        if status not in (404, 422) or notice.attempts < ATTEMPTS_AT_A_REJECTED_MESSAGE:
            cause: Cause = "sign_in_refused" if status == 401 else "refused"
            raise NotSent(cause, hint, pause=ECHO_SECONDS if status in (502, 504) else rejected.pause)
        telemetry.report(ThreadkeepError("undelivered", hint=f"{hint}, giving up"), "chatwoot", conversation=it.id)
        if notice.body["type"] == "status":  # Or it would be owed again at once.
            await self._update(it, lambda current: _with_status(mirror.THEIR_STATUS[current.status], current))
        await self._update(it, lambda current: state.delivered(current, notice.id))

    async def _message(self, conversation: Conversation, id: int) -> Message:
        return (await self.runtime.store.messages(conversation, id - 1, 1))[0]

    async def _update(self, known: Conversation, change: Callable[[Conversation], Conversation]) -> Conversation:
        return await state.update(self.runtime.conversations, known, change)


def _with_status(status: str, conversation: Conversation) -> Conversation:
    """Whatever was written before our last post tells of the status before this one."""
    thread = state.thread_of(conversation)
    return state.with_thread(conversation, status=status, position=max(thread.position, thread.posted))
