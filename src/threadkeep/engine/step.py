"""The dialogue step: given a move, the conversation's next state and the effects that are permitted.

It never reads a customer's or a model's words. `RunChange` is made in one place only, from a confirmation that the
message is entitled to answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.runs import with_runs
from threadkeep.core.conversation import Conversation, Message, Question, Task, ToolRun, now
from threadkeep.engine import moves, tasks
from threadkeep.engine.moves import Call, HandOver, Lacking, Move, Ran, Speak, Waiting
from threadkeep.memory.facts import with_fact, without_fact
from threadkeep.tools.arguments import Checked, canonical, check
from threadkeep.tools.repeats import is_blocked, made_before


@dataclass(frozen=True)
class LookUp:
    task: Task
    run: ToolRun


@dataclass(frozen=True)
class Confirm:
    """Word the question for a change. The author's own check runs here."""

    task: Task
    run: ToolRun
    waited: bool = False
    """True if the task was queued behind another. If its check refuses, the next task is taken up."""


@dataclass(frozen=True)
class RunChange:
    """Run a change. Its run's id is that of the confirmation which it spends."""

    task: Task
    run: ToolRun


ToolEffect = LookUp | Confirm | RunChange
Effect = ToolEffect | Move | moves.Result
"""A move that is left for the turn to carry out, or a result for the reader, passes through as it is."""
Step = tuple[Conversation, Sequence[Effect]]


@dataclass(frozen=True)
class Stepper:
    """In the states that it steps through, `question` is what this turn's reply will ask."""

    config: BotConfig
    message: Message
    answering: Question | None
    """The open question, if this message can be its answer."""

    def step(self, state: Conversation, move: Move) -> Step:
        say, people = self.config.say, self.config.definition.handoff
        match move:
            case Call():
                return self._call(state, move)
            case moves.Resume():
                return (
                    self._advance(tasks.without(state, state.dialogue.tasks[0]), state.dialogue.tasks[0])
                    if state.dialogue.tasks
                    else (state, ())
                )
            case moves.Agree():
                return self._agree(state)
            case moves.Decline():
                return self._decline(state, move)
            case moves.Forget(fact) if fact in state.facts and state.facts[fact].signed_in:
                return state, [Speak(say("from_your_account", label=self.config.definition.label(fact)))]
            case moves.Forget(fact):
                return without_fact(state, fact), [Speak(say("forgotten", label=self.config.definition.label(fact)))]
            case moves.NoAnswer(text, wording):
                return self._offer(state), [Speak(text or say("unsure"), wording, "unsure", missed=True)]
            case moves.Search():
                intents = self.config.definition.intents
                return _labelled(state, next((name for name in intents if intents[name].articles), None)), [move]
            case moves.OpenProcedure(name):
                return state.with_dialogue(procedure=name), [move]
            case moves.OfferPerson():
                return self._offer(state), ()
            case HandOver(reason) if not people or (reason == "requested" and not people.on_request):
                return state, [Speak(say("use_the_button" if people else "nobody"))]
        return state, [move]

    def after(self, state: Conversation, effect: ToolEffect, run: ToolRun) -> Step:
        """A tool has run, or refused to."""
        task, ran = effect.task, Ran(run, effect.task.intent)
        if isinstance(effect, Confirm) and run.outcome == "ok":
            return self._ask_for_consent(state, effect, run.result)
        state = with_runs(state, [run])
        if isinstance(effect, RunChange):
            return self._after_change(state, ran)
        if run.outcome == "denied" or (run.outcome == "refused" and isinstance(effect, Confirm)):
            # Another proof, or another time, may yet do.
            proof = next((name for name in task.arguments if name in self.config.tools[run.tool].proofs), None)
            held = replace(task, refused=True, awaits=proof if run.outcome == "denied" else None)
            state = state.with_dialogue(tasks=tasks.put(state.dialogue.tasks, held))
        return self._next(state, ran) if isinstance(effect, Confirm) and effect.waited else (state, [ran])

    def after_missing(self, state: Conversation, effect: ToolEffect, name: str) -> Step:
        """A tool wants one more value before it will run."""
        if isinstance(effect, RunChange):
            state = with_runs(state, [replace(effect.run, changes=True, outcome="refused")])
        return self._lack(state, effect.task, [name], {})

    def _call(self, state: Conversation, call: Call) -> Step:
        old = tasks.matching(state.dialogue.tasks, call, self.message)
        task = old or Task(call.tool, intent=call.intent)
        if (
            old
            and old is state.dialogue.tasks[0]
            and state.dialogue.question
            and state.dialogue.question.kind != "person"
        ):
            state = state.with_dialogue(question=None)
        names = tasks.takes(self.config, task)
        given = {name: value for name, value in call.arguments.items() if name in names}
        if call.whole and given.keys() >= set(tasks.needs(self.config, task)):
            task = replace(task, arguments={}, from_model=())
        chosen = (*(name for name in task.from_model if name not in given), *(given if call.from_model else ()))
        arguments = {**tasks.prefilled(self.config, task, state.facts), **given}
        task = replace(task, arguments=arguments, from_model=chosen, at=now())
        return self._advance(self._noted(tasks.without(state, old), given), task)

    def _advance(self, state: Conversation, task: Task, *, waited: bool = False) -> Step:
        """Take a task, which is not among those of `state`, as far as it can go."""
        tool, arguments = self.config.tools.get(task.tool or ""), tasks.prefilled(self.config, task, state.facts)
        state = _labelled(state, task.intent)
        checked = check(tool, arguments, self.config.definition.clean) if tool else Checked({}, {})
        others = {name: value for name, value in arguments.items() if value and not (tool and name in tool.fields)}
        task = replace(task, arguments=others | dict(checked.valid), awaits=None, refused=False)
        task = replace(task, message_id=self.message.id, at=now())
        missing = (name for name in tasks.needs(self.config, task) if name not in task.arguments)
        if lacking := list(dict.fromkeys((*checked.errors, *missing))):
            return self._lack(state, task, lacking, checked.errors)
        if not tool:
            return self._fixed_reply(state, task)
        run = ToolRun(tool.name, canonical(tool, checked.valid), message_id=self.message.id, at=now())
        run = replace(run, id=self._next_id(state))
        if earlier := self._answered_already(state, run):
            return self.after(state, LookUp(task, run), earlier)
        if not tool.confirm:
            return state, [LookUp(task, run)]
        if is_blocked(tool, earlier := made_before(tool, run, state.dialogue.runs)):
            done = earlier and earlier.outcome == "ok"
            told = self.config.say("already_done" if done else "outcome_unknown")
            ran = Ran(replace(run, outcome="refused", result=told), task.intent)
            return self._next(state, ran) if waited else (state if done else self._offer(state), [ran])
        if state.dialogue.question and state.dialogue.question.run:
            return state.with_dialogue(tasks=tasks.put(state.dialogue.tasks, task)), [Waiting(task)]
        return state, [Confirm(task, run, waited)]

    def _ask_for_consent(self, state: Conversation, effect: Confirm, text: str) -> Step:
        run = ToolRun(effect.run.tool, effect.run.arguments)
        if made_before(self.config.tools[run.tool], run, state.dialogue.runs):
            text = self.config.say("confirm_again", question=text)
        question = Question("confirm", run=run, text=text)
        waiting = tasks.put(state.dialogue.tasks, effect.task, first=True)
        return state.with_dialogue(tasks=waiting, question=question), [Waiting(effect.task)]

    def _agree(self, state: Conversation) -> Step:
        if made := state.changes_for(self.message.id):
            return self._after_change(state, Ran(made[-1]))  # This turn is being tried again.
        question, task = self.answering, next(iter(state.dialogue.tasks), None)
        if question and question.kind == "person":
            return state, [HandOver("offer_accepted")]
        if question and question.run and not any(each.tool == question.run.tool for each in state.dialogue.tasks):
            # Its task is too old, or its tool is no longer offered to this user.
            return self._next(state, Speak(self.config.say("question_closed")))
        if not (
            question and question.run and task and task.tool == question.run.tool and task.message_id < self.message.id
        ):
            return self.step(state, moves.Resume())  # The confirmation has lapsed, so it is asked again.
        run = replace(question.run, id=question.id, message_id=self.message.id, at=now())
        return _labelled(state.with_dialogue(tasks=state.dialogue.tasks[1:], question=None), task.intent), [
            RunChange(task, run)
        ]

    def _after_change(self, state: Conversation, ran: Ran) -> Step:
        say, run = self.config.say, ran.run
        told: list[Effect] = [Speak(run.result, kind="lookup", missed=run.outcome != "ok")] * (not run.needs_words)
        if run.outcome == "ok":
            return self._next(state, *told, ran)
        if dropped := [task for task in state.dialogue.tasks if task.tool and not task.refused]:
            titles = "; ".join(dict.fromkeys(self.config.tools[task.tool or ""].title for task in dropped))
            told.append(Speak(say("rest_dropped", tasks=titles)))
        state = state.with_dialogue(tasks=())
        return self._offer(state) if run.outcome == "unknown" else state, [*told, ran]

    def _decline(self, state: Conversation, move: moves.Decline) -> Step:
        if self.answering and self.answering.kind == "person" and not move.tool:
            return state, [] if move.quietly else [Speak(self.config.say("offer_declined"))]
        task = tasks.named(state.dialogue.tasks, move.tool, move.value)
        if task and task is state.dialogue.tasks[0]:
            state = state.with_dialogue(question=None)
        told = [] if move.quietly else [Speak(self.config.say("declined"))]
        return self._next(tasks.without(state, task).with_dialogue(topic=None), *told)

    def _next(self, state: Conversation, *effects: Effect) -> Step:
        """One task has ended with these effects, so the next is taken up."""
        task = next((task for task in state.dialogue.tasks if not task.refused), None)
        if not task or state.dialogue.question:
            return state, effects
        state, following = self._advance(tasks.without(state, task), task, waited=True)
        return state, [*effects, *following]

    def _lack(self, state: Conversation, task: Task, names: Sequence[str], errors: Mapping[str, str]) -> Step:
        task = replace(task, awaits=names[0])
        state = state.with_dialogue(tasks=tasks.put(state.dialogue.tasks, task, first=not state.dialogue.question))
        return state.with_dialogue(question=state.dialogue.question or Question("fact", names[0])), [
            Lacking(task, names, errors)
        ]

    def _fixed_reply(self, state: Conversation, task: Task) -> Step:
        intent = self.config.definition.intents[task.intent or ""]
        if intent.handoff:
            return self.step(state, HandOver("intent"))
        return state, [Speak(intent.reply.format_map(task.arguments))] if intent.reply else []

    def _offer(self, state: Conversation) -> Conversation:
        free = self.config.definition.handoff and not (state.dialogue.question and state.dialogue.question.run)
        return state.with_dialogue(question=Question("person")) if free else state

    def _noted(self, state: Conversation, given: Mapping[str, Any]) -> Conversation:
        """A value for a plain fact that the bot declares is kept as that fact, for programs and operators to read."""
        facts = state.facts
        for name, value in given.items():
            rule = self.config.definition.facts.get(name)
            set_by_code = name in facts and facts[name].message_id is None
            if (
                rule
                and not (rule.kind or rule.pattern or set_by_code)
                and isinstance(value, str | int | float)
                and value != ""
            ):
                facts = with_fact(facts, name, (str(value),), self.message.id)
        return replace(state, facts=facts)

    def _answered_already(self, state: Conversation, run: ToolRun) -> ToolRun | None:
        """A proof that was denied is no new attempt when it is offered again."""
        for earlier in [each for each in state.dialogue.runs if each.tool == run.tool][-1:]:
            if earlier.outcome == "denied" and earlier.arguments == run.arguments:
                return replace(run, outcome="denied", result=earlier.result)
        return None

    def _next_id(self, state: Conversation) -> str:
        prefix = f"{self.message.id}."
        used = (int(run.id.removeprefix(prefix)) for run in state.dialogue.runs if run.id.startswith(prefix))
        return f"{prefix}{max(used, default=0) + 1}"


def _labelled(state: Conversation, intent: str | None) -> Conversation:
    """A turn's intent is that of the move that was made, or else the classifier's."""
    return replace(state, intent=intent).with_dialogue(topic=intent) if intent else state
