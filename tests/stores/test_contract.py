"""What every store promises, on real servers."""

import asyncio
import contextlib
import secrets
import sqlite3
import sys
from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest
import redis
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from tests.support.databases import contents
from threadkeep import Conversation, Fact, Message, ThreadkeepError
from threadkeep.core.conversation import now
from threadkeep.stores import store_at, tables
from threadkeep.stores.protocol import Change, Derived, Record
from threadkeep.stores.records import EVERY, PAGE, fact_label, label, position


@pytest.fixture
async def store(store_url):
    store = store_at(store_url)
    await store.open()
    yield store
    await store.close()


async def create(store, user="ada", messages=0, expires_at=None, **fields):
    conversation = Conversation(secrets.token_hex(16), user, now(), now(), revision=1, last_id=messages, **fields)
    conversation = conversation.with_retention(expires_at=expires_at)
    texts = [Message(id, "user", f"héllo 你好 {id}", now(), key=f"key {id}") for id in range(1, messages + 1)]
    assert await store.write(None, Change(conversation, texts))
    return conversation


async def test_a_conversation_is_read_back_by_its_user_and_the_owner_only(store):
    mine = await create(store, facts={"order": Fact("A-1", 1, now())})
    assert await store.read("ada", mine.id) == await store.read(None, mine.id) == mine
    assert await store.read("bob", mine.id) is None
    assert await store.read("ada", "0" * 32) is None


async def test_of_writes_on_one_revision_exactly_one_lands_whole(store):
    before = await create(store)
    changes = [
        Change(
            replace(before, revision=2, title=str(n)),
            [Message(1, "user", str(n), now())],
            [Derived("trace", 1, b"%d" % n)],
        )
        for n in range(10)
    ]
    landed = await asyncio.gather(*(store.write(before, change) for change in changes))
    assert landed.count(True) == 1
    winner = str(landed.index(True))
    assert (await store.read("ada", before.id)).title == winner
    assert [message.text for message in await store.messages(before, 0, 10)] == [winner]
    assert await store.derived(before, "trace", 1, 5) == {1: winner.encode()}
    assert not await store.write(None, Change(before))


async def test_a_file_of_the_largest_size_is_kept_beside_the_state_until_empty_data_removes_it(store):
    first, data = await create(store), bytes(range(250)) * 100_000
    second, third = replace(first, revision=2), replace(first, revision=3)
    assert await store.write(first, Change(second, derived=[Derived("file", 1, data), Derived("file", 2, b"kept")]))
    assert await store.derived(second, "file", 1, 1) == {1: data}
    assert await store.write(second, Change(third, derived=[Derived("file", 1, b""), Derived("text", 1, b"")]))
    assert (await store.derived(third, "file", 1, 2), await store.derived(third, "text", 1, 2)) == ({2: b"kept"}, {})


async def test_messages_are_found_by_page_and_by_key(store):
    conversation, other = await create(store, messages=7), await create(store)
    assert [message.id for message in await store.messages(conversation, 2, 3)] == [3, 4, 5]
    assert await store.messages(conversation, 7, 3) == await store.messages(conversation, 0, 0) == []
    assert (await store.message_with_key(conversation, "key 6")).text == "héllo 你好 6"
    assert await store.message_with_key(other, "key 6") is None


async def test_derived_data_is_binary_and_can_be_replaced(store):
    state = await create(store)
    for data in (b"old", bytes(range(256))):
        newer = replace(state, revision=state.revision + 1)
        await store.write(state, Change(newer, derived=[Derived("vectors", 3, data)]))
        state = newer
    assert await store.derived(state, "vectors", 1, 3) == {3: bytes(range(256))}
    assert await store.derived(state, "summary", 1, 3) == await store.derived(state, "vectors", 4, 3) == {}


async def test_labels_follow_the_state_and_page_newest_first(store):
    first, second, third = [await create(store, user) for user in ("ada", "bob", "ada")]
    assert await store.labelled(label("user", "ada"), None, 10) == [third, first]
    assert await store.labelled(EVERY, position(third), 1) == [second]
    waiting = replace(second, revision=2, status="waiting", facts={"order": Fact("ORD-1234", 1, now())})
    await store.write(second, Change(waiting))
    assert await store.labelled(label("status", "bot"), None, 10) == [third, first]
    assert await store.labelled(fact_label("ord 1234"), None, 10) == [waiting]
    assert await store.revisions([first.id, second.id, "gone"]) == {first.id: 1, second.id: 2}


async def test_the_write_mark_changes_with_each_write_and_deletion_by_any_worker(store, store_url):
    other, marks = store_at(store_url), [await store.write_mark()]
    await other.open()
    for writer in (store, other):
        conversation = await create(writer)
        marks.append(await store.write_mark())
        await writer.delete(conversation)
        marks.append(await store.write_mark())
    await other.close()
    assert len(set(marks)) == 5


async def test_what_is_due_comes_in_order(store):
    late, _, later, _ = [await create(store, expires_at=s and now() + timedelta(seconds=s)) for s in (-1, 60, -5, None)]
    assert await store.due(now(), 10) == [later, late]


async def test_deleting_leaves_nothing_and_no_late_write_brings_it_back(store, store_url):
    first = await create(store, messages=3, expires_at=now())
    second = replace(first, revision=2)
    await store.write(first, Change(second, derived=[Derived("summary", 1, b"words")]))
    assert not await store.delete(first)
    assert await store.delete(second)
    assert not await store.write(second, Change(replace(second, revision=3), derived=[Derived("summary", 2, b"late")]))
    assert contents(store_url) == b""


async def test_of_writes_on_one_record_exactly_one_lands(store):
    name, before = "any text \x00 你好" * 500, None
    for _ in ("create", "change"):
        tries = await asyncio.gather(*(store.write_record(before, Record("claim", name, {"n": n})) for n in range(10)))
        [before] = filter(None, tries)
        assert await store.read_record("claim", name) == before
    assert await store.read_record("account", name) is None


async def test_an_old_copy_of_a_record_changes_nothing_even_after_it_is_made_anew(store, store_url):
    old = await store.write_record(None, Record("claim", "a", user="ada"))
    assert await store.delete_record(old)
    assert not await store.write_record(old, old)
    new = await store.write_record(None, Record("claim", "a", user="ada"))
    assert not await store.write_record(old, old)
    assert not await store.delete_record(old)
    assert await store.delete_record(new)
    assert contents(store_url) == b""


async def test_an_expired_record_counts_as_absent_and_is_then_dropped(store, store_url):
    old, _ = [await store.write_record(None, Record("claim", name, user="ada", expires_at=now())) for name in "ab"]
    assert await store.read_record("claim", "a") is None
    assert not await store.write_record(old, replace(old, expires_at=None))
    new = await store.write_record(None, Record("claim", "a", expires_at=now() + timedelta(hours=1)))
    assert [record async for record in store.records(user="ada")] == []
    await store.drop_expired()
    assert [record async for record in store.records()] == [new]
    await store.delete_record(new)
    assert contents(store_url) == b""


async def test_records_are_listed_by_kind_and_by_user(store):
    async def names(*kind, **user):
        return sorted([record.name async for record in store.records(*kind, **user)])

    many = sorted(map(str, range(PAGE + 1)))
    await asyncio.gather(*(store.write_record(None, Record("thread", name)) for name in many))
    await store.write_record(None, Record("threads", "a", user="ada"))
    moved = await store.write_record(None, Record("claim", "b", user="bob"))
    await store.write_record(moved, replace(moved, user="ada"))
    assert await names("thread") == many
    assert await names() == [*many, "a", "b"]
    assert (await names(user="ada"), await names("claim", user="ada"), await names(user="bob")) == (
        ["a", "b"],
        ["b"],
        [],
    )


async def test_counters_add_up_exactly_and_start_again(store):
    counts = await asyncio.gather(*(store.count("a", 2, 60) for _ in range(20)))
    assert sorted(count.total for count in counts) == list(range(2, 42, 2))
    assert all(0 < count.seconds_left <= 60 for count in counts)
    await store.count("b", 5, 0.05)
    await asyncio.sleep(0.1)
    assert (await store.count("b", 1, 60)).total == 1
    await store.drop_expired()
    assert (await store.count("a", 0, 60)).total == 40


async def test_workers_that_start_at_once_agree_on_the_schema_and_the_secret(store_url):
    code = "import asyncio, sys; from threadkeep.stores import store_at; store = store_at(sys.argv[1])\n"
    code += "async def main(): await store.open(); print(await store.signing_secret()); await store.close()\n"
    workers = [
        await asyncio.create_subprocess_exec(sys.executable, "-c", code + "asyncio.run(main())", store_url, stdout=-1)
        for _ in range(3)
    ]
    secrets_seen = {(await worker.communicate())[0] for worker in workers}
    assert [worker.returncode for worker in workers] == [0, 0, 0]
    assert len(secrets_seen) == 1
    assert len(secrets_seen.pop()) > 60


async def test_a_store_from_a_newer_release_is_refused_untouched(store, store_url):
    await create(store, messages=1)
    if store_url.startswith("redis"):
        with redis.Redis.from_url(store_url) as client:
            client.set("threadkeep:format", "99")
    else:
        sqlite = store_url.startswith("sqlite")
        with contextlib.closing(
            sqlite3.connect(store_url[10:]) if sqlite else psycopg.connect(store_url)
        ) as connection:
            connection.execute("UPDATE threadkeep_version SET version_num = '9999'")
            connection.commit()
    before, again = contents(store_url), store_at(store_url)
    with pytest.raises(ThreadkeepError, match="newer release"):
        await again.open()
    await again.close()
    assert contents(store_url) == before


@pytest.mark.parametrize("store_url", ["sqlite", "postgres"], indirect=True)
async def test_the_migrations_build_the_tables_that_the_code_uses(store, store_url):
    engine = create_engine(store_url.replace("postgresql", "postgresql+psycopg"))
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "threadkeep_version"})
        assert compare_metadata(context, tables.metadata) == []
    engine.dispose()
