"""The routes of the owner and their operators."""

import os
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest, multiprocess

from threadkeep import telemetry
from threadkeep.desk import operations
from threadkeep.desk.inspection import Inspection, inspect
from threadkeep.desk.overview import Overview, overview
from threadkeep.preview import preview
from threadkeep.server import shapes
from threadkeep.server.access import Owned, Owner, TheRuntime
from threadkeep.server.conversations import MessageId

router = APIRouter()


@router.post("/v1/conversations/{id}/preview")
async def preview_message(conversation: Owned, body: shapes.NewMessage, runtime: TheRuntime) -> shapes.Preview:
    """See what a message would lead to, without storing it or calling a model or a tool."""
    return shapes.Preview.model_validate(await preview(runtime, conversation, body.text))


@router.post("/v1/conversations/{id}/replies")
async def reply_as_operator(conversation: Owned, body: shapes.NewReply, runtime: TheRuntime) -> shapes.Message:
    """Answer as an operator, which takes the conversation over."""
    return shapes.Message.model_validate(await operations.reply_as(runtime, conversation, body.operator, body.text))


@router.put("/v1/conversations/{id}/facts/{name}")
async def set_fact(conversation: Owned, name: str, body: shapes.NewFact, runtime: TheRuntime) -> shapes.Conversation:
    """Set or correct a fact."""
    return shapes.Conversation.of(runtime, await operations.set_fact(runtime, conversation, name, body.value))


@router.delete("/v1/conversations/{id}/facts/{name}")
async def forget_fact(conversation: Owned, name: str, runtime: TheRuntime) -> shapes.Conversation:
    """Forget a fact."""
    return shapes.Conversation.of(runtime, await operations.set_fact(runtime, conversation, name, None))


@router.get("/v1/conversations/{id}/messages/{message_id}/inspection")
async def inspect_reply(conversation: Owned, message_id: MessageId, runtime: TheRuntime) -> Inspection:
    """See what the model was given for a reply, and why."""
    return await inspect(runtime.store, conversation, message_id)


@router.get("/v1/overview")
async def read_overview(_: Owner, runtime: TheRuntime, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Overview:
    """See volume, handoff and resolution rates, cost, and what the bot could not place."""
    return await overview(runtime.store, days)


@router.get("/metrics", response_class=Response)
async def read_metrics(_: Owner) -> Response:
    """Read the Prometheus metrics of all this server's workers."""
    registry = telemetry.registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
