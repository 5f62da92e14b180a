"""What a model's wording is held to, and what is said when it falls short."""

import re
from dataclasses import replace

from threadkeep.bot.folder import Folder
from threadkeep.conversation import Violation
from threadkeep.memory.prompt import Prompt
from threadkeep.reply.guard import Grounds
from threadkeep.search.terms import terms
from threadkeep.turn.brief import MANNERS
from threadkeep.turn.compose import Memory
from threadkeep.turn.plan import Plan
from threadkeep.turn.understand import Reading
from threadkeep.understanding.capture import asks_for
from threadkeep.understanding.cues import is_question

LEAST_OF_A_SOURCE = 2
_UNSURE = re.compile(r"[^.!?]{0,30}\bI(?:['’]m| am) not (?:sure|certain)\b(?!.{150})", re.DOTALL)


def grounds_for(memory: Memory, plan: Plan, prompt: Prompt) -> Grounds:
    reading, bot = memory.reading, memory.composer.folder.definition
    conversation = reading.conversation
    asking = plan.question.fact if plan.question else None
    articles = [passage.text for passage in reading.passages or () if passage.source in plan.sources]
    operators = [message.text for message in reading.earlier if message.role == "operator"]
    return Grounds(
        sources=[*(line.text for line in prompt.request.lines), reading.message.text, bot.greeting or ""],
        rules=bot.facts,
        known={name: fact.values for name, fact in conversation.facts.items() if name != asking},
        runs=[*conversation.runs, *plan.runs],
        articles=[*articles, *operators, *conversation.promises],
        instructions=memory.composer.instructions,
        prices_and_dates=bot.guard.prices_and_dates,
        people=bot.handoff is not None,
    )


def as_worded(reading: Reading, plan: Plan, text: str) -> Plan:
    """The plan as the model carried it out: an article that it did not use is no source."""
    if plan.kind == "articles" and _UNSURE.match(text):
        return replace(plan, kind="unsure", sources=(), missed=True)
    if not plan.sources:
        return plan
    said = set(terms(text)) - set(terms(reading.message.text)) - MANNERS
    used = []
    for passage in reading.passages or ():
        if len(taken := said.intersection(terms(passage.text))) >= LEAST_OF_A_SOURCE:
            used.append(passage.source)
            said -= taken
    return replace(plan, sources=tuple(dict.fromkeys(used)) or plan.sources[: plan.kind == "articles"])


def in_place_of(folder: Folder, reading: Reading, violation: Violation) -> Plan:
    """What to say when free talk was stopped twice."""
    bot, say, facts = folder.definition, folder.say, reading.conversation.facts
    if violation.rule == "instructions":
        return Plan("say", say("no_instructions"))
    if violation.rule == "human":
        return Plan("say", say("i_am_a_bot"))
    if violation.rule == "known_fact":
        for name, rule in bot.facts.items():
            if name in facts and asks_for(name, rule, violation.words):
                return Plan("say", say("have_fact", label=bot.label(name), value=facts[name].value))
    if is_question(reading.message.text):
        return Plan("unsure", say("unsure"), missed=True)
    return Plan("say", say("noted"))
