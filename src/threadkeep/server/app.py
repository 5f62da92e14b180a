"""Putting the HTTP app together."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from threadkeep.chatbot import Bot, runtime_of
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.evals.trials import Trials
from threadkeep.server import (
    attachments,
    completions,
    console,
    conversations,
    guidance,
    owner,
    public,
    review,
    shapes,
    team,
    trials,
    users,
    webhooks,
)
from threadkeep.server.access import Authenticate, Gate
from threadkeep.server.edge import Edge, PrivateSpans, respond_with
from threadkeep.server.origins import origin_of
from threadkeep.server.pages import page_routes


def create_app(bot: Bot, *, authenticate: Authenticate | None = None) -> FastAPI:
    """The API and the pages, to serve or to mount in another app.

    `authenticate` is that app's own sign-in: given the request, it returns the user's id, a `User` with attributes, or
    None to fall back on tokens. It may be async.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with bot:
            await bot.listen()
            yield

    app = FastAPI(
        title="Threadkeep",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # Both load scripts from another site, which the content policy forbids.
        redoc_url=None,
        telemetry={"logs": False},  # They would hold exceptions' messages, which can quote a conversation.
        responses={"4XX": {"model": shapes.Error}, "5XX": {"model": shapes.Error}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((ThreadkeepError, HTTPException, RequestValidationError), respond_with),
    )
    runtime = runtime_of(bot)
    settings = runtime.settings
    gate = app.state.gate = Gate(bot, runtime.store, settings, authenticate)
    app.state.trials = Trials(runtime)
    app.state.stopping = asyncio.Event()
    for routes in (
        public,
        users,
        conversations,
        attachments,
        completions,
        team,
        console,
        review,
        guidance,
        trials,
        owner,
    ):
        app.include_router(routes.router)
    app.include_router(webhooks.router_for(bot))
    app.router.routes += page_routes(settings.origins)

    app.add_middleware(Edge, gate=gate, channels=runtime.channels)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=_usable_origins(settings.origins),
        allow_methods=["GET", "POST", "PUT", "DELETE"],
        allow_headers=["*"],  # OpenAI's SDKs add headers of their own.
        expose_headers=["Retry-After", "X-Should-Retry"],
    )
    if settings.trusted_proxies:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(settings.trusted_proxies))
        _warn_of_unusable(settings.trusted_proxies)
    app.add_middleware(PrivateSpans)
    return app


def _warn_of_unusable(proxies: tuple[str, ...]) -> None:
    for proxy in proxies if proxies != ("*",) else ():
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            telemetry.log.warning(
                "THREADKEEP_TRUSTED_PROXIES: %r matches no proxy, so all the visitors behind it count as one. "
                "Write an address such as 127.0.0.1, or a network such as 10.0.0.0/8.",
                proxy,
            )


def _usable_origins(sites: tuple[str, ...]) -> list[str]:
    for site in (site for site in sites if not origin_of(site)):
        telemetry.log.warning(
            "THREADKEEP_ORIGINS: %r matches no site. Write each one in full, such as https://www.shop.example.", site
        )
    return list(filter(None, map(origin_of, sites)))
