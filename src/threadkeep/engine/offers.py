"""When to offer a person, or fetch one, although nobody has asked."""

from dataclasses import replace

from threadkeep.bot.definition import HandoffRules
from threadkeep.core.conversation import Conversation, Message, Question, Triggers

MOODS_KEPT = 5


def counted(triggers: Triggers, message: Message, *, upset: bool) -> Triggers:
    """The triggers with this message and its mood counted, unless an earlier try has counted it."""
    if message.id <= triggers.through:
        return triggers
    return replace(triggers, turns=triggers.turns + 1, moods=(*triggers.moods, upset)[-MOODS_KEPT:], through=message.id)


def is_angry(rules: HandoffRules, triggers: Triggers) -> bool:
    return bool(triggers.moods and triggers.moods[-1]) and 0 < rules.upset_messages <= sum(triggers.moods)


def after_reply(rules: HandoffRules | None, state: Conversation, *, missed: bool) -> Conversation:
    """Count the turn's miss, and open the offer of a person if that is due. A confirmation is never displaced."""
    triggers = replace(state.dialogue.triggers, misses=state.dialogue.triggers.misses + 1 if missed else 0)
    question = state.dialogue.question
    if rules and state.status == "bot" and not state.dialogue.asks("confirm"):
        at_cap = 0 < rules.turn_cap <= triggers.turns and not triggers.cap_offered
        keeps_missing = 0 < rules.missed_turns <= triggers.misses
        if keeps_missing or (question.kind == "person" if question else at_cap):
            question = Question("person")
            triggers = replace(triggers, misses=0, cap_offered=triggers.cap_offered or at_cap)
    return state.with_dialogue(triggers=triggers, question=question)
