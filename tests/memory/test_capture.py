import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.bot.definition import FactRule
from threadkeep.memory.asking import asks_for
from threadkeep.memory.capture import MAX_VALUES, capture


def order(pattern):
    return FactRule(pattern=re.compile(pattern), description="order number")


RULES = {
    "customer_name": FactRule(kind="name"),
    "email": FactRule(kind="email"),
    "phone": FactRule(kind="phone"),
    "order_id": order(r"ORD-\d{4}"),
    "allergy": FactRule(),
}
TEN_DIGITS = RULES | {"order_id": order(r"\d{10}")}
ASK_ORDER, ASK_NAME = "What's your order number?", "May I have your name?"


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        *[
            (r"ORD-\d{4}", typed, "ORD-4471")
            for typed in ("ord 4471", "ord4471", "(Ord–4471)", "ORD #4471.", "#ORD-4471")
        ],
        (r"ORD-\d{4}", "order number is 4471", "ORD-4471"),
        (r"ORD-\d{4}", "where's order #4471?", "ORD-4471"),
        (r"ORD-\d{4}", "4471 is my order number", "ORD-4471"),
        (r"^(ORD)-(\d{4})$", "about ord 4471 please", "ORD-4471"),
        (r"^(ORD)-(\d{4})$", "about order 4471 please", "ORD-4471"),
        (r"(?i)\bORD-\d{4}\b", "about ord 4471", "ORD-4471"),
        (r"ORD-?\d{4}", "about ord 4471", "ORD-4471"),
        (r"(?:ORD|INV)-\d{4,6}", "see inv 44710", "INV-44710"),
        (r"ORD-\d{4}", "订单ORD-４４７１在哪", "ORD-4471"),
        (r"ORD-\d{4}", "not 4417, it's 4471", "ORD-4471"),
        (r"#W\d{7}", "it is w1234567", "#W1234567"),
        (r"#W\d{7}", "order#W1234567", "#W1234567"),
        (r"#W\d{7}", "order 1234567", "#W1234567"),
        (r"#\d{4}", "order 1001", "#1001"),
        (r"\d{10}", "Order ID: 0123456789", "0123456789"),
        (r"\d{3}-\d{7}", "order 112 1234567", "112-1234567"),
        (r"[A-Z]{2}\d{6}", "it's ab123456", "AB123456"),
        (r"[A-Z0-9]{6}", "PLEASE find x7k2pq", "X7K2PQ"),
        (r"ord_[a-z0-9]{6}", "ORD_A1B2C3", "ord_a1b2c3"),
        (r"beginner|advanced", "I'm a Beginner", "beginner"),
        (r"1Z[0-9A-Z]{8}", "tracking 1z999aa101", "1Z999AA101"),
        (r"#\d{4}", "where is #1001", "#1001"),
        (r"(?<=ref )\d{5}", "ref 12345", "12345"),
    ],
)
def test_an_identifier_is_spelt_as_its_pattern_declares(pattern, text, value):
    assert capture({"order_id": order(pattern)}, text) == {"order_id": (value,)}


@pytest.mark.parametrize(
    "text",
    [
        *[
            "ORD-44712",
            "WORD-4471",
            "ORD-4471X",
            "record 4471",
            "4471",
            "my order from 2024",
            "my pin is 4471",
            "my PIN is not 4471, it's 1234",
        ],
        *["I want to order 1000 units", "the order was $1200", "not ORD-4471", "I am allergic to nuts"],
    ],
)
def test_a_number_that_is_not_an_order_is_left(text):
    assert capture(RULES, text) == {}


def test_ordinary_words_do_not_become_a_prefix():
    assert capture({"order_id": order(r"[A-Z]{2}-\d{4}")}, "I bought it in 2024", question=ASK_ORDER) == {}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("4417", ("ORD-4417",)),
        ("I think it's 4417, thanks", ("ORD-4417",)),
        ("no idea, I bought it in 2024", None),
        ("the card ending in 4417", None),
    ],
)
def test_bare_digits_answer_the_question(text, values):
    assert capture(RULES, text, question=ASK_ORDER).get("order_id") == values


@pytest.mark.parametrize(
    "text",
    [
        *["not 4471, it's 4417", "sorry, ORD-4417 not ORD-4471", "sorry, it's 4417", "I meant 4417", "oops 4417"],
        *["ORD-4471, sorry, 4417", "4471 was wrong, use 4417", "ORD-4417 instead of ORD-4471", "4417 not 4471"],
        *["I said ORD-4471 but I meant ORD-4417", "4471 should be 4417"],
    ],
)
def test_a_correction_gives_only_the_right_value(text):
    assert capture(RULES, text, known={"order_id": "ORD-4471"}) == {"order_id": ("ORD-4417",)}


@pytest.mark.parametrize("text", ["ORD-4471 and ord 4472", "orders 4471 and 4472", "I've not had ORD-4471 or 4472"])
def test_two_orders_give_two_values(text):
    assert capture(RULES, text) == {"order_id": ("ORD-4471", "ORD-4472")}


def test_a_pasted_list_is_cut_short():
    assert len(capture(RULES, " ".join(f"ORD-{n}" for n in range(1000, 2000)))["order_id"]) == MAX_VALUES


@pytest.mark.parametrize(
    ("text", "question", "facts"),
    [
        ("my phone is 2025550147", ASK_ORDER, {"phone": ("2025550147",)}),
        ("2025550147", "And your phone number?", {"phone": ("2025550147",)}),
        ("2025550147", ASK_ORDER, {"order_id": ("2025550147",)}),
        ("2025550147", "What is your account ID?", {}),
        ("Account ID: 2025550147", "", {}),
        ("order 1112223334, call me on 2025550147", "", {"order_id": ("1112223334",), "phone": ("2025550147",)}),
        ("+44 20 7946 0958", "", {"phone": ("+44 20 7946 0958",)}),
        ("(202) 555-0147", "", {"phone": ("(202) 555-0147",)}),
        ("since 2024-03-01", "And your phone number?", {}),
    ],
)
def test_labels_and_the_question_tell_numbers_apart(text, question, facts):
    assert capture(TEN_DIGITS, text, question=question) == facts


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("It's Jo.Park+shop@Example.org.", ("jo.park+shop@example.org",)),
        ("change my email from a@x.org to b@x.org", ("b@x.org",)),
        ("b@x.org, not a@x.org", ("b@x.org",)),
        ("I emailed help@shop.example twice", None),
        ("my wife's email is a@x.org", None),
    ],
)
def test_only_the_users_own_email_is_kept(text, values):
    assert capture(RULES, text).get("email") == values


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Hi, I'm Priya.", "Priya"),
        ("hi i'm priya and my parcel is late", "Priya"),
        ("this is Sam", "Sam"),
        ("Hello, my name is Ada Obi.", "Ada Obi"),
        ("I'm Will", "Will"),
        ("Tariq here, quick question", "Tariq"),
        ("my name is jo park and i need help", "Jo Park"),
        ("My name is Hope Baker, where is it?", "Hope Baker"),
        ("Name: Siobhán O'Neill\nTown: Cork", "Siobhán O'Neill"),
        ("my name is ludwig van dijk", "Ludwig van Dijk"),
        ("My name is Dr. Anne-Marie McKay.", "Anne-Marie McKay"),
        ("My name is Иван Петров", "Иван Петров"),
        ("my name is प्रिया", "प्रिया"),
        ("you can call me Kit", "Kit"),
        ("jo park, jo@x.org, 123", "Jo Park"),
        ("my first name is Jo and my last name is Park", "Jo Park"),
    ],
)
def test_a_name_is_caught_unasked(text, name):
    assert capture(RULES, text)["customer_name"] == (name,)


@pytest.mark.parametrize(
    ("text", "name"),
    [("wanjiru", "Wanjiru"), ("sure, it's mark stone", "Mark Stone"), ("王伟", "王伟"), ("OLU ADE 123", "Olu Ade")],
)
def test_a_bare_answer_is_a_name_only_when_asked(text, name):
    assert capture(RULES, text, question=ASK_NAME) == {"customer_name": (name,)}
    assert capture(RULES, text) == {}


@pytest.mark.parametrize("question", ["", ASK_NAME])
@pytest.mark.parametrize(
    "text",
    [
        *["I'm furious", "I'm waiting", "I'm Canadian", "this is ridiculous", "This is RIDICULOUS", "I'm vegan"],
        *["my wife's name is Ana", "I'm Priya's husband", "my name is wrong on the label", "call me tomorrow"],
        *["why do you need it?", "no thanks", "one second", "where is my parcel", "I'm Not Happy", "this is ridiculus"],
        *[
            "will it arrive today",
            "the product name is Zephyr",
            "I'm lactose intolerant",
            "I'm cross",
            "I'm soooo mad",
            "do you ship to Iceland, Norway?",
            "her name is Ana",
            "I'd rather not",
        ],
    ],
)
def test_ordinary_words_are_not_a_name(text, question):
    assert capture(RULES, text, question=question) == {}


@pytest.mark.parametrize(
    ("text", "question", "name"),
    [
        ("this is Zephyr", "", None),
        ("jopark", ASK_NAME, None),
        ("ord 4471", ASK_NAME, None),
        ("actually my name is Joanna", "", ("Joanna",)),
        ("sorry, it's Joe, not Jo", "", ("Joe",)),
        ("I'm Jo Park", "", ("Jo Park",)),
        ("park", "And your last name?", ("Jo Park",)),
    ],
)
def test_a_known_name_gives_way_only_to_a_clear_cue(text, question, name):
    assert capture(RULES, text, question=question, known={"customer_name": "Jo"}).get("customer_name") == name


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("What's your order number?", "order_id"),
        ("Could you provide the order ID", "order_id"),
        ("which order do you mean", "order_id"),
        ("Please share your **order number** so I can check.", "order_id"),
        ("To help, please provide me with the order number.", "order_id"),
        ("If you give me your order number, I can look.", "order_id"),
        ("Can you tell me what your order number is?", "order_id"),
        ("Do you have the order number handy?", "order_id"),
        ("Order number, please.", "order_id"),
        ("I'll need your email", "email"),
        ("Which email address did you use?", "email"),
        ("May I have your full name, email address and order ID?", "customer_name email order_id"),
        ("Can I start with your name?", "customer_name"),
        ("Can I now have your email, please?", "email"),
        ("Would you like updates by email?", ""),
        ("Can you share the confirmation email?", ""),
        ("Who am I speaking with?", "customer_name"),
        ("What is your allergy?", "allergy"),
        ("Your order number is ORD-4471.", ""),
        ("Is your order number ORD-4471?", ""),
        ("Can you confirm that your order number is ORD-4471?", ""),
        ("Thanks for providing your order number.", ""),
        ("I have your order number.", ""),
        ("I don't need your email.", ""),
        ("You don't need to give your order number again.", ""),
        ("We will send you an email.", ""),
        ("Please check your email.", ""),
        ("Did you get the email?", ""),
        ("Would you like me to send a confirmation email?", ""),
        ("I can confirm your order number.", ""),
        ("What is the name of the product?", ""),
        ("What is your user name?", ""),
        ("What's wrong with your order?", ""),
    ],
)
def test_a_request_for_a_fact_is_told_from_a_mention(text, facts):
    assert [name for name, rule in RULES.items() if asks_for(name, rule, text)] == facts.split()


PIECES = ["ord", "ORD-", "4471", "12", "not ", "my name is ", "I'm ", "@x.org", "é", "\ud83d", "\0", *" ,.#'\n-"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["", ASK_ORDER, ASK_NAME]))
def test_whatever_is_typed_values_are_distinct_and_fit_their_pattern(text, question):
    facts = capture(RULES, text, question=question)
    assert all(values and all(values) and len(set(values)) == len(values) for values in facts.values())
    assert all(re.fullmatch(r"ORD-\d{4}", value) and value[4:] in text for value in facts.get("order_id", ()))


async def test_someone_who_introduces_themselves_by_their_address_has_given_it(open_bot, write_bot):
    chat = await (await open_bot(write_bot('[facts.email]\nkind = "email"'))).start("ada")
    assert (await chat.send("I'm ada@example.com")).conversation.facts["email"].value == "ada@example.com"
