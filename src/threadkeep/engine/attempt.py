"""One attempt at a turn: making moves, and carrying out the effects that the step allows."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from threadkeep.bot.tools import Missing
from threadkeep.conversations.approvals import Approvals
from threadkeep.conversations.lease import Lease, Superseded
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.conversations.settling import Settling
from threadkeep.core.conversation import Conversation, Passage, ToolRun, User, Violation, public_attributes
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import moves
from threadkeep.engine.check_requests import has_rules, record_of, rules_request
from threadkeep.engine.effects import LookUp, Propose, Recheck, Record, RunChange, ToolEffect
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.model_calls import ModelCalls
from threadkeep.engine.moves import Ending, Move, Result
from threadkeep.engine.reply import Reply
from threadkeep.engine.step import Effect, Stepper
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language.detection import after_answer
from threadkeep.memory.context import Context
from threadkeep.stores.protocol import Change, Store
from threadkeep.tools.hooks import offered_to
from threadkeep.tools.running import Runner
from threadkeep.tools.things import Things


class Reader(Protocol):
    """Works out what one message calls for, and makes those moves in its attempt. Raises if its model fails."""

    async def read(self) -> None:
        """Deal with a message whose meaning is not certain."""

    async def go_on(self, results: Sequence[Result]) -> None:
        """Take up from the results of moves that were certain."""


@dataclass
class Attempt:
    """One try at a turn. A takeover or a correction from outside ends it, and the next starts afresh.

    `begun` is the conversation as it was stored when the attempt began, and `state` as the moves have left it.
    """

    begun: Conversation
    state: Conversation
    incoming: Incoming
    user: User
    reply: Reply
    context: Context
    calls: ModelCalls
    indexes: Indexes
    store: Store
    lease: Lease
    approvals: Approvals
    settling: Settling

    moves: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    """The passages that a model was given for this message."""
    violations: list[Violation] = field(default_factory=list)
    ending: Ending | None = None
    _has_recorded: bool = False

    @property
    def runs(self) -> list[ToolRun]:
        """The tools that have run in this attempt, or refused to."""
        return [each.run for each in self.results if isinstance(each, moves.Ran)]

    @property
    def changes(self) -> list[ToolRun]:
        """The changes that had their yes, whatever came of them."""
        return [run for run in self.runs if run.changes]

    @property
    def forbidden(self) -> list[ToolRun]:
        """The changes that the rules check has refused."""
        return [run for run in self.runs if run.outcome == "forbidden"]

    @property
    def is_confirming(self) -> bool:
        question = self.state.dialogue.question
        return bool(question and question.run)

    def follow_language(self, words: str) -> None:
        """Say our own sentences in the language of these words of the model's."""
        config = self.incoming.config
        self.state = after_answer(config, self.state, words)
        self.incoming = replace(self.incoming, config=config.speaking(self.state.customer.language))

    async def make(self, *made: Move, gather: bool = True) -> list[Result]:
        """Put each move through the step, carry out what that allows, and return what came of them.

        With `gather`, a confirmation that they lead to then takes in the other changes of its request.
        """
        known = len(self.results)
        for move in made:
            if not isinstance(move, moves.Speak) or move.text:
                self.moves.append(self.incoming.config.definition.clean(moves.described(move)))
            await self._step(move)
        if gather and any(isinstance(each, moves.Waiting) for each in self.results[known:]):
            await self.gather()
        return self.results[known:]

    async def gather(self) -> None:
        """Bring into the open confirmation the other changes of its request."""
        await self._step(moves.Gather())

    @property
    def _stepper(self) -> Stepper:
        incoming = self.incoming
        return Stepper(incoming.config, incoming.message, incoming.question, together=self.calls.model.capable)

    async def _step(self, move: Move) -> None:
        self.state, effects = self._stepper.step(self.state, move)
        await self._carry_out(effects)

    async def _carry_out(self, effects: Sequence[Effect]) -> None:
        for effect in effects:
            match effect:
                case LookUp() | Propose() | Recheck() | RunChange():
                    await self._carry_out(await self._run(effect))
                case Record(runs):
                    await self._record(runs)
                case moves.Next() | moves.Gather():
                    await self._step(effect)
                case moves.Search(query):
                    tokens = self.context.prefix.budget.articles
                    self.results.append(moves.Found(await asyncio.to_thread(self.indexes.passages, query, (), tokens)))
                case moves.Speak():
                    self.reply.add(effect)
                case moves.HandOver() | moves.LeaveQueue() | moves.LeaveAddress():
                    self.ending = effect
                case moves.Ran() | moves.Lacking() | moves.Waiting() | moves.OpenProcedure():
                    self.results.append(effect)

    async def _run(self, effect: ToolEffect) -> Sequence[Effect]:
        """Run a tool, and return the effects that follow. Neither a takeover nor the turn's deadline interrupts it."""
        runner = Runner(self.incoming.config, self.store, self.state, self.user)
        try:
            match effect:
                case LookUp():
                    run = await runner.look_up(effect.run)
                case Propose():
                    run = await runner.propose(effect.run, effect.task.from_model, await self._things())
                case Recheck():
                    run = await runner.recheck(effect.run)
                case RunChange():
                    run = await self._change(runner, effect.run)
        except Missing as missing:
            await self._note_user(runner.user, effect)
            self.state, following = self._stepper.after_missing(self.state, effect, str(missing))
            return following
        await self._note_user(runner.user, effect)
        if isinstance(effect, Propose):
            run = await self._by_the_rules(run, effect.earlier)
        self.state, following = self._stepper.after(self.state, effect, run)
        return following

    async def _things(self) -> Things:
        """What the conversation's lookups have found, so that a confirmation can name what an id stands for."""
        runs = [await self.context.whole(run) for run in self.state.dialogue.runs if run.outcome == "ok" and run.data]
        return Things([run.content for run in runs])

    async def _note_user(self, user: User, effect: ToolEffect) -> None:
        """Store at once that a tool has verified the customer. If that gives them other tools, the turn starts over."""
        if user is self.user:
            return
        verified = User(user.id, public_attributes(user.attributes))
        await self.lease.write(lambda current: Change(current.with_customer(verified=verified)))
        self.state = self.state.with_customer(verified=verified)
        self.user = user
        offered = await offered_to(self.user, self.context.prefix.config)
        has_changed = self._has_recorded or isinstance(effect, Recheck)
        if offered.tools.keys() - self.incoming.config.tools.keys() and not has_changed:
            raise Superseded

    async def _by_the_rules(self, run: ToolRun, earlier: Sequence[ToolRun]) -> ToolRun:
        """The change as it is if the rules check lets it be offered, and otherwise with the reason for the model."""
        config = self.incoming.config
        context = self.context
        if not (run.outcome == "ok" and self.calls.model.capable and has_rules(config, self.state)):
            return run
        prompt = replace(context.sent or await context.prompt(self.state), log=context.log)
        record = record_of(prompt, self.runs)
        request = rules_request(
            config, self.state, self.user, self.incoming.local_time, record, run, earlier=earlier, tokens=context.total
        )
        verdict = await self.calls.check(request, fast=False)
        if verdict.ok:
            return run
        reason = config.definition.clean(verdict.reason)
        return replace(run, outcome="forbidden", result=config.say("forbidden"), data=reason, worded=False, options=())

    async def _change(self, runner: Runner, run: ToolRun) -> ToolRun:
        begun = await runner.begun(run)

        async def work(on_overdue: Callable[[], None]) -> ToolRun:
            await self._record([begun])
            return await runner.change(begun, on_overdue)

        try:
            ended = await self.settling.carry_out(self.begun, begun, work)
        except Missing:
            await self._record_end(replace(begun, outcome="refused", result=""))
            raise
        if ended.outcome != "unknown":
            await self._record_end(ended)
        return ended

    async def _record(self, runs: Sequence[ToolRun]) -> None:
        """Store these changes at once. The turn's first such write also closes the question that it answers."""
        answered = None if self._has_recorded else self.incoming.question

        def record(current: Conversation) -> Change:
            question = current.dialogue.question
            if answered and not (question and question.id == answered.id):
                raise Superseded
            change = Change(current.with_dialogue(question=None, tasks=self.state.dialogue.tasks))
            for run in runs:
                more = self.approvals.with_run(change.conversation, run)
                change = Change(more.conversation, derived=(*change.derived, *more.derived))
            return change

        await self.lease.write(record, begun=self.begun)
        self._has_recorded = True

    async def _record_end(self, run: ToolRun) -> None:
        try:
            await self.lease.write(lambda current: Change(with_runs(current, [slim(run)])))
        except ThreadkeepError:
            self.settling.end_late(self.begun, run)
            raise
