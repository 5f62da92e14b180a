"""A few long days at the console, with two browsers at once."""

import re

import pytest
from argon2 import PasswordHasher
from playwright.async_api import expect

from tests.pages.driving import PHONE, assert_accessible, box, button, conversation_of, filter_by, said, sign_in, write
from tests.support.provider import Reply
from tests.support.server import API_KEY
from threadkeep.server import accounts

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


async def join(visit, link, **options):
    page = await visit(link, **options)
    await page.get_by_label("Password").fill("correct horse battery")
    await button(page, "Join the team").click()
    await page.get_by_role("navigation", name="Console").wait_for()
    return page


async def hired(visit, server, name, **options):
    async with server.client() as owner:
        return await join(visit, (await owner.post("/v1/team", json={"name": name})).json()["link"], **options)


async def customer_writes(server, user, id, text):
    async with server.client(user) as client:
        (await client.post(f"/v1/conversations/{id}/messages", json={"text": text})).raise_for_status()


def tab(page, name):
    return page.get_by_role("navigation", name="Console").get_by_role("link", name=name)


async def test_two_operators_share_a_conversation_without_losing_it_or_a_word(visit, server, provider):
    id = await conversation_of(server, "shared", "Hello there", status="waiting")
    noor, theo = await hired(visit, server, "Noor"), await hired(visit, server, "Theo", **PHONE)
    for page in (noor, theo):
        await page.goto(f"{server.url}/console#{id}")
    await expect(noor.locator(".handoff-note")).to_contain_text("Handoff: Picked out by the team")
    await button(noor, "Take over").dblclick(delay=150)
    await expect(theo.locator(".controls .tag")).to_have_text("With Noor")
    await expect(theo.locator(".deed").last).to_contain_text("Noor took it over")
    for name in ("Hand back", "Resolve"):
        await expect(button(theo, name)).to_be_disabled()

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    # With the stream cut as well, nothing tells the page that the reply arrived.
    await noor.route("**/replies", lose_the_answer, times=1)
    await noor.route("**/events", lambda route: route.abort())
    await noor.evaluate("dispatchEvent(new Event('online'))")
    await write(noor, "One moment, please.")
    await expect(box(noor)).to_have_value("One moment, please.")
    async with noor.expect_response("**/replies"):
        await box(noor).press("Enter")
    await noor.unroute("**/events")
    await button(noor, "Note").click()
    await write(noor, "Ask about the lid")
    await expect(theo.locator(".note")).to_contain_text("Ask about the lid")
    await expect(theo.locator(".from-operator")).to_have_count(1)

    await button(noor, "Reply").click()
    await box(noor).fill("Half a thought")
    await tab(noor, "Queue").click()
    await button(noor, "Noor: menu").click()
    await noor.get_by_label("Play a sound").check()
    await noor.keyboard.press("Escape")
    await noor.evaluate("void (OscillatorNode.prototype.stop = () => (window.chimed = true))")
    await customer_writes(server, "shared", id, "What is your returns policy?")
    mine = noor.locator(".group", has_text="Yours")
    await expect(mine).to_contain_text("Unread")
    await expect(noor).to_have_title(re.compile(r"^\(\d+\) "))
    assert await noor.evaluate("window.chimed")
    await mine.get_by_role("link").click()
    await expect(box(noor)).to_have_value("Half a thought")
    await expect(mine).not_to_contain_text("Unread")

    await button(theo, "Take over…").click()
    await assert_accessible(theo)
    await button(theo, "Take it over").click()
    await expect(noor.locator(".banner")).to_contain_text("Theo took shared over from you.")
    await box(noor).press("Enter")
    await expect(noor.get_by_text("Theo has already taken this conversation.")).to_be_visible()
    await expect(box(noor)).to_have_value("Half a thought")

    inspected = await noor.locator(".inspected").get_attribute("data-id")
    await button(theo, "Hand back").click()
    await expect(button(noor, "Inspect")).to_have_count(2)
    await expect(button(noor, "Show the latest reply")).to_be_visible()
    assert await noor.locator(".inspected").get_attribute("data-id") == inspected
    await expect(button(noor, "Erase…")).to_have_count(0)
    await assert_accessible(noor)

    async with server.client() as owner:
        await owner.delete(f"/v1/conversations/{id}")
        await expect(noor.get_by_text("There is no such conversation.")).to_be_visible()
        await expect(said(noor)).to_have_count(0)
        await owner.delete("/v1/team/Theo")
    await expect(button(theo, "Sign in")).to_be_visible()


async def test_the_owner_invites_someone_who_then_teaches_the_bot_an_answer(visit, server, provider):
    owner = await visit(f"{server.url}/console#team")
    await owner.get_by_label("Owner’s key").fill("wro’ng")
    await button(owner, "Sign in").click()
    await expect(owner.get_by_role("alert")).to_contain_text("it has the character “’”")
    await owner.get_by_label("Owner’s key").fill(f"“{API_KEY}”")
    await button(owner, "Sign in").click()
    await button(owner, "Invite someone").click()
    await owner.get_by_role("dialog").get_by_label("Name").fill("Ines")
    await button(owner, "Invite").click()
    ines = await join(visit, await owner.locator(".invitation code").text_content())

    for text in ("Could I hire a llama for my wedding?", "can I rent llamas for a wedding"):
        provider.script(Reply(calls=[("no_answer", {})]))
        await conversation_of(server, "planner", text)
    await tab(ines, "Review").click()
    await ines.get_by_label("Period").select_option("7")
    group = ines.locator(".cases > li", has_text="llama")
    await group.get_by_text("2×").click()
    await group.get_by_role("link").first.click()
    await expect(ines.locator(".sought")).to_contain_text("llama")
    await button(ines, "Save as a test").click()
    async with ines.expect_download() as download:
        await button(ines, "Download it as a file for your engineer").click()
    await button(ines, "Cancel").click()
    assert "llama" in (await (await download.value).path()).read_text()
    await ines.get_by_role("link", name="Back to the list").click()
    await expect(ines.get_by_label("Period")).to_have_value("7")
    await group.get_by_role("button", name="Write the answer").click()
    await ines.get_by_role("textbox", name="Answer").fill("We have no llamas for hire.")
    await assert_accessible(ines)
    await button(ines, "Save").click()
    await expect(group).to_have_count(0)

    id = await conversation_of(server, "planner", "Do you rent out llamas for weddings?")
    await ines.goto(f"{server.url}/console#{id}")
    await expect(ines.locator(".inspection")).to_contain_text("We have no llamas for hire.")
    await button(ines, "Saved replies").click()
    await button(ines, "Save a new one").click()
    await ines.get_by_label("Title").fill("Greeting")
    await ines.get_by_role("dialog").get_by_label("Reply").fill("Hello, <b>I</b> am here.")
    await button(ines, "Save").click()
    await ines.get_by_role("button", name="Greeting").click()
    await expect(box(ines)).to_have_value("Hello, <b>I</b> am here.")

    await tab(ines, "Answers").click()
    await button(ines, "Withdraw").click()
    await button(ines, "Withdraw it").click()
    await expect(ines.get_by_text("There are none yet.")).to_be_visible()
    await button(ines, "Ines: menu").click()
    await button(ines, "Change password").click()
    await ines.get_by_label("Present password").fill("correct horse battery")
    await ines.get_by_label("New password").fill("another long password")
    async with ines.expect_event("load"):
        await button(ines, "Change").click()
    await button(ines, "Ines: menu").click()
    await button(ines, "Sign out").click()
    await ines.get_by_label("Name").fill("ines")
    await ines.get_by_label("Password").fill("another long password")
    await button(ines, "Sign in").click()
    await expect(button(ines, "Ines: menu")).to_be_visible()


async def test_results_outlast_back_and_keep_up_and_no_old_figures_show(visit, server):
    id = await conversation_of(server, "seeker", "My name is Quenby. Where is order ORD-8642?")
    page = await sign_in(await visit(f"{server.url}/console#search", **PHONE), "Robin")
    await page.get_by_label("Words").fill("quen 864")
    await filter_by(page, "From", "2020-01-01")
    await expect(page.locator(".entry")).to_have_count(1)
    await page.locator(".entry").click()
    await button(page, "Details").click()
    await button(page, "Add a fact").click()
    await page.get_by_role("dialog").get_by_label("Fact").fill("Email")
    await page.get_by_role("dialog").get_by_label("Value").fill("Q@Example.com")
    await button(page, "Add").click()
    await expect(page.locator(".fact").last).to_contain_text("q@example.com")
    await button(page, "Correct Customer name").click()
    await button(page, "Forget").click()
    await expect(page.get_by_role("dialog")).to_contain_text("all of the customer’s other conversations")
    await button(page, "Forget it").click()
    await expect(page.locator(".fact")).to_have_count(2)
    await button(page, "Close the details").click()
    await button(page, "Resolve").click()
    await expect(page.locator(".controls .tag")).to_have_text("Resolved")
    await page.route("**/v1/conversations?*", lambda route: route.abort())
    await page.go_back()
    await expect(page.locator(f".entry[href='#{id}']")).to_contain_text("Resolved")

    doubt = {
        "conversation": id,
        "message_id": 1,
        "user": "seeker",
        "at": "2026-01-01",
        "tool": "refund",
        "arguments": {"order_id": "ORD-8642", "email": "quenby@example.com"},
    }
    listed = {"in_doubt": [doubt], "unanswered": [], "cases": {}, "cut": []}
    await page.route("**/v1/review?*", lambda route: route.fulfill(json=listed))
    await tab(page, "Review").click()
    await button(page, "Settle…").wait_for()
    assert await page.locator(".workplace").evaluate("it => it.scrollWidth") == 375
    await button(page, "Settle…").click()
    await page.get_by_label("Outcome").select_option("no")
    await button(page, "Settle").click()
    await expect(page.get_by_role("dialog")).to_contain_text("A colleague may have settled it.")
    await button(page, "Cancel").click()

    await tab(page, "Overview").click()
    await page.locator(".volume").wait_for()
    await page.route("**/v1/overview?*", lambda route: None)
    await page.get_by_label("Period").select_option("90")
    await expect(page.locator(".cards")).to_have_text("Loading…")
    assert await page.evaluate("document.documentElement.scrollWidth") == 375


async def test_a_tab_never_acts_as_someone_other_than_it_shows(visit, server):
    id = await conversation_of(server, "tabs", "Hello there", status="waiting")
    first = await sign_in(await visit(f"{server.url}/console#{id}"), "Olga")
    async with server.client() as owner:
        link = (await owner.post("/v1/team", json={"name": "Uma"})).json()["link"]
    second = await first.context.new_page()
    await second.goto(link)
    await expect(second.get_by_text("You will take their place")).to_be_visible()
    await second.get_by_label("Password").fill("correct horse battery")
    await button(second, "Join the team").click()
    await expect(button(first, "Uma: menu")).to_be_visible()
    await second.close()

    # A page is not told of its own change to the storage, just as one that was asleep is not told of another's.
    await first.evaluate("for (const key in localStorage) if (key.endsWith(' owner')) localStorage[key] = '\"other\"'")
    await write(first, "Hello from me.")
    await expect(first.locator(".from-operator")).to_contain_text("Uma")


async def test_a_session_that_ends_says_why_and_loses_nothing_that_was_being_written(visit, server):
    id = await conversation_of(server, "late", "Hello there", status="waiting")
    page = await hired(visit, server, "Vera")

    async def sign_in_again():
        await expect(page.locator(".sign-in")).to_contain_text("Your session has ended")
        await page.get_by_label("Name").fill("Vera")
        await page.get_by_label("Password").fill("correct horse battery")
        await button(page, "Sign in").click()

    def refuse(route):
        error = {"code": "unauthorized", "message": "Sign in.", "retryable": False}
        return route.fulfill(status=401, json={"error": error})

    await page.goto(f"{server.url}/console#{id}")
    await button(page, "Note").click()
    await box(page).fill("Half a note")
    await button(page, "Reply").click()
    await page.route("**/replies", refuse, times=1)
    await write(page, "A long reply")
    await sign_in_again()
    await expect(box(page)).to_have_value("A long reply")
    await button(page, "Note").click()
    await expect(box(page)).to_have_value("Half a note")

    await tab(page, "Answers").click()
    await button(page, "Write an answer").click()
    await page.get_by_label("Question").fill("How long do I have to return an item?")
    await page.get_by_role("textbox", name="Answer").fill("You have three days.")
    await page.route("**/overlaps", refuse, times=1)
    await button(page, "Save").click()
    await sign_in_again()
    await expect(page.get_by_role("textbox", name="Answer")).to_have_value("You have three days.")
    await button(page, "Save").click()
    await expect(page.locator(".overlaps")).to_contain_text("30 days")
    await expect(button(page, "Save anyway")).to_be_visible()
    await assert_accessible(page)
