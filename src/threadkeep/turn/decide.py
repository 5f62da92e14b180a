"""Choosing a turn's plan, from the state alone."""

from collections.abc import Iterable

from threadkeep.bot.definition import FactRule, Intent
from threadkeep.bot.folder import Folder
from threadkeep.conversation import Question, ToolRun
from threadkeep.search.terms import terms
from threadkeep.turn.plan import Plan, ask_for
from threadkeep.turn.understand import Reading
from threadkeep.understanding.capture import asked_about, capture
from threadkeep.understanding.capture.misfits import misfit
from threadkeep.understanding.cues import asks_for_source, is_follow_up, is_question, refers_back, yes_or_no
from threadkeep.understanding.escalation import asks_if_bot, wants_bot, wants_person
from threadkeep.understanding.matter import is_about_the_business, is_about_their_own

KEYWORD_QUERY_WORDS = 5


def decide(folder: Folder, reading: Reading, *, mail: bool, recalled: str = "") -> Plan:
    """The first that applies. `mail` is whether email can be sent."""
    if reading.conversation.with_person:
        return _while_a_person_has_it(folder, reading, mail)
    return (
        _way_out(folder, reading)
        or _answer_to_our_question(folder, reading)
        or _about_the_conversation(folder, reading)
        or _by_intent(folder, reading)
        or _from_articles(folder, reading, recalled)
        or _talk(folder, reading)
    )


def _while_a_person_has_it(folder: Folder, reading: Reading, mail: bool) -> Plan:
    text, waiting = reading.message.text, reading.conversation.status == "waiting"
    if waiting and wants_bot(text):
        return Plan("withdraw", folder.say("back_with_bot"))
    address = next(iter(capture({"email": FactRule(kind="email")}, text).get("email", ())), None) if mail else None
    if waiting and address and address != reading.conversation.address:
        return Plan("say", folder.say("address_noted", address=address), address=address)
    return Plan("silent", address=address)


def _way_out(folder: Folder, reading: Reading) -> Plan | None:
    rules, say, text = folder.definition.handoff, folder.say, reading.message.text
    if wants_person(text):
        if rules and rules.on_request:
            return Plan("hand_over", reason="requested")
        return Plan("say", say("use_the_button" if rules else "nobody"))
    if asks_if_bot(text):
        if rules:
            return Plan("say", f"{say('i_am_a_bot')} {say('offer_person')}", question=Question("person"))
        return Plan("say", say("i_am_a_bot"))
    moods = reading.conversation.strain.moods
    if rules and rules.upset_messages and moods[-1] and sum(moods) >= rules.upset_messages:
        return Plan("hand_over", reason="upset")
    return None


def _answer_to_our_question(folder: Folder, reading: Reading) -> Plan | None:
    question = reading.question
    if not question or question.kind == "fact" or reading.captured:
        return None
    text = reading.message.text
    answer = yes_or_no(text)
    if answer is None or (not answer and is_question(text)):
        return None
    if question.kind == "confirm" and not answer:
        return Plan("say", folder.say("declined"))
    if question.kind == "confirm":
        return Plan("change", runs=[question.run]) if question.run else None
    return Plan("hand_over", reason="offer_accepted") if answer else Plan("say", folder.say("offer_declined"))


def _about_the_conversation(folder: Folder, reading: Reading) -> Plan | None:
    bot, say, text, facts = folder.definition, folder.say, reading.message.text, reading.conversation.facts
    if known := [name for name in asked_about(bot.facts, text) if name in facts]:
        told = " ".join(say("recite_fact", label=bot.label(n), value=" and ".join(facts[n].values)) for n in known)
        values = [value for name in known for value in facts[name].values]
        return Plan("recite", told, worded=True, notes=[say("prompt_recite", text=told)], must_hold=values)
    last = next((message for message in reversed(reading.earlier) if message.role == "assistant"), None)
    if last and asks_for_source(text):
        if last.sources:
            titles = ", ".join(f"“{source.title}”" for source in last.sources)
            return Plan("say", say("source_articles", titles=titles), sources=last.sources)
        looked_up = any(run.message_id == last.reply_to for run in reading.conversation.runs)
        return Plan("say", say("source_lookup" if looked_up else "source_none"))
    return _talk(folder, reading) if refers_back(text) and not reading.captured else None


def _by_intent(folder: Folder, reading: Reading) -> Plan | None:
    intent, facts = _intent(folder, reading), reading.conversation.facts
    if not intent or ((intent.tool or intent.needs) and _is_general_question(reading)):
        return None
    tool = folder.tools.get(intent.tool or "")
    for name in (*intent.needs, *(tool.required if tool else ())):
        if name not in facts:
            again = bool(reading.question and reading.question.fact == name)
            if value := misfit(name, folder.definition.facts[name], reading.message.text, asked=again):
                told = folder.say("not_one_of_ours", label=folder.definition.label(name), value=value)
                return Plan("say", told, question=Question("fact", name), missed=True)
            return ask_for(folder, name, again=again)
    if intent.handoff:
        people = folder.definition.handoff
        return Plan("hand_over", reason="intent") if people else Plan("say", folder.say("nobody"))
    if intent.reply:
        return Plan("say", intent.reply.format_map({name: facts[name].value for name in intent.needs}))
    if not tool:
        return None
    arguments = {name: facts[name].value for name in tool.parameters.model_fields if name in facts}
    several = next((name for name in arguments if facts[name].also), None)
    if several and tool.confirm:
        which = folder.say(
            "ask_which", label=folder.definition.label(several), values=" or ".join(facts[several].values)
        )
        return Plan("say", which, question=Question("fact", several))
    each = [{**arguments, several: value} for value in facts[several].values] if several else [arguments]
    return Plan("run", runs=[ToolRun(tool.name, given) for given in each], notes=_instructions(intent))


def _is_general_question(reading: Reading) -> bool:
    """A question about the refund policy sounds like a refund, but wants an article and no order number."""
    text = reading.message.text
    if reading.passages is None or reading.captured or is_about_their_own(text) or not is_question(text):
        return False
    return is_about_the_business(text) or (bool(reading.passages) and not reading.guess.sure)


def _from_articles(folder: Folder, reading: Reading, recalled: str) -> Plan | None:
    if reading.passages is None:
        return None
    say, text, intent = folder.say, reading.message.text, _intent(folder, reading)
    asking = is_question(text)
    if reading.passages:
        best, sources = reading.passages[0], tuple(dict.fromkeys(each.source for each in reading.passages))
        notes = [say("prompt_article", title=each.source.title, text=each.text) for each in reading.passages]
        notes += _instructions(intent)
        named = not set(terms(text)).isdisjoint(terms(f"{best.source.title} {best.text}"))
        keywords = named and len(text.split()) <= KEYWORD_QUERY_WORDS and yes_or_no(text) is None
        if not (asking or ((intent.articles and (reading.guess.sure or keywords)) if intent else keywords)):
            return Plan("talk", worded=True, notes=[*notes, say("prompt_articles_beside")], sources=sources)
        authored = say("from_article", title=best.source.title, text=best.text)
        return Plan("articles", authored, worded=True, notes=[*notes, say("prompt_articles")], sources=sources)
    if not asking:
        return None
    if not is_about_the_business(text):
        if _was_discussed(reading, recalled):
            return None
        if not (intent and intent.articles) and (_instructions(intent) or is_follow_up(text)):
            return None
    return Plan("unsure", say("unsure"), worded=bool(folder.tools), notes=[say("prompt_no_article")], missed=True)


def _was_discussed(reading: Reading, recalled: str) -> bool:
    """Whether the conversation itself is likely to hold the answer. Asking a question twice does not make it so."""
    conversation = reading.conversation
    told = [each.text for each in reading.earlier if each.role != "assistant"] + recalled.splitlines()
    known = [f"{name} {fact.value}" for name, fact in conversation.facts.items()]
    results = [run.result for run in conversation.runs]
    statements: Iterable[str] = (*(text for text in told if not text.rstrip().endswith("?")), *known, *results)
    asked = set(terms(reading.message.text))
    return any(2 * len(asked.intersection(terms(statement))) >= len(asked) for statement in statements)


def _talk(folder: Folder, reading: Reading) -> Plan:
    return Plan("talk", worded=True, notes=_instructions(_intent(folder, reading)))


def _intent(folder: Folder, reading: Reading) -> Intent | None:
    return folder.definition.intents.get(reading.conversation.intent or "")


def _instructions(intent: Intent | None) -> list[str]:
    return [intent.instructions] if intent and intent.instructions else []
