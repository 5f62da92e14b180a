"""Moving a conversation between the bot and a person: pure changes of state, with the notices that they owe."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from threadkeep.bot.definition import HandoffRules
from threadkeep.bot.hours import Hours
from threadkeep.conversation import Channel, Conversation, Handoff, Notice, Status, Strain, now
from threadkeep.memory.facts import current_values
from threadkeep.turn.plan import Plan
from threadkeep.turn.runtime import Runtime


def hand_over(runtime: Runtime, conversation: Conversation, reason: str) -> tuple[Conversation, str]:
    """Put it in the queue, and word the one notice that the user gets."""
    say, rules, settings = runtime.say, runtime.bot.handoff or HandoffRules(), runtime.settings
    opening = Hours(rules.hours, rules.timezone).next_opening(now())
    notice = say("handed_over_closed", opening=f"{opening:%A at %H:%M %Z}") if opening else say("handed_over")
    address = conversation.address or _known_address(runtime, conversation) if settings.smtp_url else None
    if settings.smtp_url:
        notice += " " + (say("address_noted", address=address) if address else say("ask_address"))
    handoffs = conversation.handoffs + (conversation.handoff is None)
    waiting = replace(
        moved(conversation, "waiting"), handoff=Handoff(reason, now()), handoffs=handoffs, address=address
    )
    waiting = _announce(runtime, waiting, "conversation.handoff", reason)
    if settings.smtp_url and settings.operator_emails:
        waiting = with_notice(waiting, "operator_mail", {"reason": reason})
    return waiting, notice


def hand_back(conversation: Conversation, status: Status = "bot") -> Conversation:
    """The bot starts afresh: old triggers are spent."""
    strain = Strain(cap_offered=conversation.strain.cap_offered and status == "bot")
    return replace(moved(conversation, status), handoff=None, matter=None, strain=strain)


def resolve(runtime: Runtime, conversation: Conversation) -> Conversation:
    reason = conversation.handoff.reason if conversation.handoff else None
    return _announce(runtime, hand_back(conversation, "resolved"), "conversation.resolved", reason)


def moved(conversation: Conversation, status: Status) -> Conversation:
    return replace(conversation, status=status, version=conversation.version + 1, question=None)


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


def with_notice(conversation: Conversation, channel: Channel, body: Mapping[str, Any]) -> Conversation:
    notice = Notice(f"msg_{secrets.token_hex(12)}", channel, body, due=now())
    return replace(conversation, outbox=(*conversation.outbox, notice))


def _announce(runtime: Runtime, conversation: Conversation, event: str, reason: str | None) -> Conversation:
    data = {"id": conversation.id, "user": conversation.user, "status": conversation.status, "reason": reason}
    data_with_memory = {**data, "facts": current_values(conversation.facts), "summary": conversation.summary.text}
    body = {"type": event, "timestamp": now().isoformat(), "data": data_with_memory}
    if runtime.settings.webhook_url:
        conversation = with_notice(conversation, "webhook", body)
    return with_notice(conversation, "callback", body) if runtime.on_handoff else conversation


def _known_address(runtime: Runtime, conversation: Conversation) -> str | None:
    emails = (name for name, rule in runtime.bot.facts.items() if rule.kind == "email" and name in conversation.facts)
    return next((conversation.facts[name].value for name in emails), None)
