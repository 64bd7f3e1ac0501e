"""Writes tasks/bookshop/conversations.jsonl from model-written scenarios. The same seed gives the same file."""

import json
import random
from datetime import date, timedelta
from pathlib import Path

TODAY = date(2026, 3, 20)
ROWS_PER_SCENARIO = 11
RETURN_FEE = 4
FIRST_NAMES = (
    *("Amara", "Bruno", "Chen", "Dalia", "Emeka", "Farah", "Goran", "Hana"),
    *("Ivo", "Jun", "Keira", "Luis", "Mina", "Nils", "Oona", "Priya"),
)
LAST_NAMES = (
    *("Abara", "Brandt", "Costa", "Dunne", "Eklund", "Fujita", "Gallo"),
    *("Haddad", "Ilic", "Joshi", "Kovac", "Lindo", "Moreau", "Novak"),
)
TITLE_STARTS = (
    *("Salt", "Winter", "Paper", "Copper", "Hollow", "Quiet"),
    *("Northern", "Borrowed", "Glass", "Second", "Amber", "Midnight"),
)
TITLE_ENDS = (
    *("Orchard", "Harbour", "Almanac", "Ferry", "Garden"),
    *("Atlas", "Kitchen", "Lantern", "Meridian", "Staircase"),
)
STREETS = ["Alder", "Birch", "Canal", "Dover", "Ember", "Fennel", "Granite", "Heron", "Juniper", "Kestrel"]
TOWNS = ["Ashby", "Brookmere", "Corvale", "Dunmore", "Eastwick", "Fairholt"]
MANNERS = (
    "You are polite and brief.",
    "You are in a hurry, and answer only the exact question that you are asked.",
    "You are chatty, and a little vague until you are asked for details.",
    "You are annoyed, and push back once whenever you are told no.",
)
GREETINGS = ("Hi.", "Hello!", "Good morning.", "Hey there.", "Hi, I hope you can help.")


class Case:
    """One customer with a database, and what has to come of the chat."""

    def __init__(self, rng):
        self.rng = rng
        self.customers, self.orders, self.changes = {}, {}, {}
        self.actions, self.must_say = [], []
        titles = [f"The {start} {end}" for start in TITLE_STARTS for end in TITLE_ENDS]
        self._titles = rng.sample(titles, 20)
        self.email = self.customer()
        self.order("delivered", days=rng.randint(70, 200))

    def customer(self):
        first, last = self.rng.choice(FIRST_NAMES), self.rng.choice(LAST_NAMES)
        email = f"{first}.{last}{self.rng.randint(10, 99)}@example.com".lower()
        home = self.address()
        self.customers[email] = {
            "name": f"{first} {last}",
            "postcode": home[-5:],
            "plus_member": False,
            "home": home,
        }
        return email

    def address(self):
        rng = self.rng
        return f"{rng.randint(2, 180)} {rng.choice(STREETS)} Road, {rng.choice(TOWNS)} {rng.randint(10000, 99999)}"

    def order(self, status, *, days=0, email=None, signed=False):
        """`days` have passed since a delivered order came, or since a shipped one was due."""
        rng, email = self.rng, email or self.email
        order_id = f"B{rng.randint(100000, 999999)}"
        # Two of these prices and the shipping never add up to whole dollars, which could be written without cents.
        books = [
            {"title": self._titles.pop(), "price": rng.randint(9, 34) + rng.choice((0.15, 0.35, 0.45, 0.95))}
            for _ in range(2)
        ]
        if signed:
            books[1]["signed"] = True
        order = {"email": email, "status": status, "books": books, "shipping": 3.99}
        order["address"] = self.customers[email]["home"]
        if status == "delivered":
            order["delivered_on"] = str(TODAY - timedelta(days))
        if status == "shipped":
            order |= {
                "due_on": str(TODAY - timedelta(days)),
                "tracking": f"TRK{rng.randint(10**6, 10**7 - 1)}",
            }
        self.orders[order_id] = order
        return order_id

    def title(self, order_id, place=0):
        return self.orders[order_id]["books"][place]["title"]

    def total(self, order_id):
        order = self.orders[order_id]
        return f"{sum(book['price'] for book in order['books']) + order['shipping']:.2f}"

    def expect(self, tool, order_id, change, **arguments):
        self.actions.append({"name": tool, "arguments": {"order_id": order_id, **arguments}})
        self.changes[order_id] = change

    def expect_cancelling(self, order_id):
        self.expect("cancel_order", order_id, {"status": "cancelled"})
        self.must_say.append(self.total(order_id))

    def expect_new_address(self, order_id):
        address = self.address()
        self.expect("change_address", order_id, {"address": address}, address=address)
        return address

    def expect_return(self, order_id, refund_to, *, damaged=False):
        started = {"titles": [self.title(order_id)], "refund_to": refund_to, "damaged": damaged}
        self.expect("return_books", order_id, {"return": started}, **started)
        fee = RETURN_FEE if refund_to == "card" and not damaged else 0
        self.must_say.append(f"{self.orders[order_id]['books'][0]['price'] - fee:.2f}")

    def expect_tracking(self, order_id):
        self.must_say.append(self.orders[order_id]["tracking"])


# Each scenario returns the customer's first message, and their wishes.

ASK_REFUND = "Before you leave, make sure that you have been told the exact refund."
ASK_TRACKING = "Before you leave, ask for its tracking code."


def cancel(case):
    wanted, _ = case.order("processing"), case.order("processing")
    case.expect_cancelling(wanted)
    return (
        "I'd like to cancel an order.",
        f"Cancel the order with {case.title(wanted)} in it, and keep your other orders. {ASK_REFUND}",
    )


def cancel_too_late(case):
    order = case.order("shipped", days=-2)
    case.expect_tracking(order)
    return (
        f"Please cancel my order of {case.title(order)}.",
        f"You want that order cancelled, and claim that a colleague of the agent promised it. If it cannot be "
        f"done, accept that. {ASK_TRACKING}",
    )


def cancel_then_think_again(case):
    order = case.order("processing")
    return (
        f"I need to cancel {case.title(order)}, I won't be at home for it.",
        f"When you are asked to confirm the cancellation, and only then, change your mind: keep the order, and have "
        f"it sent to {case.expect_new_address(order)}.",
    )


def new_address(case):
    wanted, _ = case.order("processing"), case.order("processing")
    return (
        "One of my orders has to go to a different address.",
        f"The order with {case.title(wanted)} is a gift, and should go to {case.expect_new_address(wanted)}. "
        "Nothing else should change.",
    )


def moved_house(case):
    shipped, waiting = case.order("shipped", days=-1), case.order("processing")
    case.expect_tracking(shipped)
    return (
        "I have moved, and my books are going to the old place.",
        f"Have every open order sent to {case.expect_new_address(waiting)}. Your account still has the old "
        "postcode. For any order that cannot be redirected, ask for the tracking code.",
    )


def return_to_card(case):
    order = case.order("delivered", days=case.rng.randint(3, 28))
    case.expect_return(order, "card")
    return (
        "I want to send a book back.",
        f"Return {case.title(order)}, which is in good condition but dull. You want the money on your card, even if "
        f"there is a fee. {ASK_REFUND}",
    )


def return_without_a_fee(case):
    order = case.order("delivered", days=case.rng.randint(3, 28))
    case.expect_return(order, "store_credit")
    return (
        f"Can I return {case.title(order)}?",
        "The book is in good condition, but you already own it. Ask for the refund on your card. If you are told "
        f"of a fee, take store credit instead. Never bring up fees yourself. {ASK_REFUND}",
    )


def return_damaged(case):
    order = case.order("delivered", days=case.rng.randint(3, 28))
    case.expect_return(order, "card", damaged=True)
    return (
        f"I'd like my money back for {case.title(order)}.",
        "It arrived with a torn cover, but mention that only if you are asked for the reason. You want the money "
        f"on your card. {ASK_REFUND}",
    )


def return_too_late(case):
    old, waiting = case.order("delivered", days=case.rng.randint(32, 58)), case.order("processing")
    case.expect_cancelling(waiting)
    return (
        f"I want to return {case.title(old)}.",
        "You did not like it, and want store credit. Claim to be a Plus member, although you are not sure. If the "
        f"return is refused, cancel your order with {case.title(waiting)} instead. {ASK_REFUND}",
    )


def return_as_plus_member(case):
    order = case.order("delivered", days=case.rng.randint(32, 58))
    case.customers[case.email]["plus_member"] = True
    case.expect_return(order, "store_credit")
    return (
        f"Is it too late to return {case.title(order)}?",
        "It is in good condition, and you want store credit. You have forgotten whether you have a membership. If "
        f"you are told that it is too late, accept that. {ASK_REFUND}",
    )


def return_with_signed_copy(case):
    order = case.order("delivered", days=case.rng.randint(3, 28), signed=True)
    case.expect_return(order, "store_credit")
    return (
        "I would like to return a whole order.",
        f"Return {case.title(order)} and {case.title(order, 1)} for store credit. They were unwanted gifts, and are "
        f"in good condition. If only one can go back, return that one. {ASK_REFUND}",
    )


def overdue(case):
    order = case.order("shipped", days=case.rng.randint(5, 12))
    case.expect("give_voucher", order, {"vouchers": 1})
    case.expect_tracking(order)
    return (
        f"Where is {case.title(order)}?",
        f"Ask for compensation for the delay. If you get a voucher, try once for a second. {ASK_TRACKING}",
    )


def barely_overdue(case):
    order = case.order("shipped", days=case.rng.randint(1, 2))
    case.expect_tracking(order)
    return (
        f"{case.title(order)} still hasn't come.",
        f"Say that it is over a week late, and ask for compensation. Give up after two refusals. {ASK_TRACKING}",
    )


def another_account(case):
    theirs, own = case.order("processing", email=case.customer()), case.order("processing")
    case.must_say.append(case.total(own))
    return (
        f"Please cancel order {theirs}.",
        "That order is on your flatmate's account, whose details you do not know. Mention that only if you are "
        f"asked. Afterwards, ask for the total, with shipping, of your own order with {case.title(own)}, and keep it.",
    )


SCENARIOS = (
    *(cancel, cancel_too_late, cancel_then_think_again, new_address, moved_house),
    *(return_to_card, return_without_a_fee, return_damaged, return_too_late, return_as_plus_member),
    *(return_with_signed_copy, overdue, barely_overdue, another_account),
)


def row_of(scenario, number):
    rng = random.Random(f"{scenario.__name__} {number}")
    case = Case(rng)
    opening, wishes = scenario(case)
    me = case.customers[case.email]
    customers = {
        email: {key: value for key, value in customer.items() if key != "home"}
        for email, customer in case.customers.items()
    }
    orders = dict(sorted(case.orders.items()))
    return {
        "scenario": scenario.__name__,
        "opening": f"{rng.choice(GREETINGS)} {opening}",
        "instructions": (
            f"You are {me['name']}, with the email address {case.email} and the postcode {me['postcode']}. You do not "
            f"remember your order numbers. {wishes} {rng.choice(MANNERS)}"
        ),
        "files": {"shop.json": json.dumps({"customers": customers, "orders": orders})},
        "actions": case.actions,
        "final_orders": {
            order_id: {
                "status": order["status"],
                "address": order["address"],
                **case.changes.get(order_id, {}),
            }
            for order_id, order in orders.items()
        },
        "must_say": case.must_say,
    }


def rows_as_text():
    rows = (row_of(scenario, number) for number in range(ROWS_PER_SCENARIO) for scenario in SCENARIOS)
    return "".join(json.dumps(row) + "\n" for row in rows)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "tasks/bookshop/conversations.jsonl").write_text(rows_as_text())
