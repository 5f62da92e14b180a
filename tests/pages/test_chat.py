import pytest
from playwright.async_api import expect

from tests.pages.driving import PHONE, Held, ask, box, button, replies, said, write
from tests.support.provider import Failure, Reply
from tests.support.shopkeeper import shopkeeper

pytestmark = pytest.mark.asyncio(loop_scope="session")

DOUBLE_CLICK = "it => [1, 2].forEach(detail => it.dispatchEvent(new MouseEvent('click', {detail})))"


async def test_a_suggestion_begins_a_conversation_under_the_chosen_persona(visit, server, provider):
    provider.script("You can return any unused item within 30 days of delivery.")
    page = await visit(server.url)
    await expect(page).to_have_title("Larkspur support")
    await page.get_by_role("radio", name="Expert").check()
    await button(page, "What is your returns policy?").click()
    await expect(replies(page)).to_contain_text(["30 days"])
    await expect(page.get_by_role("list", name="Sources")).to_contain_text("Returns")
    assert "Lead with the precise answer" in provider.requests[0].text


async def test_conversations_are_resumed_after_a_reload_and_can_be_deleted(visit, server):
    page = await visit(server.url)
    await ask(page, "Hello there")
    await button(page, "New conversation").click()
    await expect(said(page)).to_have_count(0)
    await ask(page, "Good morning")
    await page.reload()
    await expect(said(page)).to_have_text(["Good morning"])
    await page.locator(".entry", has_text="Hello there").click()
    await expect(said(page)).to_have_text(["Hello there"])

    await button(page, "Delete Hello there").click()
    await button(page, "Delete").click()
    await expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
    await page.reload()
    await expect(page.locator(".entry")).to_contain_text(["Good morning"])
    await expect(page.locator(".entry")).to_have_count(1)


async def test_on_a_phone_the_list_takes_the_chats_place(visit, server):
    page = await visit(server.url, **PHONE)
    await ask(page, "Hello " + "w" * 200)
    assert await page.evaluate("[...document.querySelectorAll('html, .scroller')].every(e => e.scrollWidth <= 375)")
    await button(page, "Conversations").click()
    await expect(box(page)).to_be_hidden()
    await page.locator(".entry").click()
    await expect(box(page)).to_be_in_viewport()


@pytest.mark.parametrize("composing", [{"isComposing": True}, {"keyCode": 229}], ids=["standard", "safari"])
async def test_enter_while_composing_does_not_send(visit, server, composing):
    page = await visit(server.url)
    await box(page).fill("你好")
    await box(page).dispatch_event("keydown", {"key": "Enter", **composing})
    assert await box(page).input_value() == "你好"
    await box(page).press("Enter")
    await expect(replies(page)).to_have_count(1)
    await expect(said(page)).to_have_text(["你好"])


async def test_a_screen_reader_hears_each_reply_once_and_whole(visit, server, provider):
    provider.script(Reply("Hello. It is **good** to see you. Do come in.", pause=0.05))
    page = await visit(server.url)
    await page.evaluate(
        """() => { window.heard = [];
        new MutationObserver(changes => heard.push(...changes.filter(it => it.target.ariaLive).map(
            it => it.target.textContent.trim()))).observe(document.body, {subtree: true, childList: true}) }"""
    )
    await ask(page, "Hello there")
    assert await page.evaluate("heard") == ["Larkspur support: Hello. It is good to see you. Do come in."]


async def test_a_confirmation_is_answered_with_a_button_and_once_by_a_double_click(visit, server, provider):
    provider.respond = shopkeeper
    page = await visit(server.url)
    await ask(page, "I want a refund for order ORD-5023, my email is priya@example.com")
    await page.get_by_role("group", name="Your answer").get_by_role("button", name="No").evaluate(DOUBLE_CLICK)
    await expect(said(page).last).to_have_text("No")
    await expect(replies(page)).to_have_count(2)
    await expect(said(page)).to_have_count(2)
    await expect(page.get_by_role("group", name="Your answer")).to_be_hidden()


async def test_a_reply_made_without_the_model_is_marked(visit, server, provider):
    provider.respond = lambda _: Failure("rate_limit", retry_after=600)
    page = await visit(server.url)
    await expect(await ask(page, "Where is order ORD-4471?")).to_contain_text("has shipped")
    await expect(page.get_by_text("the AI is unavailable")).to_be_visible()


async def test_feedback_says_what_it_does_and_is_no_answer_to_the_bots_own_question(visit, server, provider):
    provider.script("Hello. Would you still like the table?")
    page = await visit(server.url)
    await ask(page, "Hello there")
    await expect(page.locator(".prompts button:visible")).to_have_text(["Solved, end the chat", "This didn’t help"])
    assert "?" not in await page.locator(".prompts").inner_text()
    await button(page, "Solved, end the chat").click()
    await expect(page.locator(".standing")).to_contain_text("Resolved")
    await ask(page, "Hello again")
    await button(page, "This didn’t help").click()
    await button(page.get_by_role("group", name="Your answer"), "Yes").click()
    await expect(page.locator(".standing")).to_contain_text("Waiting for a person")
    await button(page, "Back to the bot").click()
    await expect(replies(page).last).to_contain_text("You're back with me")
    await expect(button(page, "Talk to a person")).to_be_enabled()


async def test_messages_sent_during_a_reply_are_all_answered(visit, server, provider):
    provider.script(first := Held("One."), "Two.", "Three.")
    page = await visit(server.url)
    for text in ("Hello", "Hello again", "Good morning"):
        await write(page, text)
    await expect(page.locator(".from-user[data-id]")).to_have_count(3)
    first.release()
    await expect(replies(page)).to_have_text(["One.", "Two.", "Three."])
    await expect(said(page)).to_have_text(["Hello", "Hello again", "Good morning"])


async def test_a_message_over_the_limit_stays_in_the_box(visit, server):
    page = await visit(server.url)
    await write(page, "word " * 20_001)
    await expect(page.get_by_role("alert").filter(has_text="at most 100,000 characters")).to_be_visible()
    assert len(await box(page).input_value()) == 100_005


async def test_a_visitor_whose_token_is_refused_gets_a_new_one_and_keeps_their_words(visit, server):
    page = await visit(server.url)
    await ask(page, "Hello there")
    # It goes stale as Enter is pressed. Any sooner, and a request in the background might be the one that is refused.
    spoil = "localStorage[Object.keys(localStorage).find(key => key.endsWith(' token'))] = '\"stale\"'"
    await page.evaluate(f"addEventListener('keydown', () => {spoil}, {{ capture: true, once: true }})")
    await write(page, "Good morning")
    await expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
    await expect(box(page)).to_have_value("Good morning")
    await ask(page, "Good morning")
    await expect(said(page)).to_have_text(["Good morning"])


async def test_the_page_shows_the_models_progress_until_it_has_loaded(visit, server):
    page = await visit("about:blank")
    loading = {"status": "loading", "step": "Downloading some-maker/small_model", "fraction": 0.4}
    await page.route("**/health", lambda route: route.fulfill(status=503, json=loading))
    await page.goto(server.url)
    await expect(page.locator(".loading")).to_have_text("Downloading some-maker/small_model40%")
    await page.unroute("**/health")
    await expect(page.locator(".loading")).to_have_count(0)
