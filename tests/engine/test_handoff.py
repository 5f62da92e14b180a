"""The way out, and the way back."""

import asyncio
import base64
import json
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from tests.support.leading import call
from tests.support.puppet import Pause
from tests.support.server import free_port
from threadkeep import ThreadkeepError
from threadkeep.bot.hours import Hours

ANGRY = ["This is ridiculous, you are useless!", "I am absolutely furious with you."]


@pytest.fixture
async def chat(open_bot, write_bot):
    return await (await open_bot(write_bot("[handoff]\nturn_cap = 6"))).start("ada")


async def statuses(chat, *texts):
    return [(await chat.send(text)).conversation.status for text in texts]


@pytest.mark.parametrize("up", [True, False])
async def test_asking_for_a_person_gives_one_notice_and_one_place(chat, model, up):
    if not up:
        model.respond = lambda _: ThreadkeepError("model_unavailable")
    turns = [await chat.send(text) for text in ("gimme a human", "agent!!", "My order is ORD-4471")]
    assert [turn.reply and "asked a person" in turn.reply.text for turn in turns] == [True, None, None]
    state = turns[-1].conversation
    assert (state.status, state.review.handoffs, state.facts["order_id"].value) == ("waiting", 1, "ORD-4471")
    assert not model.requests


async def test_a_model_hands_over_by_its_tool_and_never_by_its_words(chat, model):
    model.script("I've transferred you to a human agent.", call("hand_over", reason="upset"))
    assert await statuses(chat, "Hello", ANGRY[0]) == ["bot", "waiting"]
    assert (await chat.state()).handoff.reason == "upset"


async def test_what_only_sounds_like_a_request_triggers_nothing(chat):
    assert await statuses(chat, "I don't need a human", "my travel agent booked it", "The mug is broken") == ["bot"] * 3


async def test_are_you_a_bot_gets_the_truth_and_an_offer(chat):
    assert "automated assistant, not a person. Would you like" in (await chat.send("Are you a bot?")).reply.text
    assert await statuses(chat, "yes please") == ["waiting"]


async def test_in_an_outage_repeated_anger_hands_over_and_is_spent_after_a_hand_back(chat, model):
    model.respond = lambda _: ThreadkeepError("model_unavailable")

    async def status_after(text):
        await asyncio.gather(chat.send(text), return_exceptions=True)
        return (await chat.state()).status

    assert [await status_after(text) for text in ANGRY] == ["bot", "waiting"]
    await chat.set_status("bot")
    assert await status_after(ANGRY[0]) == "bot"


async def test_an_intent_can_hand_over(open_bot, write_bot, model):
    toml = '[handoff]\n[intents.legal]\nexamples = ["I will take you to court"]\nhandoff = true'
    chat = await (await open_bot(write_bot(toml))).start("ada")
    model.script(call("fixed_reply", name="legal"))
    assert await statuses(chat, "I will take you to court") == ["waiting"]


@pytest.mark.parametrize("failure", [ThreadkeepError("model_refused"), KeyError()])
async def test_a_failed_turn_offers_a_person(chat, model, failure):
    model.script(failure)
    with pytest.raises(ThreadkeepError, match="get a person"):
        await chat.send("Hello")
    assert await statuses(chat, "yes") == ["waiting"]


async def test_the_turn_cap_offers_once_after_the_answer_and_ignores_imports(open_bot, write_bot):
    bot = await open_bot(write_bot("[handoff]\nturn_cap = 3"))
    chat = await bot.start("ada", messages=[{"role": "user", "text": "old"}] * 9)
    texts = [(await chat.send("Tell me more")).reply.text for _ in range(7)]
    assert (
        texts == ["Of course."] * 2 + ["Of course.\n\nWould you like me to get a person for you?"] + ["Of course."] * 4
    )


async def test_nothing_is_offered_while_a_confirmation_is_open(open_bot, write_bot, model):
    toml = '[handoff]\nturn_cap = 1\n[intents.cancel]\nexamples = ["cancel my order"]\ntool = "cancel"'
    tools = "from threadkeep import tool\n@tool(confirm=True)\ndef cancel(order_id: str): pass"
    chat = await (await open_bot(write_bot(toml, tools))).start("ada")
    model.script(call("cancel", order_id="ORD-4471"))
    assert (await chat.send("cancel my order ORD-4471")).reply.text.endswith("order number: ORD-4471")
    assert (await chat.send("yes")).reply.text.endswith("Would you like me to get a person for you?")


async def test_a_bot_with_nobody_behind_it_says_so(open_bot):
    chat = await (await open_bot("study-buddy")).start("ada")
    assert "no person behind this chat" in (await chat.send("Let me talk to a human")).reply.text
    assert await statuses(chat, *ANGRY) == ["bot", "bot"]


async def test_a_takeover_on_another_worker_silences_a_reply_in_flight(open_bot, model, store_url):
    chat = await (await open_bot(store=store_url)).start("ada")
    console = await (await open_bot(store=store_url)).resume("ada", chat.id)
    model.script(pause := Pause())
    sending = asyncio.create_task(chat.send("Hello"))
    await pause.reached.wait()
    await console.reply_as("Sam", "I will send you a new teapot.")
    assert (await sending).reply is None
    assert (await chat.send("Thanks")).reply is None
    await console.set_status("bot")
    await chat.send("What was promised?")
    assert [message.role for message in await chat.messages()] == ["user", "operator", "user", "user", "assistant"]
    assert "new teapot" in model.prompt


async def test_two_operators_cannot_both_take_it(chat):
    takes = await asyncio.gather(*(chat.set_status("human", operator=name) for name in "AB"), return_exceptions=True)
    assert [take.code for take in takes if isinstance(take, ThreadkeepError)] == ["conflict"]


async def test_a_new_message_reopens_a_resolved_conversation(chat):
    await chat.set_status("resolved")
    assert await statuses(chat, "One more thing") == ["bot"]


async def test_outside_the_hours_they_hear_when_and_can_go_back(open_bot, write_bot):
    day = datetime.now(UTC) + timedelta(days=2)
    chat = await (await open_bot(write_bot(f'[handoff]\nhours = "{day:%a} 09:00-17:00"'))).start("ada")
    notice = (await chat.send("I want a human")).reply.text
    assert f"back {day:%A} at 09:00 UTC" in notice
    assert "email" not in notice
    assert await statuses(chat, "back to the bot") == ["bot"]


@pytest.mark.parametrize(
    ("moment", "opening"),
    [("2026-03-06 22:30", None), ("2026-03-07 06:30", None), ("2026-03-07 12:00", "2026-03-09 09:00-04:00")],
)
def test_hours_cross_midnight_weekends_and_clock_changes(moment, opening):
    hours = Hours(["Mon-Thu 9:00-17:00", "friday 17:00–02:00"], "America/New_York")
    found = hours.next_opening(datetime.fromisoformat(moment).replace(tzinfo=UTC))
    assert found == (opening and datetime.fromisoformat(opening))


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


async def test_operators_and_a_customer_who_left_get_email(open_bot, write_bot, eventually, request, model):
    smtp = Controller(mailbox := Mailbox(), "127.0.0.1", free_port())
    smtp.start()
    request.addfinalizer(smtp.stop)
    mail = {
        "smtp_url": f"smtp://127.0.0.1:{smtp.port}",
        "mail_from": "bot@shop.test",
        "operator_emails": "desk@shop.test",
        "mail_delay": 0.1,
    }
    chat = await (await open_bot(write_bot("[handoff]"), **mail)).start("ada")
    model.script(call("hand_over"))
    assert "type your email address" in (await chat.send("A human please, about ORD-4471")).reply.text
    assert "ada@home.test" in (await chat.send("it's ada@home.test")).reply.text
    await eventually(lambda: mailbox)
    await chat.reply_as("Sam", "It ships today.")
    await eventually(lambda: len(mailbox) == 2)
    assert [each["To"] for each in mailbox] == ["desk@shop.test", "ada@home.test"]
    assert "ORD-4471" in mailbox[0].get_content()
    assert "It ships today." in mailbox[1].get_content()


async def test_a_signed_webhook_is_retried_from_the_store_after_a_restart(open_bot, write_bot, eventually, model):
    received, port, secret = [], free_port(), "whsec_" + base64.b64encode(b"s" * 24).decode()

    async def handle(reader, writer):
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[1:-1]
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        received.append(Webhook(secret).verify(await reader.readexactly(int(headers["content-length"])), headers))
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    folder, settings = write_bot("[handoff]"), {"webhook_url": f"http://127.0.0.1:{port}", "webhook_secret": secret}
    first = await open_bot(folder, **settings)
    model.script(call("hand_over"))
    id = (await (await first.start("ada")).send("Get me a person about ORD-4471")).conversation.id
    await first.close()
    async with await asyncio.start_server(handle, "127.0.0.1", port):
        chat = await (await open_bot(folder, **settings)).resume("ada", id)
        await eventually(lambda: received)
        await chat.set_status("resolved")
        await eventually(lambda: len(received) == 2)
    assert [event["type"] for event in received] == ["conversation.handoff", "conversation.resolved"]
    assert received[0]["data"]["facts"] == {"order_id": "ORD-4471"}


async def test_a_library_user_gets_a_callback(open_bot, write_bot):
    bot = await open_bot(write_bot("[handoff]"), on_handoff=(events := []).append)
    await (await bot.start("ada")).send("I need a real person")
    await bot.settle()
    assert [json.loads(json.dumps(event))["data"]["reason"] for event in events] == ["requested"]
