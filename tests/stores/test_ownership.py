"""A store is one bot's, and every command finds that bot's."""

import asyncio
import shutil
from pathlib import Path

import pytest

from tests.support.command import threadkeep
from threadkeep import Bot, Settings, ThreadkeepError

RELEASED = Path(__file__).parent / "released/1.1"


@pytest.fixture
def bots(write_bot):
    return write_bot('name = "Shop"'), write_bot('name = "Staff / Café"')


@pytest.fixture
def users_of(model):
    """Open the bot, let these users begin conversations, and give all the users that it then has."""

    async def visit(folder, *users, **settings):
        async with Bot(folder, model=model, settings=Settings(**settings)) as bot:
            for user in users:
                await bot.start(user)
            return {each.user async for each in bot.find()}

    return lambda *arguments, **settings: asyncio.run(visit(*arguments, **settings))


def test_a_store_refuses_a_second_bot_and_says_how_to_go_on(bots, users_of, store_url):
    shop, other = bots
    users_of(shop, "ada", store=store_url)
    with pytest.raises(ThreadkeepError, match=r'store of its own in THREADKEEP_STORE .* id = "Shop"'):
        users_of(other, store=store_url)
    (other / "bot.toml").write_text('id = "Shop"\nname = "Renamed"')
    assert users_of(other, store=store_url) == {"ada"}


async def test_bots_that_start_together_get_a_private_file_each(bots, model, tmp_path):
    both = [Bot(folder, model=model) for folder in bots]
    await asyncio.gather(*(bot.start(user) for bot, user in zip(both, ("ada", "bob"), strict=True)))
    assert [[each.user async for each in bot.find()] for bot in both] == [["ada"], ["bob"]]
    await asyncio.gather(*(bot.close() for bot in both))
    assert [file.stat().st_mode & 0o077 for file in tmp_path.glob("*.db")] == [0, 0]


def test_an_earlier_releases_file_goes_to_the_first_bot_and_each_finds_its_own_again(bots, users_of):
    shop, other = bots
    shutil.copyfile(RELEASED / "sqlite.db", "threadkeep.db")
    assert "priya" in users_of(shop)
    assert users_of(other, "bob") == {"bob"}
    assert "priya" in users_of(shop.rename("moved"))
    Path("threadkeep.db").rename("threadkeep-copy.db")
    assert users_of(other) == {"bob"}
    assert users_of("moved") == set()


def test_a_renamed_bot_does_not_begin_again_with_an_empty_file(bots, users_of):
    for folder in bots:
        users_of(folder, folder.name)
    for folder, old in zip(bots, ("Shop", "Staff / Café"), strict=True):
        (folder / "bot.toml").write_text('name = "New"')
        with pytest.raises(ThreadkeepError, match=f'id = "{old}"'):
            users_of(folder)
        (folder / "bot.toml").write_text(f'id = "{old}"\nname = "New"', "utf-8")
        assert users_of(folder) == {folder.name}


def test_the_backups_of_two_bots_restore_each_to_its_own(bots, users_of, tmp_path, monkeypatch):
    for folder in bots:
        users_of(folder, folder.name)
    assert "with --bot FOLDER" in threadkeep("export", "any.jsonl").code
    for folder in bots:
        assert threadkeep("export", f"{folder}.jsonl", "--bot", folder).code == 0
    (tmp_path / "new machine?").mkdir()
    monkeypatch.chdir(tmp_path / "new machine?")
    for folder in reversed(bots):
        assert "Imported 1 " in threadkeep("import", f"{folder}.jsonl").output
    assert [users_of(folder) for folder in bots] == [{folder.name} for folder in bots]


def test_no_command_mixes_two_bots_data(bots, users_of, monkeypatch):
    shop, other = bots
    users_of(shop, "ada")
    threadkeep("export", "shop.jsonl")
    users_of(other, store="sqlite:///other.db")
    assert 'the export belongs to the bot "Shop"' in threadkeep("import", "shop.jsonl", "--bot", other).code
    monkeypatch.setenv("THREADKEEP_STORE", "sqlite:///other.db")
    for command in (("import", "shop.jsonl"), ("export", "--bot", shop), ("serve", shop, "--port", 0)):
        assert "other.db belongs to" in threadkeep(*command).code
    assert users_of(other) == set()


def test_a_backup_is_not_taken_of_an_old_file_when_the_bots_own_settings_name_the_store(bots, users_of):
    shop, _ = bots
    users_of(shop, "tried")
    (shop / ".env").write_text("THREADKEEP_STORE=sqlite:///real.db")
    users_of(shop, "adalind")
    assert "with --bot FOLDER" in threadkeep("export", "backup.jsonl").code
    assert threadkeep("export", "backup.jsonl", "--bot", shop).code == 0
    assert "adalind" in Path("backup.jsonl").read_text()
