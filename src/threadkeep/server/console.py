"""The routes with which the team works conversations."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from pydantic import AliasPath, BaseModel, Field

from threadkeep.console import search
from threadkeep.console.inspection import Inspection, inspect
from threadkeep.console.save_as_test import as_script
from threadkeep.conversations import log
from threadkeep.core.conversation import Handoff, LogEntry, Status, Undelivered
from threadkeep.server import shapes
from threadkeep.server.access import ConversationForTeam, Team, TheRuntime, TheViewer, operator_of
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


class Row(shapes.View):
    id: str
    user: str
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


@router.get("/queue")
async def read_queue(caller: Team, runtime: TheRuntime, operator: str | None = None) -> Queue:
    """List who waits for a person, and who has one. Asking with a session's token shows that you are still there."""
    if caller.session and (caller.name or operator):
        await runtime.attendance.attend(caller.session.id, caller.named(operator))
    waiting, held = [await search.with_status(runtime.store, status) for status in ("waiting", "human")]
    taken = {each.id for each in held}  # One that is taken between the two reads is in both.
    waiting = [each for each in waiting if each.id not in taken]
    return Queue.model_validate({"waiting": waiting[:WAITING_SHOWN], "waiting_total": len(waiting), "held": held})


@router.post("/conversations/{id}/replies")
async def reply_as_operator(
    conversation: ConversationForTeam,
    body: shapes.NewReply,
    caller: Team,
    runtime: TheRuntime,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Message:
    """Answer as an operator, which takes the conversation over."""
    operator = await operator_of(runtime.attendance, caller, body.operator, body.expect)
    reply = await runtime.team.reply(conversation, operator, body.text, idempotency_key)
    return shapes.Message.model_validate(reply)


@router.post("/conversations/{id}/read", status_code=204)
async def mark_read(conversation: ConversationForTeam, body: Read, caller: Team, runtime: TheRuntime) -> None:
    """Say that the operator who has it has seen the messages up to this one."""
    await runtime.team.mark_read(conversation, caller.named(body.operator), body.message_id)


@router.get("/conversations/{id}/log")
async def read_log(
    conversation: ConversationForTeam, runtime: TheRuntime, after: Annotated[int, Query(ge=0, le=MAX_ID)] = 0
) -> list[LogEntry]:
    """Read who did what, and the private notes, oldest first. `after` skips that many."""
    return await log.read_log(runtime.store, conversation, after)


@router.post("/conversations/{id}/notes")
async def add_note(conversation: ConversationForTeam, body: NewNote, caller: Team, runtime: TheRuntime) -> LogEntry:
    """Add a note that only the team sees."""
    return await runtime.team.add_note(conversation, caller.named(body.operator), body.text)


@router.put("/conversations/{id}/facts/{name}")
async def set_fact(
    conversation: ConversationForTeam,
    name: str,
    body: shapes.NewFact,
    caller: Team,
    runtime: TheRuntime,
    view: TheViewer,
) -> shapes.Conversation:
    """Set or correct a fact."""
    by, values = caller.named(body.operator), [body.value, *body.also]
    state = await runtime.corrections.set_fact(conversation, name, values, by=by, expect=body.expect)
    return view(state)


@router.delete("/conversations/{id}/facts/{name}")
async def forget_fact(
    conversation: ConversationForTeam,
    name: str,
    caller: Team,
    runtime: TheRuntime,
    view: TheViewer,
    operator: str | None = None,
    expect: Annotated[list[str] | None, Query(description="The values that you saw.")] = None,
) -> shapes.Conversation:
    """Forget a fact."""
    state = await runtime.corrections.set_fact(conversation, name, (), by=caller.named(operator), expect=expect)
    return view(state)


@router.post("/conversations/{id}/messages/{message_id}/outcome")
async def settle_change(
    conversation: ConversationForTeam,
    message_id: MessageId,
    body: Settlement,
    caller: Team,
    runtime: TheRuntime,
    view: TheViewer,
) -> shapes.Conversation:
    """Say whether the change that this message agreed to happened, when its outcome is unknown."""
    by = caller.named(body.operator)
    state = await runtime.corrections.set_outcome(conversation, message_id, by, happened=body.happened, note=body.note)
    return view(state)


@router.get("/conversations/{id}/messages/{message_id}/inspection")
async def inspect_reply(
    conversation: ConversationForTeam, message_id: MessageId, caller: Team, runtime: TheRuntime
) -> Inspection:
    """See what the model was given for a reply, and why."""
    inspection = await inspect(runtime.store, conversation, message_id)
    return inspection if caller.owner else inspection.without_costs()


@router.get("/conversations/{id}/test", response_class=Response)
async def save_as_test(conversation: ConversationForTeam, runtime: TheRuntime) -> Response:
    """Get it as a scripted conversation, for the bot's `tests/` folder."""
    return Response(await as_script(runtime.store, conversation), media_type="application/toml")
