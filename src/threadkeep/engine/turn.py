"""A turn, from a customer's message or news of a change to the stored reply.

receive → read the message into moves → step(state, move) → run the effects → check the words → commit → upkeep
                       ↑______________________________ results __________|
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from threadkeep.conversations import bursts
from threadkeep.conversations.approvals import Approvals
from threadkeep.conversations.attributes import Attributes
from threadkeep.conversations.channels import with_question_unseen
from threadkeep.conversations.corrections import forget_elsewhere
from threadkeep.conversations.events import Event, Shown
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.hand_back import HandBack
from threadkeep.conversations.handoff import Handoffs
from threadkeep.conversations.lease import Joined, Lease, StoppedByUser, Superseded
from threadkeep.conversations.problems import error_for
from threadkeep.conversations.queue import Queue, Receipt
from threadkeep.conversations.settling import Settling
from threadkeep.conversations.spend import Meter, Spending
from threadkeep.conversations.upkeep import Upkeep
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Message, Turn, User, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.engine import authored, commit, hooks, moves
from threadkeep.engine.attachments import read_with_attachments, with_identifiers_in
from threadkeep.engine.attempt import Attempt, Reader
from threadkeep.engine.certain import certain, certain_in_an_outage
from threadkeep.engine.incoming import Incoming, first_look
from threadkeep.engine.model_calls import ModelCalls, is_outage
from threadkeep.engine.reply import Reply
from threadkeep.engine.tool_calls import ToolCallReader
from threadkeep.knowledge.indexes import Indexes
from threadkeep.memory.archives import Archives
from threadkeep.memory.attached import Attached
from threadkeep.memory.context import Context
from threadkeep.memory.prefix import Prefixes
from threadkeep.memory.window import as_read
from threadkeep.models.choose import Models
from threadkeep.models.prices import cache_seconds
from threadkeep.models.protocol import Model
from threadkeep.models.sharing import watched_until
from threadkeep.stores.protocol import LONG_AGO, Change
from threadkeep.stores.reading import each_message
from threadkeep.tools.hooks import Hooks, offered_to
from threadkeep.tools.remote import RemoteTools

T = TypeVar("T")


@dataclass
class Engine:
    """Takes the turns of one worker. `narrow_reader` reads messages with a model that cannot call tools."""

    settings: Settings
    conversations: Conversations
    queue: Queue
    attributes: Attributes
    handoffs: Handoffs
    hand_back: HandBack
    approvals: Approvals
    settling: Settling
    spending: Spending
    upkeep: Upkeep
    models: Models
    prefixes: Prefixes
    archives: Archives
    indexes: Indexes
    remote_tools: RemoteTools
    narrow_reader: Callable[[Attempt], Reader]
    running: set[asyncio.Task[Any]] = field(default_factory=set)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a turn to its end, whether or not anyone still waits for it."""
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # It has logged its own failure.
        return task

    def follow(self, receipt: Receipt) -> AsyncGenerator[Event]:
        """Start the turn at once. It runs to its end even if its reader leaves, but then gives way to others."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        shown = Shown(events.put_nowait)
        id = receipt.message.id
        left = asyncio.Event()

        async def run() -> None:
            events.put_nowait(Event("status", conversation=receipt.conversation, message_id=id))
            try:
                turn = await self.answer(receipt, shown.show)
                shown.show(turn.reply.text if turn.reply else "")
                events.put_nowait(Event("status", conversation=turn.conversation, message_id=id))
                if turn.reply:
                    events.put_nowait(Event("message", message=turn.reply))
            except ThreadkeepError as error:
                shown.show("")
                events.put_nowait(Event("error", error=error, message_id=id))
            finally:
                events.put_nowait(None)

        async def read() -> AsyncGenerator[Event]:
            try:
                while event := await events.get():
                    yield event
            finally:
                left.set()

        with watched_until(left):
            self.start(run())
        return read()

    async def answer(self, receipt: Receipt, show: Callable[[str], None] | None = None) -> Turn:
        """Take the message's turn or, for a resend, wait for the turn that it already has.

        `show` is given the whole of the reply so far, whenever that changes.
        """
        while not receipt.ticket:
            conversation = await self.queue.until_answered(receipt)
            code = conversation.inbox.failures.get(receipt.message.id)
            if not code:
                return Turn(receipt.message, await self._reply_to(conversation, receipt.message), conversation)
            if code != "interrupted":
                raise error_for(self.prefixes.config.say, conversation, code)
            receipt = await self.queue.receive_again(conversation, receipt.message)

        started = time.monotonic()
        span = telemetry.span("turn", conversation=receipt.conversation.id, turn=receipt.message.id)
        try:
            with span, Lease(self.conversations, receipt.conversation, receipt.ticket, self.settings.lease) as lease:
                return await self._take(receipt, lease, show)
        except Joined as joined:
            return await self.answer(Receipt(joined.conversation, receipt.message, None), show)
        finally:
            telemetry.count_turn(time.monotonic() - started)

    async def look(self, conversation: Conversation, message: Message, model: Model) -> tuple[User, Incoming, Context]:
        """All that a turn knows before it makes a move."""
        prefix = self.prefixes.of(conversation, leads=model.capable)
        recent = await self.conversations.recent(conversation, prefix.budget.window)
        question = conversation.dialogue.question
        yes_lasts = self.conversations.channels.abilities(conversation).yes_lasts
        if question and now() - (question.at or LONG_AGO) > yes_lasts:
            conversation = with_question_unseen(conversation)
        user = await self.attributes.user_of(conversation)
        config = await offered_to(user, prefix.config)
        if not model.capable and config.procedures:  # It can open none, so it has none of their tools.
            config = config.without_tools([name for name in config.tools if config.procedures_with(name)])
        attached = await Attached(self.conversations.store, conversation, message).load()
        incoming = await first_look(config, self.indexes, conversation, recent, message, prefix.budget.articles)
        incoming = with_identifiers_in(attached.texts, incoming)
        context = Context(
            prefix.without_tools(prefix.config.tools.keys() - config.tools.keys()),
            incoming.config,
            incoming.conversation,
            incoming.earlier,
            as_read(message, prefix.config.say),
            self.conversations.logs,
            attached,
            self.archives,
            self.indexes.embedder,
            self.indexes.version,
            cache_seconds(model.name),
        )
        return user, incoming, context

    async def _take(self, receipt: Receipt, lease: Lease, show: Callable[[str], None] | None) -> Turn:
        """Make attempts until one is stored. A failure is stored too, so that the message can be tried again."""
        begun = receipt.conversation
        message = receipt.message
        meter = self.spending.meter(begun)
        model: Model = self.models.main
        while True:
            understood = None
            try:
                begun = await lease.wait_for_turn(may_be_joined=message.settle is not None)
                await self.remote_tools.catch_up()
                begun, message = await bursts.gather(self.conversations, begun, receipt.message)
                attempt = await self._attempt(begun, message, model, meter, lease, show)
                understood = attempt.incoming.conversation
                own = Hooks(attempt.incoming.config, attempt.user)
                await self._read(attempt, own)
                stored = await self._commit(attempt, own, meter)
                self.upkeep.after_turn(stored.conversation, [*attempt.incoming.earlier, message, *stored.messages])
                await self.hand_back.after_turn(begun, stored.conversation)
                return Turn(receipt.message, next(iter(stored.messages), None), stored.conversation)
            except Joined:
                raise
            except Superseded:
                pass
            except Exception as cause:
                error = telemetry.report(cause, "turn", conversation=begun.id, turn=message.id)
                if message.is_news:
                    raise error from cause  # Its lease lapses, and it is taken up again.
                fallback = self.models.fallback
                if not (is_outage(error) and fallback and fallback.capable < model.capable):
                    failure = commit.Failure(self.prefixes.config, message, error.code, begun, understood, meter.usage)
                    with contextlib.suppress(ThreadkeepError):  # Then the lease lapses, which marks the message too.
                        begun = (await lease.write(failure.applied)).conversation
                    raise error_for(self.prefixes.config.say, begun, error.code, error) from cause
                model = fallback  # It cannot call tools, so it starts over with the other reader.
            if show:
                show("")

    async def _attempt(
        self,
        begun: Conversation,
        message: Message,
        model: Model,
        meter: Meter,
        lease: Lease,
        show: Callable[[str], None] | None,
    ) -> Attempt:
        user, incoming, context = await self.look(begun, message, model)
        watch = partial(lease.unless_superseded, begun)
        calls = ModelCalls(self.models, model, meter, watch, conversation=begun.id, turn=message.id)
        reply = Reply(None if "on_reply" in incoming.config.hooks else show)
        return Attempt(
            begun=begun,
            state=incoming.conversation,
            incoming=incoming,
            user=user,
            reply=reply,
            context=context,
            calls=calls,
            indexes=self.indexes,
            store=self.conversations.store,
            lease=lease,
            approvals=self.approvals,
            settling=self.settling,
        )

    async def _read(self, attempt: Attempt, own: Hooks) -> None:
        """Make the message's moves. The bot's own hook has the first word, then what is certain, and then a reader."""
        incoming = attempt.incoming
        reader = ToolCallReader(attempt) if attempt.calls.model.capable else self.narrow_reader(attempt)
        made = await hooks.first_moves(own, incoming)
        if made is None:
            made = certain(incoming, mail=bool(self.settings.smtp_url) and not attempt.state.delivery.link)
        try:
            if made is None:
                await read_with_attachments(attempt, reader)
            elif attempt.state.with_person:
                results = await attempt.make(*made)
                await attempt.make(*authored.told(incoming, attempt.state, results))
            else:
                await reader.go_on(await attempt.make(*made))
        except StoppedByUser:
            attempt.reply.keep_what_shows()
            changes = [moves.Ran(run) for run in attempt.changes]
            told = authored.told(incoming, attempt.state, changes)
            await attempt.make(*told, moves.Speak(incoming.config.say("stopped"), kind="stopped"))
        except ThreadkeepError as error:
            if not await self._without_model(attempt, error, understood=made is not None):
                raise
            attempt.calls.report(error)

    async def _without_model(self, attempt: Attempt, error: ThreadkeepError, *, understood: bool) -> bool:
        """Reply in authored words, and return True, if there is something sure to say. A change is always told."""
        if not error.code.startswith(("model_", "spend_")):
            return False
        incoming = attempt.incoming
        if not (attempt.changes or attempt.is_confirming or attempt.ending):
            if not (is_outage(error) or error.code == "spend_cap"):
                return False
            if understood and not attempt.results:
                return False  # It was the rules check that failed.
            if not understood:
                sure = certain_in_an_outage(incoming)
                if not sure:
                    return False
                if not (attempt.results and isinstance(sure[0], moves.Call)):  # A lookup may have been made ahead.
                    await attempt.make(*sure)
            if any(run.needs_words for run in authored.untold(attempt.results)):
                return False
        await attempt.make(*authored.told(incoming, attempt.state, attempt.results, wording="outage"))
        return True

    async def _commit(self, attempt: Attempt, own: Hooks, meter: Meter) -> Change:
        """Store the reply, the new state and the trace in one write."""
        state = attempt.state
        message = attempt.incoming.message
        for name in attempt.begun.facts.keys() - state.facts.keys():
            await forget_elsewhere(self.conversations, state, name)
        answered = await hooks.with_last_word(own, commit.Answered.of(attempt, meter), self.handoffs)
        stored = await attempt.lease.write(
            lambda current: answered.applied(bursts.dequeued(current, message), self.handoffs), begun=attempt.begun
        )
        handed_over = answered.ending.reason if isinstance(answered.ending, moves.HandOver) else None
        details = {"plan": "hand_over" if handed_over else attempt.reply.kind, "wording": attempt.reply.wording}
        telemetry.turn_ended(answered.trace, handed_over, conversation=state.id, turn=message.id, **details)
        return stored

    async def _reply_to(self, conversation: Conversation, message: Message) -> Message | None:
        async for later in each_message(self.conversations.store, conversation, message.id):
            if message.id in (later.reply_to, *later.burst):
                return later
        return None
