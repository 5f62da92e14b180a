"""Whole conversations on every store: growth, expiry, restarts, erasure and moving."""

import asyncio
import json
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.support.databases import contents
from tests.support.puppet import Pause, text_of
from threadkeep import ThreadkeepError, ToolCall
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now
from threadkeep.stores.protocol import Change, Record

SMALL = "[memory]\nbudget = 500\n"


async def talk(bot, chat, turns):
    for turn in range(turns):
        await chat.send(f"This is remark number {turn} on the weather and the garden.")
        await bot.settle()


async def test_storage_grows_in_step_with_the_turns(open_bot, write_bot, store_url):
    bot = await open_bot(write_bot(SMALL), store=store_url)
    chat = await bot.start("ada")
    await talk(bot, chat, 100)
    at_100 = len(contents(store_url))
    await talk(bot, chat, 100)
    assert 1.8 < len(contents(store_url)) / at_100 < 2.2


async def test_activity_renews_the_ttl_and_then_everything_goes(open_bot, write_bot, store_url, eventually):
    bot = await open_bot(write_bot(SMALL), store=store_url, ttl="2s")
    chat = await bot.start("ada")
    await chat.send("My order is ORD-4471.")
    for _ in range(10):
        await asyncio.sleep(0.25)
        await talk(bot, chat, 2)
    state = await chat.state()
    assert (state.facts["order_id"].value, bool(state.summary.text)) == ("ORD-4471", True)
    assert (await chat.messages())[0].text == "My order is ORD-4471."
    await eventually(lambda: contents(store_url) == b"")
    with pytest.raises(ThreadkeepError, match="no such conversation"):
        await chat.send("Hello?")


async def age(bot, chat, days):
    """Make it look as if nothing had happened in the conversation for so long."""
    then, state = now() - timedelta(days=days), await chat.state()
    conversations = runtime_of(bot).conversations
    await conversations.delete(state)
    await conversations.write(None, Change(replace(state, created_at=then, updated_at=then)), renew=False)


async def test_a_shorter_ttl_reaches_old_conversations(open_bot, write_bot, store_url, eventually):
    async with await open_bot(write_bot("[handoff]"), store=store_url, ttl="never") as bot:
        chats = {user: await bot.start(user) for user in ("old", "recent", "waiting")}
        await chats["waiting"].set_status("waiting")
        for user, days in (("old", 31), ("recent", 29), ("waiting", 31)):
            await age(bot, chats[user], days)
    bot = await open_bot(store=store_url, ttl="30d")
    with pytest.raises(ThreadkeepError, match="no such conversation"):
        await bot.resume("old", chats["old"].id)
    await eventually(lambda: chats["old"].id.encode() not in contents(store_url))
    assert {each.user async for each in bot.find()} == {"recent", "waiting"}


async def test_the_log_counts_what_a_ttl_deletes(open_bot, caplog, eventually):
    caplog.set_level("INFO", "threadkeep")
    async with await open_bot(ttl="never") as bot:
        for user in ("ada", "bob"):
            await age(bot, await bot.start(user), 31)
    bot = await open_bot(ttl="30d")
    await eventually(lambda: "older than THREADKEEP_TTL were deleted: 2" in caplog.text)
    await age(bot, await bot.start("eve"), 31)
    await eventually(lambda: "Expired conversations were deleted: 1" in caplog.text)


async def test_a_longer_ttl_saves_old_conversations_and_the_default_deletes_none(open_bot):
    async with await open_bot(ttl="never") as bot:
        await age(bot, kept := await bot.start("ada"), 100)
    async with await open_bot() as script:
        await script.settle()
        await script.resume("ada", kept.id)
    bot = await open_bot(ttl="365d")
    state = await (lapsed := await bot.start("bob")).state()
    await runtime_of(bot).store.write(state, Change(replace(state, revision=2).with_retention(expires_at=now())))
    await bot.settle()
    assert {each.id async for each in bot.find()} == {kept.id, lapsed.id}


async def test_a_conversation_that_waits_for_a_person_does_not_expire(open_bot, write_bot, eventually):
    bot = await open_bot(write_bot("[handoff]"), ttl="1s")
    waiting = await bot.start("ada")
    await waiting.set_status("waiting")
    await bot.start("bob")
    await eventually(lambda: contents("sqlite:///threadkeep.db").count(b'"user":') == 1)
    assert (await waiting.state()).status == "waiting"


async def test_nul_and_lone_surrogates_are_stored_alike(open_bot, write_bot, model, store_url):
    tools = 'def find(order_id: str) -> str:\n    return "odd \\x00 \\ud83d result"'
    bot = await open_bot(write_bot("", tools), store=store_url)
    chat = await bot.start("ada", messages=[{"role": "user", "text": "old \x00 \ud83d"}])
    model.script(ToolCall("1", "find", {"order_id": "ORD-4471"}), "odd \x00 \ud83d reply")
    await chat.send("ORD-4471 \x00 \ud83d")
    assert [message.text for message in await chat.messages()] == ["old � �", "ORD-4471 � �", "odd � � reply"]
    assert "odd � � result" in json.dumps(await bot.export_user("ada"), ensure_ascii=False)
    assert (await chat.send("thanks")).reply


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_the_store_may_restart_while_idle_or_in_mid_reply(open_bot, model, request, kind):
    server = request.getfixturevalue(kind)
    chat = await (await open_bot(store=server.new_url())).start("ada")
    await asyncio.to_thread(server.restart)
    model.script(pause := Pause())
    sending = asyncio.create_task(chat.send("first"))
    await pause.reached.wait()
    await asyncio.to_thread(server.stop)
    pause.release.set()
    with pytest.raises(ThreadkeepError) as caught:
        await chat.state()
    assert (caught.value.code, caught.value.retryable) == ("store_unavailable", True)
    await asyncio.to_thread(server.start)
    assert (await sending).reply.text == "Here you are."
    assert (await chat.send("second")).reply.text == "Of course."


async def test_erasing_a_user_outlasts_their_running_summary(open_bot, write_bot, model, store_url):
    folder = write_bot(SMALL)
    worker, other_worker = await open_bot(folder, store=store_url), await open_bot(folder, store=store_url)
    pause = Pause(after="They keep marmalade.")
    model.summarise = lambda _: pause
    chat = await worker.start("ada")
    while not pause.reached.is_set():
        await chat.send("I keep marmalade in the cellar, and a great deal of it too.")
    assert await other_worker.erase_user("ada") == 1
    pause.release.set()
    await worker.settle()
    assert contents(store_url) == b""
    await (await worker.start("ada")).send("Hello")
    assert "marmalade" not in model.prompt


async def test_a_users_records_are_handed_over_and_erased_with_them(open_bot, store_url):
    bot = await open_bot(store=store_url)
    store = runtime_of(bot).store
    for user in ("ada", "bob", None):
        await store.write_record(None, Record("thread", f"of {user}", {"id": 7}, user))
    assert (await bot.export_user("ada"))["records"] == [{"kind": "thread", "name": "of ada", "value": {"id": 7}}]
    await bot.erase_user("ada")
    assert {record.user async for record in store.records()} == {"bob", None}


async def test_erased_text_is_not_left_in_the_sqlite_file(chat, tmp_path):
    await chat.send("I keep marmalade in the cellar.")
    await chat.erase()
    assert not any(b"marmalade" in file.read_bytes() for file in tmp_path.glob("threadkeep.db*"))


async def test_a_card_number_reaches_no_store_log_or_model(open_bot, write_bot, model, store_url, caplog):
    bot = await open_bot(write_bot(SMALL), store=store_url)
    chat = await bot.start("ada", messages=[{"role": "user", "text": "4111111111111111"}])
    await chat.send("My card is 4111 1111 1111 1111, please use it.")
    await chat.set_fact("card", "4111-1111-1111-1111")
    await talk(bot, chat, 15)
    everything = contents(store_url).decode() + caplog.text + "".join(map(text_of, model.requests + model.side_work))
    assert model.side_work
    assert "card ending 1111" in everything
    assert "411111111111" not in everything.replace(" ", "").replace("-", "")
