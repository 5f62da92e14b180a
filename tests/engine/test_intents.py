"""An intent labels a turn, and can bring instructions, a fixed reply or a lookup that is made ahead."""

import pytest

from tests.support.leading import call
from tests.support.narrow import answering

LOOKUP = '[intents.status]\nexamples = ["where is my order"]\nneeds = ["order_id"]\ntool = "find"\n'


@pytest.fixture
async def guest(shop):
    return await shop.start("guest:1")


async def replies(chat, *texts):
    return [(await chat.send(text)).reply.text for text in texts]


@pytest.mark.parametrize(
    ("texts", "intent"),
    [
        (["I want a refund", "it never arrived"], "refund"),
        (["I want a refund", "ORD-4471"], "refund"),
        (["I want a refund", "my order number is ord 4471"], "refund"),
        (["I want a refund", "thanks", "4471"], "refund"),
        (["I want a refund", "actually, is the blanket machine washable?"], "product_question"),
        (["Where is ORD-4471?", "when will it come?"], "order_status"),
        (["Where is ORD-4471?", "please refund it"], "refund"),
        (["ORD-4471"], "order_status"),
        (["Where is ORD-4471?", "Who painted the Mona Lisa?"], "other"),
    ],
)
async def test_a_follow_up_stays_with_the_matter_and_a_new_subject_leaves_it(guest, texts, intent):
    await replies(guest, *texts)
    assert (await guest.state()).intent == intent


async def test_the_model_is_given_the_facts_the_instructions_and_the_lookup_ahead(guest, model):
    await guest.send("Hi, I'm Priya. I'm having trouble with order ORD-4471.")
    [_] = model.requests
    for told in ("name is Priya", "order number is ORD-4471", "Give the status and the next step", "has shipped"):
        assert told in model.prompt


async def test_a_model_cannot_look_up_a_number_that_it_made_up(guest, model):
    model.script(call("look_up_order", order_id="ORD-5023"))
    await guest.send("Good morning!")
    assert "nobody gave" in model.requests[-1].lines[-1].text


async def test_an_unknown_number_is_repeated_back_as_not_found(guest):
    for text in await replies(guest, "Where is ORD-9999?", "it never arrived"):
        assert "ORD-9999 was not found" in text


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("raise KeyError('secret')", "couldn't do that"),
        ("raise SystemExit", "couldn't do that"),
        ("import time; time.sleep(5)", "couldn't do that"),
        ("return 'x' * 5_000_000", "couldn't do that"),
        ("return None", "order number ORD-4471, but it was not found"),
        ("return {'shipping_status': 'packed'}", "can't put it into words"),
    ],
)
async def test_whatever_a_tool_does_the_reply_is_honest(open_bot, write_bot, model, body, expected):
    tools = f"@tool(confirm=False, timeout=0.3)\ndef find(order_id: str, user):\n    {body}"
    model.respond = lambda _: "Your order has been delivered."
    model.judge = lambda _: False
    chat = await (await open_bot(write_bot(LOOKUP, tools))).start("ada")
    assert expected in (await chat.send("where is my order ORD-4471")).reply.text


@pytest.mark.parametrize("leads", [True, False])
async def test_a_fixed_reply_and_a_free_fact_need_no_pattern(open_bot, write_bot, model, leads):
    toml = '[facts.city]\n[intents.shops]\nexamples = ["find a shop near me"]\nneeds = ["city"]\nreply = "Try {city}."'
    if leads:
        model.script(call("fixed_reply", name="shops"), "What is your city?")
        model.script(call("fixed_reply", name="shops", city="{Leeds}"))
    else:
        answering(model, wants="shops", city="{Leeds}")
    chat = await (await open_bot(write_bot(toml))).start("ada")
    asked, fixed = await replies(chat, "find a shop near me", "{Leeds}")
    assert (asked.endswith("What is your city?"), fixed) == (True, "Try {Leeds}.")
