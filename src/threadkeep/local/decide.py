"""Reading a message by the classifier, the patterns and the English cues alone."""

from collections.abc import Iterable, Sequence
from typing import Any

from threadkeep.bot.definition import Intent
from threadkeep.core.conversation import Task
from threadkeep.engine import tasks
from threadkeep.engine.certain import admission
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Call, Decline, Forget, HandOver, Move, OfferChoices, Resume, Speak
from threadkeep.engine.outline import Outline
from threadkeep.engine.topic import is_about_the_business, is_about_their_own, only_gives
from threadkeep.language import cues
from threadkeep.language.escalation import asks_if_bot, wants_person
from threadkeep.local import values
from threadkeep.memory.asking import asked_about, asks_for_earlier, asks_to_forget
from threadkeep.memory.facts import MAX_CHARACTERS, earlier_values
from threadkeep.memory.prompt import Beside
from threadkeep.search.terms import terms

KEYWORD_QUERY_WORDS = 5
MAX_VALUE_WORDS = 10
MAX_CHOICES = 6
MESSAGES_TO_RESUME = 6
"""A bare yes takes up a task again only so soon after it was interrupted."""

Decision = Sequence[Move] | Outline
"""Moves, or a reply that a model may word."""


def decide(incoming: Incoming, *, outage: bool = False, recalled: str = "") -> Decision:
    """The first that applies."""
    return (
        _way_out(incoming)
        or _about_the_task(incoming)
        or about_the_conversation(incoming)
        or _by_intent(incoming, outage)
        or _from_articles(incoming, recalled)
        or (outage and _any_tool(incoming))
        or talk(incoming)
    )


def _way_out(incoming: Incoming) -> Decision | None:
    text = incoming.message.text
    return [HandOver()] if wants_person(text) else admission(incoming) if asks_if_bot(text) else None


def _about_the_task(incoming: Incoming) -> Decision | None:
    text, question, guess = incoming.message.text, incoming.question, incoming.guess
    task = next(iter(incoming.conversation.dialogue.tasks), None)
    elsewhere = guess.sure and task is not None and guess.intent != task.intent
    if task and (given := _captured_for(incoming, task, elsewhere=elsewhere) or _typed_for(incoming, task)):
        return [Call(task.tool, given, task.intent)]
    asking = cues.is_question(text)
    if task and task.awaits and question and question.fact == task.awaits and not (elsewhere or asking):
        rule = incoming.config.definition.facts.get(task.awaits)
        if not ((rule and (rule.kind or rule.pattern)) or cues.backs_out(text)):
            # A value with no form of its own is the whole answer. One that cannot be read is asked for again.
            usable = values.is_text(_schemas(incoming, task).get(task.awaits, {})) and len(text) <= MAX_CHARACTERS
            given = {task.awaits: text.strip()} if usable and not cues.stalls(text) else {}
            return [Call(task.tool, given, task.intent)]
    if cues.says_no(text) and not (asking or incoming.captured):
        return [Decline()] if (question and not question.choices) or (task and not guess.sure) else None
    fresh = task and not task.refused and incoming.message.id - task.message_id <= MESSAGES_TO_RESUME
    return [Resume()] if task and fresh and cues.is_plain_yes(text, task.tool or "") else None


def _captured_for(incoming: Incoming, task: Task, *, elsewhere: bool) -> dict[str, Any]:
    """The fact that the task awaits, or one that the message gives and says nothing else about."""
    config, captured = incoming.config, incoming.captured
    found = {name: each[0] for name, each in captured.items() if name in tasks.takes(config, task) and len(each) == 1}
    meant = only_gives(config, incoming.message.text, captured) or (task.awaits in found and not elsewhere)
    return found if meant else {}


def _typed_for(incoming: Incoming, task: Task) -> dict[str, Any]:
    """A date, a number or the like that ends a short message, if it can belong to only one of the task's arguments."""
    words, moment = incoming.message.text.split(), incoming.local_time
    schemas = {name: schema for name, schema in _schemas(incoming, task).items() if not values.is_text(schema)}
    if (
        len(words) > MAX_VALUE_WORDS
        or cues.is_question(incoming.message.text)
        or not (incoming.question or task.awaits or task.refused)
    ):
        return {}
    for start in range(len(words)):
        said = " ".join(words[start:])
        found = {
            name: value
            for name, schema in schemas.items()
            if (value := values.read(said, schema, moment, incoming.config.value_languages)) is not None
        }
        if task.awaits in found:
            return {task.awaits: found[task.awaits]}
        if found:
            return found if len(found) == 1 and not task.awaits else {}
    return {}


def _schemas(incoming: Incoming, task: Task) -> dict[str, values.Schema]:
    return values.fields(incoming.config.tools[task.tool].schema.parameters) if task.tool else {}


def about_the_conversation(incoming: Incoming) -> Decision | None:
    bot, say = incoming.config.definition, incoming.config.say
    text, facts = incoming.message.text, incoming.conversation.facts
    if forgotten := [Forget(name) for name in asks_to_forget(bot.facts, text) if name in facts]:
        return forgotten
    if known := [name for name in asked_about(bot.facts, text) if name in facts]:
        told = " ".join(say("recite_fact", label=bot.label(n), value=" and ".join(facts[n].values)) for n in known)
        held = [value for name in known for value in facts[name].values]
        if asks_for_earlier(text) and (earlier := earlier_values(bot, known[0], facts[known[0]])):
            told, held = f"{told} {say('recite_earlier', values=', '.join(earlier))}", earlier[:1]
        return Outline("recite", Beside([say("prompt_recite", text=told)]), told, must_hold=held)
    last = next((message for message in reversed(incoming.earlier) if message.role == "assistant"), None)
    if last and cues.asks_for_source(text):
        if last.sources:
            titles = ", ".join(f"“{source.title}”" for source in last.sources)
            return [Speak(say("source_articles", titles=titles), sources=last.sources)]
        looked_up = any(run.message_id == last.reply_to for run in incoming.conversation.dialogue.runs)
        return [Speak(say("source_lookup" if looked_up else "source_none"))]
    return talk(incoming) if cues.refers_back(text) and not incoming.captured else None


def _by_intent(incoming: Incoming, outage: bool) -> Decision | None:
    config, state, guess, intent = incoming.config, incoming.conversation, incoming.guess, _intent(incoming)
    if not intent or ((intent.tool or intent.needs) and _is_general_question(incoming)):
        return None
    call, tool = Call(intent.tool, intent=state.intent), config.tools.get(intent.tool or "")
    if not (tool or intent.reply or intent.handoff) and tasks.is_ready(config, call, state.facts):
        return None
    begun = tasks.matching(state.dialogue.tasks, call, incoming.message)
    sure = guess.sure and guess.intent == state.intent
    if tool and tool.confirm and not (begun and (sure or not incoming.captured)) and (outage or not sure):
        ranked = (config.definition.intents[name].tool for name in guess.ranked)
        likely = guess.fits and guess.intent == state.intent
        return [OfferChoices(list(dict.fromkeys((tool.name, *filter(None, ranked))))[:3])] if likely else None
    given = {name: each[0] if len(each) == 1 else None for name, each in incoming.captured.items()}
    several = next(
        (name for name in (tool.fields if tool else ()) if (fact := state.facts.get(name)) and fact.also), ""
    )
    if several and tool and not tool.confirm:
        return [Call(tool.name, given | {several: value}, state.intent) for value in state.facts[several].values]
    return [Call(intent.tool, given, state.intent)]


def _is_general_question(incoming: Incoming) -> bool:
    """A question about the refund policy sounds like a refund, but wants an article and no order number."""
    text = incoming.message.text
    if incoming.passages is None or incoming.captured or is_about_their_own(text) or not cues.is_question(text):
        return False
    return is_about_the_business(text) or (bool(incoming.passages) and not incoming.guess.sure)


def _from_articles(incoming: Incoming, recalled: str) -> Decision | None:
    if (passages := incoming.passages) is None:
        return None
    say, text, intent = incoming.config.say, incoming.message.text, _intent(incoming)
    asking = cues.is_question(text)
    if passages:
        best = passages[0]
        notes = [
            *(say("prompt_article", title=each.heading, text=each.text) for each in passages),
            *instructions(intent),
        ]
        named = not set(terms(text)).isdisjoint(terms(f"{best.source.title} {best.text}"))
        keywords = named and len(text.split()) <= KEYWORD_QUERY_WORDS and not cues.says_no(text)
        if not (asking or ((intent.articles and (incoming.guess.sure or keywords)) if intent else keywords)):
            return Outline("talk", Beside([*notes, say("prompt_articles_beside")], dated=True), passages=passages)
        quoted = say("from_article", title=best.source.title, text=best.text)
        return Outline("articles", Beside([*notes, say("prompt_articles")], dated=True), quoted, passages)
    if not asking:
        return None
    if not is_about_the_business(text):
        if was_discussed(incoming, recalled):
            return None
        if not (intent and intent.articles) and (instructions(intent) or cues.is_follow_up(text)):
            return None
    return Outline("unsure", Beside([say("prompt_no_article")]), say("unsure"))


def was_discussed(incoming: Incoming, recalled: str) -> bool:
    """Whether the conversation itself is likely to hold the answer. Asking a question twice does not make it so."""
    conversation = incoming.conversation
    told = [each.text for each in incoming.earlier if each.role != "assistant"] + recalled.splitlines()
    known = [f"{name} {fact.value}" for name, fact in conversation.facts.items()]
    results = [run.result for run in conversation.dialogue.runs]
    statements: Iterable[str] = (*(text for text in told if not text.rstrip().endswith("?")), *known, *results)
    asked = set(terms(incoming.message.text))
    return any(2 * len(asked.intersection(terms(statement))) >= len(asked) for statement in statements)


def _any_tool(incoming: Incoming) -> Decision | None:
    """A bot without intents has no way to guess, so it offers all that it can do."""
    tools = list(incoming.config.tools)
    useful = tools and not incoming.config.definition.intents and not cues.is_small_talk(incoming.message.text)
    return [OfferChoices(tools[:MAX_CHOICES])] if useful else None


def talk(incoming: Incoming) -> Outline:
    return Outline("talk", Beside(instructions(_intent(incoming))), may_repeat=cues.refers_back(incoming.message.text))


def _intent(incoming: Incoming) -> Intent | None:
    return incoming.config.definition.intents.get(incoming.conversation.intent or "")


def instructions(intent: Intent | None) -> list[str]:
    return [intent.instructions] if intent and intent.instructions else []
