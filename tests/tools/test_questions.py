"""A confirmation is readable, and shows all that a yes agrees to."""

import asyncio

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
        "Shall I go ahead with “book trip”?\n\n- legs:\n  - town Leeds, day Friday 2031-05-02\n"
        "- cabin: economy\n- insured: no\n\nPlease answer yes or no."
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
        (call("cut", keys=2), "Shall I go ahead with “cut” (keys 2)?"),
        (call("rent", locker={"keys": 2}), "Shall I go ahead with “rent”?\n\n- locker: keys 2"),
        (call("freeze"), "Shall I go ahead with “freeze”? Please"),
        (call("tip"), "Tip none?"),
        (call("limit", most=None), "Set your limit?\n\n- most: none"),
        (call("pay", amount=5), "Shall I go ahead with “pay” (amount 5)?"),
    ],
)
async def test_an_odd_signature_still_gets_a_whole_and_readable_question(customer_of, step, asked):
    say = await customer_of(tools=ODD)
    assert (await say("Do it", step)).startswith(asked)


async def test_a_value_that_breaks_the_authors_validator_goes_back_to_the_model(customer_of):
    say = await customer_of(tools=ODD)
    assert await say("I'm Ada", call("rename", name=["Ada"]), call("rename", name=" Ada")) == "Call you Ada?"
