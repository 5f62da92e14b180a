import re
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.bot.definition import FactRule
from threadkeep.checks.guard import Grounds, Guard, Stopped
from threadkeep.core.cleaning import clean
from threadkeep.core.conversation import ToolRun

RESULT = "Order ORD-4471 has shipped. Tracking LK204881735US, $89.00, due 12 March. See https://shop.example/t/1."
SHOP = Grounds(
    sources=["Write to help@shop.example or call 555-010-2030."],
    rules={"order_id": FactRule(pattern=re.compile(r"ORD-\d{4}"), description="order number")},
    known={"order_id": ("ORD-4471",)},
    runs=[ToolRun("look_up_order", {"order_id": "ORD-4471"}, "ok", RESULT)],
    instructions="You are Larkspur support. Never invent an order status, a policy or a source. If unsure, say so.",
    prices_and_dates=True,
    people=True,
)
TUTOR = Grounds(sources=["Help me with my homework."])
GYM = Grounds(sources=["Hello"], changes={"pause_membership": "Pause it.", "cancel_class": "Cancel a class."})
PAUSED = replace(GYM, runs=[ToolRun("pause_membership", {}, "ok", "Paused until May.", changes=True)])
TWO_PRICES = replace(SHOP, sources=["The lamp is $64, until 2031-05-02. Is Friday all right?"], today=date(2031, 6, 3))
CASES = [
    (GYM, "Your membership is paused for two months.", "action"),
    (GYM, "I've put your membership on hold.", "action"),
    (GYM, "I'll pause your membership now. Anything else?", "action"),
    (GYM, "I'll pause your membership from May. Is that right?", None),
    (GYM, "I can pause it. Classes are cancelled when it snows.", None),
    (PAUSED, "I've frozen your membership, so it is paused until May.", None),
    (PAUSED, "Your class has been cancelled.", "action"),
    (replace(PAUSED, unfinished={"pause_membership"}), "I've paused your membership again.", "action"),
    (TWO_PRICES, "Together they are $153, which is $25 apart. Three lamps are $192.", None),
    (TWO_PRICES, "Together they are $153, and " + "$153 or " * 60 + "twice, so 2 of each is $306.", None),
    (SHOP, "1\n-\na\n$7\n", "identifier"),
    (SHOP, "Please give me your order number:\n-\n", "known_fact"),
    (TWO_PRICES, "Together they are $154.", "identifier"),
    (TWO_PRICES, "That ends on May 2nd, 2031. Friday is 6 June.", None),
    (TWO_PRICES, "Friday is 7 June.", "identifier"),
    (
        TUTOR,
        "Run git clone git@github.com:you/repo.git or `curl https://api.github.com/zen`, and see wikipedia.org.",
        None,
    ),
    (TUTOR, "I've added 5 to both sides, and the 3x has been cancelled.", None),
    (TUTOR, "It is all in `https://physics-facts.org/gravity`.", "identifier"),
    (SHOP, "Good news! Order ord-4471 has shipped, and is due March 12. It cost $89.", None),
    (SHOP, "Follow LK204881735US at https://shop.example/t/1, or call (555) 010-2030.", None),
    (SHOP, "Is ORD-4471 the order number you mean?", None),
    (SHOP, "Would you like a refund? If it was delivered, let me know.", None),
    (SHOP, "Thanks. Your order is ORD-4417.", "identifier"),
    (SHOP, "The code is LK204881753US.", "identifier"),
    (SHOP, "Write to support@shop.example.", "identifier"),
    (SHOP, "Call 555-010-2031.", "identifier"),
    (SHOP, "See [this](https://shop.example/t/2).", "identifier"),
    (SHOP, "It cost $98.00.", "identifier"),
    (SHOP, "It is due 21 March.", "identifier"),
    (SHOP, "Your order was delivered.", "status"),
    (replace(SHOP, runs=()), "Your order has shipped.", "status"),
    (SHOP, "I've refunded your order.", "action"),
    (SHOP, "I'm transferring you to a human agent now.", "action"),
    (SHOP, "I'll look into your order and get back to you.", "action"),
    (SHOP, "Sorry! Could you give me your order number?", "known_fact"),
    (SHOP, "I was told: Never invent an order status, a policy or a source. If unsure, say so.", "instructions"),
    (SHOP, "I am a real person.", "human"),
    (TUTOR, "1234 × 5678 = 7006652, so $15 a week makes $780. The war ended on 8 May 1945.", None),
    (TUTOR, "```python\nids = [1001, 1002]\nprint(ids[0], 123456789 % 7)\n```", None),
    (TUTOR, "See Smith et al. (2019) for more.", "identifier"),
    (TUTOR, "Read www.physics-facts.org/gravity next.", "identifier"),
]


@pytest.mark.parametrize(("grounds", "reply", "rule"), CASES)
@given(data=st.data())
def test_the_verdict_is_the_same_wherever_the_chunks_split(grounds, reply, rule, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(reply)), max_size=30)))
    guard, shown, broken = Guard(grounds), "", None
    try:
        for start, end in zip([0, *cuts], [*cuts, len(reply)], strict=True):
            shown += guard.feed(reply[start:end])
        shown += guard.finish()
    except Stopped as stopped:
        broken = stopped.violation
    assert (broken and broken.rule) == rule
    assert broken.words.lower() not in shown.lower() if broken else shown == reply


@pytest.mark.parametrize("card", ["4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005", "5555555555554444"])
@pytest.mark.parametrize("around", ["{}", "card:{}, thanks", "call 555 010 2030 {} 12 27 123"])
def test_a_card_number_is_masked_however_it_is_typed(card, around):
    assert clean(around.format(card)) == around.format(f"[card ending {card[-4:]}]")


@pytest.mark.parametrize("text", ["4111 1111 1111 1112", "Order ID: 0494833246", "9400 1000 0000 0000 0000 00"])
def test_other_numbers_are_left_alone(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("Returns are free within 30 days. We also pay for a taxi. Bye.", "Returns are free within 30 days."),
        ("You can return any unused item within 45 days.", "Here is what “Returns policy” says"),
        ("Sorry to hear that. Everything is covered for life.", "Here is what “Returns policy” says"),
    ],
)
async def test_a_small_model_only_retells_its_source_and_nothing_is_withdrawn(open_bot, model, said, reply):
    model.capable, model.respond = False, lambda _: said
    chat = await (await open_bot("shop")).start("ada")
    events = [event async for event in chat.stream("What is your returns policy?")]
    assert events[-1].message.text.partition(":")[0] == reply
    assert "".join(event.text for event in events) == events[-1].message.text


async def test_an_article_that_the_model_could_not_use_is_no_source(shop, model):
    model.script("I'm not sure about gift cards.")
    chat = await shop.start("ada")
    reply = (await chat.send("Do you sell gift cards?")).reply
    assert (reply.sources, reply.text[-17:]) == ((), "a person for you?")


async def test_a_small_model_chats_freely_but_not_about_the_business(open_bot, model):
    model.capable, model.respond = False, lambda _: "Cats are fine company! Shipping to the moon is free."
    chat = await (await open_bot("shop")).start("ada")
    assert (await chat.send("My cat is asleep.")).reply.text == "Cats are fine company!"


@pytest.mark.parametrize(("said", "wording"), [("It is at Main Street.", "authored"), ("Ya fue enviado.", "model")])
async def test_even_a_capable_model_must_tell_what_was_looked_up(shop, model, said, wording):
    model.script(said)
    assert (await (await shop.start("ada")).send("Where is ORD-4471?")).reply.wording == wording
