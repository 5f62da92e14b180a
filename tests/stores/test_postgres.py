"""Postgres as people really run it."""

import asyncio
import socket
import time

import psycopg
import pytest

from tests.support.databases import PgBouncer
from tests.support.server import free_port
from threadkeep import ThreadkeepError
from threadkeep.stores import postgres as driver
from threadkeep.stores import protocol, store_at
from threadkeep.stores.database import Database


async def test_chats_work_behind_pgbouncer_and_leave_its_sessions_as_they_were(open_bot, postgres):
    async def talk(user):
        chat = await bot.start(user)
        return [(await chat.send(f"Remark {number}")).reply for number in range(4)]

    with PgBouncer(postgres) as pooler:
        async with await open_bot(store=(url := pooler.new_url())) as bot:
            assert all(map(all, await asyncio.gather(*(talk(f"user {number}") for number in range(12)))))
        with psycopg.connect(url) as other:
            assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


async def test_the_first_of_several_hosts_that_answers_is_used(open_bot, postgres):
    url = postgres.new_url().replace("@", f"@127.0.0.1:{free_port()},") + "?target_session_attrs=read-write"
    assert (await (await (await open_bot(store=url)).start("ada")).send("Hello")).reply


async def test_the_address_may_set_its_own_connect_timeout(monkeypatch):
    monkeypatch.setattr(protocol, "TIMEOUT", 40)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = store_at(f"postgresql://bot@127.0.0.1:{silent.getsockname()[1]}/bot?connect_timeout=2")
        with pytest.raises(ThreadkeepError, match="timeout"):
            await asyncio.wait_for(store.open(), 20)
    await store.close()


async def test_a_migration_may_think_between_statements_for_longer_than_a_write(postgres, monkeypatch):
    def work(connection):
        time.sleep(0.5)
        return connection.exec_driver_sql("SELECT 1").scalar()

    monkeypatch.setattr(driver, "IDLE_SECONDS", 0.05)
    database = Database(postgres.new_url())
    assert await database.run(work, slow=True) == 1
    with pytest.raises(ThreadkeepError):
        await database.run(work)
    await database.close()


def test_an_unreadable_address_is_refused_without_its_password():
    with pytest.raises(ThreadkeepError, match="cannot be read") as caught:
        store_at("postgresql://bot:hunter2@a:1,b:2/bot?nonsense=1")
    assert "hunter2" not in str(caught.value)


async def test_a_sql_ascii_database_holds_any_text(open_bot, postgres):
    chat = await (await open_bot(store=postgres.new_url("SQL_ASCII"))).start("zoë")
    await chat.send("héllo 你好 🙂", key="你")
    assert (await chat.messages())[0].text == "héllo 你好 🙂"


async def test_a_database_that_cannot_hold_all_text_is_named_at_the_start(open_bot, postgres, caplog):
    await open_bot(store=postgres.new_url("LATIN1"))
    assert "a LATIN1 database refuses" in caplog.text
