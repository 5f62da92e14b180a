"""Reading a message by the classifier, the patterns and the English cues alone."""

from collections.abc import Iterable, Sequence
from typing import Any

from threadkeep.bot.definition import Intent
from threadkeep.conversation import Task
from threadkeep.dialogue import tasks
from threadkeep.dialogue.moves import Call, Decline, Forget, HandOver, Move, OfferChoices, Resume, Speak
from threadkeep.memory.asking import asked_about, asks_for_earlier, asks_to_forget
from threadkeep.memory.facts import MAX_CHARACTERS, earlier_values
from threadkeep.memory.prompt import Beside
from threadkeep.reply.outline import Outline
from threadkeep.search.terms import terms
from threadkeep.understanding import cues, values
from threadkeep.understanding.certain import admission
from threadkeep.understanding.escalation import asks_if_bot, wants_person
from threadkeep.understanding.reading import Reading
from threadkeep.understanding.topic import is_about_the_business, is_about_their_own, only_gives

KEYWORD_QUERY_WORDS = 5
MAX_VALUE_WORDS = 10
MAX_CHOICES = 6
MESSAGES_TO_RESUME = 6
"""A bare yes takes up a task again only so soon after it was interrupted."""

Decision = Sequence[Move] | Outline
"""Moves, or a reply that a model may word."""


def decide(reading: Reading, *, outage: bool = False, recalled: str = "") -> Decision:
    """The first that applies."""
    return (
        _way_out(reading)
        or _about_the_task(reading)
        or about_the_conversation(reading)
        or _by_intent(reading, outage)
        or _from_articles(reading, recalled)
        or (outage and _any_tool(reading))
        or talk(reading)
    )


def _way_out(reading: Reading) -> Decision | None:
    text = reading.message.text
    return [HandOver()] if wants_person(text) else admission(reading) if asks_if_bot(text) else None


def _about_the_task(reading: Reading) -> Decision | None:
    text, question, guess = reading.message.text, reading.question, reading.guess
    task = next(iter(reading.conversation.tasks), None)
    elsewhere = guess.sure and task is not None and guess.intent != task.intent
    if task and (given := _captured_for(reading, task, elsewhere=elsewhere) or _typed_for(reading, task)):
        return [Call(task.tool, given, task.intent)]
    asking = cues.is_question(text)
    if task and task.awaits and question and question.fact == task.awaits and not (elsewhere or asking):
        rule = reading.folder.definition.facts.get(task.awaits)
        if not ((rule and (rule.kind or rule.pattern)) or cues.backs_out(text)):
            # A value with no form of its own is the whole answer. One that cannot be read is asked for again.
            usable = values.is_text(_schemas(reading, task).get(task.awaits, {})) and len(text) <= MAX_CHARACTERS
            given = {task.awaits: text.strip()} if usable and not cues.stalls(text) else {}
            return [Call(task.tool, given, task.intent)]
    if cues.says_no(text) and not (asking or reading.captured):
        return [Decline()] if (question and not question.choices) or (task and not guess.sure) else None
    fresh = task and not task.refused and reading.message.id - task.message_id <= MESSAGES_TO_RESUME
    return [Resume()] if task and fresh and cues.is_plain_yes(text, task.tool or "") else None


def _captured_for(reading: Reading, task: Task, *, elsewhere: bool) -> dict[str, Any]:
    """The fact that the task awaits, or one that the message gives and says nothing else about."""
    folder, captured = reading.folder, reading.captured
    found = {name: each[0] for name, each in captured.items() if name in tasks.takes(folder, task) and len(each) == 1}
    meant = only_gives(folder, reading.message.text, captured) or (task.awaits in found and not elsewhere)
    return found if meant else {}


def _typed_for(reading: Reading, task: Task) -> dict[str, Any]:
    """A date, a number or the like that ends a short message, if it can belong to only one of the task's arguments."""
    words, moment = reading.message.text.split(), reading.local_time
    schemas = {name: schema for name, schema in _schemas(reading, task).items() if not values.is_text(schema)}
    if (
        len(words) > MAX_VALUE_WORDS
        or cues.is_question(reading.message.text)
        or not (reading.question or task.awaits or task.refused)
    ):
        return {}
    for start in range(len(words)):
        said = " ".join(words[start:])
        found = {
            name: value
            for name, schema in schemas.items()
            if (value := values.read(said, schema, moment, reading.folder.value_languages)) is not None
        }
        if task.awaits in found:
            return {task.awaits: found[task.awaits]}
        if found:
            return found if len(found) == 1 and not task.awaits else {}
    return {}


def _schemas(reading: Reading, task: Task) -> dict[str, values.Schema]:
    return values.fields(reading.folder.tools[task.tool].schema.parameters) if task.tool else {}


def about_the_conversation(reading: Reading) -> Decision | None:
    bot, say = reading.folder.definition, reading.folder.say
    text, facts = reading.message.text, reading.conversation.facts
    if forgotten := [Forget(name) for name in asks_to_forget(bot.facts, text) if name in facts]:
        return forgotten
    if known := [name for name in asked_about(bot.facts, text) if name in facts]:
        told = " ".join(say("recite_fact", label=bot.label(n), value=" and ".join(facts[n].values)) for n in known)
        held = [value for name in known for value in facts[name].values]
        if asks_for_earlier(text) and (earlier := earlier_values(bot, known[0], facts[known[0]])):
            told, held = f"{told} {say('recite_earlier', values=', '.join(earlier))}", earlier[:1]
        return Outline("recite", Beside([say("prompt_recite", text=told)]), told, must_hold=held)
    last = next((message for message in reversed(reading.earlier) if message.role == "assistant"), None)
    if last and cues.asks_for_source(text):
        if last.sources:
            titles = ", ".join(f"“{source.title}”" for source in last.sources)
            return [Speak(say("source_articles", titles=titles), sources=last.sources)]
        looked_up = any(run.message_id == last.reply_to for run in reading.conversation.runs)
        return [Speak(say("source_lookup" if looked_up else "source_none"))]
    return talk(reading) if cues.refers_back(text) and not reading.captured else None


def _by_intent(reading: Reading, outage: bool) -> Decision | None:
    folder, state, guess, intent = reading.folder, reading.conversation, reading.guess, _intent(reading)
    if not intent or ((intent.tool or intent.needs) and _is_general_question(reading)):
        return None
    call, tool = Call(intent.tool, intent=state.intent), folder.tools.get(intent.tool or "")
    if not (tool or intent.reply or intent.handoff) and tasks.is_ready(folder, call, state.facts):
        return None
    begun = tasks.matching(state.tasks, call, reading.message)
    sure = guess.sure and guess.intent == state.intent
    if tool and tool.confirm and not (begun and (sure or not reading.captured)) and (outage or not sure):
        ranked = (folder.definition.intents[name].tool for name in guess.ranked)
        likely = guess.fits and guess.intent == state.intent
        return [OfferChoices(list(dict.fromkeys((tool.name, *filter(None, ranked))))[:3])] if likely else None
    given = {name: each[0] if len(each) == 1 else None for name, each in reading.captured.items()}
    several = next(
        (name for name in (tool.fields if tool else ()) if (fact := state.facts.get(name)) and fact.also), ""
    )
    if several and tool and not tool.confirm:
        return [Call(tool.name, given | {several: value}, state.intent) for value in state.facts[several].values]
    return [Call(intent.tool, given, state.intent)]


def _is_general_question(reading: Reading) -> bool:
    """A question about the refund policy sounds like a refund, but wants an article and no order number."""
    text = reading.message.text
    if reading.passages is None or reading.captured or is_about_their_own(text) or not cues.is_question(text):
        return False
    return is_about_the_business(text) or (bool(reading.passages) and not reading.guess.sure)


def _from_articles(reading: Reading, recalled: str) -> Decision | None:
    if (passages := reading.passages) is None:
        return None
    say, text, intent = reading.folder.say, reading.message.text, _intent(reading)
    asking = cues.is_question(text)
    if passages:
        best = passages[0]
        notes = [
            *(say("prompt_article", title=each.heading, text=each.text) for each in passages),
            *instructions(intent),
        ]
        named = not set(terms(text)).isdisjoint(terms(f"{best.source.title} {best.text}"))
        keywords = named and len(text.split()) <= KEYWORD_QUERY_WORDS and not cues.says_no(text)
        if not (asking or ((intent.articles and (reading.guess.sure or keywords)) if intent else keywords)):
            return Outline("talk", Beside([*notes, say("prompt_articles_beside")], dated=True), passages=passages)
        quoted = say("from_article", title=best.source.title, text=best.text)
        return Outline("articles", Beside([*notes, say("prompt_articles")], dated=True), quoted, passages)
    if not asking:
        return None
    if not is_about_the_business(text):
        if was_discussed(reading, recalled):
            return None
        if not (intent and intent.articles) and (instructions(intent) or cues.is_follow_up(text)):
            return None
    return Outline("unsure", Beside([say("prompt_no_article")]), say("unsure"))


def was_discussed(reading: Reading, recalled: str) -> bool:
    """Whether the conversation itself is likely to hold the answer. Asking a question twice does not make it so."""
    conversation = reading.conversation
    told = [each.text for each in reading.earlier if each.role != "assistant"] + recalled.splitlines()
    known = [f"{name} {fact.value}" for name, fact in conversation.facts.items()]
    results = [run.result for run in conversation.runs]
    statements: Iterable[str] = (*(text for text in told if not text.rstrip().endswith("?")), *known, *results)
    asked = set(terms(reading.message.text))
    return any(2 * len(asked.intersection(terms(statement))) >= len(asked) for statement in statements)


def _any_tool(reading: Reading) -> Decision | None:
    """A bot without intents has no way to guess, so it offers all that it can do."""
    tools = list(reading.folder.tools)
    useful = tools and not reading.folder.definition.intents and not cues.is_small_talk(reading.message.text)
    return [OfferChoices(tools[:MAX_CHOICES])] if useful else None


def talk(reading: Reading) -> Outline:
    return Outline("talk", Beside(instructions(_intent(reading))), may_repeat=cues.refers_back(reading.message.text))


def _intent(reading: Reading) -> Intent | None:
    return reading.folder.definition.intents.get(reading.conversation.intent or "")


def instructions(intent: Intent | None) -> list[str]:
    return [intent.instructions] if intent and intent.instructions else []
