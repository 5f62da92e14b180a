"""Attaching photos and files in the chat, the widget and the console."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.pages.driving import (
    PHONE,
    assert_accessible,
    box,
    button,
    conversation_of,
    opened,
    replies,
    said,
    sign_in,
    write,
)
from tests.support.files import photo

pytestmark = pytest.mark.asyncio(loop_scope="session")

HAND_OVER = """(element, type) => {
    const data = new DataTransfer();
    data.items.add(new File([`A note that came by ${type}.`], `${type}.txt`));
    const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    element.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


async def attach(page, name, data, by="Attach a photo or a file"):
    async with page.expect_file_chooser() as chooser:
        await button(page, by).click()
    await (await chooser.value).set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


async def test_a_phones_photo_is_sent_from_the_widget_with_no_text_and_can_be_enlarged(visit, server, shop, provider):
    page = await opened(await visit(shop.page(server.url), **PHONE))
    await attach(page, "IMG_1.HEIC", photo("HEIF"), by="Take a photo")
    await expect(page.locator(".tray img")).to_be_visible()
    await button(page, "Send").click()
    await expect(replies(page)).to_have_count(1)
    assert len(provider.requests[-1].images) == 1
    await page.reload()
    await button(await opened(page), "IMG_1.jpg").click()
    await expect(page.locator(".viewer img")).to_have_js_property("naturalWidth", 80)
    await page.keyboard.press("Escape")
    await expect(page.locator(".viewer")).to_have_count(0)
    await expect(box(page)).to_be_visible()


async def test_a_file_that_fails_keeps_the_message_and_can_be_retried_or_removed(visit, server, provider):
    page = await visit(server.url)
    await attach(page, "half.pdf", b"%PDF-")
    await write(page, "Here they are")
    await expect(page.locator(".tray")).to_contain_text("damaged")
    await expect(box(page)).to_have_value("Here they are")
    await page.route("**/attachments?*", lambda route: route.abort(), times=1)
    await box(page).evaluate(HAND_OVER, "drop")
    await expect(button(page, "Retry")).to_be_visible()
    await assert_accessible(page)
    await button(page, "Retry").click()
    await button(page, "Remove half.pdf").click()

    held = asyncio.Queue()
    await page.route("**/attachments?name=paste.txt", held.put, times=1)
    await box(page).evaluate(HAND_OVER, "paste")
    await box(page).press("Enter")
    await expect(page.get_by_role("progressbar", name="Uploading paste.txt")).to_be_visible()
    await (await held.get()).continue_()
    await expect(replies(page)).to_have_count(1)
    await expect(said(page)).to_have_text(["Here they are"])
    assert "came by drop" in provider.requests[-1].text and "came by paste" in provider.requests[-1].text


async def test_an_operator_saves_the_customers_file_and_sends_a_photo(visit, server):
    id = await conversation_of(server, "lamp-owner", status="waiting")
    async with server.client("lamp-owner") as customer:
        path = f"/v1/conversations/{id}"
        file = (await customer.post(f"{path}/attachments?name=receipt.txt", content=b"Paid.")).json()
        await customer.post(f"{path}/messages", json={"attachments": [file["id"]]})
        page = await sign_in(await visit(f"{server.url}/console#{id}"))
        async with page.expect_download() as download:
            await page.locator(".from-user .file").click()
        saved = await download.value
        assert (saved.suggested_filename, (await saved.path()).read_bytes()) == ("receipt.txt", b"Paid.")
        await attach(page, "new.png", photo("PNG"))
        await button(page, "Send").click()
        await expect(page.locator(".from-operator img")).to_have_js_property("naturalWidth", 80)
        await assert_accessible(page)
        await customer.post(f"{path}/status", json={"status": "resolved"})
