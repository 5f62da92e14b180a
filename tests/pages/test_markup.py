import pytest
from playwright.async_api import expect

from tests.pages.driving import ask, replies, said, sign_in
from tests.support.provider import Reply

pytestmark = pytest.mark.asyncio(loop_scope="session")

HOSTILE = (
    'Hello. <img src="/bait" onerror="window.ran = true"> Look. [Click](javascript:window.ran=true) now. '
    "See ![a cat](/bait.png) here. <script>window.ran = true</script> Bye."
)
UNSAFE = ".rows :is(img, script, iframe, [onerror], a:not([href^='http'], [href^='mailto:']))"


def watch_for_bait(page):
    taken = []
    page.on("request", lambda request: "bait" in request.url and taken.append(request.url))
    return taken


async def test_nothing_in_a_message_or_a_reply_runs_or_loads(visit, server, provider, shop):
    """In the widget too, where no content policy stands behind the page's own care."""
    provider.respond = lambda _: Reply(HOSTILE, chunks=25, pause=0.02)
    async with server.client() as owner:
        token = (await owner.post("/v1/tokens", json={"user_id": "<img src=/bait>"})).json()["token"]
        chat, widget = await visit(server.url), await visit(shop.page(server.url, token=token))
        console = await visit(f"{server.url}/console")
        taken = [watch_for_bait(page) for page in (chat, widget, console)]
        await widget.locator(".launcher").click()
        for page in (chat, widget):
            await expect(await ask(page, HOSTILE)).to_contain_text('<img src="/bait" onerror=')
            await expect(said(page)).to_have_text([HOSTILE])
        [conversation] = (await owner.get("/v1/conversations?user=<img src=/bait>")).json()["conversations"]
        remote = f"{HOSTILE} ![remote]({shop.url}/bait.png)"
        reply = {"text": remote, "operator": "<img src=/bait>"}
        await owner.post(f"/v1/conversations/{conversation['id']}/replies", json=reply)

    await sign_in(console)
    await console.goto(f"{server.url}/console#{conversation['id']}")
    for page in (widget, console):
        await expect(page.locator(".from-operator")).to_contain_text("remote")
    for page in (chat, widget, console):
        await expect(page.locator(UNSAFE)).to_have_count(0)
        assert await page.evaluate("window.ran") is None
    assert taken == [[], [], []]


async def test_replies_are_markdown_and_a_long_transcript_is_shown_from_its_end(visit, server):
    text = "**Bold** [site](https://example.com) [mail](mailto:a@example.com) [file](ftp://example.com)\n\n3. three"
    messages = [{"role": "user", "text": "**plain**"}] * 300 + [{"role": "assistant", "text": text}]
    async with server.client("reader") as client:
        id = (await client.post("/v1/conversations", json={"messages": messages})).json()["id"]
    page = await sign_in(await visit(f"{server.url}/console#{id}"))
    reply = replies(page)
    await expect(reply.locator("strong")).to_be_in_viewport()
    await expect(reply.get_by_role("link")).to_have_text(["site", "mail"])
    await expect(reply.get_by_role("link").first).to_have_attribute("rel", "noopener noreferrer")
    await expect(reply.locator("ol")).to_have_attribute("start", "3")
    await expect(said(page)).to_have_count(199)
    await page.get_by_role("button", name="Show earlier messages").click()
    await expect(said(page)).to_have_text(["**plain**"] * 300)
