"""The scorer `number`: the answer must state one number, equal to the target within a tolerance."""

import re
from fractions import Fraction
from typing import Literal

from pydantic import Field

from meta_harness.records.task import Grade, Item
from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.numbers import vocabulary
from meta_harness.scorers.numbers.amounts import MOST_CHARACTERS, Amount, read_amount
from meta_harness.scorers.numbers.notation import in_one_notation
from meta_harness.scorers.numbers.sentences import formulas_in, split_sentences
from meta_harness.scorers.rereading import closing_number
from meta_harness.scorers.text import MarkerOptions, TextScorer, quote
from meta_harness.scorers.typography import plain

MOST_ANSWER_CHARACTERS = 5000

_NAMED = re.compile(r"^(?:[a-zA-Z](?:\(\w\))? ?=|[a-zA-Z]? ?\\approx|~) ?")


class NotOneNumber(ValueError):
    """An answer does not state one number. The message says why, in a sentence for the feedback."""


class NumberOptions(MarkerOptions):
    tolerance: float = Field(default=0, ge=0)
    relative_tolerance: float = Field(default=0, ge=0)
    decimal: Literal[".", ","] = "."

    def read_answer(self, text: str) -> Amount:
        """Return the one number that an answer states. Raises NotOneNumber."""
        return stated_amount(self._with_points(text))

    def read_target(self, text: str) -> Amount | None:
        """Return the target's number, or None if it is anything more. Accountants mean -5 by `(5)`, so that is None."""
        body = self._with_points(text)
        return read_amount(in_one_notation(body)) if len(body) <= MOST_CHARACTERS else None

    def _with_points(self, text: str) -> str:
        if self.decimal == ".":
            return self.body(text)
        swapped = {",": ".", ".": ","}
        return re.sub(r"[.,](?=\}?\d)", lambda mark: swapped[mark[0]], plain(self.body(text)))


class NumberScorer(TextScorer):
    version = 2
    options_type = NumberOptions
    options: NumberOptions
    description = (
        "An answer scores 1 if it states one number, in digits, that equals the target, and else 0. Words and "
        "units may stand around it, but no second number and no bound."
    )
    answer_kind = "number"
    targets_are_labels = False
    answer_lists = ("texts", "numbers", "numerals")

    def compare(self, answer: str, target: str) -> Grade:
        wanted = self.options.read_target(target)
        if wanted is None:
            raise UnreadableTarget("the target is not a number")
        feedback = f"Expected {self.options.body(target)}, got {quote(answer)}."
        try:
            given = self.options.read_answer(answer)
        except NotOneNumber as why:
            return Grade(score=0, feedback=f"{feedback} {why}")
        # The tolerances are converted by way of text, since the float 0.3 is a little less than three tenths.
        relative = Fraction(str(self.options.relative_tolerance)) * abs(wanted.value)
        tolerance = max(Fraction(str(self.options.tolerance)), relative)
        if any(abs(value - wanted.value) <= tolerance for value in given.in_terms_of(wanted)):
            return Grade(score=1)
        return Grade(score=0, feedback=feedback)

    def check_target(self, target: str) -> None:
        if self.options.read_target(target) is None:
            raise UnreadableTarget(
                f"the target {target[-60:]!r} is not a number. Correct it, or set `decimal` "
                "(for 1,5) or `prefix` (for text before the number) under scorer_options. "
                "To compare targets as text, use the scorer exact."
            )

    def spell_number(self, number: str) -> str:
        return number.replace(".", self.options.decimal)

    def canonical_form(self, answer: str) -> str:
        try:
            return str(self.options.read_answer(answer).value)
        except NotOneNumber:
            return " ".join(answer.split())

    def find_answer(self, reply: str, item: Item) -> str:
        return closing_number(super().find_answer(reply, item))


def stated_amount(text: str) -> Amount:
    """Return the one number in a text. Words may stand around it, and it may be repeated."""
    if len(text) > MOST_ANSWER_CHARACTERS:
        raise NotOneNumber(
            f"The answer is over {MOST_ANSWER_CHARACTERS:,} characters; it must be one number."
        )
    text = in_one_notation(text)
    formulas = [formula for sentence in split_sentences(text) for formula in formulas_in(sentence)]
    parts = [part for formula in formulas if re.search(r"\w", formula.text) for part in _parts(formula.text)]
    amounts = [read_amount(part) for part in parts]
    if not any(re.search(r"\d", part) for part in parts):
        raise NotOneNumber("The answer holds no number in digits; it must hold one.")
    first = amounts[0]
    if first is None or None in amounts:
        raise NotOneNumber(f"{parts[amounts.index(None)][:60]!r} cannot be read as one number.")
    if not all(amount and first.value in amount.in_terms_of(first) for amount in amounts):
        raise NotOneNumber("The answer holds several numbers; it must hold one.")
    is_taken_back = vocabulary.RETRACTION.search(re.sub(r"^\D*", "", text))
    if is_taken_back or not all(formula.is_asserted for formula in formulas):
        raise NotOneNumber("The words around the number deny it or change it; give the number alone.")
    return first


def _parts(formula: str) -> list[str]:
    """Split a formula such as `x = 0.5, 1/2 (50%)` into its numbers."""
    formula = _NAMED.sub("", formula)
    formula = re.sub(r"^[(\[](.*)[)\]]$| \((.*)\)$", r", \1\2", formula)
    return [part.strip() for part in re.split(r", | ?= ?", formula) if part.strip()]
