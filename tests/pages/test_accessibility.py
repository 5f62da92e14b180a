import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, assert_accessible, button, conversation_of, filter_by, sign_in, write
from tests.support.provider import Failure

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_chat_and_its_inspector_have_no_serious_violation(visit, server, provider):
    page = await sign_in(await visit(f"{server.url}/console"))
    await page.goto(server.url)
    await button(page, "Talk to a person").wait_for()
    await assert_accessible(page)
    await ask(page, "Where is order ORD-4471?")
    provider.respond = lambda _: Failure("rate_limit", retry_after=600)
    await ask(page, "Where is order ORD-3108?")
    await write(page, "Hello there")
    await button(page, "Retry").wait_for()
    await button(page, "Talk to a person").click()
    await button(page, "Back to the bot").wait_for()
    await assert_accessible(page)


async def test_the_console_has_no_serious_violation(visit, server):
    id = await conversation_of(server, "queued", "Where is order ORD-4471?", status="waiting")
    page = await visit(f"{server.url}/console#{id}")
    await button(page, "Sign in").wait_for()
    await assert_accessible(page)
    await sign_in(page)
    await write(page, "Hello, I am here.")
    await page.locator(".from-operator").wait_for()
    await button(page, "Correct Order id").click()
    await assert_accessible(page)
    await page.get_by_role("link", name="Search").click()
    await filter_by(page, "User", "queued")
    await expect(page.locator(".entry")).to_have_count(1)
    await assert_accessible(page)
    await page.get_by_role("link", name="Overview").click()
    await page.locator(".volume").wait_for()
    await assert_accessible(page)


@pytest.mark.parametrize("color", ["#ffe600", "#777777", "#000000"])
async def test_the_widget_has_no_serious_violation_in_any_colour(visit, server, shop, color):
    async def recolor(route):
        response = await route.fetch()
        await route.fulfill(response=response, json=await response.json() | {"color": color})

    page = await visit("about:blank")
    await page.route("**/v1/bot", recolor)
    await page.goto(shop.page(server.url))
    await page.locator(".launcher").click()
    await ask(page, "Hello there")
    await assert_accessible(page)
