"""Hearing of what another worker writes."""

import asyncio
import contextlib
from unittest.mock import AsyncMock

import httpx2
import pytest

from tests.support.databases import PgBouncer
from tests.support.serving import serving
from threadkeep import ThreadkeepError, create_app
from threadkeep.chatbot import runtime_of
from threadkeep.server import streams


@contextlib.asynccontextmanager
async def listening(chat):
    heard, events = [], chat.events()

    async def listen():
        async for event in events:
            if event.message:
                heard.append(event.message.text)

    await anext(events)
    task = asyncio.create_task(listen())
    yield heard
    assert task.cancel(), task.exception()


async def test_a_quiet_store_is_not_asked_about_each_conversation_again(open_bot, store_url, eventually):
    bot, other = await open_bot(store=store_url), await open_bot(store=store_url)
    chat, conversations = await bot.start("ada"), runtime_of(bot).conversations
    asked = conversations.store.revisions = AsyncMock(wraps=conversations.store.revisions)

    async def polls_without_asking():
        asked.reset_mock()
        await conversations.poll()
        return not asked.called

    async with listening(chat) as heard:
        await eventually(lambda: asked.called)
        await eventually(polls_without_asking)
        await (await other.resume("ada", chat.id)).reply_as("Sam", "Hello.")
        await eventually(lambda: heard == ["Hello."])


async def test_a_listener_who_comes_after_the_last_poll_hears_what_was_written_before_it(open_bot, store_url):
    bot, other = await open_bot(store=store_url), await open_bot(store=store_url)
    chat, conversations = await bot.start("ada"), runtime_of(bot).conversations
    feed = conversations.feed(seen := await chat.state())
    busy = conversations.feed(await (await bot.start("bob")).state())
    waiting = asyncio.create_task(busy.after(busy.latest))
    await (await other.resume("ada", chat.id)).reply_as("Sam", "Hello.")
    await conversations.poll()
    assert (await feed.after(seen, 20)).last_id > seen.last_id
    assert waiting.cancel()


@pytest.mark.parametrize("kind", ["postgres", "redis", "pgbouncer"])
async def test_a_listener_hears_another_worker_after_a_restart_of_the_store(open_bot, request, kind, eventually):
    pooled = kind == "pgbouncer"
    server = request.getfixturevalue("postgres" if pooled else kind)
    with PgBouncer(server) if pooled else contextlib.nullcontext(server) as server:
        url = server.new_url()
        async with await open_bot(store=url) as bot, await open_bot(store=url) as other:
            chat = await bot.start("ada")
            theirs = await other.resume("ada", chat.id)

            async def replied():
                with contextlib.suppress(ThreadkeepError):
                    return await theirs.reply_as("Sam", "After.")

            async with listening(chat) as heard:
                await theirs.reply_as("Sam", "Before.")
                await eventually(lambda: heard)
                await asyncio.to_thread(server.restart)
                await eventually(replied)
                await eventually(lambda: heard == ["Before.", "After."])


@pytest.mark.parametrize("idle", [True, False])
async def test_an_ended_tokens_stream_gives_nothing_more_and_closes_even_if_idle(open_api, monkeypatch, idle):
    monkeypatch.setattr(streams, "KEEPALIVE_SECONDS", 0.02)
    monkeypatch.setattr(streams, "IDLE_CONFIRM_SECONDS", 0.1 if idle else 600)
    api = await open_api()
    chat = await api.bot.start("ada")
    token = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"]
    async with (
        serving(create_app(api.bot)) as url,
        httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client,
        client.stream("GET", f"/v1/conversations/{chat.id}/events") as response,
    ):
        text = response.aiter_text()
        assert "event: status" in await anext(text)
        await api.delete("/v1/tokens", params={"user_id": "ada"})
        if not idle:
            await chat.reply_as("Sam", "Private.")
        rest = "".join([each async for each in text])
    assert "unauthorized" in rest
    assert "Private" not in rest
