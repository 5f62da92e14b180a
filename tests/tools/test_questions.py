"""A confirmation is readable, and shows all that a yes agrees to."""

import asyncio
from pathlib import Path

import pytest

from tests.support.leading import LEADS, call

TOOLS = """
import datetime as dt, enum
from pydantic import BaseModel
from threadkeep import tool

class Cabin(enum.Enum):
    ECONOMY = "economy"

class Leg(BaseModel):
    town: str
    day: dt.date

@tool(confirm=True)
def book_trip(legs: list[Leg], cabin: Cabin, insured: bool = False) -> str:
    return f"{legs[0].day:%A} in {cabin.name}."

def _ask(day: dt.date, guests: int, price: float) -> str:
    return f"Book {day.day} {day:%B} for ${price:.2f}?"

@tool(confirm=_ask)
def book(day: dt.date, guests: int, price: float): ...
"""


async def test_nested_arguments_are_listed_and_reach_the_tool_in_their_own_types(customer_of):
    say = await customer_of(tools=TOOLS)
    assert await say("To Leeds", call("book_trip", legs=[{"town": "Leeds", "day": "2031-05-02"}], cabin="economy")) == (
        "Shall I book trip?\n\n- legs:\n  - town: Leeds, day: Friday 2031-05-02\n- cabin: economy\n- insured: no"
    )
    assert (await say("yes")).startswith("Friday in ECONOMY.")


async def test_a_fault_deep_in_an_argument_is_named(customer_of):
    say = await customer_of(tools=TOOLS)
    await say("To Leeds", call("book_trip", legs=[{"town": "Leeds"}], cabin="first"))
    assert "legs: 0.day: Field required; cabin: Input should be 'economy'" in say.told


@pytest.mark.parametrize("guests", [4, 5])
async def test_what_the_authors_function_shows_is_not_repeated_and_shows_only_one_value(customer_of, guests):
    say = await customer_of(tools=TOOLS)
    asked = await say("Book it", call("book", day="2031-05-04", guests=guests, price=20))
    assert asked == f"Book 4 May for $20.00?\n\n- guests: {guests}"


async def test_calls_that_are_running_are_no_denials(open_bot, write_bot, model):
    tools = "import asyncio\nasync def mine(user) -> str:\n    await asyncio.sleep(0.1)\n    return 'Yours.'"
    bot = await open_bot(write_bot(LEADS, tools))
    model.respond = lambda request: request.lines[-1].text if request.lines[-1].answers else call("mine")
    turns = await asyncio.gather(*[(await bot.start("ada")).send("Show mine") for _ in range(8)])
    assert {turn.reply.text for turn in turns} == {"Yours."}


ODD = """
from typing import Annotated
from pydantic import BaseModel, BeforeValidator
from threadkeep import tool

class Locker(BaseModel):
    keys: int

@tool(confirm=True)
def cut(keys: int): ...

@tool(confirm=True)
def rent(locker: Locker): ...

@tool(confirm=True)
def freeze(): ...

@tool(confirm="Tip {amount:.2f}?")
def tip(amount: float | None = None): ...

@tool(confirm="Set your limit?")
def limit(most: int | None = 100): ...

@tool(confirm=lambda amount: amount > 100)
def pay(amount: int): ...

@tool(confirm="Call you {name}?")
def rename(name: Annotated[str, BeforeValidator(lambda name: name.strip())]): ...
"""


@pytest.mark.parametrize(
    ("step", "asked"),
    [
        (call("cut", keys=2), "Shall I cut?\n\n- keys: 2"),
        (call("rent", locker={"keys": 2}), "Shall I rent?\n\n- locker:\n  - keys: 2"),
        (call("freeze"), "Shall I freeze?"),
        (call("tip"), "Tip none?"),
        (call("limit", most=None), "Set your limit?\n\n- most: none"),
        (call("pay", amount=5), "Shall I pay?\n\n- amount: 5"),
    ],
)
async def test_an_odd_signature_still_gets_a_whole_and_readable_question(customer_of, step, asked):
    say = await customer_of(tools=ODD)
    assert (await say("Do it", step)).startswith(asked)


async def test_a_value_that_breaks_the_authors_validator_goes_back_to_the_model(customer_of):
    say = await customer_of(tools=ODD)
    assert await say("I'm Ada", call("rename", name=["Ada"]), call("rename", name=" Ada")) == "Call you Ada?"


RETAIL = '''
import datetime as dt
from pydantic import BaseModel

class Address(BaseModel):
    address1: str
    flat: str | None = None
    postCode: str

def order() -> dict:
    cards = {"card_9513926": {"brand": "Visa", "last_four": "7334"}}
    cards["card_1112223"] = {"brand": "Visa", "last_four": "1200"}
    items = [{"item_id": "1151293680", "name": "Water Bottle", "margin": "thin"}]
    items.append({"item_id": "4983901480", "name": "Lamp"})
    return {"items": items, "cards": cards, "padding": "x" * 3000}

@tool(confirm=True)
def update_address(orderId: str, address: Address, note: str = ""):
    """Update the delivery address of an order. Only before it ships."""

@tool(confirm=True)
def rma(item_ids: list[str], payment_method_id: str):
    """Returns some items."""

@tool(confirm=lambda: open("question").read())
def send_back(item_ids: list[str], payment_method_id: str): ...

@tool(confirm="Call you at {at}?")
def call_back(at: dt.datetime): ...
'''
RETURN = {"item_ids": ["1151293680"], "payment_method_id": "card_9513926"}
BOTTLE, CARD = "- items: Water Bottle (1151293680)", "- payment method: Visa 7334 (card_9513926)"


async def test_our_own_question_has_the_tools_description_and_plain_labels(customer_of):
    say = await customer_of(tools=RETAIL)
    address = {"address1": "44 Pine Ave", "flat": None, "postCode": "[N1](x)"}
    assert await say("Move W-1", call("update_address", orderId="W-1", address=address, note="")) == (
        "Shall I update the delivery address of an order?\n\n"
        "- order: W-1\n- address:\n  - address 1: 44 Pine Ave\n  - post code: [N1] (x)"
    )


async def test_an_identifier_is_shown_with_the_name_that_a_lookup_gave_it(customer_of):
    say = await customer_of(tools=RETAIL)
    await say("What did I buy?", call("order"), "Two things.")
    assert (
        await say("Return it", call("rma", **RETURN)) == f"Returns some items\n\n{BOTTLE}\n{CARD}\n\nShall I go ahead?"
    )


@pytest.mark.parametrize("ending", ["It is final. Shall I go ahead?", "It is final."])
async def test_a_list_of_changes_asks_once_and_keeps_each_warning(customer_of, ending):
    say = await customer_of(f'[wordings]\nconfirm_listed = "{{action}}\\n{{arguments}}\\n{ending}"', RETAIL)
    await say("What did I buy?", call("order"), "Two things.")
    both = [call("rma", **RETURN), call("rma", **RETURN | {"item_ids": ["4983901480"]})]
    asked = await say("Return it, and 4983901480 by itself", both)
    assert asked.count("It is final.") == 2 and "Shall I go ahead?" not in asked


@pytest.mark.parametrize(
    ("own", "added"),
    [
        ("Refund the water bottle to your Visa ending in 7334?", []),
        ("Refund the water bottle to your Visa?", [CARD]),
        ("Refund the lamp to the card ending in 1200?", [BOTTLE, CARD]),
    ],
)
async def test_an_identifier_is_left_out_only_if_the_author_has_said_which_thing_it_is(customer_of, own, added):
    Path("question").write_text(own)
    say = await customer_of(tools=RETAIL)
    asked = await say("Return the bottle", call("order"), call("send_back", **RETURN))
    assert asked == "\n\n".join(filter(None, (own, "\n".join(added))))


@pytest.mark.parametrize(
    ("theirs", "note"), [("Europe/Paris", "\n\nTimes are in Auckland time."), ("NZ", ""), ("", "")]
)
async def test_a_time_shows_its_zone_when_the_customers_is_another(open_bot, write_bot, model, theirs, note):
    chat = await (await open_bot(write_bot(LEADS, RETAIL))).start("ada", attributes={"timezone": theirs})
    model.script(call("call_back", at="2031-05-02T15:00"))
    assert (await chat.send("Ring me")).reply.text == f"Call you at Friday 2031-05-02 15:00?{note}"
