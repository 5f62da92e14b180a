import asyncio
import contextlib
import gc
import itertools
import os
import re

import httpx2
import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from tests.support import leading
from tests.support.databases import KINDS, Postgres, Redis
from tests.support.provider import FakeProvider
from tests.support.puppet import Puppet
from tests.support.server import API_KEY, environment
from threadkeep import Bot, Settings, create_app
from threadkeep.models import retry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # With so many libraries loaded, collecting at the usual pace takes a sixth of the run.

PLAIN = """
name = "Plain"
[facts.customer_name]
kind = "name"
[facts.order_id]
description = "order number"
pattern = 'ORD-\\d{4}'
"""


LOOKUP = "@tool(confirm=False)\n"
TOGETHER = ("pages", "models")
"""Each of these folders has a dear start, such as a browser or the SDKs, so one worker takes all of it, and first."""


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in TOGETHER)
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in TOGETHER else f"{folder}-{item.path.stem}"))
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI no test may be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Only converted models, which are few and slow to make, are kept in the developer's cache."""
    models = user_cache_path("threadkeep") / "models"
    models.mkdir(parents=True, exist_ok=True)
    cache = tmp_path_factory.mktemp("cache")
    (cache / "models").symlink_to(models)
    os.environ["THREADKEEP_CACHE_DIR"] = str(cache)


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings or `.env`, or waits out a real back-off."""
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retry, "FIRST_PAUSE", 0.01)


@pytest.fixture(scope="session")
def running_provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.reset()
    return running_provider


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def new_store(request, tmp_path):
    numbers = itertools.count()
    return lambda kind: (
        f"sqlite:///{tmp_path}/{next(numbers)}.db" if kind == "sqlite" else request.getfixturevalue(kind).new_url()
    )


@pytest.fixture(params=KINDS)
def store_url(request, new_store):
    """An empty store of each kind in turn."""
    return new_store(request.param)


@pytest.fixture
def model():
    return Puppet()


def with_lookups_marked(tools):
    """So that tests can be short, a public function that has no decorator is marked as a lookup."""
    marked = re.sub(r"(?m)^(@.*\n(?:[ )].*\n)*)?((?:async )?def [a-z])", lambda it: (it[1] or LOOKUP) + it[2], tools)
    return f"from threadkeep import tool\n{marked}"


@pytest.fixture
def write_bot(tmp_path):
    """Write a bot's folder: `toml` follows a plain bot's, unless it has a name of its own."""
    numbers = itertools.count()

    def write(toml="", tools=None, articles=None):
        folder = tmp_path / f"bot{next(numbers)}"
        folder.mkdir()
        (folder / "bot.toml").write_text(toml if toml.lstrip().startswith("name") else PLAIN + toml)
        if tools:
            (folder / "tools.py").write_text(with_lookups_marked(tools))
        for name, text in (articles or {}).items():
            (folder / "knowledge").mkdir(exist_ok=True)
            (folder / "knowledge" / name).write_text(text)
        return folder

    return write


@pytest.fixture
async def open_bot(model, write_bot):
    """Open a bot on the puppet model. Bots that are given no store share one, like workers."""
    async with contextlib.AsyncExitStack() as stack:

        async def open_(folder=None, *, on_handoff=None, **given):
            options = {"settings": Settings(**given), "model": None if "model" in given else model}
            return await stack.enter_async_context(Bot(folder or write_bot(), on_handoff=on_handoff, **options))

        yield open_


@pytest.fixture
async def chat(open_bot):
    return await (await open_bot()).start("ada")


@pytest.fixture
def customer_of(open_bot, write_bot, model):
    """Start a conversation with a bot whose model leads."""

    async def start(toml="", tools=leading.TOOLS, articles=None, **settings):
        bot = await open_bot(write_bot(leading.LEADS + toml, tools, articles), **settings)
        return leading.Customer(await bot.start("ada"), model)

    return start


@pytest.fixture
async def shop(open_bot):
    return await open_bot("shop")


@pytest.fixture
async def open_api(open_bot):
    """Open a bot behind its HTTP app, and get a client that calls as the owner for the user `ada`."""

    async def open_(folder=None, **given):
        bot = await open_bot(folder, **{"api_key": API_KEY, "rate_limit": "off", **given})
        headers = {"Authorization": f"Bearer {API_KEY}", "Threadkeep-User": "ada"}
        client = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(create_app(bot)), base_url="http://bot", headers=headers
        )
        client.bot = bot
        return client

    return open_


@pytest.fixture
def eventually():
    async def wait(condition, seconds=20):
        async with asyncio.timeout(seconds):
            while not (result := await found if asyncio.iscoroutine(found := condition()) else found):
                await asyncio.sleep(0.05)
        return result

    return wait
