"""A turn, from a received message to its stored reply.

read the message into moves → step(state, move) → run the effects → check the words → commit → upkeep
        ↑______________________________ results __________|
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from functools import partial

from threadkeep.bot.tools import Missing
from threadkeep.conversations import bursts
from threadkeep.conversations.events import Draft, Event
from threadkeep.conversations.forgetting import forget_elsewhere
from threadkeep.conversations.lease import Joined, Lease, StoppedByUser, Superseded
from threadkeep.conversations.problems import error_for
from threadkeep.conversations.queue import Receipt
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.core import telemetry
from threadkeep.core.conversation import OTHER, Conversation, Message, ToolRun, Trace, Turn, User
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import authored, commit, hooks, moves, step
from threadkeep.engine.calls import Calls
from threadkeep.engine.certain import certain
from threadkeep.engine.incoming import Incoming, Reader, first_look
from threadkeep.engine.moves import Move, Result
from threadkeep.engine.reply import Reply
from threadkeep.engine.tool_calls import ToolCallReader
from threadkeep.engine.writer import Work, Writer
from threadkeep.local.instructed import InstructedReader
from threadkeep.local.reader import SmallReader
from threadkeep.local.rules import RulesReader, settled_guess
from threadkeep.models.sharing import watched_until
from threadkeep.runtime import Runtime
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_message
from threadkeep.tools.hooks import Hooks, offered_to
from threadkeep.tools.running import Runner

NOTE_CHARACTERS = 400


class _Attempt:
    """One try at a turn. A takeover or a correction from outside ends it, and the next starts afresh."""

    def __init__(
        self,
        runtime: Runtime,
        lease: Lease,
        begun: Conversation,
        user: User,
        draft: Draft,
        work: Work,
        incoming: Incoming,
    ) -> None:
        self._runtime, self._lease, self._begun, self._incoming, self._work = runtime, lease, begun, incoming, work
        self._state = incoming.conversation
        self._user, self._hooks = user, Hooks(incoming.config, user)
        self._reply = Reply(draft.show if draft.listener and "on_reply" not in incoming.config.hooks else None)
        self._context = runtime.context(incoming)
        self._dialogue = step.Stepper(incoming.config, incoming.message, incoming.question)
        self._ending: commit.Ending | None = None
        self._moves: list[str] = []
        self._recorded: set[str] = set()
        self.writer = Writer(runtime.models, self._context, self._reply, work, partial(lease.unless_superseded, begun))

    async def take(self) -> Change:
        reader = self._reader()
        mail = bool(self._runtime.settings.smtp_url) and not self._state.delivery.thread
        made = await hooks.first_moves(self._hooks, self._incoming)
        made = certain(self._incoming, mail=mail) if made is None else made
        changes = list[Result]()
        try:
            if made is None:
                made = await reader.read(self._state)
            while made:
                results = [await self._make(move) for move in made]
                changes += [it for each in results for it in each if isinstance(it, moves.Ran) and it.run.changes]
                made = await reader.go_on(self._state, results)
        except StoppedByUser:
            self._reply.keep_what_shows()
            stopped = moves.Speak(self._incoming.config.say("stopped"), kind="stopped")
            for move in (*authored.told(self._incoming, self._state, changes, lists=False), stopped):
                await self._make(move)
        return await self._commit()

    def _reader(self) -> Reader:
        runtime, incoming = self._runtime, self._incoming
        calls = Calls(incoming, self._transcript)
        capable = runtime.model_leads and runtime.models.main.capable
        rules = RulesReader(incoming, self.writer, calls, lists=not capable)
        if capable:
            return ToolCallReader(incoming, self.writer, calls, rules, runtime.indexes.embedder)
        reader: Reader = SmallReader(incoming, self.writer, rules, runtime.indexes) if runtime.model_leads else rules
        if runtime.bot.rules and (runtime.model_leads or runtime.models.named):
            return InstructedReader(reader, incoming, self.writer, rules, runtime.indexes.embedder, runtime.situations)
        return reader

    async def _transcript(self) -> list[Message]:
        """With what was recalled from the user's other conversations, since they said that too."""
        return [*self._context.elsewhere, *[each async for each in each_message(self._runtime.store, self._begun)]]

    async def _make(self, move: Move) -> list[Result]:
        if not isinstance(move, moves.Speak) or move.text:
            self._moves.append(self._runtime.bot.clean(moves.described(move)))
        self._state, effects = self._dialogue.step(self._state, move)
        return await self._carry_out(effects)

    async def _carry_out(self, effects: Sequence[step.Effect]) -> list[Result]:
        runtime, results = self._runtime, list[Result]()
        for effect in effects:
            match effect:
                case step.LookUp() | step.Confirm() | step.RunChange():
                    results += await self._carry_out(await self._run(effect))
                case moves.Search(query):
                    search = partial(
                        runtime.indexes.passages, query, (), self._context.composer.budget.articles, judged=True
                    )
                    results.append(moves.Found(await asyncio.to_thread(search)))
                case moves.LookBack(query):
                    results.append(moves.Found(quoted=await self._context.look_back(query)))
                case moves.Speak():
                    self._reply.add(effect)
                case moves.HandOver() | moves.LeaveQueue() | moves.LeaveAddress():
                    self._ending = effect
                case moves.Ran() | moves.Lacking() | moves.Waiting():
                    results.append(effect)
        return results

    async def _run(self, effect: step.ToolEffect) -> Sequence[step.Effect]:
        """Nothing interrupts a tool: not a takeover, and not the turn's deadline."""
        runner = Runner(self._incoming.config, self._runtime.store, self._state, self._user)
        try:
            match effect:
                case step.LookUp():
                    run = await runner.look_up(effect.run)
                case step.Confirm():
                    run = await runner.word_question(effect.run, effect.task.from_model)
                case step.RunChange():
                    run = await runner.change(effect.run, self._record)
        except Missing as missing:
            self._state, following = self._dialogue.after_missing(self._state, effect, str(missing))
        else:
            self._state, following = self._dialogue.after(self._state, effect, run)
        return following

    async def _record(self, run: ToolRun) -> None:
        """The first record of a change spends its confirmation, in the same write."""

        def spend(current: Conversation) -> Change:
            if not (current.dialogue.question and current.dialogue.question.id == run.id):
                raise Superseded
            return Change(with_runs(current, [run]).with_dialogue(question=None, tasks=self._state.dialogue.tasks))

        if run.id in self._recorded:
            await self._lease.write(lambda current: Change(with_runs(current, [slim(run)])))
        else:
            await self._lease.write(spend, begun=self._begun)
        self._recorded.add(run.id)

    async def _commit(self) -> Change:
        runtime, state, incoming, work = self._runtime, self._state, self._incoming, self._work
        trace = Trace(
            at=incoming.at,
            intent=state.intent or OTHER,
            model=work.model,
            budget=runtime.memory.budget,
            parts={part: tokens for part, tokens in work.prompt.parts.items() if tokens} if work.prompt else {},
            summary_through=state.summary.through,
            window_start=work.prompt.window_start if work.prompt else 0,
            recalled=self._context.quotes if work.prompt else (),
            runs=tuple(run for run in state.dialogue.runs if run.message_id == incoming.message.id),
            violations=tuple(replace(each, words=each.words[:200]) for each in work.violations),
            usage=work.meter.usage,
            passages=work.passages,
            calls=tuple(work.meter.calls),
            moves=tuple(self._moves),
            facts=tuple(incoming.conversation.facts),
        )
        trace, rules = self._with_prompt(trace), self._context.composer.instructions if work.prompt else ""
        for name in self._begun.facts.keys() - state.facts.keys():
            await forget_elsewhere(runtime.conversations, state, name)
        answered = commit.Answered(
            self._begun, incoming, state, self._reply, trace, self._context.window_start, self._ending, rules
        )
        answered = await hooks.with_last_word(self._hooks, answered, runtime.handoffs)
        stored = await self._lease.write(
            lambda current: answered.applied(bursts.dequeued(current, incoming.message), runtime.handoffs),
            begun=self._begun,
        )
        handed_over = answered.ending.reason if isinstance(answered.ending, moves.HandOver) else None
        details = {"plan": "hand_over" if handed_over else self._reply.kind, "wording": self._reply.wording}
        telemetry.turn_ended(trace, handed_over, conversation=state.id, turn=incoming.message.id, **details)
        return stored

    def _with_prompt(self, trace: Trace) -> Trace:
        """The rest of what the model was given. The passages are in the trace already."""
        work, begun, beside = self._work, self._begun, self._context.beside
        if not work.prompt:
            return trace
        notes = (note for note in beside.notes if not any(each.text in note for each in work.passages))
        return replace(
            trace,
            promises=begun.memory.promises,
            notes=tuple(note[:NOTE_CHARACTERS] for note in notes),
            results=tuple(run.id for run in beside.results if run.message_id != self._incoming.message.id),
            tools=tuple(tool.name for tool in work.prompt.request.tools),
            window_end=begun.last_id,
            left_out=tuple(ticket.message_id for ticket in begun.inbox.queue[1:]),
        )


async def answer(runtime: Runtime, receipt: Receipt, draft: Draft) -> Turn:
    """Take the message's turn or, for a resend, wait for the turn that it already has."""
    while not receipt.ticket:
        conversation = await runtime.queue.until_answered(receipt)
        if not (code := conversation.inbox.failures.get(receipt.message.id)):
            return Turn(receipt.message, await _reply_to(runtime, conversation, receipt.message), conversation)
        if code != "interrupted":
            raise error_for(runtime.say, conversation, code)
        receipt = await runtime.queue.receive_again(conversation, receipt.message)

    begun, message, started = receipt.conversation, receipt.message, time.monotonic()
    work, incoming = Work(runtime.spending.meter(begun)), None
    span = telemetry.span("turn", conversation=begun.id, turn=message.id)
    with span, Lease(runtime.conversations, begun, receipt.ticket, runtime.settings.lease) as lease:
        try:
            while True:
                begun, incoming = await lease.wait_for_turn(may_be_joined=message.settle is not None), None
                await runtime.mcp.catch_up()
                begun, message = await bursts.gather(runtime.conversations, begun, receipt.message)
                recent, whole = await runtime.recent(begun), await runtime.conversations.with_whole_results(begun)
                user = await runtime.attributes.user_of(begun)
                look = partial(
                    first_look,
                    await offered_to(user, runtime.config),
                    runtime.indexes,
                    whole,
                    recent,
                    message,
                    runtime.composers.of(begun).budget.articles,
                )
                attempt_at = partial(_Attempt, runtime, lease, begun, user, draft, work)
                attempt = attempt_at(incoming := await look())
                if not runtime.model_leads and (guess := await settled_guess(incoming, attempt.writer)):
                    attempt = attempt_at(incoming := await look(guess))
                with contextlib.suppress(Superseded):
                    stored = await attempt.take()
                    runtime.upkeep.after_turn(stored.conversation, [*recent, *stored.messages])
                    await runtime.hand_back.after_turn(begun, stored.conversation)
                    return Turn(receipt.message, next(iter(stored.messages), None), stored.conversation)
                draft.show("")
        except Joined as joined:
            return await answer(runtime, Receipt(joined.conversation, receipt.message, None), draft)
        except Exception as cause:
            error = telemetry.report(cause, "turn", conversation=begun.id, turn=message.id)
            understood = incoming.conversation if incoming else None
            failure = commit.Failure(
                runtime.config, bursts.ids(message), error.code, begun, understood, work.meter.usage
            )
            with contextlib.suppress(ThreadkeepError):  # Then the lease lapses, which marks the message too.
                begun = (
                    await lease.write(lambda current: Change(failure.applied(bursts.dequeued(current, message))))
                ).conversation
            raise error_for(runtime.say, begun, error.code, error) from cause
        finally:
            telemetry.TURN_SECONDS.observe(time.monotonic() - started)


async def _reply_to(runtime: Runtime, conversation: Conversation, message: Message) -> Message | None:
    async for later in each_message(runtime.store, conversation, message.id):
        if message.id in (later.reply_to, *later.burst):
            return later
    return None


def follow_turn(runtime: Runtime, receipt: Receipt) -> AsyncGenerator[Event]:
    """Start the turn at once. It runs to its end even if its reader leaves, but then gives way to those who wait."""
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
        try:
            while event := await events.get():
                yield event
        finally:
            left.set()

    with watched_until(left := asyncio.Event()):
        runtime.start_turn(run())
    return read()
