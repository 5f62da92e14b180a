"""The dialogue step: given a move, the conversation's next state and the effects that are permitted.

It never reads a customer's or a model's words. `RunChange` is made in one place only, after a `Recheck` has found the
very terms that the customer agreed to, and that staff approved if they had to.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from threadkeep.bot.config import BotConfig
from threadkeep.conversations.runs import with_runs
from threadkeep.core.conversation import Conversation, Message, Option, Question, Task, ToolRun, now
from threadkeep.engine import moves, tasks
from threadkeep.engine.effects import LookUp, Propose, Recheck, Record, RunChange, ToolEffect
from threadkeep.engine.moves import Call, Gather, HandOver, Lacking, Move, Next, Ran, Speak, Waiting
from threadkeep.memory.facts import with_fact, without_fact
from threadkeep.tools.arguments import Checked, canonical, check
from threadkeep.tools.repeats import is_blocked, made_before

Effect = ToolEffect | Record | Move | moves.Result
"""A move that is left for the turn to carry out, or a result for the reader, passes through as it is."""
Step = tuple[Conversation, Sequence[Effect]]

_WHY_BLOCKED = {
    "ok": "already_done",
    "waiting": "still_waiting",
    "pending": "still_pending",
    "unknown": "outcome_unknown",
}


@dataclass(frozen=True)
class Stepper:
    """Steps through the moves of one message. In its states, `question` is what this turn's reply will ask."""

    config: BotConfig
    message: Message
    answering: Question | None
    """The open question, if this message can be its answer."""
    together: bool = True
    """Whether several changes may share a question. A small model could not tell which of them a correction is for."""

    def step(self, state: Conversation, move: Move) -> Step:
        say = self.config.say
        people = self.config.definition.handoff
        match move:
            case Call():
                return self._call(state, move)
            case moves.Resume():
                return self._take_up(state, state.dialogue.tasks[0]) if state.dialogue.tasks else (state, ())
            case Next():
                return self._next(state)
            case Gather():
                return self._gather(state)
            case moves.Agree() | moves.FollowUp() if made := state.changes_for(self.message.id):
                return self._tell_again(state, made)
            case moves.Agree():
                return self._agree(state)
            case moves.Decline():
                return self._decline(state, move)
            case moves.FollowUp(id):
                return self._follow_up(state, state.run(id))
            case moves.Withdraw(id):
                return self._withdraw(state, state.run(id))
            case moves.Forget(fact) if fact in state.facts and state.facts[fact].signed_in:
                return state, [Speak(say("from_your_account", label=self.config.definition.label(fact)))]
            case moves.Forget(fact):
                return without_fact(state, fact), [Speak(say("forgotten", label=self.config.definition.label(fact)))]
            case moves.NoAnswer(text, wording):
                return self._offering_person(state), [Speak(text or say("unsure"), wording, "unsure", missed=True)]
            case moves.Search():
                intents = self.config.definition.intents
                return _labelled(state, next((name for name in intents if intents[name].articles), None)), [move]
            case moves.OpenProcedure(name):
                return state.with_dialogue(procedure=name), [move]
            case moves.OfferPerson():
                return self._offering_person(state), ()
            case HandOver(reason) if not people or (reason == "requested" and not people.on_request):
                return state, [Speak(say("use_the_button" if people else "nobody"))]
        return state, [move]

    def after(self, state: Conversation, effect: ToolEffect, run: ToolRun) -> Step:
        """A tool has run, or refused to."""
        match effect:
            case Propose() if run.outcome == "ok":
                return self._ask(state, effect.task, run)
            case Recheck():
                return self._after_recheck(state, effect, run)
            case RunChange():
                return self._after_change(with_runs(state, [run]), Ran(run, effect.task.intent), effect.rest)
        task = effect.task
        state = with_runs(tasks.without(state, task), [run])
        if run.hand_over:
            state, ending = self._hand_over(state, run)
            return state, [Speak(run.result, kind="lookup"), Ran(run, task.intent), *ending]
        if run.outcome == "denied" or (run.outcome == "refused" and isinstance(effect, Propose)):
            # Another proof, or another time, may yet do.
            proof = next((name for name in task.arguments if name in self.config.tools[run.tool].proofs), None)
            state = tasks.put(state, replace(task, refused=True, awaits=proof if run.outcome == "denied" else None))
        return state, [Ran(run, task.intent)]

    def after_missing(self, state: Conversation, effect: ToolEffect, name: str) -> Step:
        """A tool wants one more value before it will run."""
        if isinstance(effect, Recheck) and effect.run.approval:
            return self._ask_again(state, effect.task, effect.run)
        if isinstance(effect, RunChange):
            state = with_runs(state, [replace(effect.run, changes=True, outcome="refused")])
        return self._lack(tasks.without(state, effect.task), effect.task, [name], {})

    # Filling in a task

    def _call(self, state: Conversation, call: Call) -> Step:
        old = tasks.matching(state.dialogue.tasks, call, self.message)
        task = old or Task(call.tool, intent=call.intent, group=self.message.id)
        names = tasks.takes(self.config, task)
        given = {name: value for name, value in call.arguments.items() if name in names}
        if call.whole and given.keys() >= set(tasks.needs(self.config, task)):
            task = replace(task, arguments={}, from_model=())
        chosen = (*(name for name in task.from_model if name not in given), *(given if call.from_model else ()))
        arguments = {**tasks.prefilled(self.config, task, state.facts), **given}
        task = replace(task, arguments=arguments, from_model=chosen, at=now(), called_in=self.message.id)
        return self._advance(self._with_facts(self._without(state, old), given), task, _place(state, old))

    def _take_up(self, state: Conversation, task: Task) -> Step:
        return self._advance(self._without(state, task), task, _place(state, task))

    def _next(self, state: Conversation) -> Step:
        task = next((task for task in state.dialogue.tasks if not task.refused), None)
        if not task or state.dialogue.question or state.with_person:
            return state, ()
        state, effects = self._take_up(state, task)
        return state, [*effects, Next()]

    def _advance(self, state: Conversation, task: Task, place: int | None) -> Step:
        """Take a task, which is not among those of `state`, as far as it can go. A change keeps its `place`."""
        tool = self.config.tools.get(task.tool or "")
        arguments = tasks.prefilled(self.config, task, state.facts)
        state = _labelled(state, task.intent)
        checked = check(tool, arguments, self.config.definition.clean) if tool else Checked({}, {})
        others = {name: value for name, value in arguments.items() if value and not (tool and name in tool.fields)}
        task = replace(task, arguments=others | dict(checked.valid), awaits=None, refused=False, terms=None)
        task = replace(task, message_id=self.message.id, at=now())
        missing = (name for name in tasks.needs(self.config, task) if name not in task.arguments)
        lacking = list(dict.fromkeys((*checked.errors, *missing)))
        if lacking:
            return self._lack(state, task, lacking, checked.errors)
        if not tool:
            return self._fixed_reply(state, task)
        run = self._new_run(state, tool.name, canonical(tool, checked.valid))
        denied = self._denied_already(state, run)
        if denied:
            return self.after(state, LookUp(task, run), denied)
        if not tool.confirm:
            return state, [LookUp(task, run)]
        earlier = made_before(tool, run, state.dialogue.runs)
        if earlier and is_blocked(tool, earlier):
            why = _WHY_BLOCKED["pending" if earlier.is_about_to_run else earlier.outcome]
            told = self.config.say(why, withdraw=self.config.say("withdraw"))
            state = self._offering_person(state) if earlier.outcome == "unknown" else state
            return state, [Ran(replace(run, outcome="refused", result=told), task.intent)]
        state = tasks.put(state, task, place)
        if not any(each is task for each in state.dialogue.tasks):
            return state, [Ran(replace(run, outcome="failed", result=self.config.say("tool_failed")), task.intent)]
        if tasks.in_question(state) and not self.together:
            return state, [Waiting(task)]
        return state, [Propose(task, run, self._made_first(state, task))]

    def _lack(self, state: Conversation, task: Task, names: Sequence[str], errors: Mapping[str, str]) -> Step:
        task = replace(task, awaits=names[0], terms=None)
        state = tasks.put(state, task, None if state.dialogue.question else 0)
        question = state.dialogue.question or Question("fact", names[0])
        return state.with_dialogue(question=question), [Lacking(task, names, errors)]

    def _without(self, state: Conversation, task: Task | None) -> Conversation:
        """The state without the task, and without its part in this turn's question."""
        was_in_hand = task is not None and task is state.dialogue.tasks[0]
        state = tasks.without(state, task)
        if task and state.dialogue.asks("confirm"):
            return tasks.with_question(self.config.say, state, tasks.in_question(state))
        return state.with_dialogue(question=None) if was_in_hand and state.dialogue.asks("fact") else state

    # Asking for a yes

    def _made_first(self, state: Conversation, task: Task) -> tuple[ToolRun, ...]:
        covered = tasks.in_question(state)
        ahead = state.dialogue.tasks[: state.dialogue.tasks.index(task)]
        sharing = (each for each in ahead if each in covered or (each.terms and each.group == task.group))
        return tuple(ToolRun(each.tool or "", each.arguments) for each in sharing)

    def _ask(self, state: Conversation, task: Task, run: ToolRun) -> Step:
        assert run.terms
        terms = run.terms
        if made_before(self.config.tools[run.tool], run, state.dialogue.runs):
            terms = replace(terms, text=self.config.say("confirm_again", question=terms.text))
        offered = replace(task, terms=terms)
        twins = tasks.with_terms(state, [terms.digest])  # One change, however it was spelt, is one task.
        others = (each for each in state.dialogue.tasks if each not in twins)
        state = state.with_dialogue(tasks=tuple(offered if each is task else each for each in others))
        return tasks.with_question(self.config.say, state, [*tasks.in_question(state), offered]), [Waiting(offered)]

    def _gather(self, state: Conversation) -> Step:
        """Bring one more change of its group into the question. With none left, those in it become the first tasks."""
        covered = tasks.in_question(state)
        others = [task for task in state.dialogue.tasks if task not in covered]
        for task in others if covered and self.together else ():
            if task.group == covered[0].group and task.terms and not task.refused:
                state, effects = self._take_up(state, task)
                return state, [*effects, Gather()]
        return state.with_dialogue(tasks=(*covered, *others)), ()

    def _decline(self, state: Conversation, move: moves.Decline) -> Step:
        if self.answering and self.answering.kind == "person" and not move.tool:
            return state, [] if move.quietly else [Speak(self.config.say("offer_declined"))]
        asked_about = tasks.with_terms(state, self.answering.terms) if self.answering and not move.tool else []
        for task in asked_about:
            state = tasks.without(state, task)
        if not asked_about:
            state = self._without(state, tasks.named(state.dialogue.tasks, move.tool, move.value))
        told = [] if move.quietly else [Speak(self.config.say("declined"))]
        return state.with_dialogue(topic=None), [*told, Next()]

    # From the yes to the run

    def _agree(self, state: Conversation) -> Step:
        question = self.answering
        closed = Speak(self.config.say("question_closed"))
        if question and question.kind == "person":
            return state, [HandOver("offer_accepted")]
        if not (question and question.run and question.terms):  # It has lapsed, so it is asked again.
            return self.step(state, moves.Resume()) if state.dialogue.tasks else (state, [closed])
        if len(tasks.with_terms(state, question.terms)) != len(question.terms):
            return state, [closed, Next()]  # A task is too old, or its tool is no longer offered to this user.
        return self._go_on(state.with_dialogue(question=None), question.terms)

    def _go_on(self, state: Conversation, agreed: tuple[str, ...]) -> Step:
        """Take up the first of the changes that have their yes."""
        if not agreed:
            return state, [Next()]
        [task] = tasks.with_terms(state, agreed[:1])
        run = replace(self._new_run(state, task.tool or "", {}), terms=task.terms)
        return self._recheck(_labelled(tasks.without(state, task), task.intent), task, run, agreed[1:])

    def _follow_up(self, state: Conversation, run: ToolRun | None) -> Step:
        if run and run.outcome in ("declined", "lapsed", "failed", "refused"):
            return self._offering_person(state), ()
        if not (run and run.is_about_to_run):
            return state, ()
        run = replace(run, message_id=self.message.id, at=now())
        if run.tool not in self.config.tools:
            return self._end(state, replace(run, outcome="failed", result=self.config.say("tool_failed")))
        task = Task(run.tool, run.arguments, self.config.definition.intent_of(run.tool), tuple(run.arguments), at=now())
        return self._recheck(state, replace(task, group=self.message.id), replace(run, changes=False), ())

    def _recheck(self, state: Conversation, task: Task, run: ToolRun, rest: tuple[str, ...]) -> Step:
        """The tool's signature, a fact or an earlier change may be other than when the customer was asked."""
        tool = self.config.tools[run.tool]
        arguments = task.arguments if run.approval else tasks.prefilled(self.config, task, state.facts)
        checked = check(tool, arguments, self.config.definition.clean)
        if not tool.confirm or checked.errors or not checked.valid.keys() >= set(tool.required):
            return self._ask_again(state, task, run)
        now_run = replace(run, arguments=canonical(tool, checked.valid))
        if is_blocked(tool, made_before(tool, now_run, [each for each in state.dialogue.runs if each.id != run.id])):
            return self._ask_again(state, task, run)
        return state, [Recheck(task, now_run, rest)]

    def _after_recheck(self, state: Conversation, effect: Recheck, run: ToolRun) -> Step:
        """`run` has the terms as they are now, and a request for approval if staff have to give one."""
        agreed = effect.run
        say = self.config.say
        if run.outcome != "ok":
            return self._end(state, replace(run, terms=agreed.terms, approval=agreed.approval))
        if not (run.terms and agreed.terms and run.terms.digest == agreed.terms.digest):
            return self._ask_again(state, effect.task, agreed)
        if not run.approval or (agreed.approval and agreed.approval.reason == run.approval.reason):
            return state, [RunChange(effect.task, agreed, effect.rest)]
        # If staff approved it knowing of another reason, they are asked anew.
        void = [replace(agreed, changes=True, outcome="lapsed", result="")] if agreed.approval else []
        waiting = replace(self._new_run(state, run.tool, run.arguments), terms=agreed.terms, approval=run.approval)
        told = say("waiting", change=self.config.name_of(waiting))
        waiting = replace(waiting, outcome="waiting", result=told, options=(Option(say("withdraw")),))
        return self._end(state, waiting, *void)

    def _ask_again(self, state: Conversation, task: Task, run: ToolRun) -> Step:
        """The terms are no longer those that were agreed to, so the yes and any approval are void."""
        told = self.config.say("terms_changed")
        state = tasks.put(state, task, 0)
        if not run.approval:
            return state, [Speak(told), Next()]
        state, effects = self._end(state, replace(run, outcome="lapsed", result=told))
        return state, [*effects, Next()]

    def _withdraw(self, state: Conversation, run: ToolRun | None) -> Step:
        if not (run and run.outcome == "waiting"):
            return state, ()
        told = self.config.say("withdrawn", change=self.config.name_of(run))
        run = replace(run, outcome="withdrawn", result=told, message_id=self.message.id)
        return with_runs(state, [run]), [Record((run,)), Speak(told), Ran(run)]

    def _end(self, state: Conversation, run: ToolRun, *void: ToolRun) -> Step:
        """An agreed change does not run, or not yet."""
        run = replace(run, changes=True)
        state, effects = self._after_change(with_runs(state, [*void, run]), Ran(run), ())
        return state, [Record((*void, run)), *effects]

    def _tell_again(self, state: Conversation, made: Sequence[ToolRun]) -> Step:
        """This turn is being tried again. Changes that it had not come to need another yes."""
        state, effects = self._after_change(state, Ran(made[-1]), ())
        return state, [*(effect for run in made[:-1] for effect in (*_sentence(run), Ran(run))), *effects]

    def _after_change(self, state: Conversation, ran: Ran, rest: tuple[str, ...]) -> Step:
        """Changes that share a yes stop at the first that fails or waits."""
        run = ran.run
        told: list[Effect] = [*_sentence(run), ran]
        if run.outcome == "ok":
            state, following = self._go_on(state, rest)
            return state, [*told, *following]
        if not self.message.is_news and run.outcome != "withdrawn":
            dropped = [
                self.config.tools[task.tool].title for task in state.dialogue.tasks if task.tool and not task.refused
            ]
            told += [Speak(self.config.say("rest_dropped", tasks="; ".join(dict.fromkeys(dropped))))] if dropped else []
            state = state.with_dialogue(tasks=())
        if run.hand_over:
            state, ending = self._hand_over(state, run)
            return state, [*told, *ending]
        return self._offering_person(state) if run.outcome == "unknown" else state, told

    # The rest

    def _hand_over(self, state: Conversation, run: ToolRun) -> Step:
        return (state, ()) if state.with_person else self.step(state, HandOver(run.hand_over))

    def _fixed_reply(self, state: Conversation, task: Task) -> Step:
        intent = self.config.definition.intents[task.intent or ""]
        if intent.handoff:
            return self.step(state, HandOver("intent"))
        return state, [Speak(intent.reply.format_map(task.arguments))] if intent.reply else []

    def _offering_person(self, state: Conversation) -> Conversation:
        free = self.config.definition.handoff and not (state.with_person or tasks.in_question(state))
        return state.with_dialogue(question=Question("person")) if free else state

    def _with_facts(self, state: Conversation, given: Mapping[str, Any]) -> Conversation:
        """A value for a plain fact that the bot declares is kept as that fact, for programs and operators to read."""
        facts = state.facts
        for name, value in given.items():
            rule = self.config.definition.facts.get(name)
            set_by_code = name in facts and facts[name].message_id is None
            is_plain = rule and not (rule.kind or rule.pattern)
            if is_plain and not set_by_code and isinstance(value, str | int | float) and value != "":
                facts = with_fact(facts, name, (str(value),), self.message.id)
        return replace(state, facts=facts)

    def _denied_already(self, state: Conversation, run: ToolRun) -> ToolRun | None:
        """The run as denied, if its proof has just been. Offered again, that is no new guess."""
        for earlier in [each for each in state.dialogue.runs if each.tool == run.tool][-1:]:
            if earlier.outcome == "denied" and earlier.arguments == run.arguments:
                return replace(run, outcome="denied", result=earlier.result)
        return None

    def _new_run(self, state: Conversation, tool: str, arguments: Mapping[str, Any]) -> ToolRun:
        prefix = f"{self.message.id}."
        used = (int(run.id.removeprefix(prefix)) for run in state.dialogue.runs if run.id.startswith(prefix))
        return ToolRun(tool, arguments, message_id=self.message.id, id=f"{prefix}{max(used, default=0) + 1}", at=now())


def _place(state: Conversation, task: Task | None) -> int | None:
    """Where a change that has been offered stands among the tasks."""
    return state.dialogue.tasks.index(task) if task and task.terms else None


def _sentence(run: ToolRun) -> list[Effect]:
    missed = run.outcome in ("not_found", "refused", "denied", "failed", "unknown")
    return [] if run.needs_words else [Speak(run.result, kind="lookup", missed=missed)]


def _labelled(state: Conversation, intent: str | None) -> Conversation:
    """A turn's intent is that of the move that was made, or else the classifier's."""
    return replace(state, intent=intent).with_dialogue(topic=intent) if intent else state
