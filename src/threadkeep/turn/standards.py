"""What a model's wording is held to, and what is said when it falls short."""

from threadkeep.bot.folder import Folder
from threadkeep.conversation import Violation
from threadkeep.memory.capture import asks_for
from threadkeep.memory.prompt import Prompt
from threadkeep.routing.cues import is_question
from threadkeep.search.terms import terms
from threadkeep.turn.compose import Memory
from threadkeep.turn.guard import Grounds, Stopped
from threadkeep.turn.plan import Plan
from threadkeep.turn.understand import Reading

LEAST_SHARE_FROM_SOURCE = 0.6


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


def check_keeps_to_plan(folder: Folder, reading: Reading, plan: Plan, text: str, *, capable: bool) -> None:
    """A wording that breaks no rule can still fail to say what was decided."""
    asking = plan.question.fact if plan.question else None
    if (
        not text
        or any(value.casefold() not in text.casefold() for value in plan.must_hold)
        or (asking and not asks_for(asking, folder.definition.facts[asking], text))
        or (not capable and plan.kind in ("lookup", "articles") and not _stays_close(reading, plan, text))
    ):
        raise Stopped(Violation("off_plan", text[:200]))


def _stays_close(reading: Reading, plan: Plan, text: str) -> bool:
    """A small model's answer must be made mostly of its source's words, and add some that the question lacked."""
    passages = [f"{each.source.title} {each.text}" for each in reading.passages or () if each.source in plan.sources]
    source = set(terms(" ".join(passages) or plan.authored))
    asked, said = set(terms(reading.message.text)), set(terms(text))
    news = said - asked
    return bool(news & source) and len(news & source) >= LEAST_SHARE_FROM_SOURCE * len(news)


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
