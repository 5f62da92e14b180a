"""Drafts, and messages that did not get through, stay with their own conversation."""

import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, box, button, replies, said, write
from tests.support.provider import Failure

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_draft_stays_with_its_conversation_and_outlasts_a_reload(visit, server):
    page = await visit(server.url)
    await ask(page, "Hello there")
    await box(page).fill("Half a thought")
    await button(page, "New conversation").click()
    await expect(box(page)).to_have_value("")
    await page.locator(".entry").click()
    await page.reload()
    await expect(box(page)).to_have_value("Half a thought")


async def test_an_unsent_first_message_is_listed_and_never_sends_itself_or_leaves_an_empty_conversation(visit, server):
    async def lose_the_answer(route):
        created.append((await (await route.fetch()).json())["id"])
        await route.abort()

    page, created = await visit(server.url), []
    await ask(page, "Hello there")
    await button(page, "New conversation").click()
    await page.route("**/v1/conversations", lambda it: lose_the_answer(it) if it.request.post_data else it.fallback())
    await write(page, "Good morning")
    await button(page.locator(".failure"), "Retry").click()
    await expect(box(page)).to_be_focused()
    await page.locator(".failure").wait_for()
    await page.unroute_all(behavior="wait")
    await page.locator(".entry", has_text="Hello there").click()
    await expect(page.locator(".entry", has_text="Good morning")).to_contain_text("Not sent")
    await button(page, "New conversation").click()
    await expect(box(page)).to_have_value("Good morning")
    await expect(said(page)).to_have_count(0)
    await ask(page, "Good morning")
    assert set(created) == {await page.locator(".entry[aria-current]").get_attribute("data-id")}


async def test_a_message_for_an_erased_conversation_comes_back_instead_of_beginning_another(visit, server):
    page = await visit(server.url)
    await ask(page, "Hello there")
    id = await page.locator(".entry").get_attribute("data-id")
    await page.context.set_offline(True)
    await write(page, "Yes, refund it")
    async with server.client() as owner:
        await owner.delete(f"/v1/conversations/{id}")
    await page.context.set_offline(False)
    await expect(box(page)).to_have_value("Yes, refund it")
    await expect(page.get_by_role("alert").filter(has_text="no longer exists")).to_be_visible()
    await expect(said(page)).to_have_count(0)


async def test_a_message_that_failed_on_a_wrong_key_can_be_retried(visit, server, provider):
    provider.respond = lambda _: Failure("bad_key")
    page = await visit(server.url)
    await write(page, "Hello there")
    await expect(page.locator(".failure")).to_contain_text("key")
    provider.reset()
    await button(page, "Retry").click()
    await expect(replies(page)).to_have_count(1)


async def test_two_tabs_keep_each_others_unsent_messages(visit, server):
    first = await visit(server.url)
    await ask(first, "Hello there")
    second = await first.context.new_page()
    await second.goto(server.url)
    await expect(replies(second)).to_have_count(1)
    for page, text in ((second, "One"), (first, "Two")):
        await page.route("**/messages", lambda route: route.abort(), times=1)
        await write(page, text)
        await button(page, "Retry").wait_for()
    await second.close()
    await first.reload()
    await expect(first.locator(".from-user[data-id] .bubble")).to_have_text(["Hello there", "One", "Two"])
