"""A shop that mounts the bot under /help, signs its customers in with a cookie, and can send email."""

import contextlib

import httpx2
from fastapi import FastAPI

from tests.pages.serving import serving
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
        async with serving(host) as url:
            yield Site(f"{url}/help", bot, mail)
