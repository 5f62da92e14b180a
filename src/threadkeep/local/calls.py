"""The calls that a message makes: of a new task, or with more for the task in hand."""

from dataclasses import dataclass, replace

from threadkeep.core.conversation import Task
from threadkeep.engine import tasks
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Call, Decline, Move
from threadkeep.language import cues
from threadkeep.local import consent
from threadkeep.local.arguments import Arguments
from threadkeep.local.questions import Action, Ask, Questions, actions
from threadkeep.local.requests import NEARLY_SURE, Wanted


@dataclass(frozen=True)
class Calls:
    """`task` is the one in hand, and `says` is what the message said to its open confirmation."""

    incoming: Incoming
    task: Task | None
    questions: Questions
    ask: Ask

    async def starting(self, action: Action, says: str | None) -> list[Move]:
        """The message asks for something other than the task in hand, if there is one."""
        tool, old = action.tool, self.task
        new = self._new_task(action)
        call = await self._call(new)
        # "Cancel that" drops the task. It asks for another change only if it says what to change.
        vague = tool and tool.confirm and not call.arguments
        if old and vague and self.incoming.question:
            answered = says or await consent.answer(self.incoming, self.questions, self.ask)
            if answered == "no":
                return [Decline(old.tool)]
        if carried := self.arguments(new).carried(old):
            call = replace(call, arguments={**carried, **call.arguments}, from_model=True)
        if old and says == "no":
            return [Decline(old.tool, quietly=True), call]
        several = next((name for name, value in call.arguments.items() if value is None), None)
        if several and tool and not tool.confirm:
            values = self.incoming.captured[several]
            return [Call(tool.name, {**call.arguments, several: each}, new.intent) for each in values]
        return [call]

    async def correcting(self, task: Task, wish: Wanted | None = None) -> list[Move]:
        """A call with what the message adds to the task or changes in it, if anything."""
        call = await self._call(task, answering=bool(wish and wish.action))
        changed = [name for name, value in call.arguments.items() if task.arguments.get(name) != value]
        if wish and wish.label == "stop" and changed == [task.awaits] and isinstance(call.arguments[changed[0]], str):
            return []  # "Leave it" is no name.
        return [call] if changed else []

    async def awaited_after_all(self, wish: Wanted) -> list[Move]:
        """A message that gives the value which was asked for starts another task only if the model is sure of that."""
        task = self.task
        if not (task and task.awaits and self.incoming.question) or wish.answer.is_sure(NEARLY_SURE):
            return []
        call = await self._call(task)
        return [call] if call.arguments.get(task.awaits) is not None else []

    async def for_an_option(self, wish: Wanted) -> list[Move]:
        """The model takes "7.30, for two" for the lookup that offered it, where its next tool is meant."""
        last = self.incoming.last_from("assistant")
        tool = self.incoming.config.tools.get(next((each.tool or "" for each in last.options), "") if last else "")
        lookup = wish.action.tool if wish.action and not wish.changes else None
        if not (tool and lookup) or cues.is_question(self.incoming.message.text):
            return []
        action = actions(self.incoming.config, [tool])[0]
        given = (await self._call(self._new_task(action))).arguments
        return await self.starting(action, None) if given.keys() - lookup.fields.keys() else []

    async def is_ready(self, action: Action) -> bool:
        """Whether the message gives it a value, or it interrupts nothing and the conversation gives all it needs."""
        task = self._new_task(action)
        if (await self._call(task)).arguments:
            return True
        given = self.arguments(task).carried(None)
        known = tasks.prefilled(self.incoming.config, replace(task, arguments=given), self.incoming.conversation.facts)
        return not self.task and known.keys() >= set(tasks.needs(self.incoming.config, task))

    def _new_task(self, action: Action) -> Task:
        if not action.tool:
            return Task(None, intent=action.intent)
        intent = self.incoming.config.definition.intent_of(action.tool.name, self.incoming.guess.intent)
        return Task(action.tool.name, intent=intent)

    async def _call(self, task: Task, *, answering: bool = False) -> Call:
        arguments = self.arguments(task)
        found = await arguments.read(answering=answering)
        return Call(task.tool, found | arguments.captured(), task.intent, from_model=bool(found))

    def arguments(self, task: Task) -> Arguments:
        return Arguments(self.incoming, task, self.questions, self.ask)
