"""A store that hangs, is locked or is full gives a quick error, and the bot goes on once it is well again."""

import asyncio
import contextlib
import resource
import sqlite3

import psycopg
import pytest
import redis as redis_client

from tests.support.databases import contents
from tests.support.events import begin
from threadkeep import Conversation, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now
from threadkeep.stores import protocol, store_at
from threadkeep.stores.protocol import Change
from threadkeep.stores.transfer import export_lines


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(protocol, "TIMEOUT", 1)


@contextlib.contextmanager
def locked(url):
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
    else:
        with psycopg.connect(url) as connection:
            connection.execute("LOCK TABLE threadkeep_messages")
            yield
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            assert connection.execute(waiting).fetchone() == (0,), "abandoned queries would use up the connections"


async def ready(api):
    return (await api.get("/health/ready")).status_code


@pytest.mark.parametrize("trouble", ["frozen postgres", "locked postgres", "frozen redis", "locked sqlite"])
async def test_a_hung_store_is_a_503_for_all_who_wait_and_then_recovers(
    open_api, new_store, request, trouble, caplog, eventually
):
    how, kind = trouble.split()
    patient = await open_api(store=(url := new_store(kind)))
    paths = [await begin(patient) for _ in range(40)]
    await patient.bot.close()
    request.getfixturevalue("impatient")
    api = await open_api(store=url)
    with locked(url) if how == "locked" else request.getfixturevalue(kind).frozen():
        sent = [api.post(f"{path}/messages", json={"text": "Hello"}) for path in paths]
        *responses, readiness = await asyncio.wait_for(asyncio.gather(*sent, ready(api)), 30)
    assert {(it.status_code, it.json()["error"]["code"]) for it in responses} == {(503, "store_unavailable")}
    assert readiness == 503
    assert "store_unavailable" in caplog.text

    async def recovered():
        return await ready(api) == 200 and (await api.post("/v1/conversations", json={})).is_success

    await eventually(recovered)


@pytest.mark.parametrize("kind", ["postgres", "redis"])
@pytest.mark.usefixtures("impatient")
async def test_a_bot_closes_while_its_store_is_frozen(open_bot, request, kind):
    server = request.getfixturevalue(kind)
    bot = await open_bot(store=server.new_url())
    chat = await bot.start("ada")
    with server.frozen():
        sending = asyncio.gather(chat.send("Hello"), return_exceptions=True)
        await asyncio.wait_for(bot.close(), 30)
        assert [error.code for error in await sending] == ["store_unavailable"]


async def test_a_full_redis_is_not_ready_but_opens_exports_erases_and_expires(open_api, open_bot, redis, eventually):
    url = redis.new_url()
    async with await open_bot(store=url) as first:
        await (await first.start("ada")).send("Hello")
    store = store_at(url)
    await store.write(None, Change(Conversation("0" * 32, "eve", now(), now()).with_retention(expires_at=now())))
    with redis_client.Redis.from_url(url) as client:
        client.config_set("maxmemory", 1)
        try:
            await store.open()
            assert "Hello" in "".join([line async for line in export_lines(store)])
            await store.close()
            api = await open_api(store=url)
            assert await ready(api) == 503
            assert (await api.delete("/v1/users/ada")).is_success
            assert b"Hello" not in contents(url)
            await eventually(lambda: b"eve" not in contents(url))
        finally:
            client.config_set("maxmemory", 0)
    assert await ready(api) == 200


async def test_a_full_disk_is_not_ready(open_api, tmp_path):
    api = await open_api()
    chat, usual = await api.bot.start("ada"), resource.getrlimit(resource.RLIMIT_FSIZE)
    room = (tmp_path / "threadkeep.db-wal").stat().st_size + 60_000
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(ThreadkeepError) as caught:
            await chat.send("word " * 19_000)
        assert (caught.value.code, await ready(api), await ready(api)) == ("store_unavailable", 503, 503)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert await ready(api) == 200


async def test_erasing_does_not_wait_for_a_backup_and_leaves_no_copy_after_it(open_bot, monkeypatch, tmp_path):
    monkeypatch.setattr(protocol, "TIMEOUT", 30)
    bot = await open_bot()
    await (await bot.start("ada")).send("I keep marmalade in the cellar.")
    with contextlib.closing(sqlite3.connect("threadkeep.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM threadkeep_messages").fetchall()
        assert await asyncio.wait_for(bot.erase_user("ada"), 10) == 1
    await runtime_of(bot).store.drop_expired()
    assert not any(b"marmalade" in file.read_bytes() for file in tmp_path.glob("threadkeep.db*"))
