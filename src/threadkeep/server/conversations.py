"""The routes of a user's chat."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request
from pydantic import AwareDatetime

from threadkeep.channels.threads import begin_once
from threadkeep.console import search
from threadkeep.conversations.attributes import checked
from threadkeep.conversations.events import follow_conversation
from threadkeep.conversations.queue import Receipt
from threadkeep.core.conversation import Status
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.server import shapes
from threadkeep.server.access import (
    AnyCaller,
    Caller,
    ConversationForAnyCaller,
    ConversationForUser,
    TheGate,
    TheLimits,
    TheRuntime,
    TheSigner,
    TheUser,
    TheViewer,
    UserOrOwner,
)
from threadkeep.server.limits import Limits
from threadkeep.server.origins import own_page
from threadkeep.server.streams import ALSO_A_STREAM, EventStream, event_frame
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
    limits: TheLimits,
    view: TheViewer,
    body: shapes.NewConversation | None = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Conversation:
    """Start a conversation; the owner may import its history."""
    body = body or shapes.NewConversation()
    if (body.messages or body.attributes) and not caller.owner:
        raise ThreadkeepError("forbidden", "Only the owner may import messages or give attributes.")
    await limits.count_action(caller.limited_user)
    page = _page(request, runtime, body)
    start = partial(
        runtime.starter.begin,
        user,
        body.persona,
        body.messages or (),
        page=page,
        timezone=body.timezone,
        language=body.language,
        attributes=checked(body.attributes) if body.attributes else caller.attributes,
    )
    if idempotency_key is None:
        return view(await start())
    asked = json.dumps(body.model_dump(include={"persona", "messages"}), default=str)
    return view(await begin_once(runtime.conversations, user, idempotency_key, asked, partial(start, hidden=True)))


@router.get("")
async def list_conversations(
    caller: AnyCaller,
    runtime: TheRuntime,
    view: TheViewer,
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
    async for each in search.find(
        runtime.store,
        user=caller.user or user,
        status=status,
        intent=search.intent_named(intent, runtime.bot.intents),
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
    shown = [view(each) for each in found[:PAGE]]
    return shapes.Conversations(conversations=shown, next=position(found[PAGE - 1]) if len(found) > PAGE else None)


@router.get("/{id}")
async def read_conversation(conversation: ConversationForAnyCaller, view: TheViewer) -> shapes.Conversation:
    """Read its status, facts and summary."""
    return view(conversation)


@router.delete("/{id}", status_code=204)
async def erase_conversation(conversation: ConversationForUser, runtime: TheRuntime) -> None:
    """Erase it."""
    await runtime.privacy.erase(conversation)


@router.post("/{id}/messages", response_model=shapes.Turn, responses=ALSO_A_STREAM)
async def send_message(
    request: Request,
    conversation: ConversationForUser,
    body: shapes.NewMessage,
    caller: UserOrOwner,
    runtime: TheRuntime,
    limits: TheLimits,
    view: TheViewer,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Turn | EventStream:
    """Send a message and get its reply, whole or as events."""
    admit = runtime.queue.count_message
    accept = partial(
        runtime.queue.receive,
        conversation,
        body.text,
        idempotency_key,
        admit,
        attachments=body.attachments,
        answers=body.answers,
        settle=body.settle,
        page=body.page and runtime.bot.clean(body.page),
        network=caller.network,
        prepare=await runtime.attributes.given(caller.attributes),
    )
    return await _respond(request, runtime, limits, view, caller, accept)


@router.post("/{id}/messages/{message_id}/retry", response_model=shapes.Turn, responses=ALSO_A_STREAM)
async def retry_message(
    request: Request,
    conversation: ConversationForUser,
    message_id: MessageId,
    caller: UserOrOwner,
    runtime: TheRuntime,
    limits: TheLimits,
    view: TheViewer,
) -> shapes.Turn | EventStream:
    """Finish a message's failed turn, or get the reply that it already has."""
    found = await runtime.store.messages(conversation, message_id - 1, 1)
    if not found or found[0].role != "user":
        raise ThreadkeepError("not_found", "The user wrote no such message.")
    await limits.count_action(caller.limited_user)
    if caller.attributes is not None:
        conversation = await runtime.customer.set_attributes(conversation, caller.attributes)
    return await _respond(
        request, runtime, limits, view, caller, partial(runtime.queue.receive_again, conversation, found[0])
    )


@router.post("/{id}/stop")
async def stop_reply(conversation: ConversationForUser, runtime: TheRuntime, view: TheViewer) -> shapes.Conversation:
    """End the replies that are being written or awaited. A tool that is running finishes, and is reported."""
    return view(await runtime.customer.stop(conversation))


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
    limits: TheLimits,
    view: TheViewer,
    last_event_id: Annotated[int, Header(ge=0, le=MAX_ID)] = 0,
) -> EventStream:
    """Follow it as events, from its first message or from `Last-Event-ID`."""
    events = follow_conversation(runtime.conversations, runtime.say, conversation, last_event_id)
    confirm = partial(gate.confirm, request, caller)
    async with limits.stream(caller.user) as presence:
        return EventStream(events, partial(event_frame, view), presence, request.app.state.stopping, confirm)


@router.post("/{id}/seen")
async def mark_seen(
    conversation: ConversationForUser, body: shapes.Seen, runtime: TheRuntime, view: TheViewer
) -> shapes.Conversation:
    """Say that the user has seen the messages up to this one, which are then neither unread nor emailed."""
    return view(await runtime.customer.mark_seen(conversation, body.message_id))


@router.put("/{id}/address")
async def set_address(
    request: Request,
    conversation: ConversationForUser,
    body: shapes.NewAddress,
    caller: UserOrOwner,
    runtime: TheRuntime,
    limits: TheLimits,
    view: TheViewer,
) -> shapes.Conversation:
    """Have operators' replies emailed to this address if the user does not see them."""
    await limits.count_action(caller.limited_user)
    page = _page(request, runtime, body)
    return view(await runtime.customer.set_address(conversation, body.address, page))


@router.delete("/{id}/address")
async def withdraw_address(
    conversation: ConversationForUser, caller: UserOrOwner, runtime: TheRuntime, limits: TheLimits, view: TheViewer
) -> shapes.Conversation:
    """Stop those emails, and forget the address."""
    await limits.count_action(caller.limited_user)
    return view(await runtime.customer.set_address(conversation, None))


@router.post("/{id}/status")
async def set_status(
    conversation: ConversationForAnyCaller,
    body: shapes.NewStatus,
    caller: AnyCaller,
    signer: TheSigner,
    runtime: TheRuntime,
    limits: TheLimits,
    view: TheViewer,
) -> shapes.Conversation:
    """Set its status: `waiting` or `resolved` for a user, any for the team."""
    await limits.count_action(caller.limited_user)
    if caller.on_team:
        operator = await signer.operator(body.operator, body.expect)
        conversation = await runtime.team.set_status(conversation, body.status, operator)
    elif body.status == "resolved":
        conversation = await runtime.customer.resolve(conversation)
    elif body.status == "waiting":
        conversation = await runtime.customer.ask_for_person(conversation)
    else:
        raise ThreadkeepError("forbidden", "A user may set only 'waiting' or 'resolved'.")
    return view(conversation)


@router.delete("/{id}/handoff")
async def leave_queue(conversation: ConversationForUser, runtime: TheRuntime, view: TheViewer) -> shapes.Conversation:
    """Stop waiting for a person, and go back to the bot."""
    return view(await runtime.customer.leave_queue(conversation))


@router.post("/{id}/feedback")
async def give_feedback(
    conversation: ConversationForUser,
    body: shapes.Feedback,
    caller: UserOrOwner,
    runtime: TheRuntime,
    limits: TheLimits,
    view: TheViewer,
) -> shapes.Conversation:
    """Say whether the latest reply helped: yes resolves the conversation, and no offers a person."""
    await limits.count_action(caller.limited_user)
    if body.helped:
        return view(await runtime.customer.resolve(conversation, helped=True))
    return view(await runtime.customer.not_helped(conversation))


def _page(request: Request, runtime: Runtime, body: shapes.OnPage) -> str | None:
    settings = runtime.settings
    sites = [*settings.origins, settings.public_url or str(request.base_url)]
    return own_page(body.page, sites) if settings.smtp_url else None


async def _respond(
    request: Request,
    runtime: Runtime,
    limits: Limits,
    view: shapes.Viewer,
    caller: Caller,
    accept: Callable[[], Awaitable[Receipt]],
) -> shapes.Turn | EventStream:
    if "text/event-stream" not in request.headers.get("accept", ""):
        turn = await asyncio.shield(runtime.start_answer(await accept()))
        conversation = view(turn.conversation)
        return shapes.Turn.model_validate({"message": turn.message, "reply": turn.reply, "conversation": conversation})
    async with limits.stream(caller.user) as presence:
        return EventStream(runtime.engine.follow(await accept()), partial(event_frame, view), presence)
