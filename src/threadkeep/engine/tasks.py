"""Tasks, which are tool calls that are being filled in, and the question that asks for a yes to some of them.

The first in a conversation's `tasks` is the one in hand. A question names each task by the digest of its terms.
"""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from threadkeep.bot.config import BotConfig
from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Conversation, Fact, Message, Question, Task, ToolRun, now
from threadkeep.engine.moves import Call
from threadkeep.memory.facts import is_lasting
from threadkeep.search.cutting import QUESTION_MARKS, sentences

Named = TypeVar("Named", Task, ToolRun)

MAX_TASKS = 20
MESSAGES_WAITED = 40
"""A task that nobody has come back to in so many messages is dropped."""


def takes(config: BotConfig, task: Task) -> list[str]:
    """The names of all the values that the task can use."""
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
        fact = facts.get(name)
        if not fact or fact.picked or fact.also:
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
    value = value.casefold()
    for_tool = [task for task in tasks if tool in (None, task.tool)]
    held = [(task, [str(each).casefold() for each in task.arguments.values()]) for task in for_tool]
    whole = (task for task, values in held if value in values)
    return next(chain(whole, (task for task, values in held if value in "\n".join(values))), None)


def put(conversation: Conversation, task: Task, place: int | None = None) -> Conversation:
    """Add a task. With no `place`, it follows the others of its message, ahead of whatever that interrupted."""
    tasks = conversation.dialogue.tasks
    if place is None:
        place = sum(each.message_id == task.message_id for each in tasks)
    return conversation.with_dialogue(tasks=(*tasks[:place], task, *tasks[place:])[:MAX_TASKS])


def without(conversation: Conversation, task: Task | None) -> Conversation:
    return conversation.with_dialogue(tasks=tuple(each for each in conversation.dialogue.tasks if each is not task))


def with_terms(state: Conversation, digests: Collection[str]) -> list[Task]:
    """The tasks that were last offered on these terms, in their order."""
    return [task for task in state.dialogue.tasks if task.terms and task.terms.digest in digests]


def in_question(state: Conversation) -> list[Task]:
    """The tasks that this turn's question covers so far."""
    question = state.dialogue.question
    return with_terms(state, question.terms if question else ())


def with_question(say: Wordings, state: Conversation, tasks: Sequence[Task]) -> Conversation:
    """The state with one question for all of these tasks, which from now on are one group."""
    if not tasks:
        return state.with_dialogue(question=None)
    group = min(task.group for task in tasks)
    every = tuple(replace(task, group=group) if task in tasks else task for task in state.dialogue.tasks)
    terms = [task.terms for task in state.dialogue.tasks if task in tasks and task.terms]
    text = terms[0].text
    if len(terms) > 1:
        closing = _closing_question(say)
        parts = (each.text.removesuffix(closing).rstrip() for each in terms)
        numbered = (f"{n}. {_indented(part, len(f'{n}. '))}" for n, part in enumerate(parts, 1))
        text = say("confirm_several", questions="\n\n".join(numbered))
    run = ToolRun(tasks[0].tool or "", tasks[0].arguments)
    question = Question("confirm", run=run, text=text, terms=tuple(each.digest for each in terms), at=now())
    return state.with_dialogue(tasks=every, question=question)


def _closing_question(say: Wordings) -> str:
    """The "Shall I go ahead?" after a change, which a list asks only once. An author's warning beside it must stay."""
    last = "".join(sentences(say("confirm_listed", action="", arguments="").strip())[-1:]).strip()
    return last if last.endswith(QUESTION_MARKS) else ""


def _indented(text: str, width: int) -> str:
    return textwrap.indent(text, " " * width).lstrip()
