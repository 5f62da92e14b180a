"""A bot whose changes have a price, may need approval, and can be made to hang or crash by writing a file."""

from pathlib import Path

from tests.support.leading import Customer, call

TOOLS = '''
import asyncio, json, os, time
from threadkeep import HandOver, Missing, Pending, Refused, tool

def _made(*what):
    open("made.jsonl", "a").write(json.dumps(what) + "\\n")

def _price():
    return int(open("price").read()) if os.path.exists("price") else 10

def _hold():
    until = time.monotonic() + 20
    while os.path.exists("hold") and time.monotonic() < until:
        time.sleep(0.02)

def _ask(plan):
    if os.path.exists("sold out"):
        raise Refused("That plan is sold out.")
    return f"Move you to {plan} for ${_price()}?"

@tool(confirm=_ask)
def move(plan: str) -> str:
    """Move to a plan."""
    _made("move", plan, _price())
    return f"You are on {plan}."

def _needs_approval(amount):
    if os.path.exists("reason"):
        return open("reason").read()
    return amount > 50 and "It is over $50."

@tool(confirm=lambda order, amount: f"Refund ${amount} on {order}, less ${_price()}?", approve=_needs_approval)
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    _made("refund", order, amount)
    _hold()
    return f"Refunded ${amount}."

@tool(confirm="Close {account}?", approve=True)
def close(account: str) -> dict:
    """Close an account."""
    _made("close", account)
    return {"closed": account}

def _pay(amount, key):
    _made(key, amount)
    _hold()
    if os.path.exists("down"):
        raise ConnectionError
    return Pending("The bank has it.") if os.path.exists("slow bank") else "Paid."

@tool(confirm="Pay {amount}?", key="key", timeout=0.3)
def pay(amount: int, key: str, pin: str = "1"):
    """Make a payment."""
    if not pin:
        raise Missing("pin")
    return _pay(amount, key)

@tool(confirm="Pay {amount}?", key="key", timeout=0.3)
async def pay_blocking(amount: int, key: str):
    """Make a payment."""
    return _pay(amount, key)

@tool(confirm="Pay {amount}?", key="key", timeout=0.3)
async def pay_in_a_thread(amount: int, key: str):
    """Make a payment."""
    return await asyncio.to_thread(_pay, amount, key)

@tool(confirm="Merge {account}?")
def merge(account: str):
    """Merge an account."""
    return HandOver("A colleague does that.", reason="merge") if account == "mine" else Refused("Not yours.")

def complaints():
    return HandOver("A colleague will read this.")
'''


async def agreed(bot, model, tool, *, user="ada", say=None, **arguments):
    """A customer who has just said yes to this change."""
    say = say or Customer(await bot.start(user), model)
    await say(f"Please {tool} {' '.join(map(str, arguments.values()))}", call(tool, **arguments))
    await say("yes")
    return say


async def texts(say, after=4):
    return [message.text for message in (await say.chat.messages())[after:]]


def write(name, text=""):
    Path(name).write_text(text)
