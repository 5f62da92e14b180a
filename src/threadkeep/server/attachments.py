"""The routes that take and give a conversation's files."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from threadkeep.server import shapes
from threadkeep.server.access import AnyCaller, ConversationForAnyCaller, TheRuntime
from threadkeep.stores.reading import with_data

_FILE: dict[str, Any] = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}

router = APIRouter(prefix="/v1/conversations/{id}/attachments")


@router.post("", openapi_extra={"requestBody": _FILE})
async def upload_attachment(
    request: Request,
    conversation: ConversationForAnyCaller,
    caller: AnyCaller,
    runtime: TheRuntime,
    name: Annotated[str, Query(description="The file's name.")] = "",
) -> shapes.Attachment:
    """Store the body as a file, for a message or an operator's reply to name in its `attachments`."""
    data = await request.body()
    stored = await runtime.uploads.add(conversation, data, name, limited=not caller.on_team, network=caller.network)
    return shapes.Attachment.model_validate(stored)


@router.get("/{attachment_id}", response_class=Response, responses={200: _FILE})
async def read_attachment(conversation: ConversationForAnyCaller, attachment_id: str, runtime: TheRuntime) -> Response:
    """Get a file. A browser saves it, and never runs it."""
    file = await with_data(runtime.store, conversation, attachment_id)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(file.data, headers=headers, media_type=file.media_type)
