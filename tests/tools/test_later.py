"""Changes that finish after their turn."""

from pathlib import Path

import pytest

from tests.support.leading import LEADS, Customer, call, made
from threadkeep import Bot, ScriptedModel, ThreadkeepError

TOOLS = """
import json, os
from threadkeep import tool

@tool(confirm=lambda amount: f"Pay {amount}?", repeatable=True, key="key")
def pay(amount: int, key: str) -> str:
    open("made.jsonl", "a").write(json.dumps([key, amount]) + "\\n")
    if os.path.exists("down"):
        raise ConnectionError
    return "Paid."
"""


@pytest.fixture
async def api(open_api, write_bot):
    return await open_api(write_bot(LEADS, TOOLS))


async def paying(bot, model, say=None, amount=10):
    say = say or Customer(await bot.start("ada"), model)
    await say(f"Pay {amount}", call("pay", amount=amount, key="chosen-by-the-model"))
    await say("yes")
    return say


def keys():
    return [key for key, _ in made()]


async def test_each_change_that_went_through_has_a_key_of_its_own(api, model):
    await paying(api.bot, model, await paying(api.bot, model))
    await paying(api.bot, model)
    assert len(set(keys())) == 3 and all(len(key) <= 45 for key in keys())
    assert [list(tool.parameters["properties"]) for tool in model.requests[0].tools[:1]] == [["amount"]]


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_another_attempt_at_one_change_has_the_same_key(api, model, elsewhere):
    Path("down").touch()
    say = await paying(api.bot, model)
    assert say.question == "person" and "can't tell whether it went through" in say.turn.reply.text
    Path("down").unlink()
    assert (await api.bot.set_outcome(keys()[0], happened=False)).id == say.chat.id
    say = await paying(api.bot, model, None if elsewhere else say)
    assert keys() == keys()[:1] * 2
    assert (await api.bot.set_outcome(keys()[0], happened=True)).id == say.chat.id


async def test_a_change_that_failed_afterwards_is_made_anew(api, model):
    say = await paying(api.bot, model)
    await api.bot.set_outcome(keys()[0], happened=False)
    await paying(api.bot, model, say)
    assert len(set(keys())) == 2


async def test_a_backend_settles_a_change_and_has_the_bot_say_so_once(api, model):
    Path("down").touch()
    say = await paying(api.bot, model)
    for _ in range(2):
        found = (await api.post(f"/v1/changes/{keys()[0]}/outcome", json={"happened": True})).json()
        path, once = f"/v1/conversations/{found['id']}/announcements", {"Idempotency-Key": "evt-1"}
        await api.post(path, json={"text": "Payment PAY-5521 has arrived."}, headers=once)
    state = await say.chat.state()
    assert (state.status, state.dialogue.question, state.dialogue.runs[-1].outcome, state.review.logged) == (
        "bot",
        None,
        "ok",
        1,
    )
    assert [each.text for each in (await say.chat.messages())[4:]] == ["Payment PAY-5521 has arrived."]
    assert await say("Which one?", "It was PAY-5521.") == "It was PAY-5521."
    for key in ("nonsense", f"{state.id}-99"):
        refused = await api.post(f"/v1/changes/{key}/outcome", json={"happened": True})
        assert (refused.status_code, refused.json()["error"]["message"]) == (404, "No change has that key.")


async def test_a_user_can_neither_settle_nor_announce(api, model):
    say = await paying(api.bot, model)
    user = {"Authorization": f"Bearer {(await api.post('/v1/tokens', json={'user_id': 'ada'})).json()['token']}"}
    for path in (f"/v1/changes/{keys()[0]}/outcome", f"/v1/conversations/{say.chat.id}/announcements"):
        assert (await api.post(path, json={"happened": False, "text": "Hi"}, headers=user)).status_code == 403


async def test_an_ok_to_an_announcement_confirms_nothing(api, model):
    say = Customer(await api.bot.start("ada"), model)
    await say("Pay 10", call("pay", amount=10))
    await say.chat.announce("Your parcel has left.")
    assert (await say("ok"), made()) == ("Pay 10?", [])


async def test_a_chat_client_gets_an_announcement_with_its_next_reply(api):
    async def send(text):
        asking = {"model": "bot", "messages": [{"role": "user", "content": text}]}
        answer = await api.post("/v1/chat/completions", json=asking, headers={"Threadkeep-Conversation": "c"})
        return answer.json()["choices"][0]["message"]["content"]

    await send("Hello")
    await (await api.bot.resume("ada", (await anext(api.bot.find())).id)).announce("It has arrived.")
    assert await send("Any news?") == "It has arrived.\n\nOf course."


def test_a_key_must_name_a_parameter_of_a_change(write_bot):
    with pytest.raises(ThreadkeepError, match="pay: key must name one of its parameters"):
        Bot(write_bot(tools=TOOLS.replace('key="key"', 'key="other"')), model=ScriptedModel())
