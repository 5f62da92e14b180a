"""Whoever comes next finds an empty chat."""

import httpx2
import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, assert_accessible, box, button, opened, replies, said, token_for, write

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def assert_empty(page):
    await expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
    await expect(page.locator(".entry, .row")).to_have_count(0)
    await expect(box(page)).to_have_value("")


async def kept_in_browser(page):
    return await page.evaluate("JSON.stringify(localStorage)")


async def signed_in(visit, site, user):
    page = await visit("about:blank")
    await site.sign_in(page, user)
    await page.goto(site.url)
    return page


async def test_a_message_that_failed_offline_is_never_sent_as_the_next_user(visit, site):
    page = await signed_in(visit, site, "ines")
    await ask(page, "Hello there")
    await page.context.set_offline(True)
    await write(page, "Refund ORD-5023, my email is priya@example.com")
    await expect(page.locator(".failure")).to_contain_text("Not sent")
    await box(page).fill("A draft about ORD-5023")
    await site.sign_in(page, "jon")
    await page.context.set_offline(False)
    await assert_empty(page)
    assert "ORD-5023" not in await kept_in_browser(page)
    assert await site.chats("jon") == []


async def test_when_the_session_ends_they_are_asked_to_sign_in_and_lose_nothing(visit, site):
    page = await signed_in(visit, site, "kim")
    await ask(page, "Hello there")
    await page.context.clear_cookies()
    await write(page, "Good morning")
    await expect(page.locator(".notice")).to_contain_text("Please sign in again")
    await assert_empty(page)
    assert "eyJ" not in await kept_in_browser(page)  # No guest's token.
    await site.sign_in(page, "kim")
    await page.reload()
    await expect(said(page)).to_have_text(["Hello there", "Good morning"])


async def test_what_was_typed_after_a_session_ended_does_not_pass_to_another_account(visit, site):
    page = await signed_in(visit, site, "lea")
    await box(page).wait_for()
    await page.context.clear_cookies()
    await page.evaluate("dispatchEvent(new Event('focus'))")
    await page.locator(".notice").wait_for()
    await write(page, "Refund ORD-5023")
    await expect(page.locator(".failure")).to_contain_text("sign in")
    await site.sign_in(page, "max")
    await page.reload()
    await assert_empty(page)


async def test_a_reply_to_the_last_user_does_not_reach_an_open_tab(visit, site):
    page = await signed_in(visit, site, "nia")
    await ask(page, "Hello there")
    await page.evaluate(
        """() => new MutationObserver(() => window.leaked ||= document.body.textContent.includes("Elm Road"))
        .observe(document.body, {subtree: true, childList: true})"""
    )
    await site.sign_in(page, "oli")
    await (await site.chats("nia"))[0].reply_as("Dana", "It goes to 4 Elm Road.")
    await assert_empty(page)
    assert not await page.evaluate("window.leaked")


async def test_a_guests_conversation_moves_to_the_account_that_claims_it_even_from_the_queue(visit, site):
    page = await visit(site.url)
    await ask(page, "Where is order ORD-4471?")
    await button(page, "Talk to a person").click()
    await button(page, "Back to the bot").wait_for()
    token = await page.evaluate("JSON.parse(Object.entries(localStorage).find(([key]) => key.endsWith(' token'))[1])")
    await site.sign_in(page, "pia")
    await page.reload()
    await button(page, "Add it to my account").click()
    await expect(page.locator(".standing")).to_contain_text("Waiting for a person")
    await (await site.chats("pia"))[0].reply_as("Dana", "Here I am.")
    await expect(page.locator(".from-operator")).to_contain_text("Here I am.")

    await page.context.clear_cookies()
    await page.reload()
    await assert_empty(page)
    await expect(page.locator(".notice")).to_contain_text("Sign in to see")
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as guest:
        assert (await guest.get(f"{site.url}/v1/conversations")).status_code == 401


async def test_the_widgets_api_opens_identifies_signs_out_and_closes(visit, server, shop):
    page = await visit(shop.page(server.url, token="None"))
    await page.evaluate("Threadkeep.open()")
    await ask(page, "Hello there")
    await page.evaluate("token => Threadkeep.identify(token)", await token_for(server, "quin"))
    await button(page, "Add it to my account").click()
    await expect(said(page)).to_have_text(["Hello there"])
    await box(page).fill("A draft")
    await page.evaluate("Threadkeep.signOut()")
    await assert_empty(page)
    kept = await kept_in_browser(page)
    assert "quin" not in kept and "A draft" not in kept
    await page.evaluate("Threadkeep.close()")
    await expect(page.get_by_role("dialog")).to_be_hidden()


async def test_removing_the_tag_or_ending_the_tokens_ends_the_signed_in_chat(visit, server, shop):
    page = await opened(await visit(shop.page(server.url, token=await token_for(server, "rae"))))
    await ask(page, "Hello there")
    await page.evaluate("window.tag = document.querySelector('script'); tag.remove()")
    await assert_empty(page)
    await page.evaluate("document.head.append(tag)")
    await expect(replies(page)).to_have_count(1)

    async with server.client() as owner:
        [conversation] = (await owner.get("/v1/conversations?user=rae")).json()["conversations"]
        (await owner.delete("/v1/tokens?user_id=rae")).raise_for_status()
        await owner.post(f"/v1/conversations/{conversation['id']}/replies", json={"text": "For Rae only."})
    await expect(page.locator(".notice")).to_contain_text("Please sign in again")
    await assert_empty(page)
    await button(page, "Continue as a guest").click()
    await ask(page, "Good morning")
    await expect(said(page)).to_have_text(["Good morning"])


async def test_signing_out_reaches_other_tabs_and_the_page_that_back_brings(visit, server, shop):
    account_page = shop.page(server.url, token=await token_for(server, "sam"))
    first = await opened(await visit(account_page))
    await ask(first, "Hello there")
    second = await first.context.new_page()
    await second.goto(account_page)
    await expect(replies(second)).to_have_count(1)
    await second.goto(shop.page(server.url, "signed-out"))
    await assert_empty(second)
    await assert_empty(first)
    await second.go_back()
    await expect(second.locator(".notice")).to_contain_text("signed out")
    await assert_empty(second)


async def test_a_page_put_into_the_back_cache_holds_no_chat_until_the_server_has_been_asked(visit, site):
    page = await signed_in(visit, site, "tia")
    await ask(page, "Hello there")
    await page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    assert "Hello there" not in await page.content()
    await site.sign_in(page, "uma")
    await page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    await assert_empty(page)


async def identify(page, token):
    await page.evaluate("token => Threadkeep.identify(token)", token)


async def end_tokens(server, user):
    async with server.client() as owner:
        (await owner.delete("/v1/tokens", params={"user_id": user})).raise_for_status()


async def test_what_a_guest_wrote_stays_out_of_the_next_account_unless_it_is_claimed(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await ask(page, "Hello from the guest")
    await page.route("**/messages", lambda route: route.abort(), times=1)
    await write(page, "Unsent by the guest")
    await button(page, "Retry").wait_for()
    await box(page).fill("A draft by the guest")
    account_page = shop.page(server.url, token=await token_for(server, "val"))
    for _ in ("asked", "asked again, since nobody has answered"):
        await page.goto(account_page)
        await expect(page.locator(".notice")).to_contain_text("Is that chat yours?")
        await assert_empty(page)
    await assert_accessible(page)
    await button(page, "Not mine, forget it").click()
    await expect(box(page)).to_be_focused()
    assert "the guest" not in await kept_in_browser(page)
    await page.reload()
    await assert_empty(page)
    await expect(page.locator(".notice")).to_have_count(0)
    assert await server.chats("val") == []


async def test_a_claim_that_is_cut_off_is_finished_on_the_next_page(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await ask(page, "Hello there")
    await box(page).fill("A draft")
    await page.goto(shop.page(server.url, token=await token_for(server, "wim")))
    await page.route("**/merge", lambda route: route.abort(), times=1)
    await button(page, "Add it to my account").click()
    await expect(page.get_by_role("alert").filter(has_text="cannot be reached")).to_be_visible()
    await page.reload()
    await expect(said(page)).to_have_text(["Hello there"])
    await expect(box(page)).to_have_value("A draft")


async def test_nobody_is_asked_about_a_guest_who_has_left_nothing(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await ask(page, "Hello there")
    await button(page, "Conversations").click()
    await button(page, "Delete Hello there").click()
    await button(page, "Delete").click()
    await expect(page.locator(".entry, .confirm")).to_have_count(0)
    await identify(page, await token_for(server, "xan"))
    await assert_empty(page)
    await expect(page.locator(".notice")).to_have_count(0)


async def test_an_account_whose_session_ends_is_not_shown_the_guest_it_has_not_claimed(visit, site):
    page = await visit(site.url)
    await ask(page, "Hello from the guest")
    await site.sign_in(page, "yul")
    await page.reload()
    await button(page, "Add it to my account").wait_for()
    await page.context.clear_cookies()
    await write(page, "Good morning")
    await expect(page.locator(".notice")).to_contain_text("Please sign in again")
    await assert_empty(page)


@pytest.mark.parametrize("earlier", [[], ["Hello there"]], ids=["new", "begun"])
async def test_all_that_is_typed_after_a_token_has_ended_is_sent_in_order_on_signing_in(visit, server, shop, earlier):
    user = f"zed{len(earlier)}"
    page = await opened(await visit(shop.page(server.url, token=await token_for(server, user))))
    await box(page).wait_for()
    for text in earlier:
        await ask(page, text)
    await page.context.set_offline(True)
    await write(page, "One")
    await end_tokens(server, user)
    await page.context.set_offline(False)
    await expect(page.locator(".notice")).to_contain_text("Please sign in again")
    await write(page, "Two")
    await page.reload()
    await write(page, "Three")
    await box(page).fill("A draft")
    await identify(page, await token_for(server, user))
    await expect(page.locator(".from-user[data-id] .bubble")).to_have_text([*earlier, "One", "Two", "Three"])
    await expect(box(page)).to_have_value("A draft")
    assert len(await server.chats(user)) == 1


async def test_continuing_as_a_guest_lasts_until_someone_signs_in(visit, server, shop):
    page = await opened(await visit(shop.page(server.url, token="stale")))
    await button(page, "Continue as a guest").click()
    await ask(page, "Hello there")
    await page.goto(shop.page(server.url, "basket", token="also-stale"))
    await expect(said(page)).to_have_text(["Hello there"])
    await expect(page.locator(".notice")).to_have_count(0)
    await identify(page, await token_for(server, "abe"))
    await button(page, "Not mine, forget it").click()
    await identify(page, "stale")
    await expect(page.locator(".notice")).to_contain_text("Your sign-in has expired")
