"""The moves that need no model under any reader, because the message can mean only one thing."""

from collections.abc import Sequence

from threadkeep.bot.definition import FactRule
from threadkeep.core.conversation import Task
from threadkeep.engine import offers, tasks
from threadkeep.engine.incoming import Incoming, only_gives
from threadkeep.engine.moves import (
    Agree,
    Call,
    Decline,
    FollowUp,
    HandOver,
    LeaveAddress,
    LeaveQueue,
    Move,
    OfferPerson,
    Resume,
    Speak,
    Withdraw,
)
from threadkeep.language.cues import is_plain_no, is_plain_yes
from threadkeep.language.escalation import only_asks_if_bot, only_wants_person, wants_bot, wants_person
from threadkeep.memory.capture import capture

SURE_OF_A_FIXED_REPLY = 0.7
"""The classifier's score, where an intent's own example has about 1."""


def certain(incoming: Incoming, *, mail: bool) -> Sequence[Move] | None:
    """The message's moves, or None to leave it to a reader. `mail` is whether email can be sent."""
    state, message = incoming.conversation, incoming.message
    if message.is_news:
        return [FollowUp(message.news_of)]
    if state.waiting_changes and _plain(message.text) == _plain(incoming.config.say("withdraw")):
        return [Agree() if state.changes_for(message.id) else Withdraw(state.waiting_changes[-1].id)]
    if state.with_person:
        return _while_a_person_has_it(incoming, mail) if message.text else []
    if state.changes_for(message.id):
        return [Agree()]  # The turn is being tried again, and has made its change.
    if message.attachments:  # Only a reader can tell what they are for.
        return (_way_out(incoming) or _answer(incoming)) if message.text else None
    return (
        _option(incoming) or _way_out(incoming) or _answer(incoming) or _bare_value(incoming) or _fixed_reply(incoming)
    )


def certain_in_an_outage(incoming: Incoming) -> list[Move]:
    """What else is sure enough when no model can be asked. Only now do the cues for anger count."""
    rules = incoming.config.definition.handoff
    if wants_person(incoming.message.text):
        return [HandOver()]
    if rules and offers.is_angry(rules, incoming.conversation.dialogue.triggers):
        return [HandOver("upset")]
    intent = incoming.config.definition.intents.get(incoming.guess.intent)
    if rules and intent and intent.handoff and incoming.guess.sure:
        return [HandOver("intent")]
    return [*sure_lookup(incoming)]


def sure_lookup(incoming: Incoming) -> list[Call]:
    """The lookup that the message clearly asks for, if any."""
    guess, config = incoming.guess, incoming.config
    intent = config.definition.intents.get(guess.intent)
    tool = config.tools.get(intent.tool or "") if intent and guess.sure else None
    begun = (task.tool for task in incoming.conversation.dialogue.tasks)
    if not tool or tool.confirm or tool.proofs or tool.name in begun or config.procedures_with(tool.name):
        return []
    return [Call(tool.name, intent=guess.intent)]


def _plain(text: str) -> str:
    return text.strip(' \n.!“”"').casefold()


def _while_a_person_has_it(incoming: Incoming, mail: bool) -> list[Move]:
    text, state = incoming.message.text, incoming.conversation
    if state.status != "waiting":
        return []
    if wants_bot(text) or incoming.config.meaning(text) == "back":
        return [LeaveQueue()]
    # The notice of the handoff asked for an address. One that is mentioned for another purpose is no answer to that.
    found = capture({"email": FactRule(kind="email")}, text) if mail and not state.customer.address else {}
    return [LeaveAddress(found["email"][0])] if only_gives(incoming.config, text, found) else []


def _option(incoming: Incoming) -> list[Move] | None:
    """The call for an option that the last reply offered, if its values have a task to go to."""
    config = incoming.config
    message = incoming.message
    last = incoming.earlier[-1:]
    offered = last[0].options if last and last[0].id < message.id else ()
    option = next((it for it in offered if it.label.casefold() == message.text.strip().casefold()), None)
    if not option:
        return None
    if option.tool and option.tool in config.tools:
        return [Call(option.tool, option.arguments, config.definition.intent_of(option.tool))]
    for task in incoming.conversation.dialogue.tasks[:1] if option.arguments and not option.tool else ():
        if option.arguments.keys() <= set(tasks.takes(config, task)):
            return [Call(task.tool, option.arguments, task.intent)]
    return None


def _way_out(incoming: Incoming) -> list[Move] | None:
    """A request for a person, an answer to an operator's email, or the question whether this is a bot."""
    text = incoming.message.text
    if only_wants_person(text) or incoming.config.meaning(text) == "person":
        return [HandOver()]
    if incoming.config.definition.handoff and incoming.conversation.customer.emailed:
        return [HandOver("answered_email")]
    return [Speak(incoming.config.say("i_am_a_bot")), OfferPerson()] if only_asks_if_bot(text) else None


def _answer(incoming: Incoming) -> list[Move] | None:
    """A plain yes or no to the open question, or a press of a button whose question has closed."""
    question, message = incoming.question, incoming.message
    if message.answers and not (question and question.id == message.answers):
        again = [Resume()] if incoming.answers_a_task else []
        return [Speak(incoming.config.say("question_closed")), *again]
    if not question or question.kind == "fact":
        return None
    meaning = incoming.config.meaning
    tool = question.run.tool if question.run and len(question.terms) == 1 else ""
    if meaning(message.text) == "no":
        return [Decline()]
    # A yes with other words in its burst is no plain yes.
    said = (message.text, *(message.text.splitlines() if message.burst else ()))
    if all(meaning(each) == "yes" or is_plain_yes(each, tool) for each in said):
        return [Agree()]
    return [Decline()] if is_plain_no(message.text) else None


def _bare_value(incoming: Incoming) -> list[Move] | None:
    """The value that the bot has just asked for, with nothing else said."""
    task: Task | None = next(iter(incoming.conversation.dialogue.tasks), None)
    captured = incoming.captured
    if not (task and incoming.question and task.awaits in captured and incoming.question.fact == task.awaits):
        return None
    is_ambiguous = any(len(values) > 1 for values in captured.values())
    if is_ambiguous or not only_gives(incoming.config, incoming.message.text, captured):
        return None
    return [Call(task.tool, {name: values[0] for name, values in captured.items()}, task.intent)]


def _fixed_reply(incoming: Incoming) -> list[Move] | None:
    guess = incoming.guess
    intent = incoming.config.definition.intents.get(guess.intent)
    sure = guess.sure and guess.score >= SURE_OF_A_FIXED_REPLY and not incoming.question
    return [Call(None, intent=guess.intent)] if sure and intent and intent.reply and not intent.needs else None
