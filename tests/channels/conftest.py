import asyncio
import contextlib

import httpx2
import pytest

from tests.support import cancelling
from tests.support.messengers import FakeTelegram
from tests.support.server import API_KEY
from tests.support.serving import serving
from threadkeep import create_app
from threadkeep.channels import listening
from threadkeep.channels.messenger import Messenger
from threadkeep.channels.telegram import Telegram
from threadkeep.conversations import sweep

TOOLS = '''
from threadkeep import ToolResult, User

@tool(confirm=False)
def who_am_i(user: User) -> str:
    """Say what is known of the user."""
    return f"{user.guest} {user.channel} {' '.join(user.vouched.values())}"

@tool(confirm=False)
def offer(labels: list[str]) -> ToolResult:
    """Offer some choices."""
    return ToolResult("Which one?", options=labels)
'''


@pytest.fixture
def folder(write_bot, model):
    model.respond = cancelling.respond
    return write_bot(cancelling.TOML, cancelling.TOOLS + TOOLS)


@pytest.fixture
def at_once(monkeypatch):
    """Nothing waits for a burst to end, for a rate limit, or long for the next sweep."""
    monkeypatch.setattr(sweep, "SWEEP_SECONDS", 0.03)
    monkeypatch.setattr(listening, "FIRST_PAUSE", 0.05)
    monkeypatch.setattr(Messenger, "settle", 0)
    monkeypatch.setattr(Telegram, "chat_rate", None)


class Customer:
    """Mix it in with a fake service."""

    async def state(self):
        return await anext(self.worker.find())

    async def chat(self):
        state = await self.state()
        return await self.worker.resume(state.user, state.id)

    async def written(self):
        return [each.text for each in await (await self.chat()).messages() if each.role == "user"]

    async def settled(self):
        async with asyncio.timeout(30):
            while [each async for each in self.worker.find() if each.inbox.queue or each.delivery.outbox]:
                await asyncio.sleep(0.03)

    async def send(self, *events):
        assert await self.deliver(*(self.says(each) if isinstance(each, str) else each for each in events)) == 200
        await self.settled()


@pytest.fixture
async def open_phone(at_once, open_bot, folder, eventually):
    """Start a worker for a kind of fake service, or a further worker for one that is running."""
    async with contextlib.AsyncExitStack() as stack:

        async def open_(phone, bot=folder, **given):
            if isinstance(phone, type):
                phone = type(phone.__name__, (phone, Customer), {})()
                phone.url = await stack.enter_async_context(serving(phone.app))
            settings = phone.settings(phone.url) | {"api_key": API_KEY} | given
            phone.worker = await open_bot(bot, **settings)
            stack.push_async_callback(phone.worker.close)
            transport = httpx2.ASGITransport(create_app(phone.worker))
            phone.bot = httpx2.AsyncClient(transport=transport, base_url="http://bot")
            await phone.worker.listen()
            if isinstance(phone, FakeTelegram):
                await eventually(lambda: phone.webhook or "getUpdates" in phone.calls)
            return phone

        yield open_
