"""What a site and its tools add to a chat: attributes, the visitor's page, and options to pick from."""

import pytest
from playwright.async_api import expect

from tests.pages.driving import PHONE, ask, button, opened, replies, said, sign_in, token_for
from tests.pages.site import serve_bot
from tests.support.provider import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

TOOLS = """
from threadkeep import ToolResult, tool

def tables() -> ToolResult:
    options = {"<b>Window</b>": {"table": 1}, "Garden " * 12: {"table": 2}}
    return ToolResult("Two are free.", options=options, then="take")

@tool(confirm="Take table {table}?")
def take(table: int) -> None: ...
"""


async def test_options_are_buttons_and_the_team_sees_the_attributes_and_the_page(visit, provider, shop, write_bot):
    folder = write_bot('name = "Larkspur support"\n[memory]\nstrategy = "window"', TOOLS)
    async with serve_bot(folder, provider, folder, origins=(shop.url,)) as site:
        token = await token_for(site, "ada", plan="Gold", _secret="hidden-77")
        page = await opened(await visit(shop.page(site.url, "menu", token), **PHONE))
        provider.script(Reply(calls=[("tables", {})]), "Two are free.")
        await ask(page, "What is free?")
        await page.evaluate("history.pushState(null, '', '/terrace?code=7')")
        options = page.locator(".rows").get_by_role("button")
        await expect(options).to_have_text(["<b>Window</b>", "Garden " * 12])
        assert await page.locator(".scroller").evaluate("it => it.scrollWidth <= 375")
        await options.first.click()
        await expect(replies(page).last).to_contain_text("Take table 1?")
        await expect(said(page).last).to_have_text("<b>Window</b>")
        await expect(options).to_have_count(0)
        [chat] = await site.chats("ada")
        pages = [message.page for message in await chat.messages() if message.role == "user"]
        assert pages == [f"{shop.url}/menu", f"{shop.url}/terrace"]

        console = await sign_in(await visit(f"{site.url}/console#{chat.id}/1"))
        await expect(console.locator(".offered")).to_contain_text("<b>Window</b>")
        await expect(console.locator(".fact")).to_have_text("PlanGoldfrom their sign-in")
        await expect(button(console, "Correct Plan")).to_have_count(0)
        for text in ("PlanGoldFrom their sign-in.", f"{shop.url}/menu"):
            await expect(console.locator(".inspection")).to_contain_text(text)
        assert "hidden-77" not in await console.content()
