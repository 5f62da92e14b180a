"""A shop that mounts the bot under /help, signs its customers in with a cookie, and can send email."""

import asyncio
import contextlib
import socket

import httpx2
import uvicorn
from fastapi import FastAPI

from tests.support.server import API_KEY
from threadkeep import Bot, Settings, create_app


class Site:
    def __init__(self, url, bot, mail):
        self.url, self.bot, self.mail = url, bot, mail

    def client(self, user=None):
        headers = {"Authorization": f"Bearer {API_KEY}"} | ({"Threadkeep-User": user} if user else {})
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=60)

    async def sign_in(self, page, user):
        await page.context.add_cookies([{"name": "customer", "value": user, "url": self.url}])

    async def chats(self, user):
        return [await self.bot.resume(user, each.id) async for each in self.bot.find(user=user)]


@contextlib.asynccontextmanager
async def serve_site(folder, provider, mail, bot="shop", **given):
    model = {"model": "compatible:fake", "model_url": provider.url}
    usual = {"store": f"sqlite:///{folder}/site.db", "api_key": API_KEY, "rate_limit": "off", "mail_delay": 2}
    async with Bot(bot, settings=Settings(_env_file=None, **model, **usual, **mail.settings, **given)) as bot:
        host = FastAPI()
        host.mount("/help", create_app(bot, authenticate=lambda request: request.cookies.get("customer")))
        server = uvicorn.Server(uvicorn.Config(host, log_config=None, ws="none", timeout_graceful_shutdown=2))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            yield Site(f"http://127.0.0.1:{listener.getsockname()[1]}/help", bot, mail)
            server.should_exit = True
            await serving
