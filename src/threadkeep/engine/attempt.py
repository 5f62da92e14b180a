"""One attempt at a turn: making moves, and carrying out the effects that the step allows."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from threadkeep.bot.tools import Missing
from threadkeep.conversations.lease import Lease, Superseded
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.core.conversation import Conversation, Passage, ToolRun, User, Violation
from threadkeep.engine import evidence, moves, rules, step
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.model_calls import ModelCalls
from threadkeep.engine.moves import Ending, Move, Result
from threadkeep.engine.reply import Reply
from threadkeep.knowledge.indexes import Indexes
from threadkeep.language.detection import after_answer
from threadkeep.memory.context import Context
from threadkeep.stores.protocol import Change, Store
from threadkeep.tools.running import Runner


class Reader(Protocol):
    """Works out what one message calls for, and makes those moves in its attempt. Raises if its model fails."""

    async def read(self) -> None:
        """Deal with a message whose meaning is not certain."""

    async def go_on(self, results: Sequence[Result]) -> None:
        """Take up from the results of moves that were certain."""


@dataclass
class Attempt:
    """A takeover or a correction from outside ends it, and the next starts afresh.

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

    moves: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    """Those that a model was given for this message."""
    violations: list[Violation] = field(default_factory=list)
    ending: Ending | None = None
    _recorded: set[str] = field(default_factory=set)

    @property
    def changes(self) -> list[ToolRun]:
        """Those that have been run, whatever came of them."""
        return [each.run for each in self.results if isinstance(each, moves.Ran) and each.run.changes]

    @property
    def forbidden(self) -> list[ToolRun]:
        """The changes that the rules check has refused."""
        return [each.run for each in self.results if isinstance(each, moves.Ran) and each.run.outcome == "forbidden"]

    @property
    def is_confirming(self) -> bool:
        question = self.state.dialogue.question
        return bool(question and question.run)

    def follow_language(self, words: str) -> None:
        """Say our own sentences in the language of these words of the model's."""
        config = self.incoming.config
        self.state = after_answer(config, self.state, words)
        self.incoming = replace(self.incoming, config=config.speaking(self.state.customer.language))

    async def make(self, *made: Move) -> list[Result]:
        """Put each move through the step, carry out what that allows, and return what came of them."""
        known = len(self.results)
        for move in made:
            if not isinstance(move, moves.Speak) or move.text:
                self.moves.append(self.incoming.config.definition.clean(moves.described(move)))
            self.state, effects = self._stepper.step(self.state, move)
            await self._carry_out(effects)
        return self.results[known:]

    @property
    def _stepper(self) -> step.Stepper:
        return step.Stepper(self.incoming.config, self.incoming.message, self.incoming.question)

    async def _carry_out(self, effects: Sequence[step.Effect]) -> None:
        for effect in effects:
            match effect:
                case step.LookUp() | step.Confirm() | step.RunChange():
                    await self._carry_out(await self._run(effect))
                case moves.Search(query):
                    tokens = self.context.prefix.budget.articles
                    self.results.append(moves.Found(await asyncio.to_thread(self.indexes.passages, query, (), tokens)))
                case moves.Speak():
                    self.reply.add(effect)
                case moves.HandOver() | moves.LeaveQueue() | moves.LeaveAddress():
                    self.ending = effect
                case moves.Ran() | moves.Lacking() | moves.Waiting() | moves.OpenProcedure():
                    self.results.append(effect)

    async def _run(self, effect: step.ToolEffect) -> Sequence[step.Effect]:
        """Nothing interrupts a tool: not a takeover, and not the turn's deadline."""
        runner = Runner(self.incoming.config, self.store, self.state, self.user)
        try:
            match effect:
                case step.LookUp():
                    run = await runner.look_up(effect.run)
                case step.Confirm():
                    run = await self._by_the_rules(await runner.word_question(effect.run, effect.task.from_model))
                case step.RunChange():
                    run = await runner.change(effect.run, self._record)
        except Missing as missing:
            self.state, following = self._stepper.after_missing(self.state, effect, str(missing))
        else:
            self.state, following = self._stepper.after(self.state, effect, run)
        return following

    async def _by_the_rules(self, run: ToolRun) -> ToolRun:
        """The change as it is if the rules check lets it be offered, and otherwise with the reason for the model."""
        config, context = self.incoming.config, self.context
        if not (run.outcome == "ok" and self.calls.model.capable and rules.has_rules(config, self.state)):
            return run
        prompt = replace(context.sent or await context.prompt(self.state), log=context.log)
        runs = [each.run for each in self.results if isinstance(each, moves.Ran)]
        record = [*evidence.record(prompt), *evidence.not_yet_in(prompt, runs)]
        request = rules.rules_request(
            config, self.state, self.user, self.incoming.local_time, record, run, tokens=context.total
        )
        verdict = await self.calls.check(request, fast=False)
        if verdict.ok:
            return run
        reason = config.definition.clean(verdict.reason)
        return replace(run, outcome="forbidden", result=config.say("forbidden"), data=reason, worded=False, options=())

    async def _record(self, run: ToolRun) -> None:
        """The first record of a change spends its confirmation, in the same write."""

        def spend(current: Conversation) -> Change:
            question = current.dialogue.question
            if not (question and question.id == run.id):
                raise Superseded
            return Change(with_runs(current, [run]).with_dialogue(question=None, tasks=self.state.dialogue.tasks))

        if run.id in self._recorded:
            await self.lease.write(lambda current: Change(with_runs(current, [slim(run)])))
        else:
            await self.lease.write(spend, begun=self.begun)
        self._recorded.add(run.id)
