"""The chat page in the browser's language."""

import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, button, replies, said
from tests.pages.site import serve_bot
from tests.support.provider import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

TOOLS = 'from threadkeep import tool\n@tool(confirm=True)\ndef renew() -> None:\n    """Renew."""'


async def test_an_arabic_page_runs_from_right_to_left_and_its_yes_needs_no_model(visit, provider, write_bot):
    folder = write_bot('name = "Larkspur"\nlanguages = ["en", "ar"]\n[handoff]\n[memory]\nstrategy = "window"', TOOLS)
    (folder / "languages").mkdir()
    (folder / "languages" / "ar.toml").write_text('greeting = "أهلًا بك"\n[tools.renew]\nconfirm = "هل أجدد الاشتراك؟"')
    async with serve_bot(folder, provider, folder) as arabic:
        page = await visit(f"{arabic.url}/", locale="ar-EG")
        await expect(page.locator("html")).to_have_attribute("dir", "rtl")
        await expect(page.get_by_text("أهلًا بك")).to_be_visible()
        provider.script(Reply(calls=[("renew", {})]))
        await expect(await ask(page, "أريد تجديد اشتراكي")).to_have_text("هل أجدد الاشتراك؟")
        own, bots = await said(page).last.bounding_box(), await replies(page).last.bounding_box()
        assert own["x"] < bots["x"]
        await button(page, "نعم").click()
        await expect(replies(page).last).to_contain_text("تم ذلك.")

        await page.goto(f"{arabic.url}/?language=it,en")
        await expect(button(page, "Talk to a person")).to_be_visible()
        await page.close()
