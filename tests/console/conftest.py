from urllib.parse import parse_qsl

import httpx2
import pytest
from argon2 import PasswordHasher

from tests.support.server import API_KEY
from threadkeep import create_app
from threadkeep.server import accounts


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))
    accounts._decoy.cache_clear()


@pytest.fixture
def connect():
    """Another client of the same bot. By default it is the owner, acting for nobody."""
    apps = {}

    def connect(api, token=API_KEY, address="127.0.0.1"):
        app = apps.get(api.bot) or apps.setdefault(api.bot, create_app(api.bot))
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        transport = httpx2.ASGITransport(app, client=(address, 1))
        return httpx2.AsyncClient(transport=transport, base_url="http://bot", headers=headers)

    return connect


@pytest.fixture
def invite(connect):
    """Gives what the invitation's link lets its holder send to /v1/sessions."""

    async def invite(api, name, role="operator", password="correct horse battery"):
        link = (await connect(api).post("/v1/team", json={"name": name, "role": role})).json()["link"]
        carried = dict(parse_qsl(link.removeprefix("http://bot/console#")))
        return {"name": carried["name"], "invitation": carried["invite"], "password": password}

    return invite


@pytest.fixture
def hire(connect, invite):
    async def hire(api, name, role="operator"):
        accepted = await connect(api, None).post("/v1/sessions", json=await invite(api, name, role))
        return connect(api, accepted.json()["token"])

    return hire
