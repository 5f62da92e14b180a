"""Putting the HTTP app together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from threadkeep.chatbot import Bot
from threadkeep.errors import ThreadkeepError
from threadkeep.server import conversations, owner, public, shapes, users
from threadkeep.server.access import Authenticate, Gate
from threadkeep.server.edge import Edge, respond_with


def create_app(bot: Bot, *, authenticate: Authenticate | None = None) -> FastAPI:
    """The API and the pages, to serve or to mount in another app.

    `authenticate` is that app's own sign-in: given the request, it returns the user's id, or None to fall back on
    tokens. It may be async.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with bot:
            yield

    app = FastAPI(
        title="Threadkeep",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # Both load scripts from another site, which the content policy forbids.
        redoc_url=None,
        responses={"4XX": {"model": shapes.Error}, "5XX": {"model": shapes.Error}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((ThreadkeepError, HTTPException, RequestValidationError), respond_with),
    )
    gate = app.state.gate = Gate(bot, authenticate)
    app.state.stopping = asyncio.Event()
    for routes in (public, users, conversations, owner):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=public.STATIC))

    settings = gate.runtime.settings
    app.add_middleware(Edge, gate=gate)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=[origin.rstrip("/").lower() for origin in settings.origins],
        allow_methods=["GET", "POST", "PUT", "DELETE"],
        allow_headers=["Authorization", "Idempotency-Key", "Last-Event-ID", "Threadkeep-Expected-User"],
        expose_headers=["Retry-After"],
    )
    if settings.trusted_proxies:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(settings.trusted_proxies))
    return app
