"""Backups: nothing is lost, or else the command says so and fails."""

import asyncio
import contextlib
import itertools
import json
import sqlite3
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.command import threadkeep
from tests.support.databases import KINDS
from threadkeep import Bot, Settings, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now
from threadkeep.stores import store_at
from threadkeep.stores.protocol import Record
from threadkeep.stores.transfer import LOST, Entry, Incomplete, export_lines, import_lines


async def exported(bot):
    return [line async for line in export_lines(runtime_of(bot).store)]


async def imported(bot, lines, ttl=None):
    return await import_lines(runtime_of(bot).store, lines, ttl)


@pytest.fixture
def fill(write_bot, model):
    """Give a store a conversation of two messages for each user, and return their ids."""

    async def talk(*users, **settings):
        async with Bot(write_bot(), model=model, settings=Settings(**settings)) as bot:
            return [(await (await bot.start(user)).send("Hello")).conversation.id for user in users]

    return lambda *users, **settings: asyncio.run(talk(*users, **settings))


async def test_an_export_moves_everything_between_any_stores(open_bot, write_bot, new_store):
    bot = await open_bot(write_bot("[memory]\nbudget = 500\n"))
    chat = await bot.start("ada")
    for turn in range(15):
        await chat.send(f"This is remark number {turn} on the weather and the garden.")
        await bot.settle()
    await (await bot.start("bob")).send("I'm Bob, with ORD-4471.", key="once")
    await runtime_of(bot).store.write_record(None, Record("thread", "7", {"id": [1]}, "bob"))
    original = lines = [line async for line in export_lines(runtime_of(bot).store)]
    assert all(f'"{kind}"' in "".join(lines) for kind in ("trace", "summary", "vectors", "once", "thread"))
    for kind in itertools.chain(KINDS, ["sqlite"]):
        store = store_at(new_store(kind))
        await store.open()
        assert await import_lines(store, lines) == "Imported 2 conversations; 0 were already there."
        assert await import_lines(store, lines) == "Imported 0 conversations; 2 were already there."
        lines = [line async for line in export_lines(store)]
        await store.close()
        assert lines == original


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["not json"], "line 1"),
        (['{"threadkeep_export": 99, "signing_secret": "s"}'], "newer release"),
        (['{"threadkeep_export": 1, "signing_secret": "s"}', "", '{"messages": []}'], "line 3"),
    ],
)
async def test_an_unreadable_export_is_refused_by_its_line(open_bot, lines, cause):
    with pytest.raises(ThreadkeepError, match=cause):
        await import_lines(runtime_of(await open_bot()).store, lines)


def test_an_export_needs_a_store_and_creates_none(store_url, monkeypatch, tmp_path):
    monkeypatch.setenv("THREADKEEP_STORE", store_url)
    for _ in range(2):
        assert "there is no store" in threadkeep("export", "backup.jsonl").code
    assert list(tmp_path.iterdir()) == []


def test_an_export_replaces_only_an_earlier_one_of_the_same_store(fill, monkeypatch, tmp_path):
    fill("ada")
    fill("bob", store="sqlite:///other.db")
    Path("link").symlink_to("threadkeep.db")
    assert threadkeep("export", "backup.jsonl").code == threadkeep("export", "backup.jsonl").code == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}
    for name in ("threadkeep.db", "link", "threadkeep.db-wal"):
        assert "the store itself" in threadkeep("export", name).code
    assert "is not an export" in threadkeep("export", "other.db").code
    monkeypatch.setenv("THREADKEEP_STORE", "sqlite:///other.db")
    assert "another store" in threadkeep("export", "backup.jsonl").code
    assert {file for file in tmp_path.iterdir() if file.is_file()} == before.keys()
    assert all(file.read_bytes() == held for file, held in before.items() if file.name != "other.db")


def test_an_emptied_store_does_not_replace_its_backup(fill):
    fill("ada")
    threadkeep("export", "backup.jsonl")
    for table in ("conversations", "messages", "labels"):
        damage("sqlite:///threadkeep.db", f"DELETE FROM threadkeep_{table}")
    assert "this store has none" in threadkeep("export", "backup.jsonl").code
    assert "Hello" in Path("backup.jsonl").read_text()


def damage(url, statement, command=()):
    if url.startswith("redis"):
        with redis.Redis.from_url(url) as client:
            client.execute_command(*command)
        return
    connection = psycopg.connect(url) if url.startswith("postgres") else sqlite3.connect(url.removeprefix("sqlite:///"))
    with contextlib.closing(connection):
        connection.execute(statement)
        connection.commit()


def test_damage_is_named_and_all_the_rest_is_saved_beside_the_last_good_backup(fill, store_url, monkeypatch):
    gap, stateless, garbled, unlisted = fill("gap", "stateless", "garbled", "unlisted", store=store_url)
    monkeypatch.setenv("THREADKEEP_STORE", store_url)
    threadkeep("export", "backup.jsonl")
    good = Path("backup.jsonl").read_text()
    for statement, command in {
        f"DELETE FROM threadkeep_messages WHERE conversation = '{gap}' AND id = 1": f"LPOP threadkeep:messages:{gap}",
        f"DELETE FROM threadkeep_conversations WHERE id = '{stateless}'": f"DEL threadkeep:conversation:{stateless}",
        f"UPDATE threadkeep_conversations SET record = '?' WHERE id = '{garbled}'": (
            f"HSET threadkeep:conversation:{garbled} record ?"
        ),
        "DELETE FROM threadkeep_labels": "DEL threadkeep:label:all",
    }.items():
        damage(store_url, statement, command.split())
    refusal = threadkeep("export", "backup.jsonl").code
    assert [id in refusal for id in (gap, stateless, garbled, unlisted)] == [True, True, True, False]
    assert Path("backup.jsonl").read_text() == good
    saved = [json.loads(line) for line in Path("backup.jsonl.incomplete").read_text().splitlines()[1:]]
    assert [[message["text"] == LOST for message in each["messages"]] for each in saved] == [[0, 0], [1, 0]]
    monkeypatch.setenv("THREADKEEP_STORE", "sqlite:///new.db")
    assert "Imported 2 " in threadkeep("import", "backup.jsonl.incomplete").output


async def test_a_file_that_is_cut_anywhere_or_lacks_a_line_fails_but_gives_what_it_has(open_bot):
    bot, other = await open_bot(), await open_bot(store="sqlite:///other.db")
    for user in ("ada", "bob", "eve"):
        await bot.start(user)
    lines = await exported(bot)
    for cut in (lines[:1], lines[:2], lines[:3], [*lines[:3], lines[3][:-1]]):
        with pytest.raises(Incomplete, match="cut short"):
            await imported(other, cut)
    assert [each.user async for each in other.find()] == ["eve", "bob"]
    with pytest.raises(Incomplete, match="has 2 conversations, but was written with 3"):
        await imported(other, [lines[0], *lines[2:]])


async def test_a_conversation_that_has_grown_is_brought_up_to_date_and_never_set_back(open_bot, store_url):
    bot, other = await open_bot(), await open_bot(store=store_url)
    chat = await bot.start("ada")
    await chat.send("Hello")
    earlier = await exported(bot)
    await chat.send("My order is ORD-4471.", key="once")
    later = await exported(bot)
    await imported(other, earlier)
    assert "1 more were brought up to date" in await imported(other, later)
    assert "1 were already there" in await imported(other, earlier)
    assert await exported(other) == later
    assert [each.id async for each in other.find(fact="ORD-4471")] == [chat.id]

    await chat.send("One way")
    await (copy := await other.resume("ada", chat.id)).send("Another way")
    with pytest.raises(Incomplete, match=f"{chat.id} went on differently"):
        await imported(other, await exported(bot))
    assert (await copy.messages())[-2].text == "Another way"


@pytest.mark.parametrize("expired", [True, False], ids=["by its own TTL", "by this store's"])
async def test_an_old_backup_is_not_deleted_as_soon_as_it_is_restored(open_bot, store_url, expired):
    chat = await (bot := await open_bot()).start("ada")
    header, line = await exported(bot)
    entry, then = Entry.model_validate_json(line), now() - timedelta(days=100)
    expires_at = then + timedelta(days=90) if expired else None
    entry.conversation = replace(entry.conversation, created_at=then, updated_at=then).with_retention(
        expires_at=expires_at
    )
    other, ttl = await open_bot(store=store_url, ttl="90d"), None if expired else timedelta(days=90)
    assert "1 had outlived their TTL" in await imported(other, [header, entry.model_dump_json()], ttl)
    await other.settle()
    state = await (await other.resume("ada", chat.id)).state()
    assert (state.updated_at, (state.retention.expires_at - now()).days) == (then, 89)


async def test_users_tokens_from_both_stores_work_after_an_import_into_a_running_server(open_api, store_url):
    async def visitor(api):
        token = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"]
        return {"Authorization": f"Bearer {token}"}

    async def status(headers):
        return (await new.post("/v1/conversations", json={}, headers=headers)).status_code

    old, new, stranger = [await open_api(store=url) for url in ("sqlite:///a.db", store_url, "sqlite:///b.db")]
    tokens = [await visitor(api) for api in (old, new, stranger)]
    assert [await status(token) for token in tokens] == [401, 200, 401]
    await imported(new.bot, await exported(old.bot))
    assert [await status(token) for token in tokens] == [200, 200, 401]


@pytest.mark.parametrize("output", ["chats.html", "link.html", "asked.jsonl", "threadkeep.db", "."])
def test_a_comparison_writes_over_none_of_its_inputs_or_other_data(fill, output):
    fill("ada")
    threadkeep("export", "chats.html")
    Path("link.html").hardlink_to("chats.html")
    Path("asked.jsonl").write_text('{"question": "What did I say?", "answer": "Hello"}')
    before = {file: file.read_bytes() for file in Path().iterdir() if file.is_file()}
    options = ("--no-summaries", "--questions", "asked.jsonl", "--output", output)
    assert threadkeep("compare", "study-buddy", "chats.html", *options).code == 2
    assert all(file.read_bytes() == held for file, held in before.items())


async def test_imports_in_any_order_end_with_the_teams_latest_answers(open_bot, store_url):
    bot, restored = await open_bot(), await open_bot(store=store_url)
    answers = runtime_of(bot).answers
    wrong, edited = [await answers.add(title, "Yes, for free.", "Dana") for title in ("Gift wrap?", "Returns?")]
    older = await exported(bot)
    await answers.remove(wrong.id, "Sam")
    await answers.edit(edited.id, "Returns?", "For $5.", "Sam", None)
    newer = await exported(bot)

    assert "Also" not in await imported(bot, older)
    assert "Also imported: guidance version (2)." in await imported(restored, older)
    assert "Also imported: guidance version (2)." in await imported(restored, newer)
    assert "Also" not in await imported(restored, older)
    for each in (bot, restored):
        assert [answer.text for answer in await runtime_of(each).answers.all()] == ["For $5."]


async def test_no_import_brings_back_what_was_erased(open_bot, store_url):
    async def users(of):
        return {each.user async for each in of.find()}

    bot, restored = await open_bot(store=store_url), await open_bot()
    chats = {user: await bot.start(user) for user in ("adalind", "bob", "eve")}
    await runtime_of(bot).store.write_record(None, Record("thread", "7", {"id": 1}, "adalind"))
    older = await exported(bot)
    await bot.erase_user("adalind")
    await chats["bob"].erase()
    assert "2 were erased after the export was made" in await imported(bot, older)
    assert await bot.export_user("adalind") == {"user": "adalind", "conversations": []}
    newer = await exported(bot)
    assert "adalind" not in "".join(newer)

    await imported(restored, older)
    assert await users(restored) == chats.keys()
    assert "2 had been erased" in await imported(restored, newer)
    assert await restored.export_user("adalind") == {"user": "adalind", "conversations": []}
    assert await users(bot) == await users(restored) == {"eve"}

    await bot.start("adalind", messages=[{"role": "user", "text": "I am back", "at": "2020-01-01T00:00:00Z"}])
    await imported(restored, await exported(bot))
    assert await users(restored) == {"adalind", "eve"}


async def test_imported_answers_are_put_in_use_beside_those_already_there(open_bot, new_store):
    source, target = [await open_bot(store=new_store("sqlite")) for _ in range(2)]
    await runtime_of(source).answers.add("Do you wrap gifts?", "Yes, for free.", "Dana")
    await runtime_of(target).answers.add("Can I bring my dog?", "Dogs are welcome.", "Sam")
    await imported(target, await exported(source))
    await runtime_of(target).guidance.put_in_use()
    assert len(runtime_of(target).indexes.library) == 2
