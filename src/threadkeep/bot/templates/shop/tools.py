"""The shop's tools. Each public function is one; its parameters are filled from the facts of the same names.

The order book is a sample that lives in memory, so its refunds last until the server stops. Put calls to your own
order system in its place.
"""

import json
from pathlib import Path
from typing import Any

from threadkeep import Denied, Missing, Refused, User, tool

_ORDERS: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("orders.json").read_text("utf-8"))


def look_up_order(order_id: str) -> str:
    """An order's delivery status."""
    order = _find(order_id)
    return f"Order {order_id} {order['status']}"


def order_details(order_id: str, user: User, email: str = "") -> str:
    """An order's items, total, address and tracking code."""
    order = _find_own(order_id, user, email)
    tracking = f" The tracking code is {order['tracking']}." if order["tracking"] else ""
    return f"Order {order_id} is for {order['items']}, ${order['total']} in all, to {order['address']}.{tracking}"


def _ask_to_refund(order_id: str, user: User, email: str = "") -> str:
    order = _find_refundable(order_id, user, email)
    return f"Shall I refund ${order['total']} for order {order_id} to your original payment method? (yes or no)"


@tool(confirm=_ask_to_refund)
def refund_order(order_id: str, user: User, email: str = "") -> str:
    """Refund an order in full."""
    order = _find_refundable(order_id, user, email)
    order.update(refunded=True, status="has been refunded.")
    return f"I've refunded ${order['total']} for order {order_id}. It should reach you within 5 business days."


def _find(order_id: str) -> dict[str, Any]:
    if order_id not in _ORDERS:
        raise Refused(f"Order {order_id} was not found in our records. Could you check it for a typo?")
    return _ORDERS[order_id]


def _find_own(order_id: str, user: User, email: str) -> dict[str, Any]:
    order = _find(order_id)
    if user.id == order["customer"]:
        return order
    if not email:
        raise Missing("email")
    if email.casefold() != order["email"]:
        raise Denied(f"That email address doesn't match order {order_id}. If you used another one, send me that.")
    return order


def _find_refundable(order_id: str, user: User, email: str) -> dict[str, Any]:
    order = _find_own(order_id, user, email)
    if order.get("refunded"):
        raise Refused(f"Order {order_id} has already been refunded.")
    return order
