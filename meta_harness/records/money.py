"""Formats amounts of money. An unknown price is never written as a number."""

import math

from meta_harness.records.calls import Spend


def dollars(usd: float | None) -> str:
    if usd is None:
        return "an unknown price"
    if usd >= 0.1 or not usd:
        return f"${usd:.2f}"
    decimals = 1 - math.floor(math.log10(usd))  # A small amount keeps two significant digits.
    return f"${usd:.{decimals}f}"


def in_words(spend: Spend) -> str:
    known = f"{dollars(spend.usd)} plus " if spend.unpriced and spend.usd else ""
    return f"{known}{dollars(spend.dollars)} in {spend.calls:,} calls"
