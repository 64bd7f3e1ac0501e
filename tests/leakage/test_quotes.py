"""What `share` removes from a text, and what it leaves."""

import base64
import hashlib
import zlib
from pathlib import Path

import pytest

from meta_harness.leakage.quotes import Quotes

ROWS = [
    "My hub won't connect after the storm knocked out power on Elm Street, order ORD-88231.",
    "Write to ada@example.org about invoice 77120",
    "card lost",
    "Kowalski",
    "billing",
    "Café crème renversé sur le clavier de mon portable",
    "我的订单还没有到货请帮我查一下",
]
REPLY = "The customer seems to have a networking fault that began with a power cut last week."
QUOTES = Quotes(ROWS, [REPLY, "J. Smith"], ["Route the ticket.", "billing"], ["answer model"])


@pytest.mark.parametrize(
    ("text", "cleared"),
    [
        ("It misses: the STORM knocked-out  power on Elm, alas.", "It misses: [removed], alas."),
        ("Tickets such as 'power on Elm Street' fail.", "Tickets such as '[removed]' fail."),
        (
            "Ids like ord-88231 or 77120, and ada@example.org",
            "Ids like [removed] or [removed], and [removed]",
        ),
        ("When card lost comes from Kowalski", "When [removed] comes from [removed]"),
        ("It said `J. Smith`.", "It said `[removed]`."),
        (f"It replied: {REPLY[:-1]}!", "It replied: [removed]!"),
        ("例如订单还没有到货请帮我。", "例如[removed]。"),
        (f"key {hashlib.sha256(b'salt Kowalski').hexdigest()[:12]}", "key [removed]"),
        (f"logo {base64.b64encode(bytes(range(90))).decode()}", "logo [removed]"),
    ],
)
def test_a_quote_is_removed(text, cleared):
    assert QUOTES.without_quotes(text)[0] == cleared


def test_code_keeps_its_names_labels_and_numbers():
    code = 'kowalski = model("Route the ticket.", max_tokens=1000)\nif kowalski == "billing": pass  # {}\n'

    cleared = QUOTES.without_quotes(code.format("Kowalski") + 'x = "Hi:\\ncard lost"', is_python=True)

    assert cleared == (code.format("[removed]") + 'x = "Hi:\\n[removed]"', 2)


def test_the_bundled_harnesses_lose_nothing():
    for path in (Path(__file__).parents[2] / "candidates").rglob("*.py"):
        assert QUOTES.without_quotes(path.read_text(), is_python=True)[1] == 0, path
        assert not QUOTES.are_hidden_in(path.name, path.read_bytes()), path


@pytest.mark.parametrize(
    "disguised",
    [
        ascii(ROWS[6]),
        repr(base64.b64encode(b"after the storm knocked out power").decode()),
        f"{{{zlib.crc32(b'card lost')}: 1}}",
    ],
)
def test_a_disguised_row_is_removed_or_noticed(disguised):
    cleared, count = QUOTES.without_quotes(f"x = {disguised}", is_python=True)

    assert QUOTES.are_hidden_in("harness.py", f"x = {disguised}".encode())
    assert count or QUOTES.are_hidden_in("harness.py", cleared.encode())


def test_a_row_that_the_description_gives_as_an_example_is_removed_from_it():
    description = f"Route the ticket to the team that should take it. Example: {ROWS[5]}"

    cleared, _ = Quotes(ROWS, [], [description], []).without_quotes(description)

    assert cleared == description.replace(ROWS[5], "[removed]")
