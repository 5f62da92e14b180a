"""A name, an email address or a phone number is kept only if it is the user's own."""

import pytest

from threadkeep.bot.definition import FactRule
from threadkeep.memory.capture import capture

RULES = {kind: FactRule(kind=kind) for kind in ("name", "email", "phone")}
KNOWN = {"name": "Jo Park", "email": "jo@home.test", "phone": "07700 900123"}
NUMBER = "020 7946 0958"


@pytest.mark.parametrize("known", [{}, KNOWN], ids=["new", "known"])
@pytest.mark.parametrize(
    "text",
    [
        f"I rang your shop on {NUMBER}",
        f"I rang your shop, {NUMBER}, twice",
        f"I tried {NUMBER} all morning",
        f"The courier left a card saying to call {NUMBER}",
        f"They phoned me from {NUMBER}",
        f"The driver gave me {NUMBER}",
        f"My sister is on {NUMBER}",
        f"My neighbour’s mobile is {NUMBER}",
        f"Is {NUMBER} your number?",
        f"The number on the website is {NUMBER}",
        "The invoice came from billing@shop.test",
        "Please copy in ana@work.test",
        "Send the gift card to my sister at ana@work.test",
        "Her details: Ana Ruiz, ana@work.test",
        "Book my friend's table under the name Ana Ruiz",
    ],
)
def test_someone_elses_value_is_not_kept(text, known):
    assert capture(RULES, text, known=known) == {}


@pytest.mark.parametrize(
    "text", [f"I rang the shop, {NUMBER}, twice", "It is a gift. Name: Ana Ruiz", f"Llamé a la tienda al {NUMBER}"]
)
def test_a_value_that_is_not_claimed_replaces_none(text):
    assert capture(RULES, text, known=KNOWN) == {}


@pytest.mark.parametrize("known", [{}, KNOWN], ids=["new", "known"])
@pytest.mark.parametrize(
    "text",
    [
        NUMBER,
        f"My new number is {NUMBER}",
        f"You can reach me on {NUMBER}",
        f"sorry, it's {NUMBER}",
        f"{NUMBER} is my work phone",
        f"I rang your shop on 0161 496 0000, but mine is {NUMBER}",
        f"Your driver can call me at {NUMBER}",
    ],
)
def test_the_users_own_value_is_kept(text, known):
    assert capture(RULES, text, known=known) == {"phone": (NUMBER,)}


@pytest.mark.parametrize("text", ["I ordered with a@x.test", "Refund it please, a@x.test", "Mi correo es a@x.test"])
def test_a_value_that_is_given_in_passing_fills_a_gap(text):
    assert capture(RULES, text) == {"email": ("a@x.test",)}


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Could you give me the recipient's full name?", "Ana Ruiz"),
        ("What is her name?", "Ana Ruiz"),
        ("What is your phone number?", f"I rang your shop on {NUMBER} already"),
    ],
)
def test_an_answer_about_someone_else_is_not_kept(question, text):
    assert capture(RULES, text, question=question) == {}
