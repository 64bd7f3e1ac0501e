"""What a final answer of the scorer `math` can be, and which pairs can be compared without algebra."""

import re
from dataclasses import dataclass

from meta_harness.scorers.numbers.amounts import GROUPED, UNIT, Amount, read_amount
from meta_harness.scorers.numbers.rounding import is_same_number
from meta_harness.scorers.numbers.vocabulary import FUNCTIONS

MOST_WORDS_CHARACTERS = 100

_CLOCK = re.compile(r"(\d\d?:[0-5]\d|\d+(?::\d+){2,}) ?([ap]m)?", re.I)
_NAME = re.compile(r"(?:[a-zA-Z](?:_\S+)? ?)?(?:\\approx|~) ?")
_FUNCTION = re.compile(rf"(?<![\\a-zA-Z])(?:{'|'.join(sorted(FUNCTIONS))})(?![a-zA-Z])")


@dataclass(frozen=True)
class Words:
    """A name, a yes or a no, or a phrase that has to be matched as it stands."""

    key: str


@dataclass(frozen=True)
class Clock:
    """A time such as 4:30 pm, or a ratio of three or more terms. Neither is a quotient."""

    fields: tuple[int, ...]
    half: str

    @property
    def key(self) -> str:
        hour, *rest = self.fields
        if self.half:
            hour = hour % 12 + (12 if self.half == "pm" else 0)
        return ":".join(f"{field:02}" for field in (hour, *rest))


@dataclass(frozen=True)
class Expression:
    latex: str
    """It may hold percent signs, which math-verify cannot parse."""
    amount: Amount | None = None
    """Set if the expression is one number."""

    @property
    def key(self) -> str:
        if self.amount:
            return f"{self.amount.value}%" if self.amount.is_percent else str(self.amount.value)
        return re.sub(r"\{(\w)\}", r"\1", self.latex.replace(" ", ""))


Value = Words | Clock | Expression


def read_words(text: str) -> Words | None:
    key = " ".join(text.casefold().split()).removesuffix(".")
    return Words(key) if len(key) <= MOST_WORDS_CHARACTERS else None


def read_formula(formula: str) -> Value | None:
    """Read a formula that is in the notation of `numbers.notation` and has no words in it."""
    formula = formula.strip(" ,;")
    if approximately := _NAME.match(formula):
        formula = formula[approximately.end() :]
    if clock := _CLOCK.fullmatch(formula):
        return Clock(tuple(int(field[:20]) for field in clock[1].split(":")), (clock[2] or "").lower())
    if letter := re.fullmatch(r"\(([A-Za-z])\)", formula):
        return Expression(letter[1])
    if amount := _amount(formula):
        return Expression(_exact(amount), amount)
    if "?" in formula or not formula:
        return None
    entries = [formula] if re.search(r"[(\[]|\\\{", formula) else re.split(", |; ?", formula)
    calculation, equals, result = formula.rpartition("=")
    if equals and len(entries) == 1 and _is_arithmetic(calculation):
        return read_formula(result)
    latex = ", ".join(map(_latex, entries))
    # math-verify would join two numbers that only a space separates.
    return None if re.search(r"(?<![\w^])\d+ \d", latex) else Expression(latex)


def _is_arithmetic(formula: str) -> bool:
    """Whether it has no variable and no inequality, so that what it equals is its result."""
    formula = re.sub(r"(?:^|(?<=[\d%)]) ?|(?<=[a-z]{2}) )x ?(?=[\d¤(.])", "*", formula)
    without_names = re.sub(r"\\(?![lgn]eq?\b)[a-zA-Z]+|[a-zA-Z]{4,}", "", re.sub(rf"[ /]{UNIT}", "", formula))
    return not re.search(r"[a-zA-Z<>]|!$", without_names)


def _amount(formula: str) -> Amount | None:
    """Read a formula as one number. Here a letter on a number is a variable, not a unit or a scale: 2m, 2k."""
    return None if re.search(r"^[^¤]*[\d}][a-zA-Z](?![a-zA-Z]|[+-]?\d)", formula) else read_amount(formula)


def _exact(amount: Amount) -> str:
    top, bottom = amount.value.as_integer_ratio()
    number = str(top) if bottom == 1 else rf"\frac{{{top}}}{{{bottom}}}"
    return f"{number}%" if amount.is_percent else number


def _latex(entry: str) -> str:
    """Write an entry of a list as math-verify should get it: with no unit, currency or grouping of digits."""
    name, equals, right = entry.rpartition("=")
    if amount := _amount(right.strip()):
        return f"{name}{equals}{_exact(amount)}"
    unit = re.search(rf"(?<=[\w}})]) {UNIT}$|°$", entry)
    is_unit = unit and (unit[0] == "°" or len(unit["unit"]) > 1 or (unit["unit"] == "m" and "sqrt" in entry))
    if unit and is_unit and not re.search(r"\\(?:sin|cos|tan)", entry):
        entry = entry[: unit.start()]
    entry = re.sub(rf"(?<![\d.]){GROUPED}", lambda digits: re.sub("[ ']", "", digits[0]), entry)
    entry = _FUNCTION.sub(lambda name: f"\\{name[0]}", entry)
    entry = re.sub(r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}", entry)
    return entry.replace("¤", "").replace("°", r"^\circ ").strip()


def compare_plainly(given: Value, wanted: Value) -> bool | None:
    """Whether two values are equal, or None if only algebra can tell."""
    if isinstance(given, Clock) and isinstance(wanted, Clock):
        lacks_half = not (given.half and wanted.half)
        return given.key == wanted.key or (lacks_half and given.fields == wanted.fields)
    if not (isinstance(given, Expression) and isinstance(wanted, Expression)):
        return given.key.casefold() == wanted.key.casefold()
    if not (given.amount and wanted.amount):
        return None
    values = given.amount.in_terms_of(wanted.amount)
    return any(is_same_number(value, wanted.amount.value) for value in values)


def latex_pairs(given: Expression, wanted: Expression) -> list[tuple[str, str]]:
    """Return pairs of answer and target, of which one must be equal. Beside a plain number, 15% is 15 or 0.15."""
    meanings = ["", r"\cdot\frac{1}{100}"] if ("%" in given.latex) != ("%" in wanted.latex) else [""]
    return [(given.latex.replace("%", meaning), wanted.latex.replace("%", meaning)) for meaning in meanings]
