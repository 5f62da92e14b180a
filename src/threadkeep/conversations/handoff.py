"""Moving a conversation between the bot and a person: pure changes of state, with the notices that they owe."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from threadkeep.bot.definition import Definition, HandoffRules
from threadkeep.bot.hours import Hours
from threadkeep.bot.wordings import Wordings
from threadkeep.conversation import Channel, Conversation, Handoff, Notice, Status, Strain, now
from threadkeep.memory.facts import current_values
from threadkeep.settings import Settings


@dataclass(frozen=True)
class Handoffs:
    bot: Definition
    say: Wordings
    settings: Settings
    calls_back: bool
    """Whether the program that runs the bot has an `on_handoff`."""

    def hand_over(self, conversation: Conversation, reason: str) -> tuple[Conversation, str]:
        """Put it in the queue, and word the one notice that the user gets."""
        say, rules, settings = self.say, self.bot.handoff or HandoffRules(), self.settings
        opening = Hours(rules.hours, rules.timezone).next_opening(now())
        notice = say("handed_over_closed", opening=f"{opening:%A at %H:%M %Z}") if opening else say("handed_over")
        address = conversation.address or self._known_address(conversation) if settings.smtp_url else None
        if settings.smtp_url:
            notice += " " + (say("address_noted", address=address) if address else say("ask_address"))
        handoffs = conversation.handoffs + (conversation.handoff is None)
        waiting = replace(
            moved(conversation, "waiting"), handoff=Handoff(reason, now()), handoffs=handoffs, address=address
        )
        waiting = self._announce(waiting, "conversation.handoff", reason)
        if settings.smtp_url and settings.operator_emails:
            waiting = with_notice(waiting, "operator_mail", {"reason": reason})
        return waiting, notice

    def resolve(self, conversation: Conversation) -> Conversation:
        reason = conversation.handoff.reason if conversation.handoff else None
        return self._announce(hand_back(conversation, "resolved"), "conversation.resolved", reason)

    def _announce(self, conversation: Conversation, event: str, reason: str | None) -> Conversation:
        data = {"id": conversation.id, "user": conversation.user, "status": conversation.status, "reason": reason}
        data_with_memory = {**data, "facts": current_values(conversation.facts), "summary": conversation.summary.text}
        body = {"type": event, "timestamp": now().isoformat(), "data": data_with_memory}
        if self.settings.webhook_url:
            conversation = with_notice(conversation, "webhook", body)
        return with_notice(conversation, "callback", body) if self.calls_back else conversation

    def _known_address(self, conversation: Conversation) -> str | None:
        emails = (name for name, rule in self.bot.facts.items() if rule.kind == "email" and name in conversation.facts)
        return next((conversation.facts[name].value for name in emails), None)


def hand_back(conversation: Conversation, status: Status = "bot") -> Conversation:
    """The bot starts afresh: old triggers are spent."""
    strain = Strain(cap_offered=conversation.strain.cap_offered and status == "bot")
    return replace(moved(conversation, status), handoff=None, matter=None, strain=strain)


def moved(conversation: Conversation, status: Status) -> Conversation:
    return replace(conversation, status=status, version=conversation.version + 1, question=None)


def with_notice(conversation: Conversation, channel: Channel, body: Mapping[str, Any]) -> Conversation:
    notice = Notice(f"msg_{secrets.token_hex(12)}", channel, body, due=now())
    return replace(conversation, outbox=(*conversation.outbox, notice))
