"""When to offer a person."""

from threadkeep.bot.definition import HandoffRules
from threadkeep.conversation import Conversation, Strain
from threadkeep.turn.plan import Plan


def should_offer(rules: HandoffRules, conversation: Conversation, plan: Plan) -> bool:
    """Whether to follow this reply with the offer of a person. `conversation` already counts this turn."""
    if conversation.status != "bot" or (conversation.question and conversation.question.kind != "fact"):
        return False
    at_cap = reached_cap(rules, conversation.strain) and not conversation.question
    return plan.kind == "unsure" or keeps_missing(rules, conversation.strain) or at_cap


def keeps_missing(rules: HandoffRules, strain: Strain) -> bool:
    return 0 < rules.missed_turns <= strain.misses


def reached_cap(rules: HandoffRules, strain: Strain) -> bool:
    return 0 < rules.turn_cap <= strain.turns and not strain.cap_offered
