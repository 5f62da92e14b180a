"""The routes with which the team works conversations."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from pydantic import AliasPath, BaseModel, Field, StrictBool

from threadkeep.console import search
from threadkeep.console.inspection import Inspection
from threadkeep.console.save_as_test import as_script
from threadkeep.conversations import log
from threadkeep.conversations.approvals import ChangeToApprove
from threadkeep.conversations.handoff_note import HandoffNote
from threadkeep.conversations.team import Operator
from threadkeep.core.conversation import Handoff, LogEntry, Status, Undelivered
from threadkeep.server import shapes
from threadkeep.server.access import ConversationForTeam, IdForTeam, Team, TheGate, TheRuntime, TheSigner, TheViewer
from threadkeep.server.conversations import MAX_ID, MessageId

WAITING_SHOWN = 200

router = APIRouter(prefix="/v1")


class NewNote(shapes.Signed):
    text: str


class Read(shapes.Signed, shapes.Seen):
    pass


class Settlement(shapes.Signed):
    happened: bool
    note: str = ""


class Decision(shapes.Signed):
    approved: StrictBool
    note: str = Field("", description="For the log. The customer does not see it.")


class Approvals(BaseModel):
    approvals: list[ChangeToApprove]


class Row(shapes.View):
    id: str
    user: str
    verified_as: str | None = Field(None, validation_alias=AliasPath("customer", "verified", "id"))
    title: str
    status: Status
    intent: str | None
    updated_at: datetime
    handoff: Handoff | None
    undelivered: list[Undelivered] = Field(validation_alias=AliasPath("delivery", "undelivered"))


class Queue(BaseModel):
    waiting: list[Row] = Field(description="Those who have waited longest, 200 at most.")
    waiting_total: int
    held: list[Row]
    undelivered: list[Row] = Field(description="Those that nobody has, with a reply that could not be delivered.")


@router.get("/queue")
async def read_queue(caller: Team, gate: TheGate, runtime: TheRuntime, operator: str | None = None) -> Queue:
    """List who waits for a person, and who has one. Asking with a session's token shows that you are still there."""
    name = caller.name or operator
    if caller.session and name and (caller.name or not await gate.accounts.exists(name)):
        await runtime.attendance.attend(caller.session.id, Operator.named(name).name)
    waiting, held, undelivered = await search.queue(runtime.store)
    lists = {"waiting": waiting[:WAITING_SHOWN], "held": held, "undelivered": undelivered[-WAITING_SHOWN:]}
    return Queue.model_validate({**lists, "waiting_total": len(waiting)})


@router.post("/conversations/{id}/replies")
async def reply_as_operator(
    conversation: ConversationForTeam,
    body: shapes.NewReply,
    signer: TheSigner,
    runtime: TheRuntime,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Message:
    """Answer as an operator, which takes the conversation over."""
    operator = await signer.operator(body.operator, body.expect)
    reply = await runtime.team.reply(conversation, operator, body.text, idempotency_key, body.attachments)
    return shapes.Message.model_validate(reply)


@router.post("/conversations/{id}/read", status_code=204)
async def mark_read(conversation: ConversationForTeam, body: Read, signer: TheSigner, runtime: TheRuntime) -> None:
    """Say that the operator who has it has seen the messages up to this one."""
    await runtime.team.mark_read(conversation, await signer.name(body.operator), body.message_id)


@router.get("/conversations/{id}/handoff")
async def read_handoff_note(conversation: ConversationForTeam, runtime: TheRuntime) -> HandoffNote:
    """Read what the customer wants and what the bot tried, as the webhook tells it."""
    return await runtime.handoff_notes.of(conversation)


@router.get("/conversations/{id}/log")
async def read_log(
    conversation: ConversationForTeam, runtime: TheRuntime, after: Annotated[int, Query(ge=0, le=MAX_ID)] = 0
) -> list[LogEntry]:
    """Read who did what, and the private notes, oldest first. `after` skips that many."""
    return await log.read_log(runtime.store, conversation, after)


@router.post("/conversations/{id}/notes")
async def add_note(
    conversation: ConversationForTeam, body: NewNote, signer: TheSigner, runtime: TheRuntime
) -> LogEntry:
    """Add a note that only the team sees."""
    return await runtime.team.add_note(conversation, await signer.name(body.operator), body.text)


@router.put("/conversations/{id}/facts/{name}")
async def set_fact(
    conversation: ConversationForTeam,
    name: str,
    body: shapes.NewFact,
    signer: TheSigner,
    runtime: TheRuntime,
    view: TheViewer,
) -> shapes.Conversation:
    """Set or correct a fact."""
    by = await signer.name(body.operator)
    values = [body.value, *body.also]
    state = await runtime.corrections.set_fact(conversation, name, values, by=by, expect=body.expect)
    return view(state)


@router.delete("/conversations/{id}/facts/{name}")
async def forget_fact(
    conversation: ConversationForTeam,
    name: str,
    signer: TheSigner,
    runtime: TheRuntime,
    view: TheViewer,
    operator: str | None = None,
    expect: Annotated[list[str] | None, Query(description="The values that you saw.")] = None,
) -> shapes.Conversation:
    """Forget a fact."""
    state = await runtime.corrections.set_fact(conversation, name, (), by=await signer.name(operator), expect=expect)
    return view(state)


@router.post("/conversations/{id}/messages/{message_id}/outcome")
async def settle_change(
    id: IdForTeam, message_id: MessageId, body: Settlement, signer: TheSigner, runtime: TheRuntime, view: TheViewer
) -> shapes.Conversation | None:
    """Say whether this message's pending or unknown change happened, even if its conversation has been deleted."""
    by = await signer.name(body.operator)
    state = await runtime.settling.settle(id, message_id, by, happened=body.happened, note=body.note)
    return view(state) if state else None


@router.get("/approvals")
async def list_approvals(_: Team, runtime: TheRuntime) -> Approvals:
    """List the changes that wait for a decision by staff, the oldest first."""
    return Approvals(approvals=await runtime.approvals.undecided())


@router.post("/approvals/{id}")
async def decide_approval(id: IdForTeam, body: Decision, signer: TheSigner, runtime: TheRuntime) -> ChangeToApprove:
    """Approve a change, which runs it, or decline it. The first decision stands."""
    by = await signer.name(body.operator)
    return await runtime.approvals.decide(id, by, approved=body.approved, note=body.note)


@router.get("/conversations/{id}/messages/{message_id}/inspection")
async def inspect_reply(
    conversation: ConversationForTeam, message_id: MessageId, caller: Team, runtime: TheRuntime
) -> Inspection:
    """See what the model was given for a reply, and why."""
    inspection = await runtime.inspect(conversation, message_id)
    return inspection if caller.owner else inspection.without_costs()


@router.get("/conversations/{id}/test", response_class=Response)
async def save_as_test(conversation: ConversationForTeam, runtime: TheRuntime) -> Response:
    """Get it as a scripted conversation, for the bot's `tests/` folder."""
    return Response(await as_script(runtime.store, conversation), media_type="application/toml")
