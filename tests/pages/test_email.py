import re
import time

import pytest
from playwright.async_api import expect

from tests.pages.driving import assert_accessible, button, opened, said, sign_in, token_for, write

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def waiting(visit, site, shop, user):
    page = await opened(await visit(shop.page(site.url, "basket", token=await token_for(site, user))))
    await button(page, "Talk to a person").click()
    await button(page, "Back to the bot").wait_for()
    return page, (await site.chats(user))[0]


async def give_address(page, address, through="Email me replies that I miss"):
    await button(page, through).click()
    await page.get_by_label("Your email address").fill(address)
    await button(page, "Save").click()
    await expect(page.locator(".address")).to_contain_text(address)


async def test_an_address_is_chosen_shown_changed_and_withdrawn(visit, site, shop, eventually):
    page, chat = await waiting(visit, site, shop, "vic")
    await write(page, "Please remove old.partner@example.org from my account")
    await expect(page.locator(".from-user[data-id]")).to_have_count(1)
    await eventually(lambda: answered(chat))
    assert (await chat.state()).customer.address is None
    await give_address(page, "vic@home.test")
    await give_address(page, "vic@work.test", "Change")
    assert (await chat.state()).customer.address == "vic@work.test"
    await button(page, "Stop emails").click()
    await button(page, "Email me replies that I miss").wait_for()
    assert (await chat.state()).customer.address is None


async def answered(chat):
    return not (await chat.state()).inbox.queue


async def test_only_what_was_not_seen_is_emailed_and_the_link_leads_back(visit, site, shop, eventually):
    page, chat = await waiting(visit, site, shop, "wen")
    await give_address(page, "wen@home.test")
    async with page.expect_response(
        lambda it: it.url.endswith("/seen") and it.request.post_data_json["message_id"] > 1
    ):
        await chat.reply_as("Dana", "You saw this one.")
    await button(page, "Close the chat").click()
    await chat.reply_as("Dana", "It ships today.")
    text = await eventually(lambda: next((it for it in mails(site, "wen@home.test") if "It ships today." in it), None))
    assert "You saw this one." not in text

    link = re.search(r"http\S+", text)[0]
    assert link.startswith(f"{shop.url}/basket")
    page = await visit(link)
    await expect(page.locator(".from-operator").last).to_contain_text("It ships today.")
    await write(page, "Thank you")
    await eventually(lambda: any(chat.id in it and "written again" in it for it in mails(site, "desk@shop.test")))

    stranger = await visit(f"{site.url}/#threadkeep={chat.id}")
    await expect(stranger.locator(".notice")).to_contain_text("To open that conversation")
    await expect(said(stranger)).to_have_count(0)


def mails(site, address):
    return [each.get_content() for each in site.mail.to(address)]


async def test_a_refused_address_is_shown_to_the_customer_and_the_operator(visit, site, shop):
    page, chat = await waiting(visit, site, shop, "xia")
    await give_address(page, "nobody@home.test")
    await button(page, "Close the chat").click()
    await chat.reply_as("Dana", "It ships today.")
    console = await sign_in(await visit(f"{site.url}/console#{chat.id}"))
    await expect(console.get_by_role("alert").filter(has_text="refused the address")).to_be_visible()
    await expect(console.locator(".entry", has_text="xia")).to_contain_text("Not delivered")
    await opened(page)
    await expect(page.locator(".address")).to_contain_text("We could not deliver to nobody@home.test")
    await assert_accessible(page)


async def test_the_second_half_of_a_double_click_on_save_does_not_stop_the_emails(visit, site, shop):
    async def click(seconds):
        """Each is counted as a first click, as a touch screen may count it."""
        for kind in ("mousePressed", "mouseReleased"):
            press = {"type": kind, "button": "left", "clickCount": 1, "timestamp": began + seconds}
            await devtools.send("Input.dispatchMouseEvent", press | {"x": save["x"] + 9, "y": save["y"] + 9})

    page, _ = await waiting(visit, site, shop, "yas")
    devtools = await page.context.new_cdp_session(page)
    withdrawals = []
    page.on("request", lambda request: request.method == "DELETE" and withdrawals.append(request))
    await button(page, "Email me replies that I miss").click()
    await page.get_by_label("Your email address").fill("yas@home.test")
    save, began = await button(page, "Save").bounding_box(), time.time()
    await click(0)
    await button(page, "Stop emails").evaluate("it => it.style = 'position: fixed; inset: 0'")  # Wherever it may fall.
    await click(0.2)
    await page.evaluate("new Promise(requestAnimationFrame)")
    assert not withdrawals
    await click(1)
    await button(page, "Email me replies that I miss").wait_for()
    assert len(withdrawals) == 1
