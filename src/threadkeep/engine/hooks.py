"""What a bot's hooks make of a turn: `on_message` has its first word, and `on_reply` its last."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.bot.hooks import HandOver
from threadkeep.conversations.handoff import Handoffs
from threadkeep.core.conversation import Conversation, Question
from threadkeep.engine import moves
from threadkeep.engine.commit import Answered
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import Move, Speak
from threadkeep.engine.reply import Reply
from threadkeep.tools.hooks import Hooks

_TOLD_OF_A_CHANGE = {"ok": "done", "unknown": "outcome_unknown", "waiting": "waiting", "pending": "pending"}


async def first_moves(hooks: Hooks, incoming: Incoming) -> Sequence[Move] | None:
    """The moves that `on_message` calls for. None lets the message pass, as does a hook that fails."""
    state, message = incoming.conversation, incoming.message
    if message.is_news or state.changes_for(message.id):
        return None  # It is none of the customer's, or the turn is being tried again and has a change to tell of.
    match await hooks.ask("on_message", message.text, state):
        case str(text):
            return [Speak(text, "code")]
        case HandOver(text, reason):
            return [Speak(text, "code"), *([moves.HandOver(reason)] if _tells_the_team(reason, state) else [])]
    return None


async def with_last_word(hooks: Hooks, answered: Answered, handoffs: Handoffs) -> Answered:
    """The turn as `on_reply` leaves it. The hook sees the whole text, which is withheld if it fails."""
    if "on_reply" in hooks.config.hooks and answered.reply.wording != "code":
        for reply in answered.applied(answered.begun, handoffs).messages[:1]:
            answered = await _reviewed(hooks, answered, reply.text)
    return replace(answered, failed_hooks=hooks.failed)


async def _reviewed(hooks: Hooks, answered: Answered, text: str) -> Answered:
    match await hooks.ask("on_reply", text, answered.state):
        case str(other) if other != text:
            return _noted(replace(answered, rewritten=other), "on_reply: changed the text")
        case HandOver(other, reason) if hooks.config.definition.handoff and not answered.state.with_person:
            told = " ".join(filter(None, (*_of_changes(answered), other)))
            return _saying(replace(answered, ending=moves.HandOver(reason)), told, "on_reply: handed over")
        case HandOver(other):
            instead = other or hooks.config.say("withheld")
            return _noted(replace(answered, rewritten=instead), "on_reply: changed the text")
        case None if "on_reply" in hooks.failed:
            return _withheld(answered)
    return answered


def _tells_the_team(reason: str, state: Conversation) -> bool:
    """Whether to hand over. Someone who already waits is handed over again only for another reason."""
    return not state.with_person or (
        state.status == "waiting" and not (state.handoff and state.handoff.reason == reason)
    )


def _of_changes(answered: Answered) -> list[str]:
    """What the customer must still learn of the changes that they agreed to, when the reply is not shown."""
    config = answered.incoming.config
    runs = (run for run in answered.trace.runs if run.changes and run.outcome in _TOLD_OF_A_CHANGE)
    return list(dict.fromkeys(config.say(_TOLD_OF_A_CHANGE[run.outcome], change=config.name_of(run)) for run in runs))


def _withheld(answered: Answered) -> Answered:
    config = answered.incoming.config
    offers_person = config.definition.handoff and not answered.ending
    state = answered.state.with_dialogue(question=Question("person") if offers_person else None)
    told = " ".join((*_of_changes(answered), config.say("withheld")))
    return _saying(replace(answered, state=state), told, "on_reply: failed")


def _saying(answered: Answered, text: str, note: str) -> Answered:
    reply = Reply(None)
    reply.add(Speak(text))
    runs = tuple(replace(run, options=()) for run in answered.trace.runs)
    return _noted(replace(answered, reply=reply, trace=replace(answered.trace, runs=runs)), note)


def _noted(answered: Answered, note: str) -> Answered:
    return replace(answered, trace=replace(answered.trace, moves=(*answered.trace.moves, note)))
