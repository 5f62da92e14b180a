"""The routes of a user's chat."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request
from pydantic import AwareDatetime

from threadkeep.console import finding
from threadkeep.conversations import holding, operations, privacy
from threadkeep.conversations.attributes import checked
from threadkeep.conversations.begin import begin
from threadkeep.conversations.events import Draft, follow_conversation
from threadkeep.conversations.queue import Receipt
from threadkeep.core.conversation import Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.turn import answer, follow_turn
from threadkeep.runtime import Runtime
from threadkeep.server import limits, shapes, starting
from threadkeep.server.access import (
    AnyCaller,
    Caller,
    ConversationForAnyCaller,
    ConversationForUser,
    TheGate,
    TheRuntime,
    TheUser,
    UserOrOwner,
    operator_of,
)
from threadkeep.server.streams import ALSO_A_STREAM, EventStream, opening_stream
from threadkeep.stores.records import position

PAGE = 100
MAX_ID = 2_000_000_000
MessageId = Annotated[int, Path(ge=1, le=MAX_ID)]

router = APIRouter(prefix="/v1/conversations")


@router.post("")
async def start_conversation(
    request: Request,
    caller: UserOrOwner,
    user: TheUser,
    runtime: TheRuntime,
    body: shapes.NewConversation | None = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Conversation:
    """Start a conversation; the owner may import its history."""
    body = body or shapes.NewConversation()
    if (body.messages or body.attributes) and not caller.owner:
        raise ThreadkeepError("forbidden", "Only the owner may import messages or give attributes.")
    await limits.count_action(runtime, caller)
    page = _page(request, runtime, body)
    start = partial(
        begin,
        runtime,
        user,
        body.persona,
        body.messages or (),
        page=page,
        timezone=body.timezone,
        language=body.language,
        attributes=checked(body.attributes) if body.attributes else caller.attributes,
    )
    if idempotency_key is None:
        return shapes.Conversation.of(runtime, await start())
    asked = json.dumps(body.model_dump(include={"persona", "messages"}), default=str)
    return shapes.Conversation.of(runtime, await starting.once(runtime, user, idempotency_key, asked, start))


@router.get("")
async def list_conversations(
    caller: AnyCaller,
    runtime: TheRuntime,
    user: str | None = None,
    status: Status | None = None,
    intent: str | None = None,
    fact: str | None = None,
    q: Annotated[str, Query(max_length=500, description="For the team: words that it must all hold.")] = "",
    since: Annotated[AwareDatetime | None, Query(description="It was still going on at this time.")] = None,
    until: Annotated[AwareDatetime | None, Query(description="It began before this time.")] = None,
    after: Annotated[str | None, Query(pattern=r"^[0-9a-f]{52}$")] = None,
) -> shapes.Conversations:
    """List the caller's conversations, or for the team anyone's, newest first."""
    if q and not caller.on_team:  # It would give away what the private notes say.
        raise ThreadkeepError("forbidden", "Only the owner and operators may search by words.")
    found = []
    async for each in finding.find(
        runtime.store,
        user=caller.user or user,
        status=status,
        intent=intent,
        fact=fact,
        words=q,
        since=since,
        until=until,
        after=after,
        page=PAGE + 1,
    ):
        found.append(each)
        if len(found) > PAGE:
            break
    shown = [shapes.Conversation.of(runtime, each) for each in found[:PAGE]]
    return shapes.Conversations(conversations=shown, next=position(found[PAGE - 1]) if len(found) > PAGE else None)


@router.get("/{id}")
async def read_conversation(conversation: ConversationForAnyCaller, runtime: TheRuntime) -> shapes.Conversation:
    """Read its status, facts and summary."""
    return shapes.Conversation.of(runtime, conversation)


@router.delete("/{id}", status_code=204)
async def erase_conversation(conversation: ConversationForUser, runtime: TheRuntime) -> None:
    """Erase it."""
    await privacy.erase(runtime, conversation)


@router.post("/{id}/messages", response_model=shapes.Turn, responses=ALSO_A_STREAM)
async def send_message(
    request: Request,
    conversation: ConversationForUser,
    body: shapes.NewMessage,
    caller: UserOrOwner,
    runtime: TheRuntime,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Turn | EventStream:
    """Send a message and get its reply, whole or as events."""
    admit = partial(limits.count_message, runtime)
    accept = partial(
        runtime.queue.receive,
        conversation,
        body.text,
        idempotency_key,
        admit,
        answers=body.answers,
        settle=body.settle,
        page=body.page and runtime.bot.clean(body.page),
        prepare=await runtime.attributes.given(caller.attributes),
    )
    return await _respond(request, runtime, caller, accept)


@router.post("/{id}/messages/{message_id}/retry", response_model=shapes.Turn, responses=ALSO_A_STREAM)
async def retry_message(
    request: Request, conversation: ConversationForUser, message_id: MessageId, caller: UserOrOwner, runtime: TheRuntime
) -> shapes.Turn | EventStream:
    """Finish a message's failed turn, or get the reply that it already has."""
    found = await runtime.store.messages(conversation, message_id - 1, 1)
    if not found or found[0].role != "user":
        raise ThreadkeepError("not_found", "The user wrote no such message.")
    await limits.count_action(runtime, caller)
    if caller.attributes is not None:
        conversation = await operations.set_attributes(runtime, conversation, caller.attributes)
    return await _respond(request, runtime, caller, partial(runtime.queue.receive_again, conversation, found[0]))


@router.post("/{id}/stop")
async def stop_reply(conversation: ConversationForUser, runtime: TheRuntime) -> shapes.Conversation:
    """End the replies that are being written or awaited. A tool that is running finishes, and is reported."""
    return shapes.Conversation.of(runtime, await operations.stop(runtime, conversation))


@router.get("/{id}/messages")
async def list_messages(
    conversation: ConversationForAnyCaller, runtime: TheRuntime, after: Annotated[int, Query(ge=0, le=MAX_ID)] = 0
) -> shapes.Messages:
    """Read the transcript, oldest first, 100 messages a page."""
    messages = await runtime.store.messages(conversation, after, PAGE)
    more = after + PAGE < conversation.last_id
    return shapes.Messages.model_validate({"messages": messages, "next": after + PAGE if more else None})


@router.get("/{id}/events", response_model=None, responses=ALSO_A_STREAM)
async def follow_events(
    request: Request,
    conversation: ConversationForAnyCaller,
    caller: AnyCaller,
    gate: TheGate,
    runtime: TheRuntime,
    last_event_id: Annotated[int, Header(ge=0, le=MAX_ID)] = 0,
) -> EventStream:
    """Follow it as events, from its first message or from `Last-Event-ID`."""
    events = follow_conversation(runtime.conversations, runtime.say, conversation, last_event_id)
    confirm = partial(gate.confirm, request, caller)
    async with opening_stream(runtime, caller.user) as presence:
        return EventStream(runtime, events, presence, request.app.state.stopping, confirm)


@router.post("/{id}/seen")
async def mark_seen(conversation: ConversationForUser, body: shapes.Seen, runtime: TheRuntime) -> shapes.Conversation:
    """Say that the user has seen the messages up to this one, which are then neither unread nor emailed."""
    return shapes.Conversation.of(runtime, await operations.mark_seen(runtime, conversation, body.message_id))


@router.put("/{id}/address")
async def set_address(
    request: Request,
    conversation: ConversationForUser,
    body: shapes.NewAddress,
    caller: UserOrOwner,
    runtime: TheRuntime,
) -> shapes.Conversation:
    """Have operators' replies emailed to this address if the user does not see them."""
    await limits.count_action(runtime, caller)
    page = _page(request, runtime, body)
    return shapes.Conversation.of(runtime, await operations.set_address(runtime, conversation, body.address, page))


@router.delete("/{id}/address")
async def withdraw_address(
    conversation: ConversationForUser, caller: UserOrOwner, runtime: TheRuntime
) -> shapes.Conversation:
    """Stop those emails, and forget the address."""
    await limits.count_action(runtime, caller)
    return shapes.Conversation.of(runtime, await operations.set_address(runtime, conversation, None))


@router.post("/{id}/status")
async def set_status(
    conversation: ConversationForAnyCaller, body: shapes.NewStatus, caller: AnyCaller, runtime: TheRuntime
) -> shapes.Conversation:
    """Set its status: `waiting` or `resolved` for a user, any for the team."""
    await limits.count_action(runtime, caller)
    if caller.on_team:
        operator = await operator_of(runtime, caller, body.operator, body.expect)
        conversation = await holding.set_status(runtime, conversation, body.status, operator, bot_goes_on=True)
    elif body.status == "resolved":
        conversation = await operations.resolve(runtime, conversation)
    elif body.status == "waiting":
        conversation = await operations.ask_for_person(runtime, conversation)
    else:
        raise ThreadkeepError("forbidden", "A user may set only 'waiting' or 'resolved'.")
    return shapes.Conversation.of(runtime, conversation)


@router.delete("/{id}/handoff")
async def leave_queue(conversation: ConversationForUser, runtime: TheRuntime) -> shapes.Conversation:
    """Stop waiting for a person, and go back to the bot."""
    return shapes.Conversation.of(runtime, await operations.withdraw(runtime, conversation))


@router.post("/{id}/feedback")
async def give_feedback(
    conversation: ConversationForUser, body: shapes.Feedback, caller: UserOrOwner, runtime: TheRuntime
) -> shapes.Conversation:
    """Say whether the latest reply helped: yes resolves the conversation, and no offers a person."""
    await limits.count_action(runtime, caller)
    if body.helped:
        return shapes.Conversation.of(runtime, await operations.resolve(runtime, conversation))
    return shapes.Conversation.of(runtime, await operations.not_helped(runtime, conversation))


def _page(request: Request, runtime: Runtime, body: shapes.OnPage) -> str | None:
    settings = runtime.settings
    sites = [*settings.origins, settings.public_url or str(request.base_url)]
    return starting.own_page(body.page, sites) if settings.smtp_url else None


async def _respond(
    request: Request, runtime: Runtime, caller: Caller, accept: Callable[[], Awaitable[Receipt]]
) -> shapes.Turn | EventStream:
    if "text/event-stream" not in request.headers.get("accept", ""):
        turn = await asyncio.shield(runtime.start_turn(answer(runtime, await accept(), Draft(None))))
        conversation = shapes.Conversation.of(runtime, turn.conversation)
        return shapes.Turn.model_validate({"message": turn.message, "reply": turn.reply, "conversation": conversation})
    async with opening_stream(runtime, caller.user) as presence:
        return EventStream(runtime, follow_turn(runtime, await accept()), presence)
