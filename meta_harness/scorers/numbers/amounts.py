"""The grammar of one number:

amount  = [sign] [currency] numeral {scale} [percent | currency | unit]
numeral = decimal [exponent | power] | [whole] fraction | repeating decimal
"""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from meta_harness.scorers.numbers.vocabulary import CURRENCY, MINUS, MONEY_SCALES, PERCENT, SCALES, UNITS

MOST_CHARACTERS = 400
MOST_DIGITS = 2000
"""A power may have this many digits once it is multiplied out."""


def _longest_first(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


_END_OF_WORD = r"(?![a-zA-ZÀ-ɏЀ-ӿ])"
_SCALE_SPELLINGS = {spelling for word in SCALES for spelling in (word, word.title(), word.upper())}
GROUPED = r"(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+|(?:'\d{3})+)|[1-9]\d?(?:,\d\d)+,\d{3})(?!\d)"
"""Digits in groups of three, or in the Indian way."""
_DECIMAL = rf"(?:(?:{GROUPED}|\d+)(?:\.\d+(?:(?<=\.\d{{3}})(?: \d{{3}})+)?)?|\.\d+)"
_EXPONENT = r"(?:\{ ?[+-]?\d+ ?\}|\([+-]?\d+\)|[+-]?\d+)"
_NUMERAL = (
    rf"(?:(?P<whole>\d+)(?: ?(?=\\frac)| (?:and )?))?"
    rf"(?:\\frac\{{(?P<top>-?{_DECIMAL})\}}\{{(?P<bottom>-?{_DECIMAL})\}}"
    rf"|(?P<dividend>{_DECIMAL}) ?/ ?(?P<divisor>{_DECIMAL}))"
    r"|(?P<fixed>\d*\.\d*)\\overline\{(?P<repeated>\d+)\}"
    rf"|(?P<decimal>{_DECIMAL})"
    rf"(?:(?:[eE](?=[+-]?\d)| ?(?:\\times|\\cdot|[x*]) ?10\^)(?P<exponent>{_EXPONENT})|\^(?P<power>{_EXPONENT}))?"
)
# In Chinese, the names of the kilogram and the kilometre begin with the word for a thousand.
_SCALE = rf"(?:{_longest_first(_SCALE_SPELLINGS)}){_END_OF_WORD}(?!(?<=千)[克米瓦卡焦])"
_UNIT = rf"(?:{_longest_first(UNITS)})(?:(?<=°) ?[CF])?{_END_OF_WORD}"
_SQUARED = r"(?:\^-?\d|\^\{-?\d\}|(?<=m)[23])?"
UNIT = rf"(?P<unit>{_UNIT}){_SQUARED}(?: ?/ ?{_UNIT}{_SQUARED})?"
AMOUNT = (
    rf"(?:(?P<minus>-|{MINUS})|\+)?(?:(?P<currency>{CURRENCY}) ?(?P<late_minus>-)?)?(?:{_NUMERAL})"
    rf"(?:(?P<letter>(?(currency) ?(?ai:{_longest_first(MONEY_SCALES)})|[kK])){_END_OF_WORD})?"
    rf"(?P<scales>(?:[ -]?{_SCALE})*)"
    rf"(?: ?(?P<percent>{PERCENT})| ?¤| ?{UNIT}|_\{{?(?P<base>\d+)\}}?)?"
)
_AMOUNT = re.compile(AMOUNT)


class Amount(NamedTuple):
    value: Fraction
    """The value as it is written, so 15 for 15%."""
    is_percent: bool = False
    unit: str = ""

    def in_terms_of(self, other: "Amount") -> tuple[Fraction, ...]:
        """Return the values that this may have on the other's scale. Beside a plain number, 15% is 15 or 0.15."""
        if self.unit and other.unit and self.unit != other.unit:
            return ()
        if self.is_percent == other.is_percent:
            return (self.value,)
        if self.unit:
            return ()
        return self.value, self.value / 100 if self.is_percent else self.value * 100


def read_amount(formula: str) -> Amount | None:
    """Return the amount, or None unless the whole formula is one. The formula comes from `in_one_notation`."""
    found = _AMOUNT.fullmatch(formula) if len(formula) <= MOST_CHARACTERS else None
    if not found or (found["minus"] and found["late_minus"]):
        return None
    try:
        value = _numeral(found)
    except ArithmeticError:
        return None
    if found["letter"]:
        value *= Fraction(MONEY_SCALES[found["letter"].strip().lower()])
    for scale in re.findall(_SCALE, found["scales"]):
        value *= Fraction(SCALES[scale.lower()])
    if found["minus"] or found["late_minus"]:
        value = -value
    unit = f"base {found['base']}" if found["base"] else UNITS.get((found["unit"] or "").rstrip(" CF"), "")
    return Amount(value, bool(found["percent"]), unit)


def _numeral(found: re.Match[str]) -> Fraction:
    if found["repeated"]:
        places = len(found["fixed"].partition(".")[2])
        tail = Fraction(int(found["repeated"]), 10 ** len(found["repeated"]) - 1)
        return Fraction(f"0{found['fixed']}0") + tail * Fraction(1, 10**places)
    if not found["decimal"]:
        top = _decimal(found["top"] or found["dividend"])
        bottom = _decimal(found["bottom"] or found["divisor"])
        if found["whole"] and not 0 < top < bottom:
            raise ArithmeticError("This is no mixed number, and may be a product.")
        return int(found["whole"] or 0) + top / bottom
    value = _decimal(found["decimal"])
    if found["power"]:
        return _power(value, found["power"])
    return value * _power(Fraction(10), found["exponent"] or "0")


def _decimal(text: str) -> Fraction:
    return Fraction(re.sub("[, ']", "", text))


def _power(base: Fraction, exponent_text: str) -> Fraction:
    exponent = int(exponent_text.strip("{}() "))
    if abs(exponent) * len(str(base)) > MOST_DIGITS:
        raise ArithmeticError("The power has too many digits.")
    return base**exponent
