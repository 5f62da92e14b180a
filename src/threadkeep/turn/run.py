"""A turn, from a received message to its stored reply."""

import contextlib
import time
from dataclasses import dataclass

from threadkeep import telemetry
from threadkeep.conversation import OTHER, Conversation, Message, Turn
from threadkeep.conversations.events import Draft
from threadkeep.conversations.lease import Lease, Overtaken
from threadkeep.conversations.queue import Receipt
from threadkeep.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_message
from threadkeep.turn import commit
from threadkeep.turn.act import Actor
from threadkeep.turn.compose import Memory, remember
from threadkeep.turn.decide import decide
from threadkeep.turn.plan import Plan
from threadkeep.turn.reply import Effort, Reply, Writer
from threadkeep.turn.understand import Reading, understand


@dataclass
class _Turn:
    runtime: Runtime
    lease: Lease
    message: Message
    draft: Draft
    effort: Effort
    reading: Reading | None = None

    async def take(self) -> Turn:
        runtime, lease, message = self.runtime, self.lease, self.message
        conversation = await lease.wait_for_turn()
        recent = await runtime.recent(conversation)
        reading = self.reading = await understand(runtime, conversation, recent, message, ask_model=True)
        self.effort.usage += reading.usage
        actor = Actor(runtime, lease, reading)
        plan = await actor.act(decide(runtime.folder, reading, mail=bool(runtime.settings.smtp_url)))
        plan, memory = await recall_for(runtime, reading, plan)
        reply = await lease.unless_overtaken(conversation, Writer(actor, memory, self.draft, self.effort).write(plan))
        stored = await lease.write(
            lambda current: commit.answered(runtime, lease.released(current), memory, reply, self.effort),
            begun=conversation,
        )
        runtime.upkeep.after_turn(stored.conversation, [*recent, *stored.messages])
        _observe(runtime, reading, reply, self.effort)
        return Turn(message, next(iter(stored.messages), None), stored.conversation)

    async def fail(self, conversation: Conversation, cause: Exception) -> ThreadkeepError:
        error = telemetry.report(cause, "turn", conversation=conversation.id, turn=self.message.id)
        failure = commit.Failure(self.runtime, self.message.id, error.code, self.reading, self.effort)
        with contextlib.suppress(ThreadkeepError):  # Then the lease lapses, which marks the message too.
            stored = await self.lease.write(lambda current: Change(failure.applied(self.lease.released(current))))
            conversation = stored.conversation
        return commit.error_for(self.runtime, conversation, error.code, error)


async def recall_for(runtime: Runtime, reading: Reading, plan: Plan) -> tuple[Plan, Memory]:
    """Before the bot says that it is not sure, the old turns get their chance to hold the answer."""
    memory = await remember(runtime, reading, plan.notes, search=plan.worded or plan.kind == "unsure")
    if plan.kind == "unsure" and memory.recalled:
        plan = decide(runtime.folder, reading, mail=False, recalled=memory.recalled)
    return plan, memory


async def answer(runtime: Runtime, receipt: Receipt, draft: Draft) -> Turn:
    """Take the message's turn or, for a resend, wait for the turn that it already has."""
    while not receipt.ticket:
        conversation = await _until_out_of_queue(runtime, receipt)
        if not (code := conversation.failures.get(receipt.message.id)):
            return Turn(receipt.message, await _reply_to(runtime, conversation, receipt.message), conversation)
        if code != "interrupted":
            raise commit.error_for(runtime, conversation, code)
        receipt = await runtime.queue.receive_again(conversation, receipt.message)

    conversation, message, started = receipt.conversation, receipt.message, time.monotonic()
    span = telemetry.span("turn", conversation=conversation.id, turn=message.id)
    with span, Lease(runtime.conversations, conversation, receipt.ticket, runtime.settings.lease) as lease:
        turn = _Turn(runtime, lease, message, draft, Effort())
        try:
            while True:
                with contextlib.suppress(Overtaken):
                    return await turn.take()
                draft.show("")
        except Exception as cause:
            raise await turn.fail(conversation, cause) from cause
        finally:
            telemetry.TURN_SECONDS.observe(time.monotonic() - started)
            await runtime.spending.record(conversation.user, turn.effort.usage)


async def _until_out_of_queue(runtime: Runtime, receipt: Receipt) -> Conversation:
    feed, conversation = runtime.conversations.feed(receipt.conversation), receipt.conversation
    while any(ticket.message_id == receipt.message.id for ticket in conversation.queue):
        newer = await feed.after(conversation, runtime.settings.lease)
        conversation = newer if newer is not conversation else await runtime.conversations.read(newer.user, newer.id)
    return conversation


async def _reply_to(runtime: Runtime, conversation: Conversation, message: Message) -> Message | None:
    async for later in each_message(runtime.store, conversation, message.id):
        if later.reply_to == message.id:
            return later
    return None


def _observe(runtime: Runtime, reading: Reading, reply: Reply, effort: Effort) -> None:
    intent, plan = reading.conversation.intent or OTHER, reply.plan
    telemetry.INTENTS.labels(intent).inc()
    for violation in effort.violations:
        telemetry.GUARD_EVENTS.labels(violation.rule).inc()
    if plan.kind == "hand_over":
        telemetry.HANDOFFS.labels(plan.reason).inc()
    where = {"conversation": reading.conversation.id, "turn": reading.message.id}
    stopped = ",".join(violation.rule for violation in effort.violations) or None
    details = {"intent": intent, "plan": plan.kind, "wording": reply.wording, "tokens": effort.usage.input}
    telemetry.log.info("turn", extra={**where, **details, "guard": stopped})
