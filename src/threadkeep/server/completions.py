"""The routes that let a client of OpenAI's Chat Completions talk to the bot."""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.sse import format_sse_event

from threadkeep.channels.completions.exchange import Exchange
from threadkeep.channels.completions.shapes import ENDS_WRONGLY, Answer, Completion, CompletionRequest, Json, error_body
from threadkeep.channels.completions.tasks import answer_task, is_task
from threadkeep.conversations.events import Event
from threadkeep.conversations.presence import Presence
from threadkeep.conversations.transcript import checked_name
from threadkeep.core.errors import ThreadkeepError
from threadkeep.runtime import Runtime
from threadkeep.server.access import TheLimits, TheRuntime, UserOrOwner
from threadkeep.server.streams import ALSO_A_STREAM, EventStream

_STARTED = int(time.time())
_PLACEHOLDER = re.compile(r"\{\{\w+\}\}")

router = APIRouter(prefix="/v1")


@router.get("/models")
async def list_models(_: UserOrOwner, runtime: TheRuntime) -> Json:
    """List the bot, as the one model."""
    model = {"id": _model(runtime), "object": "model", "created": _STARTED, "owned_by": "threadkeep"}
    return {"object": "list", "data": [model | {"name": runtime.bot.name}]}


@router.post("/chat/completions", response_model=None, responses=ALSO_A_STREAM)
async def complete_chat(
    request: Request,
    body: CompletionRequest,
    caller: UserOrOwner,
    runtime: TheRuntime,
    limits: TheLimits,
    threadkeep_conversation: Annotated[str | None, Header(description="The caller's own id for the chat.")] = None,
    threadkeep_task: Annotated[str | None, Header(description="Marks a request for a title or the like.")] = None,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> JSONResponse | EventStream:
    """Send a message and get its reply, in OpenAI's shapes."""
    headers = request.headers
    user = _name("user id", caller.user or headers.get("x-openwebui-user-id") or body.named_user)
    chat = _name("id of the chat", threadkeep_conversation or headers.get("x-openwebui-chat-id"))
    async with limits.stream(user if body.stream else None) as presence:
        if is_task(body, _name("task", threadkeep_task)):
            answering = runtime.engine.start(answer_task(runtime, body, user, chat))
        else:
            exchange = Exchange(
                runtime,
                body.said,
                body.excerpts,
                user,
                chat,
                idempotency_key,
                is_retry=headers.get("x-stainless-retry-count", "0") != "0",  # OpenAI's SDKs count their tries.
                may_import=caller.owner,
                attributes=caller.attributes,
                network=caller.network,
                admit=runtime.queue.count_message,
                admit_conversation=partial(limits.count_action, caller.limited_user),
            )
            if not await exchange.ends_rightly():
                raise RequestValidationError(
                    [{"type": "value_error", "loc": ("body", "messages"), "msg": ENDS_WRONGLY}]
                )
            answering = await exchange.start()
    if not body.stream:
        return JSONResponse(Completion(_model(runtime)).whole(await asyncio.shield(answering)))
    with_usage = bool(body.stream_options and body.stream_options.include_usage)
    return _Chunks(_model(runtime), answering, presence, with_usage=with_usage)


class _Chunks(EventStream):
    """A chunk cannot be taken back, and until a reply is stored any of it may be. So it is sent in one piece."""

    def __init__(
        self, model: str, answering: asyncio.Task[Answer], presence: Presence | None, *, with_usage: bool
    ) -> None:
        async def events() -> AsyncGenerator[Event]:
            yield Event("status")
            await asyncio.shield(answering)
            yield Event("message")

        super().__init__(events(), self._chunks, presence)
        self._completion = Completion(model)
        self._answering = answering
        self._with_usage = with_usage

    def _chunks(self, event: Event) -> bytes:
        if event.kind == "status":
            return format_sse_event(data_str=json.dumps(self._completion.first_chunk()))
        if event.error:
            chunks = [error_body(event.error)]
        else:
            chunks = self._completion.last_chunks(self._answering.result(), with_usage=self._with_usage)
        return b"".join(format_sse_event(data_str=data) for data in (*map(json.dumps, chunks), "[DONE]"))


def _model(runtime: Runtime) -> str:
    return runtime.config.path.resolve().name


def _name(what: str, given: str | None) -> str | None:
    """A placeholder that the client has not filled in would put all its users in one conversation."""
    if given and (placeholder := _PLACEHOLDER.search(given)):
        raise ThreadkeepError("invalid_request", f"The client did not fill in {placeholder[0][:100]} as the {what}.")
    return checked_name(what, given) if given else None
