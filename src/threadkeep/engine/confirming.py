"""The question that asks for a yes. It covers one or more tasks, and names each by the digest of its terms."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace

from threadkeep.bot.wordings import Wordings
from threadkeep.core.conversation import Conversation, Question, Task, ToolRun, now


def with_terms(state: Conversation, digests: Collection[str]) -> list[Task]:
    """The tasks that were last offered on these terms, in their order."""
    return [task for task in state.dialogue.tasks if task.terms and task.terms.digest in digests]


def covered(state: Conversation) -> list[Task]:
    """The tasks that this turn's question covers so far."""
    question = state.dialogue.question
    return with_terms(state, question.terms if question else ())


def asking(say: Wordings, state: Conversation, tasks: Sequence[Task]) -> Conversation:
    """The state with one question for all of these tasks, which from now on are one group."""
    if not tasks:
        return state.with_dialogue(question=None)
    group = min(task.group for task in tasks)
    every = tuple(replace(task, group=group) if task in tasks else task for task in state.dialogue.tasks)
    terms = [task.terms for task in state.dialogue.tasks if task in tasks and task.terms]
    text = terms[0].text
    if len(terms) > 1:
        numbered = (f"{n}. {_indented(each.text, len(f'{n}. '))}" for n, each in enumerate(terms, 1))
        text = say("confirm_several", questions="\n\n".join(numbered))
    run = ToolRun(tasks[0].tool or "", tasks[0].arguments)
    question = Question("confirm", run=run, text=text, terms=tuple(each.digest for each in terms), at=now())
    return state.with_dialogue(tasks=every, question=question)


def _indented(text: str, width: int) -> str:
    return textwrap.indent(text, " " * width).lstrip()
