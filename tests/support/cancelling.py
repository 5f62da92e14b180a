"""A small bot with one change, which writes down each time that it runs."""

from pathlib import Path

from tests.support.puppet import said
from threadkeep import ToolCall

TOML = "[handoff]\n"
TOOLS = '''
from threadkeep import tool

@tool(confirm="Shall I cancel {order_id}?")
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    with open("cancelled", "a") as file:
        print(order_id, file=file)
    return f"I've cancelled {order_id}."
'''
ASK, QUESTION, DONE = "Cancel ORD-4471", "Shall I cancel ORD-4471?", "I've cancelled ORD-4471."


def cancelled():
    return Path("cancelled").read_text().split() if Path("cancelled").exists() else []


def respond(request):
    """Calls the tool for "Cancel ORD-…", and otherwise repeats the message."""
    text = said(request)
    if text.startswith("Cancel ") and not request.lines[-1].answers:
        return ToolCall("1", "cancel_order", {"order_id": text.split()[1]})
    return f"You said: {' / '.join(text.splitlines())}"
