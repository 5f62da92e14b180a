"""What a user does to a conversation outside a turn."""

import re
from dataclasses import dataclass, replace

from threadkeep.bot.wordings import Wordings
from threadkeep.conversations import handoff, outbox, transcript
from threadkeep.conversations.attributes import Attributes, Values
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.hand_back import HandBack
from threadkeep.conversations.handoff import Handoffs
from threadkeep.conversations.log import logged
from threadkeep.conversations.problems import with_problems
from threadkeep.core import telemetry
from threadkeep.core.conversation import Conversation, Feedback, Problem, Question, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import label

MAX_ADDRESS_CHARACTERS = 254
EMAIL_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)+")


@dataclass(frozen=True)
class CustomerActions:
    conversations: Conversations
    handoffs: Handoffs
    hand_back: HandBack
    attributes: Attributes
    say: Wordings
    has_team: bool
    can_email: bool

    async def ask_for_person(self, known: Conversation) -> Conversation:
        if not self.has_team:
            raise ThreadkeepError("conflict", self.say.speaking(known.customer.language)("nobody"))
        change = await self.conversations.update(
            known, lambda it: None if it.with_person else self.handoffs.queued(it, "button")
        )
        telemetry.HANDOFFS.labels("button").inc(len(change.messages))
        return change.conversation

    async def resolve(self, known: Conversation, *, helped: bool = False) -> Conversation:
        """End it. `helped` notes that the customer has said that it solved their problem."""

        def decide(current: Conversation) -> Change | None:
            feedback = current.review.feedback
            is_news = helped and not (feedback and feedback.helped and current.status == "resolved")
            current = current.with_review(feedback=Feedback(True, now())) if is_news else current
            if current.status == "resolved":
                return Change(current) if is_news else None
            return logged(Change(self.handoffs.resolve(current.with_customer(emailed=False))), "resolved", None)

        return (await self.conversations.update(known, decide)).conversation

    async def leave_queue(self, known: Conversation) -> Conversation:
        """Stop waiting for a person, and go back to the bot."""

        def decide(current: Conversation) -> Change | None:
            if current.status == "human":
                raise ThreadkeepError("conflict", "A person has already joined this conversation.")
            if current.status != "waiting":
                return None
            text = self.say.speaking(current.customer.language)("back_with_bot")
            return transcript.append(handoff.hand_back(current), "assistant", text, wording="authored")

        return await self.hand_back.update(known, decide)

    async def stop(self, known: Conversation) -> Conversation:
        """Have every message that awaits a reply do without the model, on whichever worker it is."""

        def decide(current: Conversation) -> Change | None:
            queue = tuple(replace(ticket, stopped=True) for ticket in current.inbox.queue)
            return None if queue == current.inbox.queue else Change(current.with_inbox(queue=queue))

        return (await self.conversations.update(known, decide)).conversation

    async def not_helped(self, known: Conversation) -> Conversation:
        """Note for the review that the bot's last reply did not help, and offer a person."""
        recent = await self.conversations.store.messages(known, max(0, known.last_id - 10), 10)
        asked = [message.reply_to for message in recent if message.reply_to][-1:]

        def decide(current: Conversation) -> Change:
            current = with_problems(current, [Problem("not_helped", id, now()) for id in asked])
            current = current.with_review(feedback=Feedback(False, now()))
            if current.with_person or current.dialogue.asks("confirm", "person"):
                return Change(current)
            say = self.say.speaking(current.customer.language)
            text = say("not_helped")
            if self.has_team:
                text += " " + say("offer_person")
                current = current.with_dialogue(question=Question("person", asked_in=current.last_id + 1))
            return transcript.append(replace(current, status="bot"), "assistant", text, wording="authored")

        return (await self.conversations.update(known, decide)).conversation

    async def set_address(self, known: Conversation, address: str | None, page: str | None = None) -> Conversation:
        """Set where replies are emailed. None withdraws the address, and with it any email that has yet to go."""
        if address is not None:
            if not self.can_email:
                raise ThreadkeepError("conflict", "This chat cannot send email.")
            address = address.strip()
            if len(address) > MAX_ADDRESS_CHARACTERS or not EMAIL_ADDRESS.fullmatch(address):
                raise ThreadkeepError("invalid_request", "Enter one email address, such as name@example.com.")

        def decide(current: Conversation) -> Change:
            return Change(outbox.with_address(current.with_customer(page=page or current.customer.page), address))

        return (await self.conversations.update(known, decide)).conversation

    async def set_attributes(self, known: Conversation, attributes: Values) -> Conversation:
        apply = await self.attributes.given(attributes)

        def decide(current: Conversation) -> Change | None:
            changed = apply(current)
            return None if changed is current else Change(changed)

        return (await self.conversations.update(known, decide, renew=False)).conversation

    async def mark_seen(self, known: Conversation, message_id: int) -> Conversation:
        def decide(current: Conversation) -> Change | None:
            seen = outbox.seen_through(current, message_id)
            return None if seen == current else Change(seen)

        return (await self.conversations.update(known, decide, renew=False)).conversation

    async def move_conversations(self, guest: str, user: str) -> int:
        """Give a guest's conversations to an account, and count them.

        The address for replies is dropped, since nothing shows that the account's holder is the one who reads it.
        """

        def move(current: Conversation) -> Change:
            return Change(outbox.with_address(replace(current, user=user).with_customer(verified=None), None))

        moved = 0
        async for each in each_conversation(self.conversations.store, label("user", guest)):
            await self.conversations.update(each, move, renew=False)
            moved += 1
        return moved
