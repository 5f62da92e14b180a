"""Messages about the conversation itself, which code can answer or which the conversation is likely to."""

from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Forget, Move, Speak
from threadkeep.language import cues
from threadkeep.memory.asking import asked_about, asks_for_earlier, asks_to_forget
from threadkeep.memory.facts import earlier_values
from threadkeep.search.terms import terms


def about_the_conversation(incoming: Incoming) -> list[Move]:
    """The moves for a request to forget or repeat a fact, or to name a source."""
    bot, say = incoming.config.definition, incoming.config.say
    text, facts = incoming.message.text, incoming.conversation.facts
    if forgotten := [name for name in asks_to_forget(bot.facts, text) if name in facts]:
        return [Forget(name) for name in forgotten]
    if known := [name for name in asked_about(bot.facts, text) if name in facts]:
        told = " ".join(say("recite_fact", label=bot.label(n), value=" and ".join(facts[n].values)) for n in known)
        if asks_for_earlier(text) and (earlier := earlier_values(bot, known[0], facts[known[0]])):
            told += " " + say("recite_earlier", values=", ".join(earlier))
        return [Speak(told, kind="recite")]
    last = next((message for message in reversed(incoming.earlier) if message.role == "assistant"), None)
    if not (last and cues.asks_for_source(text)):
        return []
    if last.sources:
        titles = ", ".join(f"“{source.title}”" for source in last.sources)
        return [Speak(say("source_articles", titles=titles), sources=last.sources)]
    looked_up = any(run.message_id == last.reply_to for run in incoming.conversation.dialogue.runs)
    return [Speak(say("source_lookup" if looked_up else "source_none"))]


def was_discussed(incoming: Incoming, recalled: str) -> bool:
    """Whether the conversation itself is likely to hold the answer. Asking a question twice does not make it so."""
    conversation = incoming.conversation
    told = [each.text for each in incoming.earlier if each.role != "assistant"] + recalled.splitlines()
    statements = [text for text in told if not text.rstrip().endswith("?")]
    statements += [f"{name} {fact.value}" for name, fact in conversation.facts.items()]
    statements += [run.result for run in conversation.dialogue.runs]
    asked = set(terms(incoming.message.text))
    return any(2 * len(asked.intersection(terms(statement))) >= len(asked) for statement in statements)
