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
from threadkeep.conversations.outbox import with_handoff_mail, with_notice, without
from threadkeep.core.conversation import Conversation, Handoff, Notice, Status, Triggers, now
from threadkeep.core.settings import Settings
from threadkeep.memory.facts import current_values
from threadkeep.stores.protocol import Change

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
        settings, earlier = self.settings, conversation.handoff
        since = earlier.since if earlier else now()  # Queued again, they keep their place.
        request = Handoff(reason, since, by_mail=settings.handoff_email is not None)
        waiting = replace(moved(conversation, "waiting"), handoff=request).with_customer(emailed=False)
        waiting = waiting.with_review(handoffs=conversation.review.handoffs + (earlier is None))
        waiting = self._announce(waiting, "conversation.handoff", reason)
        if settings.operator_emails:
            waiting = with_notice(waiting, "operator_mail", {"reason": reason})
        if request.by_mail:
            awaits_address = not (conversation.customer.address or conversation.delivery.link)
            due = now() + LIVE_PAUSE if awaits_address else now()
            waiting = with_handoff_mail(waiting, due, opens_ticket=not (earlier and earlier.by_mail))
        return waiting, self._told(conversation)

    def queued(self, conversation: Conversation, reason: str, opening: str = "") -> Change:
        """Hand it over outside a turn, with the notice as a message of its own."""
        waiting, notice = self.hand_over(conversation, reason)
        return transcript.append(waiting, "assistant", f"{opening} {notice}".strip(), wording="authored")

    def resolve(self, conversation: Conversation) -> Conversation:
        reason = conversation.handoff.reason if conversation.handoff else None
        return self._announce(hand_back(conversation, "resolved"), "conversation.resolved", reason)

    def customer_wrote(self, conversation: Conversation) -> Conversation:
        """Tell the team of the customer's latest message, if a person has the conversation or is awaited."""
        request = conversation.handoff
        if not request:
            return conversation
        was_away = conversation.customer.emailed or now() - conversation.updated_at > LIVE_PAUSE
        event = _event(conversation, CUSTOMER_WROTE, request.reason, message_id=conversation.last_id)
        reminds = conversation.status == "human" and not request.unanswered
        request = replace(request, unread=conversation.last_id, unanswered=request.unanswered or reminds)
        conversation = replace(conversation, handoff=request).with_customer(emailed=False)
        if not request.in_console:  # Whoever answers from another product sees only what we send there.
            if self.settings.webhook_url:
                conversation = with_notice(conversation, "webhook", event)
            if request.by_mail:
                conversation = with_handoff_mail(conversation, now() + LIVE_PAUSE, opens_ticket=False)
        if reminds:  # Once: at once if the customer has been away, and otherwise if no operator answers soon.
            due = now() if was_away else now() + LIVE_PAUSE
            if self.settings.webhook_url and request.in_console:
                conversation = with_notice(conversation, "webhook", event, due)
            if self.settings.operator_emails:
                body = {"type": CUSTOMER_WROTE, "operator": request.operator}
                conversation = with_notice(conversation, "operator_mail", body, due)
        return conversation

    def _told(self, conversation: Conversation) -> str:
        say = self.say.speaking(conversation.customer.language)
        address = conversation.customer.address
        can_email = self.settings.smtp_url and not conversation.delivery.link
        if can_email and self.settings.handoff_email:
            return say("handed_over_by_mail", address=address) if address else say("handed_over_ask_address")
        rules = self.bot.handoff or HandoffRules()
        notice = say("handed_over")
        if opening := Hours(rules.hours, rules.timezone).next_opening(now()):
            notice = say("handed_over_closed", opening=self._in_words(opening, conversation))
        if can_email:
            notice += " " + (say("address_noted", address=address) if address else say("ask_address"))
        return notice

    def _announce(self, conversation: Conversation, event: str, reason: str | None) -> Conversation:
        body = _event(conversation, event, reason)
        if self.settings.webhook_url:
            conversation = with_notice(conversation, "webhook", body)
        return with_notice(conversation, "callback", body) if self.calls_back else conversation

    def _in_words(self, moment: datetime, conversation: Conversation) -> str:
        theirs = conversation.customer.timezone
        local = moment.astimezone(ZoneInfo(theirs)) if theirs else moment
        zone = f"{local:%Z}" if f"{local:%Z}".isalpha() else f"UTC{local.isoformat()[-6:]}"
        served = self.bot.language_codes
        language = conversation.customer.language if conversation.customer.language in served else served[0]
        weekday, month = (format_date(local, pattern, language) for pattern in ("EEEE", "MMMM"))
        say = self.say.speaking(language)
        return say("opening", time=f"{local:%H:%M}", zone=zone, weekday=weekday, day=local.day, month=month)


def _event(conversation: Conversation, event: str, reason: str | None, **more: object) -> dict[str, Any]:
    """The handoff's note is added when it is sent."""
    data = {"id": conversation.id, "user": conversation.user, "status": conversation.status, "reason": reason}
    memory = {"facts": current_values(conversation.facts), "summary": conversation.summary.text}
    return {"type": event, "timestamp": now().isoformat(), "data": data | memory | more}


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
    """End the handoff. What led to it does not count toward another, and a ticket that has yet to go is dropped."""
    triggers = Triggers(cap_offered=conversation.dialogue.triggers.cap_offered and status == "bot")
    emailed = conversation.customer.emailed and status == "resolved"
    conversation = without(conversation, lambda notice: notice.body.get("opens_ticket", False) and not notice.attempts)
    return (
        replace(moved(conversation, status), handoff=None)
        .with_dialogue(topic=None, triggers=triggers)
        .with_customer(emailed=emailed)
    )


def moved(conversation: Conversation, status: Status) -> Conversation:
    """With a new status, which drops the bot's question and tasks, and has any running turn start again."""
    begins = status in ("waiting", "human") and not conversation.with_person
    if begins or status == "resolved":
        event = "handoff" if begins else "resolved"
        conversation = conversation.with_review(last={**conversation.review.last, event: now()})
    conversation = replace(attended(conversation), status=status, version=conversation.version + 1)
    return conversation.with_dialogue(question=None, tasks=())


def attended(conversation: Conversation) -> Conversation:
    """Someone has acted on the customer's last message, so the team need not be told of it."""
    request = conversation.handoff and replace(conversation.handoff, unanswered=False)
    in_console = request and request.in_console

    def is_reminder(notice: Notice) -> bool:
        return notice.body.get("type") == CUSTOMER_WROTE and bool(in_console or notice.channel != "webhook")

    return without(replace(conversation, handoff=request), is_reminder)
