"""What the scorer `math` runs in its sandbox, beside a copy of `rounding.py`. The host never imports this."""

import logging
import signal
from fractions import Fraction
from typing import Any

import math_verify.grader
import sympy
from latex2sympy2_extended import NormalizationConfig
from math_verify import LatexExtractionConfig, parse, verify
from rounding import is_rounded_from, is_same_number

logging.disable()

# The host has dropped the units. math-verify's own list of them would read 2t, 2m and 2ab as 2.
_LATEX = LatexExtractionConfig(
    boxed_match_priority=0,
    normalization_config=NormalizationConfig(units=False, malformed_operators=True, nits=True),
)


def score(answer: str, item: Any) -> bool:
    # math-verify's own alarm goes by the clock, so load would change scores, and it cannot interrupt
    # arithmetic on huge integers. This one counts processor time, and ends the process.
    signal.setitimer(signal.ITIMER_PROF, item.seconds)
    try:
        if not (wanted := _read(item.target)):
            raise ValueError("the target holds no expression")
        return bool(verify(wanted, _read(answer), allow_set_relation_comp=True, timeout_seconds=None))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _read(latex: str) -> list[Any]:
    """Return the parsed expression, if it can be parsed, and its text."""
    # Only the whole expression counts: math-verify would go on to try any number within it.
    found = parse(f"\\boxed{{{latex}}}", [_LATEX], extraction_mode="first_match", parsing_timeout=None)
    return [_without_repeats(value) for value in found]


def _without_repeats(value: Any) -> Any:
    """A list that spells one value in two ways, such as `1/2, 0.5`, is that value."""
    if isinstance(value, sympy.FiniteSet) and len(value.args) > 1:
        first, *others = value.args
        if all(verify(first, other, timeout_seconds=None) for other in others):
            return first
    return value


def _equal_in_value(first: Any, second: Any, *_precision: int) -> bool:
    if isinstance(first, sympy.MatrixBase) and isinstance(second, sympy.MatrixBase):
        return first.shape == second.shape and all(map(_equal_in_value, first.flat(), second.flat()))
    if not (isinstance(first, sympy.Expr) and isinstance(second, sympy.Expr)):
        return False
    first, second = _exact(first), _exact(second)
    if first == second or not (first.is_number and second.is_number):
        return bool(first == second or sympy.expand(first - second) == 0)
    if first.is_Rational and second.is_Rational:
        return bool(is_same_number(_fraction(first), _fraction(second)))
    try:
        (first - second).evalf(strict=True, maxn=500)
    except sympy.PrecisionExhausted:
        return True  # Five hundred digits cannot tell the difference from zero.
    decimal, other = (first, second) if first.is_Rational else (second, first)
    if not (decimal.is_Rational and other.is_real):
        return False
    return bool(is_rounded_from(_fraction(decimal), _fraction(sympy.Rational(other.evalf(500)))))


def _exact(expression: Any) -> Any:
    """Evaluate an expression, with each decimal as the fraction that it spells."""
    decimals = {number: sympy.Rational(str(number)) for number in expression.atoms(sympy.Float)}
    return expression.xreplace(decimals).doit()


def _fraction(rational: Any) -> Fraction:
    return Fraction(rational.p, rational.q)


# math-verify rounds to a fixed number of places, under which all tiny values are equal. It has no setting for
# another rule, and it calls this function for the entries of tuples, sets and intervals too.
math_verify.grader.sympy_numeric_eq = _equal_in_value

# The parser builds its tables on first use. Done here, every forked check inherits them.
for _sample in ("1,000.5", r"\frac{\sqrt{3}}{2} + x^2", r"( 1, \pi ]"):
    verify(_read("2"), _read(_sample), timeout_seconds=None)
