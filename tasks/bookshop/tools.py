"""The shop's database. The tools refuse what is impossible, but know nothing of the policy."""

import json
from pathlib import Path
from typing import Literal

_DATABASE = Path("shop.json")


def find_customer(email: str) -> dict:
    """Look up an account: its name, postcode, membership and the ids of its orders."""
    shop = _load()
    email = email.strip().lower()
    if email not in shop["customers"]:
        raise LookupError(f"no account has the address {email}")
    orders = [order_id for order_id, order in shop["orders"].items() if order["email"] == email]
    return {**shop["customers"][email], "orders": orders}


def get_order(order_id: str) -> dict:
    """Read an order: its account, status, books, prices, address and dates."""
    return _order(_load(), order_id)


def cancel_order(order_id: str) -> dict:
    """Cancel a whole order, and refund it to the card."""
    return _change(order_id, status="cancelled")


def change_address(order_id: str, address: str) -> dict:
    """Set an order's delivery address, written as street, town and postcode."""
    return _change(order_id, address=address)


def return_books(
    order_id: str, titles: list[str], refund_to: Literal["card", "store_credit"], damaged: bool
) -> dict:
    """Start the return of some of an order's books. An order can have only one return."""
    order = _order(_load(), order_id)
    if "return" in order:
        raise ValueError("this order already has a return")
    if not titles or not set(titles) <= {book["title"] for book in order["books"]}:
        raise ValueError("give the titles exactly as the order has them")
    started = {"titles": sorted(set(titles)), "refund_to": refund_to, "damaged": damaged}
    return _change(order_id, **{"return": started})


def give_voucher(order_id: str) -> dict:
    """Send the customer a voucher of $5.00 for an order."""
    return _change(order_id, vouchers=_order(_load(), order_id).get("vouchers", 0) + 1)


def _load():
    return json.loads(_DATABASE.read_text())


def _order(shop, order_id):
    order_id = order_id.strip().lstrip("#").upper()
    if order_id not in shop["orders"]:
        raise LookupError(f"there is no order {order_id}")
    return shop["orders"][order_id]


def _change(order_id, **fields):
    shop = _load()
    order = _order(shop, order_id)
    if order["status"] == "cancelled":
        raise ValueError("this order is cancelled")
    order.update(fields)
    _DATABASE.write_text(json.dumps(shop))
    return order
