"""Under narrow questions, code words most replies, and the model's own words keep to what it was given."""

from datetime import UTC, datetime

import pytest

from tests.support.narrow import answering

LOOKUP = '[intents.status]\nexamples = ["where is my order"]\nneeds = ["order_id"]\ntool = "find"\n'
FIND = "def find(order_id: str, user):\n    return {'shipping_status': 'packed', 'for': user.id}"
LISTED = "Here is what I found:\n\n- shipping status: packed\n- for: ada"


@pytest.fixture
async def say(open_bot, model):
    """Gives a function that sends the shop a guest's message, with the model's answers, and returns the reply."""
    answering(model)
    chat = await (await open_bot("shop")).start("guest:1")

    async def say(text, **answers):
        answering(model, **answers)
        return (await chat.send(text)).reply.text

    return say


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("Your order is packed. We also pay for a taxi. Bye.", "Your order is packed."),
        ("Your order has been delivered.", LISTED),
        ("I'm sorry to hear that. Everything is covered for life.", LISTED),
    ],
)
async def test_it_only_retells_a_lookup_with_no_check_and_nothing_is_withdrawn(open_bot, write_bot, model, said, reply):
    answering(model)
    model.script(said)
    chat = await (await open_bot(write_bot(LOOKUP, FIND))).start("ada")
    events = [event async for event in chat.stream("where is my order ORD-4471")]
    assert "".join(event.text for event in events) == events[-1].message.text == reply
    assert model.checks == []


async def test_the_time_of_day_supports_no_number(open_bot, write_bot, model, time_machine):
    time_machine.move_to(datetime(2031, 5, 2, 9, 45, tzinfo=UTC))
    answering(model)
    model.script("Your order is packed for 45 days.")
    chat = await (await open_bot(write_bot(LOOKUP, FIND))).start("ada")
    assert (await chat.send("where is my order ORD-4471")).reply.text == LISTED


async def test_it_may_sympathise_but_not_speak_for_the_business(say, model):
    for claim in ("Shipping to the moon is free.", "I've refunded your order."):
        model.script(f"I'm sorry to hear that. {claim}")
        assert await say("the driver was rude to me", wants="chat") == "I'm sorry to hear that."


async def test_an_article_is_quoted_and_its_source_can_be_asked_for(say, model):
    assert (await say("What is your returns policy?", tells=True)).startswith("Here is what “Returns policy” says")
    assert (await say("Where's that from?"), model.requests) == ("That is from “Returns policy”.", [])


async def test_a_tutor_cites_nothing_that_it_lacks(open_bot, model):
    answering(model)
    chat = await (await open_bot("study-buddy")).start("ada")
    await chat.send("What is 1234 times 5678?")
    assert "didn't come from a source" in (await chat.send("Where's that from?")).reply.text


async def test_only_the_missing_fact_is_asked_for_and_it_can_be_repeated(say):
    assert "order number?" in await say("Where is my order?")
    found = await say("4471")
    assert "ORD-4471 has shipped" in found
    assert not any(personal in found for personal in ("Alder", "priya", "89", "blanket"))
    assert await say("Which order was I asking about?") == "The order number you gave me is ORD-4471."


async def test_two_orders_are_both_looked_up_but_refunded_one_at_a_time(say):
    both = await say("Where are ORD-4471 and ORD-4417?", wants="look_up_order")
    assert "ORD-4471 has shipped" in both and "ORD-4417 was delivered" in both
    assert "ORD-4471 or ORD-4417" in await say("I want a refund", wants="refund_order")


@pytest.mark.parametrize("texts", [["Where is my order? Order ID: 5550012345"], ["Where is my order?", "AB-99812"]])
async def test_a_number_of_another_shape_is_repeated_back(say, texts):
    replies = [await say(text, wants="look_up_order") for text in texts]
    assert f"{texts[-1].split()[-1]} was not found" in replies[-1]


async def test_a_question_that_is_passed_over_is_let_go(say):
    said = [await say("I want a refund", wants="refund_order")]
    said += [await say(text, wants="chat") for text in ("Ann Lee", "ann@example.com", "my zip is 90210", "great stuff")]
    assert 1 <= sum("order number" in text for text in said) <= 3
