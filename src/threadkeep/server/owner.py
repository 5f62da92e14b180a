"""The owner's routes for their own backend, and for trying out and watching the bot."""

import os
from typing import Annotated

from fastapi import APIRouter, Header, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest, multiprocess

from threadkeep.channels import announcing
from threadkeep.core import telemetry
from threadkeep.engine.preview import preview
from threadkeep.server import shapes
from threadkeep.server.access import ConversationForOwner, Owner, TheRuntime, TheViewer

router = APIRouter()


@router.post("/v1/conversations/{id}/announcements")
async def announce(
    conversation: ConversationForOwner,
    body: shapes.Announcement,
    runtime: TheRuntime,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Message:
    """Have the bot say this now, without taking the conversation over."""
    return shapes.Message.model_validate(await runtime.team.announce(conversation, body.text, idempotency_key))


@router.post("/v1/announcements")
async def announce_to_user(
    _: Owner,
    body: shapes.UserAnnouncement,
    runtime: TheRuntime,
    view: TheViewer,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> shapes.Conversation:
    """Write to a user first, on the channel where they are, and get the conversation that it was said in."""
    return view(await announcing.announce(runtime, body.user_id, body.text, idempotency_key))


@router.post("/v1/changes/{key}/outcome")
async def set_outcome(
    _: Owner, key: str, body: shapes.NewOutcome, runtime: TheRuntime, view: TheViewer
) -> shapes.Conversation | None:
    """Say how a change came out, by the key that its tool was given, and get its conversation if that still exists."""
    conversation = await runtime.settling.settle_by_key(key, happened=body.happened, note=body.note)
    return view(conversation) if conversation else None


@router.post("/v1/conversations/{id}/preview")
async def preview_message(
    conversation: ConversationForOwner, body: shapes.NewMessage, runtime: TheRuntime
) -> shapes.Preview:
    """See what a message would lead to, without storing it or calling a model or a tool."""
    return shapes.Preview.model_validate(await preview(runtime.engine, conversation, body.text))


@router.get("/metrics", response_class=Response)
async def read_metrics(_: Owner) -> Response:
    """Read the Prometheus metrics of all this server's workers."""
    registry = telemetry.registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
