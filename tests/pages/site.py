"""A bot that is served from the tests' own process, which spares starting another."""

import asyncio
import contextlib
import socket

import httpx2
import uvicorn
from fastapi import FastAPI

from tests.support.server import API_KEY
from threadkeep import Bot, Settings, create_app


class Site:
    def __init__(self, url, bot):
        self.url, self.bot, self.mail = url, bot, None

    def client(self, user=None):
        headers = {"Authorization": f"Bearer {API_KEY}"} | ({"Threadkeep-User": user} if user else {})
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=60, verify=False)  # It is plain HTTP.

    async def sign_in(self, page, user):
        await page.context.add_cookies([{"name": "customer", "value": user, "url": self.url}])

    async def chats(self, user):
        return [await self.bot.resume(user, each.id) async for each in self.bot.find(user=user)]


@contextlib.asynccontextmanager
async def serve_bot(folder, provider, bot="shop", *, mounted=False, **given):
    """If `mounted`, it is under /help in a shop's own app, which signs its customers in with a cookie."""
    model = {"model": "compatible:fake", "model_url": provider.url}
    usual = {"store": f"sqlite:///{folder}/site.db", "api_key": API_KEY, "rate_limit": "off"}
    async with Bot(bot, settings=Settings(_env_file=None, **model, **usual, **given)) as bot:
        if mounted:
            app = FastAPI()
            app.mount("/help", create_app(bot, authenticate=lambda request: request.cookies.get("customer")))
        async with _serving(app if mounted else create_app(bot)) as url:
            yield Site(f"{url}/help" if mounted else url, bot)


@contextlib.asynccontextmanager
async def serve_site(folder, provider, mail, **given):
    """A mounted bot that can send email."""
    async with serve_bot(folder, provider, mounted=True, mail_delay=2, **mail.settings, **given) as site:
        site.mail = mail
        yield site


@contextlib.asynccontextmanager
async def _serving(app):
    options = {"log_config": None, "ws": "none", "lifespan": "off", "timeout_graceful_shutdown": 0.1}
    server = uvicorn.Server(uvicorn.Config(app, timeout_keep_alive=600, **options))
    server.capture_signals = contextlib.nullcontext  # Ctrl-C is for pytest.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running
