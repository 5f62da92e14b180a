"""A change is made once, and is not forgotten, however it ends and whatever becomes of its conversation."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from tests.support import billing
from tests.support.billing import agreed, texts, write
from tests.support.leading import LEADS, Customer, call, made
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now
from threadkeep.stores.transfer import export_lines

DONE = "Your request (Make a payment: 10) has gone through."


@pytest.fixture
def folder(write_bot):
    yield write_bot(LEADS, billing.TOOLS)
    Path("hold").unlink(missing_ok=True)


@pytest.fixture
async def api(open_api, folder):
    return await open_api(folder)


def keys():
    return [key for key, _ in made()]


async def in_doubt(api):
    return (await api.get("/v1/review")).json()["in_doubt"]


async def settle(api, change, happened):
    path = f"/v1/conversations/{change['conversation']}/messages/{change['message_id']}/outcome"
    return await api.post(path, json={"happened": happened})


async def test_no_worker_settles_a_change_that_still_runs_and_its_outcome_is_told(
    open_api, folder, model, store_url, eventually
):
    api, other = await open_api(folder, store=store_url), await open_api(folder, store=store_url)
    write("hold")
    say = await agreed(api.bot, model, "pay", amount=10)
    assert "can't tell whether it went through" in say.turn.reply.text
    [change] = await in_doubt(other)
    for refused in (
        await settle(other, change, False),
        await other.post(f"/v1/changes/{keys()[0]}/outcome", json={"happened": False}),
    ):
        assert (refused.status_code, refused.json()["error"]["message"]) == (409, "That change is still running.")
    Path("hold").unlink()
    assert await eventually(lambda: texts(say)) == [f"{DONE}\n\nPaid."]
    await api.bot.settle()
    assert "already been done" in await say("Pay 10", call("pay", amount=10))
    assert (len(made()), await in_doubt(other)) == (1, [])


@pytest.mark.parametrize("tool", ["pay_blocking", "pay_in_a_thread"])
async def test_an_async_tool_that_cannot_be_stopped_still_runs_too(api, model, eventually, tool):
    write("hold")
    write("down")
    await agreed(api.bot, model, tool, amount=10)
    [change] = await in_doubt(api)
    assert (await settle(api, change, False)).status_code == 409
    Path("hold").unlink()

    async def is_settled():
        return (await settle(api, change, False)).is_success

    await eventually(is_settled)


async def test_days_later_an_unknown_change_is_not_made_again_and_then_keeps_its_key(
    open_api, folder, model, store_url
):
    api = await open_api(folder, store=store_url)
    write("down")
    first = await agreed(api.bot, model, "pay", amount=10)
    Path("down").unlink()
    with time_machine.travel(now() + timedelta(days=2)):
        say = Customer(await api.bot.start("ada"), model)
        assert "another of your conversations" in await say("Pay 10", call("pay", amount=10))
        await settle(api, (await in_doubt(api))[0], False)
        assert (await texts(first))[0].startswith("Sorry, your request (Make a payment: 10) did not go through.")
        await agreed(api.bot, model, "pay", amount=10)
    assert keys() == keys()[:1] * 2


@pytest.mark.parametrize("ending", ["deleted", "expired"])
async def test_an_unsettled_change_outlasts_its_conversation(open_api, folder, model, store_url, ending):
    api = await open_api(folder, store=store_url)
    write("down")
    say = await agreed(api.bot, model, "pay", amount=10, pin="7391")
    Path("down").unlink()
    with time_machine.travel(now() + timedelta(days=400 if ending == "expired" else 0)):
        await (say.chat.erase() if ending == "deleted" else api.bot.settle())
        [change] = await in_doubt(api)
        assert (change["user"], change["arguments"], change["key"], change["deleted"]) == (
            "ada",
            {"amount": 10},
            keys()[0],
            True,
        )
        say = Customer(await api.bot.start("ada"), model)
        assert "another of your conversations" in await say("Pay 10", call("pay", amount=10))
        assert [(await settle(api, change, False)).status_code for _ in range(2)] == [200, 409]
        await agreed(api.bot, model, "pay", amount=10, pin="7391")
        assert (keys(), await in_doubt(api)) == (keys()[:1] * 2, [])


async def test_erasing_its_user_leaves_only_its_tool_key_and_time(open_api, folder, model, store_url):
    api = await open_api(folder, store=store_url)
    write("down")
    await agreed(api.bot, model, "pay", user="adalind", amount=31337)
    await api.bot.erase_user("adalind")
    [change] = await in_doubt(api)
    assert (change["tool"], change["key"], change["user"], change["arguments"]) == ("pay", keys()[0], None, {})
    stored = json.dumps([line async for line in export_lines(runtime_of(api.bot).store)], default=str)
    assert "adalind" not in stored and "amount" not in stored
    for _ in range(2):
        assert await api.bot.set_outcome(keys()[0], happened=True) is None
    assert await in_doubt(api) == []


async def test_a_change_that_ends_after_its_conversation_is_deleted_settles_itself(api, model, eventually):
    write("hold")
    say = await agreed(api.bot, model, "pay", amount=10)
    await say.chat.erase()
    assert (await settle(api, (await in_doubt(api))[0], False)).status_code == 409
    Path("hold").unlink()

    async def is_settled():
        return not await in_doubt(api)

    await eventually(is_settled)


@pytest.mark.parametrize("happened", [True, False])
async def test_a_pending_change_is_not_done_until_its_service_says_so(api, model, happened):
    write("slow bank")
    say = await agreed(api.bot, model, "pay", amount=10)
    assert say.turn.reply.text == "The bank has it."
    assert [each["outcome"] for each in await in_doubt(api)] == ["pending"]
    assert "still under way" in await say("Pay 10", call("pay", amount=10))
    for _ in range(2):
        await api.bot.set_outcome(keys()[0], happened=happened)
    news = await texts(say, 6)
    assert news == [DONE] if happened else ("did not go through" in news[0] and "get a person" in news[1])
    await say("Pay 10", call("pay", amount=10))
    await say("yes")
    assert len(set(keys())) == (1 if happened else 2)


async def test_a_user_cannot_settle_their_own_change(api, model):
    write("down")
    await agreed(api.bot, model, "pay", amount=10)
    [change] = await in_doubt(api)
    api.headers["Authorization"] = f"Bearer {(await api.post('/v1/tokens', json={'user_id': 'ada'})).json()['token']}"
    assert (await settle(api, change, False)).status_code == 403


async def test_news_never_takes_the_yes_that_was_meant_for_it(api, model):
    write("slow bank")
    say = await agreed(api.bot, model, "pay", amount=10)
    await say("Gold", call("move", plan="gold"))
    await api.bot.set_outcome(keys()[0], happened=True)
    assert (await say("ok"), len(made())) == ("Move you to gold for $10?", 1)
