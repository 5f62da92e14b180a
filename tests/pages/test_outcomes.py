import json
from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.pages.driving import PHONE, assert_accessible, button, conversation_of, sign_in
from tests.pages.site import serve_bot

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_topic_opens_its_unresolved_conversations_whose_label_can_be_corrected(
    visit, provider, tmp_path, eventually
):
    (tmp_path / "bot.toml").write_text('name = "Plain"\n[memory]\nstrategy = "window"')
    provider.script(
        "I cannot say.", json.dumps({"reason": "No date was given.", "outcome": "unresolved", "topic": "<b>Delivery"})
    )
    async with serve_bot(tmp_path, provider, tmp_path, assess_after=timedelta(milliseconds=1)) as server:
        await conversation_of(server, "ada", "When will it come?")

        async def is_assessed():
            return all([it.review.assessment async for it in server.bot.find()])

        await eventually(is_assessed)
        async with server.client("ada") as owner:
            del owner.headers["Threadkeep-User"]
            await owner.put("/v1/guidance/draft", json={"instructions": "Parcels take two days."})
            await owner.post("/v1/guidance/versions", json={})
        page = await sign_in(await visit(f"{server.url}/console#overview", **PHONE))
        await expect(page.locator(".figure", has_text="Resolved by the bot")).to_contain_text("0%")
        await expect(page.locator(".stacks li").last).to_have_text("v1")
        await assert_accessible(page)
        assert await page.locator(".workplace").evaluate("it => it.scrollWidth") == 375
        await page.get_by_role("link", name="Improve the guidance").click()
        await expect(page.locator(".to-fix")).to_contain_text("<b>Delivery")
        await page.go_back()
        await page.locator(".by-topic tr", has_text="<b>Delivery").locator("[data-label=Unresolved] a").click()
        await page.get_by_role("link", name="No date was given.").click()
        await button(page, "Details").click()
        await button(page, "Correct the outcome…").click()
        await page.get_by_label("Topic").fill("Parcels")
        await button(page, "Save").click()
        await expect(page.locator(".assessment")).to_contain_text("Corrected by Dana")

        await page.get_by_role("link", name="Overview").click()
        await page.locator(".stacks .unresolved").click()
        await button(page, "Correct…").click()
        await page.get_by_label("Outcome").select_option("resolved")
        await button(page, "Save").click()
        await expect(page.locator(".cases .tag")).to_have_text("Resolved by the bot")
        await page.get_by_role("link", name="← Overview").click()
        await expect(page.locator(".by-topic tr", has_text="Parcels").locator("[data-label=Resolved]")).to_have_text(
            "100%"
        )
        await page.goto("about:blank")
