import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, button, replies, sign_in
from tests.pages.site import serve_bot
from tests.support.provider import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

VERIFY = ("verify_customer", {"email": "noor@example.com", "postcode": "LS6 2AB"})
REFUND = ("return_items", {"order_id": "TO-3041", "item_ids": ["SKU-88120"]})


async def test_a_customer_says_yes_and_an_operator_approves(visit, provider, tmp_path):
    async with serve_bot(tmp_path, provider, "retail") as site:
        provider.script(Reply(calls=[VERIFY, ("my_orders", {})]), Reply(calls=[REFUND]))
        chat = await visit(site.url)
        await ask(chat, "I'm noor@example.com, LS6 2AB. Please take back the tent, which is unused.")
        await button(chat, "Yes").click()
        await expect(button(chat, "Withdraw my request")).to_be_visible()

        console = await sign_in(await visit(f"{site.url}/console"))
        await console.get_by_role("link", name="To approve").click()
        card = console.get_by_role("region", name="Waiting for approval")
        for text in ("noor said yes", "£240 for the Fell two-person tent", "a refund of over £100"):
            await expect(card).to_contain_text(text)
        await button(console, "Approve…").click()
        await expect(console.get_by_role("dialog")).to_contain_text("£240 for the Fell two-person tent")
        await console.get_by_role("dialog").get_by_role("button", name="Approve").click()
        await expect(replies(chat).last).to_contain_text("I've refunded £240")
        await expect(card).to_have_count(0)
        await expect(console.get_by_text("Dana approved a change: return_items")).to_be_visible()
        await expect(console.get_by_role("link", name="To approve")).to_have_count(0)
        for page in (chat, console):
            await page.goto("about:blank")
