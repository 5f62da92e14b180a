"""The tools of a bot for tau2-retail. Like the benchmark's own, they check what a database would, and not the policy.

`_open_shop` must be called first. The changes that are made are noted in `MADE`.
"""

import json
from pathlib import Path
from typing import Literal

from threadkeep import Refused, tool

_SHOP: dict = {}
MADE: list[dict] = []


def _open_shop(file: Path) -> None:
    _SHOP.update(json.loads(file.read_text("utf-8")))


def _get(table: str, id: str) -> dict:
    if id not in _SHOP[table]:
        raise Refused(f"No such {table.removesuffix('s')} was found.")
    return _SHOP[table][id]


def _order(order_id: str, status: str, payment_method_id: str | None = None) -> dict:
    order = _get("orders", order_id)
    if not order["status"].startswith(status):
        raise Refused(f"That can be done only to an order that is {status}.")
    if payment_method_id and payment_method_id not in _get("users", order["user_id"])["payment_methods"]:
        raise Refused("No such payment method was found.")
    return order


def _items(order: dict, item_ids: list[str]) -> list[dict]:
    left = list(order["items"])
    found = []
    for id in item_ids:
        if not (item := next((each for each in left if each["item_id"] == id), None)):
            raise Refused(f"Item {id} is not in that order.")
        left.remove(item)
        found.append(item)
    return found


def _difference(order: dict, item_ids: list[str], new_item_ids: list[str], payment_method_id: str) -> float:
    if len(item_ids) != len(new_item_ids):
        raise Refused("Each item needs one new item.")
    difference = 0
    for item, new_id in zip(_items(order, item_ids), new_item_ids, strict=True):
        new = _get("products", item["product_id"])["variants"].get(new_id)
        if not (new and new["available"]):
            raise Refused(f"Item {new_id} is no available variant of that product.")
        difference += new["price"] - item["price"]
    _check_balance(order, payment_method_id, difference)
    return round(difference, 2)


def _check_balance(order: dict, payment_method_id: str, amount: float) -> None:
    if _get("users", order["user_id"])["payment_methods"][payment_method_id].get("balance", amount) < amount:
        raise Refused("The gift card's balance is too low.")


def _made(name: str, arguments: dict, record: dict, **changes: object) -> dict:
    MADE.append({"tool": name, "arguments": arguments})
    record.update(changes)
    return record


@tool(confirm=False)
def find_user_id_by_email(email: str) -> dict:
    """Find a user's id by their email address."""
    return next(({"user_id": id} for id, user in _SHOP["users"].items() if user["email"] == email.lower()), {})


@tool(confirm=False)
def find_user_id_by_name_zip(first_name: str, last_name: str, zip: str) -> dict:
    """Find a user's id by their name and zip code."""
    for id, user in _SHOP["users"].items():
        name = [part.lower() for part in user["name"].values()]
        if name == [first_name.lower(), last_name.lower()] and user["address"]["zip"] == zip:
            return {"user_id": id}
    return {}


@tool(confirm=False)
def get_user_details(user_id: str) -> dict:
    """Get a user's profile, with their payment methods and order ids."""
    return _get("users", user_id)


@tool(confirm=False)
def get_order_details(order_id: str) -> dict:
    """Get an order's status, items and payments. Its id begins with #."""
    return _get("orders", order_id)


@tool(confirm=False)
def list_all_product_types() -> dict:
    """List every product's name and id."""
    return {product["name"]: id for id, product in _SHOP["products"].items()}


@tool(confirm=False)
def get_product_details(product_id: str) -> dict:
    """Get a product's variants, each with its item id, options, price and availability."""
    return _get("products", product_id)


@tool(confirm=True)
def cancel_pending_order(order_id: str, reason: Literal["no longer needed", "ordered by mistake"]) -> dict:
    """Cancel a pending order."""
    return _made("cancel_pending_order", locals().copy(), _order(order_id, "pending"), status="cancelled")


@tool(confirm=True)
def modify_pending_order_address(
    order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> dict:
    """Change the delivery address of a pending order. The state has two letters, and the country is as in USA."""
    arguments = locals().copy()
    address = {name: value for name, value in arguments.items() if name != "order_id"}
    return _made("modify_pending_order_address", arguments, _order(order_id, "pending"), address=address)


@tool(confirm=True)
def modify_user_address(
    user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> dict:
    """Change a user's default address. The state has two letters, and the country is as in USA."""
    arguments = locals().copy()
    address = {name: value for name, value in arguments.items() if name != "user_id"}
    return _made("modify_user_address", arguments, _get("users", user_id), address=address)


@tool(confirm=True)
def modify_pending_order_payment(order_id: str, payment_method_id: str) -> dict:
    """Change the payment method of a pending order."""
    arguments = locals().copy()
    order = _order(order_id, "pending", payment_method_id)
    paid = order["payment_history"][0]
    _check_balance(order, payment_method_id, paid["amount"])
    history = [paid, paid | {"transaction_type": "refund"}, paid | {"payment_method_id": payment_method_id}]
    return _made("modify_pending_order_payment", arguments, order, payment_history=history)


@tool(confirm=True)
def modify_pending_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> dict:
    """Change items of a pending order for other variants of the same products. It works only once for an order."""
    arguments = locals().copy()
    order = _order(order_id, "pending", payment_method_id)
    if order["status"] != "pending":
        raise Refused("That order's items have been changed already.")
    difference = _difference(order, item_ids, new_item_ids, payment_method_id)
    for item, new_id in zip(_items(order, item_ids), new_item_ids, strict=True):
        new = _get("products", item["product_id"])["variants"][new_id]
        item.update(item_id=new_id, price=new["price"], options=new["options"])
    changes = {"status": "pending (item modified)", "price_difference": difference}
    return _made("modify_pending_order_items", arguments, order, **changes)


@tool(confirm=True)
def return_delivered_order_items(order_id: str, item_ids: list[str], payment_method_id: str) -> dict:
    """Return items of a delivered order. It works only once for an order."""
    arguments = locals().copy()
    order = _order(order_id, "delivered", payment_method_id)
    _items(order, item_ids)
    if "gift_card" not in payment_method_id and payment_method_id != order["payment_history"][0]["payment_method_id"]:
        raise Refused("A refund goes to the original payment method, or to a gift card.")
    return _made("return_delivered_order_items", arguments, order, status="return requested", return_items=item_ids)


@tool(confirm=True)
def exchange_delivered_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> dict:
    """Exchange items of a delivered order for other variants of the same products. It works only once for an order."""
    arguments = locals().copy()
    order = _order(order_id, "delivered", payment_method_id)
    difference = _difference(order, item_ids, new_item_ids, payment_method_id)
    changes = {"status": "exchange requested", "exchange_new_items": new_item_ids, "price_difference": difference}
    return _made("exchange_delivered_order_items", arguments, order, **changes)
