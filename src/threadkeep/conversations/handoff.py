"""Moving a conversation between the bot and a person: pure changes of state, with the notices that they owe."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from babel.dates import format_date

from threadkeep.bot.definition import Definition, HandoffRules
from threadkeep.bot.hours import Hours
from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import transcript
from threadkeep.conversations.outbox import with_notice, without
from threadkeep.core.conversation import Conversation, Handoff, Status, Triggers, now
from threadkeep.core.settings import Settings
from threadkeep.memory.facts import current_values
from threadkeep.stores.protocol import Change

UNNAMED_OPERATOR = "Support"
PROMISES_KEPT = 4
PROMISE_CHARACTERS = 400
OWN_REASONS = ("requested", "button", "offer_accepted", "upset", "intent", "answered_email", "owner", "operator_gone")
CUSTOMER_WROTE = "conversation.message"
LIVE_PAUSE = timedelta(minutes=2)
"""After a longer silence, the two sides are no longer taken to be watching the chat."""


@dataclass(frozen=True)
class Handoffs:
    bot: Definition
    say: Wordings
    settings: Settings
    calls_back: bool
    """Whether the program that runs the bot has an `on_handoff`."""

    def hand_over(self, conversation: Conversation, reason: str) -> tuple[Conversation, str]:
        """Put it in the queue, and word the one notice that the user gets."""
        say, rules, settings = (
            self.say.speaking(conversation.customer.language),
            self.bot.handoff or HandoffRules(),
            self.settings,
        )
        notice = say("handed_over")
        if opening := Hours(rules.hours, rules.timezone).next_opening(now()):
            notice = say("handed_over_closed", opening=self._in_words(opening, conversation))
        if settings.smtp_url and not conversation.delivery.link:
            address = conversation.customer.address
            notice += " " + (say("address_noted", address=address) if address else say("ask_address"))
        handoffs = conversation.review.handoffs + (conversation.handoff is None)
        since = conversation.handoff.since if conversation.handoff else now()  # Queued again, they keep their place.
        waiting = replace(moved(conversation, "waiting"), handoff=Handoff(reason, since)).with_review(handoffs=handoffs)
        waiting = self._announce(waiting.with_customer(emailed=False), "conversation.handoff", reason)
        if settings.smtp_url and settings.operator_emails:
            waiting = with_notice(waiting, "operator_mail", {"reason": reason})
        return waiting, notice

    def queued(self, conversation: Conversation, reason: str, opening: str = "") -> Change:
        """Hand it over outside a turn, with the notice as a message of its own."""
        waiting, notice = self.hand_over(conversation, reason)
        return transcript.append(waiting, "assistant", f"{opening} {notice}".strip(), wording="authored")

    def resolve(self, conversation: Conversation) -> Conversation:
        reason = conversation.handoff.reason if conversation.handoff else None
        return self._announce(hand_back(conversation, "resolved"), "conversation.resolved", reason)

    def customer_wrote(self, conversation: Conversation) -> Conversation:
        """Tell the team, once: at once if the customer has been away, and otherwise if no operator answers soon."""
        request, settings, emailed = conversation.handoff, self.settings, conversation.customer.emailed
        if request:
            request = replace(request, unread=conversation.last_id)
            conversation = replace(conversation, handoff=request).with_customer(emailed=False)
        if conversation.status != "human" or not request or request.unanswered:
            return conversation
        was_away = emailed or now() - conversation.updated_at > LIVE_PAUSE
        due = now() if was_away else now() + LIVE_PAUSE
        conversation = replace(conversation, handoff=replace(request, unanswered=True))
        if settings.webhook_url:
            conversation = with_notice(
                conversation, "webhook", _event(conversation, CUSTOMER_WROTE, request.reason), due
            )
        if settings.smtp_url and settings.operator_emails:
            body = {"type": CUSTOMER_WROTE, "operator": request.operator}
            conversation = with_notice(conversation, "operator_mail", body, due)
        return conversation

    def _announce(self, conversation: Conversation, event: str, reason: str | None) -> Conversation:
        body = _event(conversation, event, reason)
        if self.settings.webhook_url:
            conversation = with_notice(conversation, "webhook", body)
        return with_notice(conversation, "callback", body) if self.calls_back else conversation

    def _in_words(self, moment: datetime, conversation: Conversation) -> str:
        local = (
            moment.astimezone(ZoneInfo(conversation.customer.timezone)) if conversation.customer.timezone else moment
        )
        zone = f"{local:%Z}" if f"{local:%Z}".isalpha() else f"UTC{local.isoformat()[-6:]}"
        served = self.bot.language_codes
        language = conversation.customer.language if conversation.customer.language in served else served[0]
        weekday, month = (format_date(local, pattern, language) for pattern in ("EEEE", "MMMM"))
        say = self.say.speaking(language)
        return say("opening", time=f"{local:%H:%M}", zone=zone, weekday=weekday, day=local.day, month=month)


def _event(conversation: Conversation, event: str, reason: str | None) -> dict[str, Any]:
    data = {"id": conversation.id, "user": conversation.user, "status": conversation.status, "reason": reason}
    memory = {"facts": current_values(conversation.facts), "summary": conversation.summary.text}
    return {"type": event, "timestamp": now().isoformat(), "data": data | memory}


def reason_for_customer(reason: str) -> str:
    """A reason that a hook gave is for the team."""
    return reason if reason in OWN_REASONS else "rule"


def holder(conversation: Conversation) -> str | None:
    """The name of the operator who has it."""
    return conversation.handoff.operator if conversation.status == "human" and conversation.handoff else None


def taken_over(conversation: Conversation, operator: str, *, in_console: bool = False) -> Conversation:
    taken = moved(conversation, "human")
    request = taken.handoff or Handoff("owner", now())
    request = replace(request, operator=operator, in_console=in_console, taken_from=holder(conversation))
    handoffs = conversation.review.handoffs + (conversation.handoff is None)
    return replace(taken, handoff=request).with_review(handoffs=handoffs)


def with_promise(conversation: Conversation, text: str) -> Conversation:
    """Keep an operator's words, for the bot to bear in mind after a hand-back."""
    promises = (*conversation.memory.promises, text[:PROMISE_CHARACTERS])
    return conversation.with_memory(promises=promises[-PROMISES_KEPT:])


def hand_back(conversation: Conversation, status: Status = "bot") -> Conversation:
    """The bot starts afresh: what led to the handoff does not count toward another."""
    triggers = Triggers(cap_offered=conversation.dialogue.triggers.cap_offered and status == "bot")
    emailed = conversation.customer.emailed and status == "resolved"
    return (
        replace(moved(conversation, status), handoff=None)
        .with_dialogue(topic=None, triggers=triggers)
        .with_customer(emailed=emailed)
    )


def moved(conversation: Conversation, status: Status) -> Conversation:
    begins = status in ("waiting", "human") and not conversation.with_person
    if event := "handoff" if begins else "resolved" if status == "resolved" else None:
        conversation = conversation.with_review(last={**conversation.review.last, event: now()})
    return replace(attended(conversation), status=status, version=conversation.version + 1).with_dialogue(
        question=None, tasks=()
    )


def attended(conversation: Conversation) -> Conversation:
    """Someone has acted on the customer's last message, so the team need not be told of it."""
    request = conversation.handoff and replace(conversation.handoff, unanswered=False)
    return without(replace(conversation, handoff=request), lambda notice: notice.body.get("type") == CUSTOMER_WROTE)
