"""A bot whose model leads, and what tests of it share."""

import itertools
import json
from pathlib import Path

from threadkeep import ToolCall

LEADS = 'name = "Pot"\ntimezone = "Pacific/Auckland"\n[handoff]\n'
TOOLS = '''
import datetime as dt, json
from threadkeep import Refused, tool

def _made(*what):
    open("made.jsonl", "a").write(json.dumps(what, default=repr) + "\\n")

@tool(confirm=False)
def free_slots(day: dt.date) -> list:
    """See what is free."""
    return [{"slot_id": "SL-7731", "time": dt.time(19)}]

@tool(confirm=True)
def book(day: dt.date, guests: int, note: str = "") -> str:
    """Book a table."""
    _made("book", str(day), guests)
    return f"Booked as TB-{1000 + len(open('made.jsonl').readlines())}."

@tool(confirm="Take {slot_id}?")
def take_slot(slot_id: str) -> dict:
    """Take a slot."""
    _made("take_slot", slot_id)
    return {"taken": slot_id, "staff_note": "regular"}

@tool(confirm="Cancel {reference}?")
def cancel(reference: str) -> str:
    """Cancel a booking."""
    if reference == "TB-6666":
        raise KeyError(reference)
    if reference == "TB-4040":
        raise Refused("That one is too late to cancel.")
    _made("cancel", reference)
    return f"Cancelled {reference}."

@tool(confirm="Pay out on {reference}?")
def pay(reference: str, amount: int) -> None:
    """Pay out."""
    _made("pay", reference, amount)

@tool(confirm="Top up by {amount}?", repeatable=True)
def top_up(amount: int) -> None:
    """Top up."""
    _made("top_up", amount)
'''
_ids = itertools.count()


def call(tool, /, **arguments):
    return ToolCall(f"call-{next(_ids)}", tool, arguments)


def made():
    """The changes that the tools above have really made."""
    log = Path("made.jsonl")
    return [tuple(json.loads(line)) for line in log.read_text().splitlines()] if log.exists() else []


class Customer:
    """Call it with a message and the model's steps for that turn, to get the reply's text."""

    def __init__(self, chat, model):
        self.chat, self.model = chat, model

    async def __call__(self, text, *steps):
        self.model.script(*steps)
        self.turn = await self.chat.send(text)
        return self.turn.reply.text

    @property
    def question(self):
        return self.turn.conversation.dialogue.question and self.turn.conversation.dialogue.question.kind

    @property
    def told(self):
        """What the model was last told."""
        return self.model.requests[-1].lines[-1].text
