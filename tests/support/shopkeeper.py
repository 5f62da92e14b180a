"""A stand-in for a capable model in the shop, for tests of the parts around the turn."""

import re

from tests.support.provider import DEFAULT_REPLY, Reply

TOOLS = {"refund": "refund", "money back": "refund", "where": "look_up_order", "arrived": "look_up_order"}


def shopkeeper(request):
    """Calls the tool that a keyword names, with the last order number given, and otherwise says it is glad."""
    role, last = request.lines[-1]
    said = last.rpartition("[The user's message]\n")[2]
    offered = [tool.get("function", tool)["name"] for tool in request.body.get("tools", ())]
    wanted = [
        name for word, start in TOOLS.items() if word in said.lower() for name in offered if name.startswith(start)
    ]
    orders = re.findall(r"ORD-\d{4}", request.text)
    if role != "user" or not (wanted and orders):
        return DEFAULT_REPLY
    return Reply(calls=[(wanted[0], {"order_id": orders[-1]})])
