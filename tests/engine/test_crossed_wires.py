"""Messages, failures and operators that cross each other's path."""

import asyncio

import pytest

from tests.support.events import begin
from tests.support.leading import call
from tests.support.narrow import answering
from tests.support.puppet import Pause
from tests.support.server import free_port
from threadkeep import ThreadkeepError

TOOLS = """
import asyncio, pathlib
from threadkeep import tool

@tool(confirm=True, timeout=0.3)
async def refund(order_id: str, email: str = "") -> None:
    with pathlib.Path("runs").open("a") as runs:
        runs.write("x")
    await asyncio.sleep(5)

@tool(confirm=True)
def move(order_id: str, town: str) -> str:
    return f"Moved to {town}."

@tool(confirm=True)
def reserve(amount: int) -> None: ...
"""
TOML = """
[handoff]
[facts.email]
kind = "email"
[facts.town]
[facts.amount]
[intents.refund]
examples = ["I want a refund", "refund my order", "give me my money back"]
tool = "refund"
[intents.move]
examples = ["send it somewhere else", "change the delivery town"]
tool = "move"
[intents.reserve]
examples = ["reserve some mugs", "hold mugs for me"]
tool = "reserve"
"""


@pytest.fixture
async def own(open_bot, write_bot):
    return await (await open_bot(write_bot(TOML, TOOLS))).start("ada")


async def reply(chat, *texts):
    return [(await chat.send(text)).reply.text for text in texts][-1]


async def fail(chat, model, text):
    model.script(ThreadkeepError("model_refused"))
    with pytest.raises(ThreadkeepError):
        await chat.send(text, key=text)


async def test_a_change_in_doubt_is_not_run_again_for_a_new_detail(own, model, tmp_path):
    model.script(call("refund", order_id="ORD-4471"), call("refund", order_id="ORD-4471", email="ada@example.com"))
    await reply(own, "I want a refund for ORD-4471", "yes")
    assert "won't send it again" in await reply(own, "I want a refund, my email is ada@example.com")
    assert (tmp_path / "runs").read_text() == "x"


async def test_a_change_can_be_changed_back(own, model):
    await own.set_fact("order_id", "ORD-4471")
    for town in ("Leeds", "York", "Leeds"):
        model.script(call("move", town=town), "Anything else?")
        assert await reply(own, "Hello", "yes") == f"Moved to {town}.\n\nAnything else?"


async def test_a_change_that_never_started_is_not_in_doubt(own, model):
    answering(model, wants="reserve")
    await own.set_fact("amount", "two")
    assert "couldn't use that" in await reply(own, "reserve some mugs")
    assert not (await own.send("yes")).conversation.dialogue.runs


@pytest.mark.parametrize(
    ("text", "wants"), [("never mind", "stop"), ("I want a refund", "refund"), ("get me a human", "human")]
)
async def test_a_free_fact_does_not_swallow_a_change_of_mind(own, model, text, wants):
    await own.set_fact("order_id", "ORD-4471")
    answering(model, wants="move")
    assert "town" in await reply(own, "change the delivery town")
    answering(model, wants=wants)
    assert "town" not in (await own.send(text)).conversation.facts


async def test_an_ok_to_an_error_confirms_nothing(shop, model):
    chat = await shop.start("priya")
    model.script(call("refund_order", order_id="ORD-4471"))
    await chat.send("Refund ORD-4471")
    await fail(chat, model, "No, what did I say earlier?")
    assert (await reply(chat, "ok")).startswith("Shall I refund")
    assert (await reply(chat, "yes")).startswith("I've refunded")


async def test_a_message_that_crossed_the_question_does_not_close_it(shop, model):
    model.script(call("refund_order", order_id="ORD-4471"))
    chat = await shop.start("priya")
    await asyncio.gather(chat.send("Refund ORD-4471"), chat.send("thanks"))
    assert (await reply(chat, "yes")).startswith("Shall I refund")


@pytest.mark.parametrize("text", ["I don't want to wait another week for it", "I already tried to chat with the bot"])
async def test_a_word_for_the_operator_does_not_leave_the_queue(own, text):
    await own.send("Get me a human.")
    assert (await own.send(text)).conversation.status == "waiting"


async def test_a_dead_workers_message_keeps_its_facts(open_bot, model, eventually):
    dying, living = await open_bot(lease=1), await open_bot(lease=1)
    model.script(pause := Pause())
    sending = asyncio.create_task((chat := await dying.start("ada")).send("I'm Priya, about ORD-4471."))
    await pause.reached.wait()
    await dying._runtime.stop_work(sending, *dying._tasks)
    chat = await living.resume("ada", chat.id)

    async def failed():
        return (await chat.state()).inbox.failures

    await eventually(failed)
    assert (await chat.state()).facts["order_id"].value == "ORD-4471"


async def test_an_operator_sees_a_change_that_ended_after_they_took_over(
    open_api, write_bot, model, tmp_path, eventually
):
    model.script(call("refund", order_id="ORD-4471"))
    api = await open_api(write_bot(TOML, TOOLS))
    path = await begin(api)
    await api.post(f"{path}/messages", json={"text": "I want a refund for ORD-4471"})
    sending = asyncio.create_task(api.post(f"{path}/messages", json={"text": "yes"}))
    await eventually((tmp_path / "runs").exists)
    await api.post(f"{path}/status", json={"status": "human"})
    assert (await sending).json()["reply"] is None
    assert [run["tool"] for run in (await api.get(path)).json()["changes"]] == ["refund"]
    assert (await api.get("/v1/users/ada")).json()["conversations"][0]["tool_runs"][0]["outcome"] == "unknown"


async def test_an_address_that_is_only_mentioned_gets_no_replies(open_bot, model):
    model.script(call("hand_over"))
    chat = await (
        await open_bot("shop", smtp_url=f"smtp://127.0.0.1:{free_port()}", mail_from="bot@example.com")
    ).start("ada")
    assert "ada@exmaple.com" not in await reply(chat, "I'm on ada@exmaple.com, get me a human")
    assert (await chat.send("Please remove old@example.org from my account")).conversation.customer.address is None
    assert (await chat.send("ada@example.com")).conversation.customer.address == "ada@example.com"


async def test_a_forgotten_fact_does_not_come_back(shop):
    await (await shop.start("ada")).send("My name is Wrong.")
    await (await shop.start("ada")).set_fact("customer_name", None)
    assert (await (await shop.start("ada")).state()).facts == {}


async def test_a_long_message_in_another_language_still_gets_most_of_the_budget(chat, model):
    await chat.send("I'm Priya, about ORD-4471.")
    await chat.send("Das Paket wurde leider nirgendwo gefunden. " * 300)
    assert model.prompt.count("Paket") > 100


async def test_a_message_that_the_model_refused_spoils_no_later_turn(chat, model):
    await fail(chat, model, "Something unspeakable.")
    await chat.send("Hello again.")
    assert "unspeakable" not in model.prompt
