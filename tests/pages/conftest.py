import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.pages.driving import installed_browser
from tests.pages.shop import Shop
from tests.pages.site import serve_bot, serve_site
from tests.pages.windows import Windows
from tests.support.mail import MailServer

FLAGS = ["--disable-background-networking", "--test-third-party-cookie-phaseout", "--disable-site-isolation-trials"]


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def windows():
    if not (executable := installed_browser()):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield Windows(browser)
        await browser.close()


@pytest.fixture(scope="session")
def shop():
    with Shop() as shop:
        yield shop


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def server(tmp_path_factory, running_provider, shop):
    async with serve_bot(tmp_path_factory.mktemp("server"), running_provider, origins=(shop.url,)) as server:
        yield server


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def talker(tmp_path_factory, running_provider):
    """A bot that speaks for no business, so that its sentences stream without waiting for the claims check."""
    folder = tmp_path_factory.mktemp("talker")
    (folder / "bot.toml").write_text('name = "Talker"\n[memory]\nstrategy = "window"')
    async with serve_bot(folder, running_provider, folder) as talker:
        yield talker


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def site(tmp_path_factory, running_provider, shop):
    with MailServer() as mail:
        async with serve_site(tmp_path_factory.mktemp("site"), running_provider, mail, origins=(shop.url,)) as site:
            yield site


@pytest_asyncio.fixture(loop_scope="session")
async def visit(windows, provider):
    """Opens an address in a window with storage of its own. An uncaught error or a breach of the CSP fails the test."""
    taken = []

    async def visit(url, **options):
        taken.append(window := await windows.take(**options))
        await window.page.goto(url)
        return window.page

    yield visit
    faults = [fault for window in taken for fault in window.faults]
    for window in taken:
        await windows.give_back(window)
    assert not faults
