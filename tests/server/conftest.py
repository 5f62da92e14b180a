import httpx2
import pytest

from threadkeep import create_app


@pytest.fixture
async def api(open_api):
    return await open_api()


@pytest.fixture
def stranger():
    """A client of the same bot, on an app of its own, with no credentials unless a token is given."""

    def connect(api, token=None, address="127.0.0.1", **headers):
        transport = httpx2.ASGITransport(create_app(api.bot), client=(address, 1))
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.AsyncClient(transport=transport, base_url="http://bot", headers=headers)

    return connect


@pytest.fixture
def visitor(stranger):
    async def arrive(api, **options):
        return stranger(api, (await stranger(api, **options).post("/v1/tokens")).json()["token"], **options)

    return arrive
