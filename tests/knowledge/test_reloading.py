"""Changes are taken up while the bot runs."""

import asyncio

import httpx2
import pytest

from tests.support.server import API_KEY, COMMAND, Server, wait_until
from threadkeep.knowledge import indexes


async def test_articles_are_added_changed_and_removed_and_a_bad_one_stops_no_other(
    open_bot, write_bot, monkeypatch, caplog
):
    monkeypatch.setattr(indexes, "LOOK_SECONDS", 0.02)
    knowledge = write_bot("") / "knowledge"
    chat = await (await open_bot(knowledge.parent)).start("ada")

    async def until_answered(question, texts):
        async with asyncio.timeout(60):
            while [source.text for source in (await chat.preview(question)).sources] != texts:
                await asyncio.sleep(0.02)

    knowledge.mkdir()
    (knowledge / "faq.csv").write_text("question,answer\nIs parking free?,Yes")
    await until_answered("Is parking free?", ["Yes"])
    (knowledge / "faq.csv").write_text("question,answer\nIs parking free?,No, it costs $2")
    (knowledge / "pool.md").write_text("# Swimming pool\nIt opens at six.")
    await until_answered("When does the swimming pool open?", ["It opens at six."])
    await until_answered("Is parking free?", ["Yes"])
    assert "faq.csv: its last version stays in use; line 2 has more cells" in caplog.text
    (knowledge / "faq.csv").write_text("question,answer\nIs parking free?,No")
    await until_answered("Is parking free?", ["No"])
    (knowledge / "faq.csv").unlink()
    await until_answered("Is parking free?", [])


@pytest.mark.timeout(300)
def test_serve_takes_up_a_changed_bot_and_keeps_the_last_good_one(tmp_path, provider):
    (tmp_path / "bot.toml").write_text('name = "First"\n[memory]\nstrategy = "window"')
    with Server(tmp_path, provider, bot=tmp_path, command=(*COMMAND, "serve", "--reload")) as server:

        def name():
            return httpx2.get(f"{server.url}/v1/bot", headers={"Authorization": f"Bearer {API_KEY}"}).json()["name"]

        (tmp_path / "bot.toml").write_text('nmae = "Second"')
        wait_until(lambda: "The last good bot goes on" in server.output)
        assert name() == "First"
        (tmp_path / "tools.py").write_text("\nraise KeyError('oops')")
        (tmp_path / "bot.toml").write_text('name = "Second"\n[memory]\nstrategy = "window"')
        wait_until(lambda: "tools.py, line 2: KeyError" in server.output)
        assert name() == "First"
        (tmp_path / "knowledge").mkdir()
        (tmp_path / "knowledge" / "faq.csv").write_text("no header")
        (tmp_path / "tools.py").write_text("")
        wait_until(lambda: "if you have renamed it" in server.output)
        assert name() == "First"
        (tmp_path / "bot.toml").write_text('id = "First"\nname = "Second"\n[memory]\nstrategy = "window"')
        wait_until(lambda: "The changed bot is in use" in server.output)
        assert name() == "Second"
