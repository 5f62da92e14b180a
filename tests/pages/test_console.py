import pytest
from playwright.async_api import expect

from tests.pages.driving import PHONE, ask, box, button, conversation_of, filter_by, said, sign_in, write
from tests.support.provider import Failure, Reply
from tests.support.server import API_KEY
from threadkeep.chatbot import runtime_of
from threadkeep.server.tokens import Tokens

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_link_signs_in_once_and_shows_the_inspector_beside_the_chat(visit, server, provider):
    provider.script("Order ORD-4471 has shipped, but is delayed at the carrier's depot.")
    runtime = runtime_of(server.bot)
    link = f"{server.url}/console#signin={await Tokens(runtime.store, runtime.settings).sign_in_code()}"
    page = await visit(link)
    await page.get_by_role("link", name="Open the chat").wait_for()
    assert page.url.endswith("/console")
    await page.get_by_role("link", name="Open the chat").click()
    await ask(page, "Where is order ORD-4471?")
    inspector = page.get_by_role("complementary", name="Inspector")
    for text in (
        "order_status",
        "tokens",
        "User · message 1",
        'look_up_order(order_id="ORD-4471")',
        "unknown",
    ):
        await expect(inspector).to_contain_text(text)

    await ask(page, "Thanks")
    await expect(inspector).not_to_contain_text("order_status")
    await button(page, "Inspect").first.click()
    await expect(inspector).to_contain_text("order_status")

    await button(page, "Sign out").click()
    await expect(inspector).to_have_count(0)
    await expect(said(page)).to_have_count(2)
    await expect(page.get_by_role("button", name="Inspect")).to_have_count(0)
    await page.goto(link)
    await expect(page.get_by_role("alert")).to_contain_text("expired or been used")


async def test_a_wrong_key_is_refused_and_the_right_one_is_not_stored(visit, server):
    page = await visit(f"{server.url}/console")
    await page.get_by_label("Owner’s key").fill("wrong")
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_contain_text("That key is wrong")
    await sign_in(page)
    assert API_KEY not in await page.evaluate("JSON.stringify([localStorage, sessionStorage, location])")


async def test_an_operator_is_told_who_has_the_conversation_and_keeps_their_words(visit, server):
    id = await conversation_of(server, "contested", "Hello there", status="human")
    page = await sign_in(await visit(f"{server.url}/console#{id}"), name="")
    await write(page, "On my way")
    await expect(page.get_by_label("Your name")).to_be_focused()
    await page.get_by_label("Your name").fill("Dana")
    await box(page).press("Enter")
    await expect(page.get_by_text("Support has already taken this conversation.")).to_be_visible()
    await expect(box(page)).to_have_value("On my way")


async def test_on_a_phone_a_fact_is_corrected_and_then_finds_the_conversation(visit, server):
    id = await conversation_of(server, "mistyped", "Where is order ORD-7001?")
    page = await sign_in(await visit(f"{server.url}/console#{id}", **PHONE))
    await button(page, "Details").click()
    await button(page, "Correct Order id").click()
    await page.get_by_role("textbox", name="Order id").fill("ORD-7002")
    await button(page, "Save").click()
    await expect(page.locator(".fact")).to_contain_text("ORD-7002was ORD-7001")

    await page.get_by_role("link", name="Search").click()
    await filter_by(page, "Fact", "ord 7002")
    await expect(page.locator(".entry strong")).to_have_text(["mistyped"])
    await page.get_by_label("Status").select_option("resolved")
    await expect(page.get_by_text("No conversation matches.")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375


async def test_search_results_come_a_page_at_a_time(visit, server):
    async with server.client("regular") as client:
        for _ in range(101):
            await client.post("/v1/conversations")
    page = await sign_in(await visit(f"{server.url}/console#search"))
    async with page.expect_response("**/conversations?user=regular"):
        await filter_by(page, "User", "regular")
    await button(page, "Show more").click()
    await expect(page.locator(".entry strong")).to_have_text(["regular"] * 101)
    await expect(button(page, "Show more")).to_be_hidden()


async def test_the_overview_leads_to_a_question_with_no_answer(visit, server, provider):
    provider.script(Reply(calls=[("no_answer", {})]))
    await conversation_of(server, "curious", "Who painted the ceiling of that chapel in Rome?")
    page = await sign_in(await visit(f"{server.url}/console#overview"))
    await expect(page.locator(".figure", has_text="tokens")).to_contain_text("unknown")
    await page.get_by_label("Period").select_option("7")
    await expect(page.locator(".volume li")).to_have_count(7)
    await page.get_by_role("link", name="Who painted the ceiling").click()
    await expect(said(page)).to_contain_text(["Who painted the ceiling"])


async def test_the_review_is_cleared_one_by_one_or_all_at_once(visit, server, provider):
    async with server.client() as owner:  # Other tests leave outages of their own on this server.
        for case in (await owner.get("/v1/review")).json()["cases"]["outage"]:
            named = {key: case[key] for key in ("conversation", "kind", "message_id")}
            (await owner.post("/v1/review", json={"cases": [named]})).raise_for_status()
    async with server.client("unlucky") as client:
        for failure in ("rate_limit", "rate_limit", "bad_key"):
            provider.respond = lambda _, failure=failure: Failure(failure, retry_after=600)
            id = await conversation_of(server, "unlucky")
            await client.post(f"/v1/conversations/{id}/messages", json={"text": "Tell me a story"})
    page = await sign_in(await visit(f"{server.url}/console#review"))
    outages = page.locator(".card", has_text="Outages and failed turns")
    await expect(outages.locator("h3 .tag")).to_have_text("3")
    limited = outages.get_by_role("listitem").filter(has_text="model_rate_limited")
    await expect(limited.locator(".tag")).to_have_text("2×")
    await button(limited, "Dismiss").click()
    await expect(outages.locator("h3 .tag")).to_have_text("1")
    await expect(outages.get_by_role("link", name="model_key_rejected")).to_be_focused()
    await button(outages, "Dismiss all…").click()
    await button(page, "Dismiss them").click()
    await expect(outages).to_contain_text("Nothing to review.")


async def test_the_owner_erases_all_of_a_users_conversations(visit, server):
    id, _ = [await conversation_of(server, "leaving", status="waiting") for _ in range(2)]
    page = await sign_in(await visit(f"{server.url}/console#{id}"))
    await page.get_by_role("heading", name="leaving").wait_for()
    await button(page, "Erase…").click()
    await page.get_by_label("What to erase").select_option("all")
    await button(page, "Erase").click()
    await expect(page.get_by_text("There is no such conversation.")).to_be_visible()
    await expect(page.locator(".entry", has_text="leaving")).to_have_count(0)
    assert await server.chats("leaving") == []


async def test_a_link_to_an_erased_conversation_says_so(visit, server):
    page = await sign_in(await visit(f"{server.url}/console#{'0' * 32}"))
    await expect(page.get_by_text("There is no such conversation.")).to_be_visible()
