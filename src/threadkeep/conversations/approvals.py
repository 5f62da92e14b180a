"""Changes that wait for approval by staff: telling the team, taking its decision, and letting a request lapse."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from threadkeep.conversations.feed import Conversations
from threadkeep.conversations.log import checked_note, logged
from threadkeep.conversations.news import News
from threadkeep.conversations.outbox import with_notice
from threadkeep.conversations.runs import slim, with_runs
from threadkeep.core.cleaning import Clean
from threadkeep.core.conversation import Attachment, Conversation, Outcome, ToolRun, now
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.settings import Settings
from threadkeep.stores.protocol import Change
from threadkeep.stores.reading import each_conversation
from threadkeep.stores.records import UNDECIDED

REQUESTED, DECIDED, WITHDRAWN, LAPSED = (f"approval.{it}" for it in ("requested", "decided", "withdrawn", "lapsed"))


@dataclass(frozen=True)
class ChangeToApprove:
    """`question` is what the customer said yes to. `approved` is None until someone decides."""

    id: str
    conversation: str
    message_id: int | None
    user: str
    verified_as: str | None
    tool: str
    arguments: Mapping[str, Any]
    attachments: Sequence[Attachment]
    """Those that its arguments name."""
    question: str
    reason: str
    asked_at: datetime
    lapses_at: datetime
    approved: bool | None
    operator: str | None
    outcome: Outcome

    @classmethod
    def of(cls, conversation: Conversation, run: ToolRun) -> "ChangeToApprove":
        assert run.approval and run.terms
        values = [each for value in run.arguments.values() for each in (value if isinstance(value, list) else [value])]
        return cls(
            id=f"{conversation.id}-{run.id}",
            conversation=conversation.id,
            message_id=run.message_id,
            user=conversation.user,
            verified_as=conversation.customer.verified.id if conversation.customer.verified else None,
            tool=run.tool,
            arguments=run.arguments,
            attachments=[upload.attachment for upload in conversation.uploads if upload.attachment.name in values],
            question=run.terms.text,
            reason=run.approval.reason,
            asked_at=run.approval.asked_at,
            lapses_at=run.approval.lapses_at,
            approved=run.approval.approved,
            operator=run.approval.by,
            outcome=run.outcome,
        )


@dataclass(frozen=True)
class Approvals:
    conversations: Conversations
    news: News
    settings: Settings
    clean: Clean

    async def undecided(self) -> list[ChangeToApprove]:
        """All that wait for a decision, the oldest first."""
        conversations = each_conversation(self.conversations.store, UNDECIDED)
        found = [ChangeToApprove.of(it, run) async for it in conversations for run in it.dialogue.runs if run.undecided]
        return sorted(found, key=lambda each: each.asked_at)

    async def decide(self, id: str, by: str, *, approved: bool, note: str = "") -> ChangeToApprove:
        """Approve or decline, and wait for what follows. The same decision may be sent again, and no other."""
        note = self.clean(checked_note(note).strip())
        conversation_id, _, run_id = id.partition("-")
        missing = ThreadkeepError("not_found", "No change with that id has waited for approval.")

        def decide(current: Conversation) -> Change | None:
            run = current.run(run_id)
            if not (run and run.approval):
                raise missing
            if run.approval.approved == approved:
                return None
            if not run.undecided or run.undecided.lapses_at <= now():
                raise ThreadkeepError("conflict", _why_closed(run))
            run = replace(run, approval=replace(run.approval, approved=approved, by=by))
            told = self.news.words(current, run, "news_approved" if approved else "news_declined")
            run = run if approved else replace(run, outcome="declined", result=told)
            change = self.news.told(self.with_run(current, run).conversation, run, told)
            return logged(change, "approved" if approved else "declined", by, f"{run.tool}. {note}".strip(" ."))

        known = await self.conversations.find(None, conversation_id)
        if not known:
            raise missing
        conversation = await self.news.take_up((await self.conversations.update(known, decide)).conversation)
        run = conversation.run(run_id)
        assert run
        return ChangeToApprove.of(conversation, run)

    async def lapse(self, known: Conversation) -> None:
        """End the first request that nobody has decided in time."""

        def decide(current: Conversation) -> Change | None:
            for run in overdue(current)[:1]:
                told = self.news.words(current, run, "news_lapsed")
                run = replace(run, outcome="lapsed", result=told)
                return logged(
                    self.news.told(self.with_run(current, run).conversation, run, told), "lapsed", None, run.tool
                )
            return None

        await self.news.take_up((await self.conversations.update(known, decide)).conversation)

    def with_run(self, conversation: Conversation, run: ToolRun) -> Change:
        """Store a change's new state, with what the team is owed about its approval."""
        before = conversation.run(run.id)
        if before and before.approval and before.approval.approved is not None:  # It may have come in meanwhile.
            run = replace(run, approval=before.approval)
        state = with_runs(conversation, [slim(run)])
        event = event_of(before, run)
        data = to_jsonable_python(ChangeToApprove.of(state, run)) if event else None
        body = {"type": event, "timestamp": now().isoformat(), "data": data}
        if event and self.settings.webhook_url:
            state = with_notice(state, "webhook", body)
        if event in (REQUESTED, LAPSED) and self.settings.smtp_url and self.settings.operator_emails:
            state = with_notice(state, "operator_mail", body)
        return logged(Change(state), "withdrew", None, run.tool) if run.outcome == "withdrawn" else Change(state)


def event_of(before: ToolRun | None, after: ToolRun) -> str | None:
    """What has happened to a change's request for approval between these two states of it."""
    if after.undecided:
        return None if before else REQUESTED
    if not (before and before.undecided):
        return None
    return WITHDRAWN if after.outcome == "withdrawn" else LAPSED if after.outcome == "lapsed" else DECIDED


def in_words(question: str, reason: str) -> str:
    """A request, for an email or a note to the team."""
    return f"{textwrap.indent(question, '> ', lambda _: True)}\n\n{reason}".strip()


def overdue(conversation: Conversation) -> list[ToolRun]:
    return [run for run in conversation.dialogue.runs if run.undecided and run.undecided.lapses_at <= now()]


def _why_closed(run: ToolRun) -> str:
    if run.approval and run.approval.approved is not None:
        return f"{run.approval.by} has already {'approved' if run.approval.approved else 'declined'} this change."
    return "The customer has withdrawn this change." if run.outcome == "withdrawn" else "This request has lapsed."
