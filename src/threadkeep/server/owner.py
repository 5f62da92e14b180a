"""The owner's routes for trying out and watching the bot."""

import os

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest, multiprocess

from threadkeep import telemetry
from threadkeep.preview import preview
from threadkeep.server import shapes
from threadkeep.server.access import Owned, Owner, TheRuntime

router = APIRouter()


@router.post("/v1/conversations/{id}/preview")
async def preview_message(conversation: Owned, body: shapes.NewMessage, runtime: TheRuntime) -> shapes.Preview:
    """See what a message would lead to, without storing it or calling a model or a tool."""
    return shapes.Preview.model_validate(await preview(runtime, conversation, body.text))


@router.get("/metrics", response_class=Response)
async def read_metrics(_: Owner) -> Response:
    """Read the Prometheus metrics of all this server's workers."""
    registry = telemetry.registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
