"""Tool calls that the model makes itself. They meet the same checks as those that code decides on."""

import json
from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from threadkeep.bot.mistakes import explain
from threadkeep.cleaning import clean
from threadkeep.conversation import ToolRun
from threadkeep.memory.identifiers import unsupported
from threadkeep.memory.prompt import Prompt
from threadkeep.models.protocol import Line, ToolCall
from threadkeep.turn.act import Actor
from threadkeep.turn.plan import Plan

MAX_ROUNDS = 3
MAX_CALLS_A_ROUND = 5
MAX_ARGUMENT_CHARACTERS = 1000


async def answer_calls(actor: Actor, plan: Plan, calls: Sequence[ToolCall], prompt: Prompt) -> tuple[Plan, list[Line]]:
    """The plan as it now stands, and the calls with their results. A plan that is not `worded` ends the round."""
    say = actor.runtime.say
    runs, answers = list(plan.runs), []
    for call in calls[:MAX_CALLS_A_ROUND]:
        try:
            run = _checked(actor, call, prompt)
        except ValueError as error:
            answers.append(Line("tool", say("prompt_bad_call", cause=error), answers=replace(call, arguments={})))
            continue
        outcome = await actor.act(Plan("run", runs=[run]))
        runs += outcome.runs
        if outcome.kind != "lookup" or not outcome.worded:
            return replace(outcome, worded=False, runs=runs), []
        answers.append(Line("tool", outcome.authored, answers=call))
    if runs:
        results = "\n\n".join(dict.fromkeys(run.result for run in runs))
        plan = Plan("lookup", results, worded=True, notes=plan.notes, runs=runs, sources=plan.sources)
    return plan, [Line("assistant", "", tuple(line.answers for line in answers if line.answers)), *answers]


def _checked(actor: Actor, call: ToolCall, prompt: Prompt) -> ToolRun:
    """Raises ValueError with a cause that the model can act on."""
    if not (tool := actor.runtime.folder.tools.get(call.name)):
        raise ValueError("there is no such tool")
    names, facts = tool.parameters.model_fields, actor.reading.conversation.facts
    given = json.dumps({name: value for name, value in call.arguments.items() if name in names}, ensure_ascii=False)
    if len(given) > MAX_ARGUMENT_CHARACTERS or clean(given) != given:
        raise ValueError("the arguments are too long, or hold something that may not be stored")
    patterns = [rule.pattern for rule in actor.runtime.bot.facts.values() if rule.pattern]
    sources = [line.text for line in prompt.request.lines]
    if unsupported(given, sources, patterns):
        raise ValueError("it holds an identifier that nobody gave")
    arguments = {**{name: facts[name].value for name in names if name in facts}, **json.loads(given)}
    try:
        tool.parameters.model_validate(arguments)
    except ValidationError as error:
        raise ValueError(explain(error, tool.parameters)) from None
    return ToolRun(call.name, arguments)
