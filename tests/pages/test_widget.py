import pytest
from playwright.async_api import expect

from tests.pages.driving import (
    PHONE,
    ask,
    box,
    button,
    conversation_of,
    opened,
    replies,
    said,
    sign_in,
    token_for,
    write,
)

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_widget_works_on_another_site_without_cookies_and_survives_page_loads(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await ask(page, "Hello there")
    await page.goto(shop.page(server.url, "basket"))
    await expect(said(page)).to_have_text(["Hello there"])
    await ask(page, "Good morning")
    assert await page.context.cookies() == []

    await box(page).press("Escape")
    await expect(page.get_by_role("dialog")).to_be_hidden()
    await expect(page.locator(".launcher")).to_be_focused()


async def test_the_hosts_styles_do_not_reach_the_widget(visit, server, shop):
    heading = (await opened(await visit(shop.page(server.url)))).get_by_role("heading", name="How can I help?")
    await expect(heading).to_have_css("color", "rgb(27, 27, 34)")
    await expect(heading).to_have_css("font-size", "22.5px")


async def test_a_new_token_keeps_the_same_customers_conversation_and_hides_anothers(visit, server, shop):
    page = await opened(await visit(shop.page(server.url, token=await token_for(server, "ana"))))
    await ask(page, "Hello from the first")
    await page.goto(shop.page(server.url, token=await token_for(server, "ana", 7200)))
    await expect(said(page)).to_have_text(["Hello from the first"])

    for token in (await token_for(server, "ben"), ""):
        await page.evaluate("token => document.querySelector('script').dataset.token = token", token)
        await expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
        await button(page, "Conversations").click()
        await expect(page.get_by_text("Hello from the first")).to_have_count(0)
        await button(page, "Back to the chat").click()


async def test_a_refused_token_is_not_passed_off_as_a_visitor(visit, server, shop):
    page = await opened(await visit(shop.page(server.url, token="stale")))
    await write(page, "Hello there")
    await expect(page.locator(".failure")).to_contain_text("Your sign-in has expired")
    await button(page, "Edit").click()
    await expect(box(page)).to_have_value("Hello there")


async def test_a_customer_reaches_an_operator_and_is_handed_back(visit, server, shop, provider):
    customer = await opened(await visit(shop.page(server.url, token=await token_for(server, "noor"))))
    operator = await sign_in(await visit(f"{server.url}/console"))
    standing = customer.locator(".standing")
    await ask(customer, "Where is order ORD-4471?")
    await button(customer, "Talk to a person").click()
    await expect(standing).to_contain_text("Waiting for a person")
    await write(customer, "It is a birthday present")

    entry = operator.get_by_role("link").filter(has_text="noor")
    await expect(entry).to_contain_text("Asked for a person")
    await expect(entry).to_contain_text("min")
    await entry.click()
    await expect(said(operator).last).to_have_text("It is a birthday present")
    await button(operator, "Take over").click()
    await expect(standing).to_contain_text("You are chatting with Dana")

    await button(customer, "Close the chat").click()
    await write(operator, "I will send another today.")
    await customer.get_by_role("button", name="1 unread").click()
    await expect(customer.locator(".from-operator")).to_contain_text("DanaI will send another today.")
    await expect(customer.locator(".unread")).to_be_hidden()

    await button(operator, "Hand back").click()
    await expect(standing.get_by_role("status")).to_have_text("")
    provider.script("You are welcome.")
    await ask(customer, "Hello again")
    await expect(replies(operator).last).to_have_text("You are welcome.")
    await button(operator, "Resolve").click()
    await expect(standing).to_contain_text("Resolved")


async def test_the_widget_leaves_the_pages_layout_alone_and_outlasts_its_changes(visit, server, shop):
    page = await visit("about:blank")
    await page.route("**/launcher.css", lambda route: route.abort(), times=1)
    await page.goto(shop.page(server.url))
    launcher = page.locator(".launcher")
    await expect(launcher).to_have_css("position", "fixed")
    await page.evaluate(
        """() => { const body = document.createElement("body");
        body.innerHTML = "<main>Tall</main><footer>The end</footer>";
        body.style = "display: grid; grid-template-rows: 1fr auto; gap: 50px; height: 3000px; margin: 0; translate: 0";
        document.body.replaceWith(body) }"""
    )
    await expect(launcher).to_be_in_viewport()
    assert await page.locator("footer").evaluate("it => it.getBoundingClientRect().bottom") == 3000
    await page.evaluate("document.querySelector('threadkeep-chat').remove()")
    await ask(await opened(page), "Hello there")


async def test_a_reply_in_another_conversation_is_marked_until_it_is_read_on_any_device(visit, server, shop):
    id = await conversation_of(server, "zoe", "Hello from the first", status="waiting")
    address = shop.page(server.url, token=await token_for(server, "zoe"))
    laptop = await visit(address, own_clock=True)
    await laptop.get_by_role("button", name="2 unread").click()
    await expect(said(laptop)).to_have_text(["Hello from the first"])
    await button(laptop, "Conversations").click()
    await button(laptop, "New conversation").click()
    await expect(said(laptop)).to_have_count(0)
    await ask(laptop, "Good morning")
    async with server.client() as owner:
        await owner.post(f"/v1/conversations/{id}/replies", json={"text": "Here I am."})
    await laptop.clock.fast_forward("05")
    await button(laptop, "Conversations, 1 unread").click()
    await expect(laptop.locator(".entry", has_text="Hello from the first")).to_contain_text("1 new")
    await laptop.keyboard.press("Escape")
    await expect(button(laptop, "Conversations, 1 unread")).to_be_focused()
    await laptop.keyboard.press("Escape")
    await expect(laptop.locator(".unread")).to_have_text("1")

    phone = await visit(address)
    await phone.get_by_role("button", name="1 unread").click()
    await expect(phone.locator(".from-operator")).to_contain_text("Here I am.")
    await expect(laptop.locator(".unread")).to_be_hidden()


async def test_on_a_phone_the_hosts_page_stays_still_behind_the_open_widget(visit, server, shop):
    async def swipe_over(part):
        x, y = await page.locator(part).evaluate("it => [180, it.getBoundingClientRect().top + 20]")
        await devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
        for step in range(1, 6):
            moved = [{"x": x, "y": y + step * (40 if y < 300 else -40)}]
            await devtools.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": moved})
        await devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return await page.evaluate("new Promise(requestAnimationFrame).then(() => scrollY)")

    page = await visit(shop.page(server.url), **PHONE)
    devtools = await page.context.new_cdp_session(page)
    await page.evaluate("document.body.style.height = '5000px'; scrollTo(0, 1000)")
    await ask(await opened(page), "Hello there")
    assert [await swipe_over(part) for part in (".talk .bar", ".scroller", ".small-print", ".small-print")] == [
        1000
    ] * 4
    await button(page, "Close the chat").click()
    assert await swipe_over(".launcher") > 1000


async def reply_to(server, title, text):
    """As an operator, in the latest conversation that began with those words."""
    async with server.client() as owner:
        listed = (await owner.get("/v1/conversations")).json()["conversations"]
        id = next(each["id"] for each in listed if each["title"] == title)
        (await owner.post(f"/v1/conversations/{id}/replies", json={"text": text})).raise_for_status()


async def test_a_guests_other_tab_gets_the_badge_and_loses_it_when_the_reply_is_read(visit, server, shop):
    other = await visit(shop.page(server.url), own_clock=True)
    await other.locator(".launcher").wait_for()
    page = await other.context.new_page()
    await page.goto(shop.page(server.url))
    await ask(await opened(page), "Hello from one of two tabs")
    await button(page, "Close the chat").click()
    await expect(other.locator(".entry")).to_have_count(1)
    await reply_to(server, "Hello from one of two tabs", "Here I am.")
    await other.clock.fast_forward("16")
    await expect(other.locator(".unread")).to_have_text("1")
    await opened(page)
    await expect(other.locator(".unread")).to_be_hidden(timeout=3000)  # Sooner than it asks the server again.


async def test_a_reply_that_was_read_stays_read_before_the_server_has_heard(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await page.route("**/seen", lambda route: route.abort())
    await ask(page, "Hello there")
    await button(page, "Close the chat").click()
    await page.goto(shop.page(server.url, "basket"))
    await expect(replies(page)).to_have_count(1)
    await expect(page.locator(".unread")).to_be_hidden()
    await opened(page)
    await button(page, "Conversations").click()
    await button(page, "New conversation").click()
    await ask(page, "Good morning")
    await expect(page.locator(".entry")).to_have_count(2)
    await expect(page.locator(".news, .has-news")).to_have_count(0)


async def test_the_badge_opens_the_conversation_that_it_counts(visit, server, shop):
    page = await opened(await visit(shop.page(server.url)))
    await ask(page, "Hello from the older one")
    await button(page, "Conversations").click()
    await button(page, "New conversation").click()
    await expect(said(page)).to_have_count(0)
    await ask(page, "Good morning")
    await button(page, "Close the chat").click()
    await reply_to(server, "Hello from the older one", "Here I am.")
    await page.reload()
    await page.get_by_role("button", name="1 unread").click()
    await expect(page.locator(".from-operator")).to_contain_text("Here I am.")
