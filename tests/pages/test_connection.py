import asyncio
import shutil
import socket
import subprocess

import pytest
from playwright.async_api import expect

from tests.pages.driving import Held, ask, button, replies, said, write
from tests.pages.site import serve_bot
from tests.support.provider import Failure, Reply
from tests.support.server import free_port, wait_until
from threadkeep.server import streams

pytestmark = pytest.mark.asyncio(loop_scope="session")

SENTENCES = ["Hello to you. ", "It is a fine day. ", "The sun is out. ", "Birds are singing. ", "Do come in."]
WHOLE = "".join(SENTENCES)

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {{ listen 127.0.0.1:{port}; location /help/ {{ proxy_pass {upstream}/; proxy_read_timeout 3s; }} }}
}}"""


@pytest.fixture
def behind_nginx(talker, tmp_path, monkeypatch):
    """Stock buffering. The read timeout of 60 seconds and our keep-alives are cut alike, so that a pause is short."""
    monkeypatch.setattr(streams, "KEEPALIVE_SECONDS", streams.KEEPALIVE_SECONDS / 20)
    port, config = free_port(), tmp_path / "nginx.conf"
    config.write_text(NGINX.format(port=port, upstream=talker.url))

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", tmp_path, "-c", config, "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(is_listening)
            yield f"http://127.0.0.1:{port}/help/"
        finally:
            nginx.terminate()


async def in_mid_reply(visit, talker, provider):
    provider.script(Reply(WHOLE, SENTENCES, pause=0.5))
    page = await visit(talker.url)
    await write(page, "Hello there")
    await page.locator(".draft").wait_for()
    return page


async def assert_answered_once(page, provider):
    await expect(replies(page)).to_have_text([WHOLE])
    await expect(said(page)).to_have_text(["Hello there"])
    await expect(page.locator(".draft, .thinking, .failure")).to_have_count(0)
    assert len(provider.requests) == 1
    await ask(page, "Good morning")


async def test_going_offline_in_mid_reply_shows_the_whole_reply_once(visit, talker, provider):
    page = await in_mid_reply(visit, talker, provider)
    await page.context.set_offline(True)
    await expect(page.locator(".failure")).to_contain_text("Your message is saved")
    await expect(page.locator(".thinking")).to_have_count(0)
    await page.context.set_offline(False)
    await assert_answered_once(page, provider)


async def test_loading_another_page_in_mid_reply_shows_the_whole_reply_once(visit, talker, provider):
    page = await in_mid_reply(visit, talker, provider)
    await page.goto(f"{talker.url}/health")
    await page.goto(talker.url)
    await assert_answered_once(page, provider)


async def test_a_message_that_could_not_be_sent_outlasts_a_reload(visit, server, provider):
    provider.script(WHOLE)
    page = await visit(server.url)
    await page.route("**/messages", lambda route: route.abort())
    await write(page, "Hello there")
    await expect(page.locator(".failure")).to_contain_text("Not sent")
    await page.unroute("**/messages")
    await page.reload()
    await assert_answered_once(page, provider)


async def test_a_message_whose_answer_was_lost_on_the_way_is_not_stored_twice(visit, server, provider):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    provider.script(WHOLE)
    page = await visit(server.url)
    await page.route("**/events", lambda route: route.abort())
    await page.route("**/messages", lose_the_answer, times=1)
    await write(page, "Hello there")
    await button(page.locator(".failure", has_text="Not sent"), "Retry").click()
    await page.unroute("**/events")
    await assert_answered_once(page, provider)


async def test_a_silent_connection_is_given_up_instead_of_thinking_for_ever(visit, server):
    page = await visit("about:blank", own_clock=True)
    await page.route("**/messages", lambda _: None)
    await page.goto(server.url)
    async with page.expect_request("**/messages"):
        await write(page, "Hello there")
    await expect(page.locator(".thinking")).to_be_visible()
    await page.clock.fast_forward("30")
    await expect(button(page.locator(".failure"), "Retry")).to_be_visible()
    await expect(page.locator(".thinking")).to_have_count(0)


async def test_a_stalled_model_ends_in_an_error_that_can_be_retried_after_a_reload(visit, provider, tmp_path):
    provider.respond = lambda _: Failure("hang")
    async with serve_bot(tmp_path, provider, "study-buddy", model_timeout=2) as tutor:
        page = await visit(tutor.url)
        await write(page, "Hello there")
        await expect(page.locator(".failure")).to_contain_text("too long")
        await expect(page.locator(".thinking")).to_have_count(0)
        await expect(button(page, "Talk to a person")).to_have_count(0)  # Nobody is behind the tutor.
        await page.reload()
        provider.reset()
        provider.script(WHOLE)
        await button(page, "Retry").click()
        await assert_answered_once(page, provider)


async def test_behind_nginx_chunks_arrive_one_by_one_and_a_long_pause_holds(visit, behind_nginx, provider):
    provider.script(Reply(WHOLE, SENTENCES, pause=0.3), slow := Held("Here at last."))
    page = await visit(behind_nginx)
    await page.evaluate(
        """() => { window.drafts = new Set();
        new MutationObserver(() => drafts.add(document.querySelector(".draft p")?.textContent.trim())).observe(
            document.body, {subtree: true, childList: true, characterData: true}) }"""
    )
    await expect(await ask(page, "Hello there")).to_have_text(WHOLE)
    assert len({draft for draft in await page.evaluate("[...drafts]") if draft and draft != WHOLE}) >= 2

    requests = []
    page.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
    await write(page, "Good morning")
    await asyncio.sleep(3.5)  # Longer than nginx bears a silent stream.
    slow.release()
    await expect(replies(page).last).to_have_text("Here at last.")
    assert requests == ["messages"]
