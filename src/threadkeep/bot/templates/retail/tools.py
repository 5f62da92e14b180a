"""The shop's tools. What must always hold is checked here, in code. What takes judgement is in rules.md."""

from typing import Any

from threadkeep import Attachment, Denied, Pending, Refused, ToolContext, User, tool

from . import orders

_APPROVAL_OVER = 100


@tool(confirm=False)
def verify_customer(email: str, postcode: str, context: ToolContext) -> str:
    """Verify your account. It takes the visitor's email address and postcode."""
    for id, customer in orders.CUSTOMERS.items():
        if (_plain(customer["email"]), _plain(customer["postcode"])) == (_plain(email), _plain(postcode)):
            context.verify(id, {"name": customer["name"]})  # From now on, every tool's `user` is this customer.
            return f"Thank you, {customer['name']}."
    raise Denied("That email address and postcode don't match an account.")


@tool(confirm=False)
def my_orders(user: User) -> list[orders.Order]:
    """List your orders. `since` is the day on which each got its status."""
    if user.guest:
        raise Refused("First I need the email address and the postcode of your account.")
    return orders.of(user.id)


def _ask_to_cancel(order_id: str, user: User) -> str:
    return f"Shall I cancel order {order_id}, and refund {_described(_find(order_id, user, 'being packed')['items'])}?"


@tool(confirm=_ask_to_cancel)
def cancel_order(order_id: str, user: User) -> str:
    """Cancel an order."""
    orders.save(_find(order_id, user, "being packed") | {"status": "cancelled"})
    return f"I've cancelled order {order_id}."


def _ask_to_redirect(order_id: str, address: str, user: User) -> str:
    _find(order_id, user, "being packed")
    return f"Shall I send order {order_id} to {address}?"


@tool(confirm=_ask_to_redirect)
def redirect_order(order_id: str, address: str, user: User) -> str:
    """Send an order to another address."""
    orders.save(_find(order_id, user, "being packed") | {"address": address})
    return f"Order {order_id} will go to {address}."


def _ask_to_refund(order_id: str, item_ids: list[str], user: User) -> str:
    return f"Shall I refund {_described(_items(order_id, item_ids, user))} from order {order_id} to your card?"


def _needs_approval(order_id: str, item_ids: list[str], user: User) -> str | None:
    total = sum(item["price"] for item in _items(order_id, item_ids, user))
    return f"It is £{total}, and a refund of over £{_APPROVAL_OVER} needs approval." if total > _APPROVAL_OVER else None


@tool(confirm=_ask_to_refund, approve=_needs_approval)
def return_items(order_id: str, item_ids: list[str], user: User) -> str:
    """Return items for a refund."""
    return f"I've refunded {_refund(order_id, item_ids, user)}. Please post it back with the label in the box."


@tool(confirm=_ask_to_refund, approve=_needs_approval)
def refund_damaged_item(order_id: str, item_ids: list[str], photo: Attachment, user: User) -> str:
    """Refund a damaged item. It needs a photo of the damage."""
    orders.file_claim(order_id, photo.name, photo.data)  # Whoever approves the refund sees the photo too.
    return f"I've refunded {_refund(order_id, item_ids, user)}. There is no need to send it back."


def _ask_to_trace(order_id: str, user: User) -> str:
    _find(order_id, user, "dispatched")
    return f"Shall I ask the carrier to trace order {order_id}?"


@tool(confirm=_ask_to_trace, key="key")
def trace_parcel(order_id: str, key: str) -> Pending:
    """Trace a parcel."""
    # Pass `key` to your carrier. When it answers, post to /v1/changes/{key}/outcome, and the customer is told.
    return Pending("I've asked the carrier to look for it, and I'll tell you here when they have.")


def _find(order_id: str, user: User, status: str) -> orders.Order:
    for order in my_orders(user):
        if order["order_id"] == order_id and order["status"] == status:
            return order
        if order["order_id"] == order_id:
            raise Refused(f"I can't do that, as order {order_id} is {order['status']}.")
    raise Refused(f"There is no order {order_id} on your account.")


def _items(order_id: str, item_ids: list[str], user: User) -> list[dict[str, Any]]:
    order = _find(order_id, user, "delivered")
    items = [item for item in order["items"] if item["item_id"] in item_ids and not item.get("refunded")]
    if not items or len(items) != len(item_ids):
        raise Refused(f"That is not among the items of order {order_id} that can still be refunded.")
    return items


def _refund(order_id: str, item_ids: list[str], user: User) -> str:
    order, items = _find(order_id, user, "delivered"), _items(order_id, item_ids, user)
    orders.save(order | {"items": [item | {"refunded": True} if item in items else item for item in order["items"]]})
    return _described(items)


def _described(items: list[dict[str, Any]]) -> str:
    return f"£{sum(item['price'] for item in items)} for the {' and the '.join(item['name'] for item in items)}"


def _plain(text: str) -> str:
    return "".join(text.casefold().split())
