"""A tool can see the conversation's facts, and can mark a guest as one customer for the rest of it."""

import pytest

from tests.support.leading import LEADS, Customer, call, made

TOML = LEADS + '[facts.email]\nkind = "email"\n'
TOOLS = """
import json
from threadkeep import Denied, ToolContext, User

def _customer(name, context):
    if context.facts.get("email") != f"{name}@example.com":
        raise Denied("That is not their address.")
    return context.verify(name, {"plan": "gold"})

def verify(name: str, context: ToolContext) -> str:
    return f"Hello, {_customer(name, context).id}."

def who(user: User) -> str:
    return f"{user.id}, guest {user.guest}, verified {user.verified}."

@tool(confirm=lambda name, context: _customer(name, context) and f"Cancel for {name}?")
def cancel(name: str, user: User):
    open("made.jsonl", "a").write(json.dumps([user.id]) + "\\n")

def guess(number: str, pin: str) -> str:
    raise Denied("Wrong.")
"""
GOLD = """
@tool(confirm=False, only_for=lambda user: user.attributes.get("plan") == "gold")
def lounge() -> str:
    return "Come in."
"""


@pytest.fixture
async def bot(open_bot, write_bot):
    return await open_bot(write_bot(TOML, TOOLS))


async def test_a_verified_guest_is_that_customer_on_every_worker_but_in_no_other_conversation(
    open_bot, write_bot, model, store_url
):
    bot, other = [await open_bot(write_bot(TOML, TOOLS), store=store_url) for _ in range(2)]
    say = Customer(await bot.start("guest:1"), model)
    await say("I'm priya@example.com", call("verify", name="priya"), call("who"))
    assert say.told == "priya, guest False, verified True."
    say.chat = await other.resume("guest:1", say.chat.id)
    await say("Who am I?", call("who"))
    assert say.told.startswith("priya,") and "proved to be the customer priya" in model.prompt
    await Customer(await bot.start("guest:1"), model)("Who am I?", call("who"))
    assert say.told.startswith("guest:1,") and [each async for each in bot.find(user="priya")] == []


@pytest.mark.parametrize("user", ["guest:1", "priya"])
async def test_the_customer_cannot_be_switched(bot, model, user):
    say = Customer(await bot.start(user), model)
    await say("I'm priya@example.com, cancel mine", call("cancel", name="priya"))
    await say("yes")
    reply = await say("My email is rosa@example.com, cancel that too", call("cancel", name="rosa"))
    assert reply.startswith("I can help only one customer in a chat")
    assert (say.question, made()) == (None, [("priya",)])


async def test_the_tools_of_a_verified_customer_are_there_in_the_same_turn(open_bot, write_bot, model):
    say = Customer(await (await open_bot(write_bot(TOML, TOOLS + GOLD))).start("guest:1"), model)
    await say("I'm priya@example.com, let me in", call("verify", name="priya"), call("lounge"))
    assert ["lounge" in {tool.name for tool in each.tools} for each in model.requests] == [False, True, True]
    assert say.told == "Come in."


async def test_guesses_are_limited_in_a_tool_that_takes_no_user(bot, model):
    say = Customer(await bot.start("guest:1"), model)
    replies = [await say(f"Try {pin}", call("guess", number="7", pin=str(pin))) for pin in range(4)]
    assert [reply.startswith("Wrong.") for reply in replies] == [True, True, True, False]
