import shutil
import sys
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.pages.shop import Shop
from tests.pages.site import serve_site
from tests.support.mail import MailServer
from tests.support.server import Server

FLAGS = ["--disable-background-networking", "--test-third-party-cookie-phaseout"]
BRISK = "from threadkeep.server import streams; streams.KEEPALIVE_SECONDS = 2; from threadkeep.cli import main; main()"
"""The usual command, with keep-alives so frequent that a proxy's timeout can be waited out in a few seconds."""


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    executable = next(
        filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"))),
        None,
    )
    if not executable:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield browser
        await browser.close()


@pytest.fixture(scope="session")
def shop():
    with Shop() as shop:
        yield shop


@pytest.fixture(scope="session")
def server(tmp_path_factory, running_provider, shop):
    folder, command = tmp_path_factory.mktemp("pages"), (sys.executable, "-c", BRISK, "serve")
    with Server(folder, running_provider, command=command, origins=shop.url, model_timeout=30) as server:
        yield server


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def site(tmp_path_factory, running_provider, shop):
    with MailServer() as mail:
        async with serve_site(tmp_path_factory.mktemp("site"), running_provider, mail, origins=(shop.url,)) as site:
            yield site


@pytest_asyncio.fixture(loop_scope="session")
async def visit(browser, provider):
    """Opens an address in a window with storage of its own. An uncaught error or a breach of the CSP fails the test."""
    faults = []
    async with AsyncExitStack() as windows:

        async def visit(url, **options):
            context = await windows.enter_async_context(await browser.new_context(reduced_motion="reduce", **options))
            page = await context.new_page()
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            await page.goto(url)
            return page

        yield visit
    assert not faults
