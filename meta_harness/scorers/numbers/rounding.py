"""When a decimal counts as a number that no decimal can spell. The sandbox of `math` gets a copy of this file."""

from fractions import Fraction

LEAST_DIGITS = 6


def is_same_number(first: Fraction, second: Fraction) -> bool:
    """Whether they are equal, or one is the other rounded, as 0.333333 is 1/3."""
    if first == second:
        return True
    if _places(first) is None:
        first, second = second, first
    return _places(second) is None and is_rounded_from(first, second)


def is_rounded_from(decimal: Fraction, exact: Fraction) -> bool:
    """Whether the decimal has at least six significant digits, and all of them are right."""
    places = _places(decimal)
    if not places:
        return False
    last_place = Fraction(1, 10**places)
    return abs(decimal) / last_place >= 10 ** (LEAST_DIGITS - 1) and abs(decimal - exact) < last_place


def _places(number: Fraction) -> int | None:
    """How many decimal places the number has, or None if they never end."""
    rest, counts = number.denominator, {2: 0, 5: 0}
    for prime in counts:
        while rest % prime == 0:
            rest //= prime
            counts[prime] += 1
    return max(counts.values()) if rest == 1 else None
