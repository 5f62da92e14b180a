"""A change that needs approval runs once staff approve it, exactly once, and never otherwise."""

import asyncio
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from tests.support import billing
from tests.support.billing import agreed, texts, write
from tests.support.leading import LEADS, Customer, call, made
from tests.support.mail import MailServer
from tests.support.puppet import Pause
from tests.support.webhook import receiver
from threadkeep import Bot, ScriptedModel, ThreadkeepError
from threadkeep.chatbot import runtime_of
from threadkeep.core.conversation import now

APPROVED = "Our team has approved your request (Refund an order: A-100)."
OFFER = "Would you like me to get a person for you?"
REFUND = {"order": "A-100", "amount": 90}


@pytest.fixture
def folder(write_bot):
    yield write_bot(LEADS, billing.TOOLS)
    Path("hold").unlink(missing_ok=True)


@pytest.fixture
async def api(open_api, folder):
    return await open_api(folder)


@pytest.fixture
async def say(api, model):
    return await agreed(api.bot, model, "refund", **REFUND)


async def waiting(api):
    return (await api.get("/v1/approvals")).json()["approvals"]


async def decide(api, approved=True, id=None, **body):
    id = id or (await waiting(api))[0]["id"]
    return await api.post(f"/v1/approvals/{id}", json={"approved": approved, **body})


async def log_of(api, say):
    return [(it["kind"], it["by"], it["text"]) for it in (await api.get(f"/v1/conversations/{say.chat.id}/log")).json()]


async def test_a_change_that_needs_no_approval_runs_at_the_yes(api, model):
    await agreed(api.bot, model, "refund", order="A-100", amount=50)
    assert (made(), await waiting(api)) == ([("refund", "A-100", 50)], [])


async def test_while_it_waits_the_bot_goes_on_and_knows_that_it_is_not_done(api, say, model):
    assert say.turn.reply.text.startswith("Your request (Refund an order: A-100) is waiting for our team's approval")
    [approval] = await waiting(api)
    assert (approval["conversation"], approval["tool"], approval["arguments"]) == (say.chat.id, "refund", REFUND)
    assert (approval["question"], approval["reason"]) == ("Refund $90 on A-100, less $10?", "It is over $50.")
    assert await say("Is it done?", "Your refund is done.") == "Your refund is done."
    assert "waiting for approval by staff: refund" in say.told
    assert "refund (waits for approval by staff)" in model.checks[-1].lines[-1].text
    assert "still waiting" in await say("Refund A-100 again", call("refund", **REFUND))
    elsewhere = Customer(await api.bot.start("ada"), model)
    assert "another of your conversations" in await elsewhere("Refund A-100", call("refund", **REFUND))
    assert (made(), len(await waiting(api))) == ([], 1)


async def test_approving_runs_it_once_whoever_presses_and_however_often(open_api, folder, model, store_url):
    apis = [await open_api(folder, store=store_url) for _ in range(2)]
    say = await agreed(apis[0].bot, model, "refund", **REFUND)
    id = (await waiting(apis[1]))[0]["id"]
    answers = await asyncio.gather(*(decide(api, id=id, operator="Dana", note="Loyal") for api in apis * 2))
    assert [each.status_code for each in answers] == [200] * 4
    await asyncio.gather(*(api.bot.settle() for api in apis))
    late = await decide(apis[0], False, id)
    assert (late.status_code, late.json()["error"]["message"]) == (409, "Dana has already approved this change.")
    assert (await decide(apis[0], id=id)).json()["outcome"] == "ok"
    assert made() == [("refund", "A-100", 90)]
    assert await texts(say) == [APPROVED, "Refunded $90."]
    assert await log_of(apis[0], say) == [("approved", "Dana", "refund. Loyal")]


async def test_approving_waits_for_no_model_which_learns_of_the_result_with_the_next_message(api, say, model):
    asked = len(model.requests)
    assert (await decide(api)).json()["outcome"] == "ok"
    assert (await texts(say), len(model.requests)) == ([APPROVED, "Refunded $90."], asked)
    await say("When will I have it?")
    assert "Refunded $90." in model.prompt and "waiting for approval by staff" not in say.told


async def test_declining_runs_nothing_and_is_no_dead_end(api, say):
    assert (await decide(api, False, operator="Dana", note="Looks odd")).json()["outcome"] == "declined"
    declined, offer = await texts(say)
    assert "has declined your request" in declined and "odd" not in declined and offer == OFFER
    assert (made(), await waiting(api), await log_of(api, say)) == ([], [], [("declined", "Dana", "refund. Looks odd")])


async def test_a_yes_that_crosses_the_news_of_a_decline_does_not_fetch_a_person(api, say):
    question = await say("Refund A-200 too", call("refund", order="A-200", amount=20))
    await decide(api, False)
    assert await say("yes") == question
    await say("yes")
    assert made() == [("refund", "A-200", 20)]


async def test_only_the_team_sees_and_decides(api, say):
    id = (await waiting(api))[0]["id"]
    user = {"Authorization": f"Bearer {(await api.post('/v1/tokens', json={'user_id': 'ada'})).json()['token']}"}
    assert (await api.get("/v1/approvals", headers=user)).status_code == 403
    assert (await api.post(f"/v1/approvals/{id}", json={"approved": True}, headers=user)).status_code == 403
    for path in (f"/v1/conversations/{say.chat.id}", "/v1/users/ada"):
        assert "over $50" not in (await api.get(path, headers=user)).text
    assert [(await decide(api, id=each)).status_code for each in ("x", f"{say.chat.id}-1.1")] == [404, 404]
    assert ((await decide(api, "no")).status_code, made()) == (400, [])


async def test_other_terms_go_back_to_the_customer_and_then_to_staff(api, say):
    write("price", "30")
    assert (await decide(api)).json()["outcome"] == "lapsed"
    assert (await texts(say))[-1].endswith("Refund $90 on A-100, less $30?")
    await say("yes")
    assert (made(), (await waiting(api))[0]["question"]) == ([], "Refund $90 on A-100, less $30?")
    await decide(api)
    assert len(made()) == 1


async def test_another_reason_goes_back_to_staff(api, say):
    first = (await waiting(api))[0]["id"]
    write("reason", "The card is reported stolen.")
    for _ in range(2):
        await decide(api, id=first)
    assert (made(), [each["reason"] for each in await waiting(api)]) == ([], ["The card is reported stolen."])


async def test_what_was_agreed_as_a_guest_is_not_done_to_the_account_that_they_move_to(api, model):
    await agreed(api.bot, model, "close", user="guest:1", account="mine")
    await runtime_of(api.bot).customer.move_conversations("guest:1", "ada")
    assert ((await decide(api)).json()["outcome"], made()) == ("lapsed", [])


async def test_a_rule_for_approval_that_fails_runs_nothing(api, model):
    Path("reason").mkdir()
    say = await agreed(api.bot, model, "refund", order="A-100", amount=5)
    assert "couldn't do that" in say.turn.reply.text and made() == []


@pytest.mark.parametrize("in_words", [False, True])
async def test_the_customer_can_withdraw_it(api, say, in_words):
    id, [button] = (await waiting(api))[0]["id"], say.turn.reply.options
    reply = await (say("Forget that refund", call("drop_task", tool="refund")) if in_words else say(button.label))
    assert reply.startswith("I've withdrawn your request (Refund an order: A-100)")
    assert (await decide(api, id=id)).json()["error"]["message"] == "The customer has withdrawn this change."
    assert (made(), await waiting(api), await log_of(api, say)) == ([], [], [("withdrew", None, "refund")])


async def test_one_that_nobody_decides_lapses_before_its_conversation_does(open_api, folder, model, store_url):
    api = await open_api(folder, store=store_url, ttl="1d")
    say = await agreed(api.bot, model, "refund", **REFUND)
    with time_machine.travel(now() + timedelta(days=6)) as clock:
        await api.bot.settle()
        id = (await waiting(api))[0]["id"]
        clock.shift(timedelta(days=2))
        assert (await decide(api, id=id)).status_code == 409
        await api.bot.settle()
        assert "has lapsed" in (await texts(say))[0] and (made(), await waiting(api)) == ([], [])


async def test_a_decision_whose_worker_dies_is_carried_out_by_another(open_api, folder, model, store_url, eventually):
    dying = await open_api(folder, store=store_url, lease=1)
    say = await agreed(dying.bot, model, "refund", **REFUND)
    held = Pause()
    model.script(held)
    talking = asyncio.create_task(say.chat.send("Hello?"))
    await held.reached.wait()
    deciding = asyncio.create_task(decide(dying))
    await eventually(lambda: texts(say, 5))
    await runtime_of(dying.bot).stop_work(*dying.bot._tasks, talking, deciding)
    assert made() == []
    await open_api(folder, store=store_url, lease=1)
    assert await eventually(lambda: texts(say, 6)) == ["Refunded $90."]
    assert len(made()) == 1


async def test_a_worker_that_dies_while_it_runs_leaves_it_unknown(open_api, folder, model, eventually):
    dying = await open_api(folder, lease=1)
    say = await agreed(dying.bot, model, "refund", **REFUND)
    write("hold")
    deciding = asyncio.create_task(decide(dying))
    await eventually(made)
    await runtime_of(dying.bot).stop_work(*dying.bot._tasks, deciding)
    await open_api(folder, lease=1)
    assert "can't tell whether it went through" in (await eventually(lambda: texts(say, 5)))[0]
    assert len(made()) == 1


async def test_a_decision_that_comes_before_the_reply_to_the_yes_stands(api, model):
    say = Customer(await api.bot.start("ada"), model)
    await say("Refund A-100", call("refund", **REFUND))
    held = Pause()
    model.label = lambda _: "yes"
    agreeing = asyncio.create_task(say("Yes, and what else do you sell?", held))
    await held.reached.wait()
    deciding = asyncio.create_task(decide(api))
    while await waiting(api):
        await asyncio.sleep(0.01)
    held.release.set()
    await agreeing
    assert ((await deciding).json()["outcome"], len(made()), await waiting(api)) == ("ok", 1, [])


async def test_a_turn_between_the_approval_and_the_run_knows_of_the_approval(api, say, model, eventually):
    held = Pause()
    model.script(held, call("refund", **REFUND), "It has been approved.")
    talking = asyncio.create_task(say.chat.send("Hello?"))
    await held.reached.wait()
    asking = asyncio.create_task(say.chat.send("Refund A-100, please"))
    await eventually(lambda: texts(say, 5))
    deciding = asyncio.create_task(decide(api))
    await eventually(lambda: texts(say, 6))
    held.release.set()
    _, turn, _ = await asyncio.gather(talking, asking, deciding)
    assert turn.reply.text == "That has been requested, and is still under way.\n\nIt has been approved."
    assert "but approved by staff" in model.requests[-2].lines[-1].text
    assert "refund (approved by staff)" in model.checks[-1].lines[-1].text
    assert made() == [("refund", "A-100", 90)]


async def test_data_is_put_into_words_and_the_prompt_only_grows(api, model):
    say = await agreed(api.bot, model, "close", account="AC-1")
    model.script("Your account is closed.")
    await api.bot.decide((await api.bot.approvals())[0].id, approved=True)
    news = model.requests[-1]
    await say("Thanks a lot")
    assert (await texts(say))[1] == "Your account is closed."
    assert model.requests[-1].lines[: len(news.lines)] == news.lines
    ids = [each.id for line in news.lines for each in line.calls]
    assert len(set(ids)) == len(ids) == 3


@pytest.mark.parametrize("trouble", ["outage", "operator"])
async def test_it_runs_and_is_told_without_a_model(api, model, trouble):
    say = await agreed(api.bot, model, "close", account="AC-1")
    model.respond = lambda _: ThreadkeepError("model_key_rejected")
    if trouble == "operator":
        await say.chat.set_status("human", operator="Dana")
    await decide(api)
    assert ((await texts(say))[-1], made()) == ("That's done.", [("close", "AC-1")])


async def test_the_team_hears_by_email_and_webhook_and_a_customer_who_has_left_by_email(open_api, folder, model):
    events = []
    async with receiver("200 OK", events) as hook:
        with MailServer() as mail:
            api = await open_api(folder, **hook, **mail.settings, mail_delay=0, public_url="https://bot.test")
            approved = await agreed(api.bot, model, "refund", **REFUND)
            await approved.chat.set_address("ada@home.test")
            await decide(api)
            await agreed(api.bot, model, "close", account="AC-1")
            with time_machine.travel(now() + timedelta(days=8)):
                for _ in range(4):
                    await api.bot.settle()
    assert sorted((each["data"]["tool"], each["type"]) for each in events) == [
        ("close", "approval.lapsed"),
        ("close", "approval.requested"),
        ("refund", "approval.decided"),
        ("refund", "approval.requested"),
    ]
    to_team = "".join(each.get_content() for each in mail.to("desk@shop.test"))
    assert all(
        it in to_team for it in ("> Refund $90", "It is over $50.", f"console#{approved.chat.id}", "Nobody decided")
    )
    assert "Refunded $90." in "".join(each.get_content() for each in mail.to("ada@home.test"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("confirm=False, approve=True", "approve must be True or a function, and needs confirm"),
        ("confirm=True, approve='yes'", "approve must be True or a function"),
        ("confirm=True, approve=lambda amuont: True", "approve function cannot be given 'amuont'.*amount"),
    ],
)
def test_a_slip_in_approve_stops_the_start(write_bot, options, cause):
    with pytest.raises(ThreadkeepError, match=cause):
        Bot(write_bot(tools=f"@tool({options})\ndef pay(amount: int): ..."), model=ScriptedModel())
