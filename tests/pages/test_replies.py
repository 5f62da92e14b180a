"""A reply says what it is: whole or cut short, drawn from an article or not, and an answer to which question."""

import pytest
from playwright.async_api import expect

from tests.pages.driving import Held, ask, box, button, replies, write
from tests.support.provider import Failure, Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")


def refund(order, email):
    return Reply(calls=[("refund_order", {"order_id": order, "email": email})])


async def test_stop_keeps_what_was_written_and_hangs_up_on_the_model(visit, talker, provider, eventually):
    provider.script(Reply("Once upon a time. " * 300, pause=0.05))
    page = await visit(talker.url)
    await write(page, "Tell me a story")
    await page.locator(".draft").wait_for()
    await button(page, "Stop").click()
    await expect(replies(page)).to_contain_text(["(Stopped.)"])
    await expect(replies(page)).to_contain_text(["Once upon a time."])
    await expect(box(page)).to_be_focused()
    await eventually(lambda: provider.requests[0].abandoned)


async def test_a_reply_that_hit_the_cap_says_so_and_an_unused_article_is_no_source(visit, server, provider):
    provider.script(Reply("Hello to you. And the last thing is", ending="length"), "Sorry, could you say more?")
    page = await visit(server.url)
    reply = await ask(page, "Hello there")
    await expect(reply).to_contain_text("And the last thing is")
    await expect(reply).to_contain_text("go on")
    await ask(page, "What is your returns policy?")
    assert "30 days" in provider.requests[-1].text
    await expect(page.locator(".sources")).to_have_count(0)


@pytest.mark.parametrize("typed", [False, True])
async def test_a_yes_that_was_held_up_does_not_confirm_a_later_question(visit, server, provider, typed):
    provider.script(refund("ORD-5023", "priya@example.com"))
    page = await visit(server.url)
    await ask(page, "I want a refund for order ORD-5023, my email is priya@example.com")
    yes = button(page.get_by_role("group", name="Your answer"), "Yes")
    await yes.wait_for()
    await page.route("**/messages", lambda route: route.abort(), times=1)
    await (write(page, "yes") if typed else yes.click())
    await button(page, "Retry").wait_for()

    path = f"/v1/conversations/{await page.locator('.entry').get_attribute('data-id')}"
    provider.respond = lambda it: refund("ORD-4471", "priya@example.com") if it.body.get("tools") else "neither"
    async with server.client() as elsewhere:
        await elsewhere.post(f"{path}/messages", json={"text": "Refund ORD-4471 instead"})
        await expect(replies(page).last).to_contain_text("ORD-4471")
        await button(page, "Retry").click()
        await expect(replies(page).last).to_contain_text("no longer open")
        assert (await elsewhere.get(path)).json()["changes"] == []


async def test_an_outage_is_told_as_one_and_the_request_can_be_tried_again(visit, server, provider):
    provider.script(Failure("rate_limit", retry_after=600), refund("ORD-5023", "priya@example.com"))
    page = await visit(server.url)
    await write(page, "I want a refund for order ORD-5023, my email is priya@example.com")
    await button(page.locator(".failure"), "Retry").click()
    await expect(replies(page)).to_contain_text(["$64.00"])


async def test_focus_and_selection_stay_while_a_reply_streams_and_when_it_ends(visit, talker, provider):
    provider.script(Reply("Hello there.\n\n```\n" + "Some more. \n" * 60 + "```\n\nThe end.", chunks=60, pause=0.03))
    page = await visit(talker.url)
    await write(page, "Tell me a story")
    await button(page.locator(".draft"), "Copy").focus()
    await page.locator(".draft p").first.evaluate("it => getSelection().selectAllChildren(it)")
    await expect(replies(page)).to_contain_text(["The end."])
    await expect(button(page, "Copy")).to_be_focused()
    assert await page.evaluate("getSelection().toString().trim()") == "Hello there."
    assert await page.locator("pre").text_content() == "\n".join(["Some more. "] * 60)


async def test_focus_goes_to_the_box_when_stop_goes_away(visit, server, provider):
    provider.script(held := Held("Hello."))
    page = await visit(server.url)
    await write(page, "Hello there")
    await button(page, "Stop").focus()
    held.release()
    await expect(box(page)).to_be_focused()


@pytest.mark.parametrize("opening", ["```python", "````", "~~~", "1. First:\n\n   ```", "```\nclosed\n```\n\n```"])
async def test_the_note_on_a_reply_that_was_cut_off_stands_outside_its_code(visit, server, provider, opening):
    provider.script(Reply(f"Hello.\n\n{opening}\n   total = sum(", ending="length"))
    reply = await ask(await visit(server.url), "Hello there")
    await expect(reply.locator("pre").last).to_have_text("total = sum(")
    await expect(reply.locator("> p").last).to_contain_text("go on")
