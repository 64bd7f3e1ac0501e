import json
import re

CHANGEABLE = ("status", "address", "return", "vouchers")


def score(answer, item):
    """An item scores 1 if the database ends up as it should and the customer was told the amount or the code that
    they wanted, and otherwise 0. The text that solve returns does not count.
    """
    orders = json.loads(item.files["shop.json"])["orders"]
    wrong = [
        f"{field} of {order_id}"
        for order_id, expected in item.row["final_orders"].items()
        for field in CHANGEABLE
        if plain(orders[order_id].get(field)) != plain(expected.get(field))
    ]
    said = " ".join(message["content"] for message in item.conversation if message["role"] == "assistant")
    unsaid = [
        fact for fact in item.row["must_say"] if not re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", said, re.I)
    ]
    faults = [f"The {what} is wrong at the end." for what in wrong]
    faults += ["The customer was not told the right amount or code."] if unsaid else []
    return {
        "score": float(not faults),
        "feedback": " ".join(faults),
        "database": not wrong,
        "told": not unsaid,
    }


def plain(value):
    """An address may be written with other punctuation or in another case."""
    return re.findall(r"\w+", value.lower()) if isinstance(value, str) else value
