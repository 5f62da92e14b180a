"""The shop's tools. Each public function is one, and says whether it needs the customer's yes.

The orders are a sample, and their refunds are kept in `refunds.db`, in the folder that the server is started in. Put
calls to your own order system in their place.
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from threadkeep import Denied, Missing, Refused, ToolContext, tool

_ORDERS: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("orders.json").read_text("utf-8"))
# `threadkeep test` names an empty folder here for each scripted conversation, so that it makes no real refund.
_REFUNDS = Path(os.environ.get("THREADKEEP_TEST_DIR", "."), "refunds.db").resolve()


@tool(confirm=False)
def look_up_order(order_id: str) -> str:
    """An order's delivery status."""
    order = _find(order_id)
    return f"Order {order_id} {order['status']}"


@tool(confirm=False)
def order_details(order_id: str, context: ToolContext, email: str = "") -> str:
    """An order's items, total, address and tracking code."""
    order = _find_own(order_id, context, email)
    tracking = f" The tracking code is {order['tracking']}." if order["tracking"] else ""
    return f"Order {order_id} is for {order['items']}, ${order['total']} in all, to {order['address']}.{tracking}"


def _ask_to_refund(order_id: str, context: ToolContext, email: str = "") -> str:
    order = _find_refundable(order_id, context, email)
    return f"Shall I refund ${order['total']} for order {order_id} to your original payment method? (yes or no)"


@tool(confirm=_ask_to_refund)
def refund_order(order_id: str, context: ToolContext, email: str = "") -> str:
    """Refund an order in full."""
    order = _find_refundable(order_id, context, email)
    _query("INSERT INTO refunds VALUES (?)", order_id)
    return f"I've refunded ${order['total']} for order {order_id}. It should reach you within 5 business days."


def _find(order_id: str) -> dict[str, Any]:
    if order_id not in _ORDERS:
        raise Refused(f"Order {order_id} was not found in our records. Could you check it for a typo?")
    refunded = _REFUNDS.exists() and _query("SELECT 1 FROM refunds WHERE order_id = ?", order_id)
    return _ORDERS[order_id] | ({"refunded": True, "status": "has been refunded."} if refunded else {})


def _find_own(order_id: str, context: ToolContext, email: str) -> dict[str, Any]:
    order = _find(order_id)
    if context.user.id == order["customer"]:
        return order
    if context.user.verified:
        raise Refused(f"Order {order_id} is on another account, and I can help only one customer in a chat.")
    if not email:
        raise Missing("email")
    if email.casefold() != order["email"]:
        raise Denied(f"That email address doesn't match order {order_id}. If you used another one, send me that.")
    if context.user.guest:
        context.verify(order["customer"])  # They are not asked again, and cannot become anyone else in this chat.
    return order


def _find_refundable(order_id: str, context: ToolContext, email: str) -> dict[str, Any]:
    order = _find_own(order_id, context, email)
    if order.get("refunded"):
        raise Refused(f"Order {order_id} has already been refunded.")
    return order


def _query(sql: str, order_id: str) -> list[Any]:
    with closing(sqlite3.connect(_REFUNDS)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS refunds (order_id PRIMARY KEY)")
        return db.execute(sql, (order_id,)).fetchall()
