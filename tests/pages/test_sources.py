import pytest
from playwright.async_api import expect

from tests.pages.driving import ask

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_source_with_no_page_opens_its_passage(visit, server, provider):
    provider.script("You can return any unused item within 30 days of delivery.")
    page = await visit(server.url)
    await ask(page, "What is your returns policy?")
    sources = page.get_by_role("list", name="Sources")
    await expect(sources.get_by_text("a prepaid label")).to_be_hidden()
    await sources.get_by_text("Returns policy").click()
    await expect(sources.get_by_text("a prepaid label")).to_be_visible()


async def test_a_source_links_only_to_a_web_page_and_its_words_stay_words(visit, server):
    page = await visit(server.url)
    sources = [
        {"title": "<b>Cover</b>", "file": "a.md", "url": "https://help.test/a#cover", "text": "Two years"},
        {"title": "Odd", "file": "b.md", "url": "javascript:alert(1)", "text": "<img src=x onerror=alert(1)>"},
        {"title": "Stored long ago", "file": "c.md"},
    ]
    show = "async (all) => document.body.append((await import('/static/shared/sources.js')).sourceList(all))"
    await page.evaluate(show, sources)
    shown = page.get_by_role("list", name="Sources")
    await expect(shown.get_by_role("link")).to_have_text(["<b>Cover</b>"])
    await expect(shown.get_by_role("link")).to_have_attribute("href", "https://help.test/a#cover")
    await expect(shown.locator("img")).to_have_count(0)
    await expect(shown).to_contain_text("Stored long ago")
