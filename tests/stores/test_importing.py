"""Importing a history, beside other users' turns and erasures."""

import asyncio
import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.support.databases import contents
from threadkeep import ThreadkeepError
from threadkeep.bot.definition import Definition
from threadkeep.chatbot import runtime_of
from threadkeep.stores.protocol import Change

HISTORY = [{"role": "user", "text": f"Marmalade {number}"} for number in range(600)]


@pytest.fixture
def held(monkeypatch):
    """Imports stop halfway, until `release` is set."""
    reached, release, clean = threading.Event(), threading.Event(), Definition.clean

    def slowly(bot, text):
        if text == "Marmalade 300":
            reached.set()
            release.wait(60)
        return clean(bot, text)

    monkeypatch.setattr(Definition, "clean", slowly)
    yield reached, release
    release.set()


async def test_erasing_a_user_stops_their_import_on_another_worker(open_bot, store_url, held, eventually):
    worker, other_worker = await open_bot(store=store_url), await open_bot(store=store_url)
    reached, release = held
    importing = asyncio.create_task(worker.start("ada", messages=HISTORY))
    await eventually(reached.is_set)
    await other_worker.erase_user("ada")
    release.set()
    with pytest.raises(ThreadkeepError, match="erased"):
        await importing
    assert contents(store_url) == b""


async def test_imports_take_no_thread_from_a_turn_and_are_seen_only_when_whole(open_bot, held, eventually):
    bot, (reached, release) = await open_bot(memory="window"), held
    imports = asyncio.gather(*(bot.start("ada", messages=HISTORY[299:302]) for _ in range(40)))
    await eventually(reached.is_set)
    assert (await asyncio.wait_for((await bot.start("bob")).send("A long remark. " * 200), 20)).reply
    assert [each async for each in bot.find(user="ada")] == []
    release.set()
    await imports
    assert [each.turns async for each in bot.find(user="ada")] == [3] * 40


async def test_an_import_whose_worker_died_is_deleted_even_with_no_ttl(open_bot, held, eventually):
    bot, (reached, _) = await open_bot(ttl="never"), held
    importing = asyncio.create_task(bot.start("ada", messages=HISTORY))
    await eventually(reached.is_set)
    importing.cancel()
    conversations = runtime_of(bot).conversations
    [left] = await conversations.store.labelled("all", None, 1)
    an_hour_old = replace(left, updated_at=left.updated_at - timedelta(hours=1))
    await conversations.write(left, Change(an_hour_old), renew=False)
    await eventually(lambda: contents("sqlite:///threadkeep.db") == b"")


async def test_an_imported_message_has_the_limit_of_any_other(open_bot):
    bot = await open_bot(memory="window")
    await bot.start("ada", messages=[{"role": "assistant", "text": "a" * 100_000}])
    with pytest.raises(ThreadkeepError, match=r"Message 2 of the import .* 100,000 characters") as caught:
        await bot.start("bob", messages=[HISTORY[0], {"role": "assistant", "text": "a" * 100_001}])
    assert caught.value.code == "too_large"
