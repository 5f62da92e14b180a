"""Tasks: tool calls that are being filled in. The first in a conversation's `tasks` is the one in hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from threadkeep.bot.config import BotConfig
from threadkeep.core.conversation import Conversation, Fact, Message, Task, ToolRun
from threadkeep.engine.moves import Call
from threadkeep.memory.facts import is_lasting

Named = TypeVar("Named", Task, ToolRun)

MAX_TASKS = 20
MESSAGES_WAITED = 40
"""A task that nobody has come back to in so many messages is dropped."""


def takes(config: BotConfig, task: Task) -> list[str]:
    """The names of all the values that it can use."""
    return list(dict.fromkeys((*needs(config, task), *(config.tools[task.tool].fields if task.tool else ()))))


def needs(config: BotConfig, task: Task) -> list[str]:
    intent = config.definition.intents.get(task.intent or "")
    wanted = (*(intent.needs if intent else ()), *(config.tools[task.tool].required if task.tool else ()))
    return list(dict.fromkeys(wanted))


def waiting(config: BotConfig, conversation: Conversation, message: Message) -> tuple[Task, ...]:
    """The tasks that this message can go on with. The bot may have lost a tool or an intent since they began."""
    intents = config.definition.intents
    found = []
    for task in conversation.dialogue.tasks:
        if not task.tool and task.intent in intents:
            task = replace(task, tool=intents[task.intent].tool)
        usable = task.tool in config.tools if task.tool else task.intent in intents
        if usable and message.id - task.message_id <= MESSAGES_WAITED:
            found.append(task)
    return tuple(found)


def prefilled(config: BotConfig, task: Task, facts: Mapping[str, Fact]) -> dict[str, Any]:
    """Its arguments, with the lasting facts of the same names. One that code has set since then is a correction."""
    arguments = dict(task.arguments)
    for name in takes(config, task):
        if not (fact := facts.get(name)) or fact.picked or fact.also:
            continue
        if fact.message_id is None and task.at and fact.at > task.at:
            arguments[name] = fact.value
        elif is_lasting(config.definition, name, fact):
            arguments.setdefault(name, fact.value)
    return arguments


def is_ready(config: BotConfig, call: Call, facts: Mapping[str, Fact]) -> bool:
    """Whether the facts alone give all that the call needs."""
    task = Task(call.tool, intent=call.intent)
    return prefilled(config, task, facts).keys() >= set(needs(config, task))


def matching(tasks: Sequence[Task], call: Call, message: Message) -> Task | None:
    """The task that a call adds to or corrects, or None if it asks for one more.

    Across messages a call corrects the nearest task of its tool. Within one message, two calls that disagree are two
    requests.
    """

    def agreement(task: Task) -> tuple[int, int]:
        shared = [
            str(value).casefold() == str(task.arguments[name]).casefold()
            for name, value in call.arguments.items()
            if name in task.arguments
        ]
        return -shared.count(False), shared.count(True)

    same = [task for task in tasks if task.tool == call.tool and (call.tool or task.intent == call.intent)]
    open_ = [task for task in same if task.called_in != message.id or task.refused or agreement(task)[0] == 0]
    return max(open_, key=agreement, default=None)


def named(tasks: Sequence[Named], tool: str | None, value: str) -> Named | None:
    """The first that is for the tool and has the value, whole or else in part. Either may be left open."""
    value, for_tool = value.casefold(), [task for task in tasks if tool in (None, task.tool)]
    held = [(task, [str(each).casefold() for each in task.arguments.values()]) for task in for_tool]
    whole = (task for task, values in held if value in values)
    return next(chain(whole, (task for task, values in held if value in "\n".join(values))), None)


def put(conversation: Conversation, task: Task, place: int | None = None) -> Conversation:
    """With no `place`, what one message asks for stays in the order of asking, ahead of whatever it interrupted."""
    tasks = conversation.dialogue.tasks
    if place is None:
        place = sum(each.message_id == task.message_id for each in tasks)
    return conversation.with_dialogue(tasks=(*tasks[:place], task, *tasks[place:])[:MAX_TASKS])


def without(conversation: Conversation, task: Task | None) -> Conversation:
    return conversation.with_dialogue(tasks=tuple(each for each in conversation.dialogue.tasks if each is not task))
