"""From a bad reply to a tested, published fix, and back."""

import json

import pytest
from playwright.async_api import expect

from tests.pages.driving import PHONE, ask, assert_accessible, button, conversation_of, sign_in
from tests.pages.site import serve_bot
from tests.support.provider import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

COMPLAINT = "My teapot arrived with a cracked lid. What now?"
CURT = "Please read our returns policy."
KIND = "I am so sorry about that. Would you like a replacement?"
INSTRUCTION = "If something arrived damaged, apologise and offer a replacement."


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def status(page):
    return page.get_by_role("main").get_by_role("status")


def respond(request):
    if "cracked" not in request.lines[-1][1].rpartition("message]")[2]:
        return "I am glad to help with that."
    return KIND if INSTRUCTION in request.text else CURT


def judge(request):
    ok = request.check != "check_test" or KIND in request.text
    reason = "It apologises and offers a replacement." if ok else "It offers no replacement."
    return Reply(json.dumps({"reason": reason, "ok": ok}))


async def test_a_bad_reply_is_fixed_tested_published_and_taken_back(visit, provider, tmp_path):
    provider.respond, provider.judge = respond, judge
    async with serve_bot(tmp_path, provider, model_price="2,10") as site:
        await conversation_of(site, "bob", "Can you recommend a present for my aunt?")
        await conversation_of(site, "eve", "Which glazes do you have?", "One of my mugs came cracked")
        id = await conversation_of(site, "ada", COMPLAINT)
        page = await sign_in(await visit(f"{site.url}/console#{id}"))
        await button(page, "Improve this reply").click()
        await page.get_by_label("the bot should").fill("Say sorry, and offer a <b>new</b> one.")
        await button(page, "Save and fix it").click()
        await expect(page.locator(".to-fix")).to_contain_text("offer a <b>new</b> one")

        await page.get_by_text("Fixed rules and procedures").click()
        await page.get_by_label("Instructions").fill(INSTRUCTION)
        await button(page, "Try this message").click()
        await expect(page.locator(".trial .rows")).to_contain_text(KIND)
        await page.locator(".trial .inspect").click()
        await expect(page.locator(".trial-inspection")).to_contain_text(INSTRUCTION)
        await assert_accessible(page)
        await button(page, "Close").click()
        await ask(page, "Thank you, and do you sell saucers?")
        await button(page, "Add an answer").click()
        await page.get_by_label("Question", exact=True).fill("How long do I have to return an item?")
        await page.get_by_role("dialog").get_by_label("Answer").fill("You have sixty days.")
        await button(page, "Save to the draft").click()
        await expect(page.locator(".overlaps")).to_contain_text("30 days")
        await button(page, "Save anyway").click()
        await expect(status(page)).to_have_text("Draft saved: 2 changes")

        await link(page, "Test and publish").click()
        await page.get_by_role("button", name="2 recent conversations (about $").click()
        await expect(page.locator(".outcome")).to_contain_text("1 of 1 test passed. 1 of 2 conversations changed.")
        await expect(page.locator(".replays summary .tag")).to_have_text(["Passed", "Changed", "The same"])
        await expect(page.locator(".side-by-side").first.locator("tr").last.locator("td")).to_have_text([CURT, KIND])
        await assert_accessible(page)
        await button(page, "Publish").click()
        await expect(status(page)).to_contain_text("Version 1 is live")
        assert (await (await site.bot.start("zoe")).send(COMPLAINT)).reply.text == KIND

        await button(page, "Restore version 0").click()
        await expect(status(page)).to_contain_text("Version 2 is live")
        assert (await (await site.bot.start("kim")).send(COMPLAINT)).reply.text == CURT


async def test_two_people_who_edit_at_once_lose_nothing(visit, provider, tmp_path):
    async with serve_bot(tmp_path, provider) as site:
        dana = await sign_in(await visit(f"{site.url}/console#guidance"))
        sam = await sign_in(await visit(f"{site.url}/console#guidance", **PHONE), "Sam")
        await sam.get_by_label("Instructions").wait_for()
        await dana.get_by_label("Instructions").fill("Be brief, and never use slang.")
        await expect(status(dana)).to_have_text("Draft saved: 1 change")
        await sam.get_by_label("Greeting").fill("Hello!")
        await expect(status(sam)).to_have_text("Draft saved: 2 changes")
        await sam.get_by_label("Instructions").fill("Be kind, and never use slang.")
        await expect(sam.locator(".overlaps")).to_contain_text("Be brief")
        await sam.reload()
        await expect(sam.get_by_label("Instructions")).to_have_value("Be kind, and never use slang.")
        await expect(sam.locator(".overlaps")).to_contain_text("Be brief")
        await button(sam, "Replace it with mine").click()
        await link(sam, "Test and publish").click()
        await expect(sam.locator(".diff ins")).to_have_text(["Be kind, and never use slang.", "Hello!"])
        await button(sam, "Undo").last.click()
        await button(sam, "Undo it").click()
        await expect(sam.locator(".diff")).to_have_count(1)
        await button(sam, "Publish").click()
        await expect(status(sam)).to_contain_text("Version 1 is live")

        await dana.reload()
        await dana.get_by_label("Instructions").fill("Be warm, and never use slang.")
        await link(dana, "Test and publish").click()
        await expect(dana.locator(".diff :is(del, ins)")).to_have_text(["kind,", "warm,"])
