"""Having the fast model assess each conversation that has gone quiet, and letting the team correct it.

A conversation waits under a label of its own and not among those that are due, so that a slow model holds up no notice.
"""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from threadkeep.conversations.assessment import (
    TOPIC_CHARACTERS,
    as_in_use,
    assessment_request,
    read_assessment,
    topics_in_use,
)
from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.jobs import Jobs, every
from threadkeep.conversations.log import logged
from threadkeep.conversations.spend import Meter, Spending
from threadkeep.core.conversation import Assessment, Conversation, ConversationOutcome, Message, Usage, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.memory.prefix import Prefixes
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Completion
from threadkeep.models.retry import with_retries
from threadkeep.models.sharing import POLL_SECONDS, watched_until
from threadkeep.stores.protocol import Change
from threadkeep.stores.records import PAGE, UNASSESSED, position_at

ROUND_SECONDS = 30
RETRY_AFTER = (timedelta(minutes=15), timedelta(hours=2), timedelta(hours=24))
"""The wait after each attempt that fails. The last outlasts a spend cap's day, and one more attempt follows it."""
TOKENS = 4000
EMBEDDED_TOKENS = 1200
FIRST_MESSAGES = 20
LAST_MESSAGES = 60


@dataclass(frozen=True)
class Assessor:
    conversations: Conversations
    prefixes: Prefixes
    models: Models
    spending: Spending
    jobs: Jobs
    lease: timedelta

    async def watch(self) -> None:
        """Assess while the bot is open. A short script that shares the store is over before the first round."""
        if self.conversations.assess_after:
            seconds = min(ROUND_SECONDS, max(1, self.conversations.assess_after.total_seconds()))
            await asyncio.sleep(seconds)
            await self.models.loaded.wait()
            await every(seconds, "assessment", self.assess_quiet)

    async def assess_quiet(self) -> None:
        """One conversation at a time, so that each can take a topic that the one before it brought in."""
        store = self.conversations.store
        waiting = await store.labelled(UNASSESSED, position_at(now()), PAGE)
        topics = await topics_in_use(store) if waiting else []
        for conversation in waiting:
            if self._is_embedded and await self._a_customer_waits():
                return
            work = partial(self._assess, conversation, topics)
            await asyncio.wait([self.jobs.start("assessment", conversation, work)])

    async def correct(self, known: Conversation, outcome: ConversationOutcome, topic: str, by: str) -> Conversation:
        """Set the outcome and the topic. They stand until the customer goes on with the conversation."""
        topic = " ".join(self.prefixes.config.definition.clean(topic).split())
        if len(topic) > TOPIC_CHARACTERS:
            raise ThreadkeepError("too_large", f"A topic may have at most {TOPIC_CHARACTERS} characters.")
        topic = as_in_use(topic, await topics_in_use(self.conversations.store))

        def decide(current: Conversation) -> Change:
            old = current.review.assessment or Assessment(outcome, topic, "", current.updated_at)
            new = Assessment(outcome, topic, old.reason if old.outcome == outcome else "", old.at, by)
            return logged(Change(_settled(current).with_review(assessment=new)), "assessed", by, outcome)

        return (await self.conversations.update(known, decide, renew=False)).conversation

    async def _assess(self, known: Conversation, topics: list[str]) -> None:
        """A new topic is added to `topics`."""
        claimed = await self._claim(known)
        if not claimed:
            return
        config = self.prefixes.config
        tokens = min(EMBEDDED_TOKENS if self._is_embedded else TOKENS, self.prefixes.of(claimed).budget.summarising)
        request = assessment_request(config, claimed, await self._messages(claimed), topics, tokens)
        meter = self.spending.meter(claimed)
        try:
            call = with_retries(partial(meter.complete, self.models.fast, request), self.models.timeout)
            answer = await (self._giving_way(call) if self._is_embedded else call)
            assessment = answer and read_assessment(config, claimed, answer.text, topics)
        except BaseException:
            await self._charge(claimed, meter)
            raise

        def finish(current: Conversation) -> Change:
            current = replace(current, usage=current.usage + meter.usage)
            if current.review.assess_at != claimed.review.assess_at:  # It has gone on, or a person has assessed it.
                return Change(current)
            if not assessment:  # Giving way does not count as an attempt.
                return Change(current.with_review(assess_at=now(), assess_attempts=claimed.review.assess_attempts - 1))
            return Change(_settled(current).with_review(assessment=assessment))

        await self.conversations.update(claimed, finish, renew=False)
        if assessment and assessment.topic and assessment.topic not in topics:
            topics.append(assessment.topic)

    async def _claim(self, known: Conversation) -> Conversation | None:
        """Take it for this worker, by moving its time on to that of the next attempt. None if it is not to be read."""
        quiet = self.conversations.assess_after or timedelta(0)
        taken = False

        def claim(current: Conversation) -> Change | None:
            nonlocal taken
            taken = False
            review = current.review
            if not review.assess_at or review.assess_at > now():
                return None
            if current.inbox.queue or current.updated_at + quiet > now():
                return Change(current.with_review(assess_at=current.updated_at + quiet))
            if review.assess_attempts > len(RETRY_AFTER):
                return Change(_settled(current))
            taken = True
            wait = RETRY_AFTER[min(review.assess_attempts, len(RETRY_AFTER) - 1)]
            return Change(current.with_review(assess_at=now() + wait, assess_attempts=review.assess_attempts + 1))

        change = await self.conversations.update(known, claim, renew=False)
        return change.conversation if taken else None

    async def _messages(self, conversation: Conversation) -> list[Message]:
        store = self.conversations.store
        first = await store.messages(conversation, 0, FIRST_MESSAGES)
        after = max(FIRST_MESSAGES, conversation.last_id - LAST_MESSAGES)
        return first + await store.messages(conversation, after, max(0, conversation.last_id - after))

    async def _charge(self, conversation: Conversation, meter: Meter) -> None:
        """Put the cost of a failed attempt on the conversation."""
        if meter.usage != Usage():
            with contextlib.suppress(ThreadkeepError):
                await self.conversations.update(
                    conversation, lambda it: Change(replace(it, usage=it.usage + meter.usage)), renew=False
                )

    @property
    def _is_embedded(self) -> bool:
        return self.models.fast.name.startswith("local:")

    async def _giving_way(self, call: Coroutine[Any, Any, Completion]) -> Completion | None:
        """The call's answer, or None if it was dropped for a customer. All the workers share one embedded model."""
        nobody_waits = asyncio.Event()
        nobody_waits.set()
        with watched_until(nobody_waits):
            task = asyncio.create_task(call)
        try:
            while not (task.done() or await self._a_customer_waits()):
                await asyncio.wait([task], timeout=POLL_SECONDS)
            return task.result() if task.done() else None
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _a_customer_waits(self) -> bool:
        """On any worker. A message that has no reply yet is leased, which makes its conversation due within a lease."""
        return any(each.inbox.queue for each in await self.conversations.store.due(now() + self.lease, PAGE))


def _settled(conversation: Conversation) -> Conversation:
    return conversation.with_review(assess_at=None, assess_attempts=0)
