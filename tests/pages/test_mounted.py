import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.pages.driving import ask, button, said, sign_in, write
from tests.pages.site import serve_bot
from tests.support.provider import DEFAULT_REPLY

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest_asyncio.fixture(loop_scope="session")
async def mounted(tmp_path, provider, shop):
    """A bot under /help in an app that signs its users in with a cookie, and lets in no guests."""
    (tmp_path / "bot.toml").write_text('name = "Helper"\n[memory]\nstrategy = "window"')
    async with serve_bot(tmp_path, provider, tmp_path, mounted=True, guests=False, origins=(shop.url,)) as site:
        yield site.url


async def test_every_page_works_under_a_prefix_with_the_host_apps_sign_in(mounted, visit, shop):
    page = await visit(mounted)
    await write(page, "Hello there")
    await expect(page.locator(".failure")).to_contain_text("Please sign in to chat.")
    await page.context.add_cookies([{"name": "customer", "value": "ana", "url": mounted}])
    await page.reload()
    await button(page, "Add it to my account").click()
    await expect(page.locator(".from-assistant[data-id]")).to_contain_text(DEFAULT_REPLY)
    await ask(page, "Good morning")

    await page.goto(f"{mounted}/console#search")
    await sign_in(page)
    await page.get_by_role("link").filter(has_text="ana").click()
    await expect(said(page)).to_have_text(["Hello there", "Good morning"])
    await page.get_by_role("link", name="Open the chat").click()
    await expect(page.get_by_role("complementary", name="Inspector")).to_contain_text("Prompt budget")

    await page.goto(shop.page(mounted))
    await expect(button(page, "Chat with Helper")).to_be_visible()
