"""Saying what came of the moves in authored words alone, for when no model does."""

import re
from collections.abc import Iterable, Sequence

from threadkeep.bot.definition import FactRule
from threadkeep.core.conversation import Conversation, ToolRun, Wording
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Lacking, Move, Ran, Result, Speak
from threadkeep.search.cutting import QUESTION_MARKS

_FOR_PROGRAMMERS = re.compile(r"^(?:Input|String|List) should (.*?)(?:, [a-z].*)?$")
"""pydantic's messages, which go on to say how parsing failed."""
_CODE = r"(?<![\w@.$-])#?(?=[A-Za-z-]{0,6}\d{3})[A-Za-z\d][A-Za-z\d-]{3,29}(?![\w@-]|[.,]\d)"
_READ_CHARACTERS = 2000


def told(
    incoming: Incoming, state: Conversation, results: Sequence[Result], wording: Wording = "authored"
) -> list[Move]:
    """What the tools said, and the question for a missing value. Data that was for a model is never among it."""
    runs = untold(results)
    text = "\n\n".join(dict.fromkeys(run.result for run in runs))
    said: list[Move] = []
    if runs:
        said.append(Speak(text, wording, "lookup", missed=any(run.outcome != "ok" for run in runs)))
    lacking = open_lack(state, results)
    if lacking:
        said.append(ask(incoming, state, lacking, wording))
    return said


def untold(results: Iterable[Result]) -> list[ToolRun]:
    """The runs that the reply has yet to tell of. A change's own sentence is in it as soon as the change ends."""
    runs = (result.run for result in results if isinstance(result, Ran))
    return [run for run in runs if run.needs_words or not (run.changes or run.hand_over)]


def open_lack(state: Conversation, results: Sequence[Result]) -> Lacking | None:
    """The missing value that this turn's question is for."""
    name = state.dialogue.question and state.dialogue.question.fact
    return next((each for each in reversed(results) if isinstance(each, Lacking) and each.names[0] == name), None)


def ask(incoming: Incoming, state: Conversation, lacking: Lacking, wording: Wording = "authored") -> Speak:
    """The question for a missing value. Its kind is `ask` if the question is all that it says."""
    config = incoming.config
    say = config.say
    name = lacking.names[0]
    label = config.definition.label(name)
    rule = config.definition.facts.get(name)
    again = bool(incoming.question and incoming.question.fact == name)
    if name in lacking.errors:
        cause = _FOR_PROGRAMMERS.sub(r"it should \1", lacking.errors[name]).rstrip(".")
        return Speak(say("ask_valid", label=label, cause=cause), wording, missed=again)
    fact = state.facts.get(name)
    if fact and fact.also:
        return Speak(say("ask_which", label=label, values=" or ".join(fact.values)), wording)
    value = _foreign_code(name, rule or FactRule(), incoming.message.text, asked=again)
    if value:
        return Speak(say("not_one_of_ours", label=label, value=value), wording, missed=True)
    if rule:
        text = say("ask_again", label=label) if again else rule.ask or say("ask_fact", label=label)
        return Speak(text, wording, "ask", missed=again)
    field = config.tools[lacking.task.tool].fields.get(name) if lacking.task.tool else None
    described = (field and field.description) or ""
    if not described.endswith(QUESTION_MARKS):
        is_file = lacking.task.tool and name in config.tools[lacking.task.tool].attachments
        described = say("ask_attachment" if is_file else "ask_value", label=label, description=described).strip()
    return Speak(described, wording, "ask", missed=again)


def _foreign_code(name: str, rule: FactRule, text: str, *, asked: bool) -> str | None:
    """A code that was given for the fact, but lacks its pattern. It follows the fact's name, or is a bare answer."""
    if not rule.pattern:
        return None
    label = re.escape(rule.label(name).split()[0])
    text = text[:_READ_CHARACTERS]
    labelled = rf"\b{label}(?:[ :]+(?:number|no\.?|id|code|is|was))*[ :]*({_CODE})"
    bare = rf"^\W*(?:(?:it['’]?s|it is|sure|ok|yes|that['’]?s)[ ,:]+)*({_CODE})\W*$"
    found = re.search(labelled, text, re.IGNORECASE) or (re.search(bare, text, re.IGNORECASE) if asked else None)
    return found[1] if found else None
