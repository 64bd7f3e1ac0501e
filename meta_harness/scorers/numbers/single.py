"""Reads a text that should state one number and nothing else."""

import re

from meta_harness.scorers.numbers import vocabulary
from meta_harness.scorers.numbers.amounts import Amount, read_amount
from meta_harness.scorers.numbers.notation import in_one_notation
from meta_harness.scorers.numbers.sentences import formulas_in, split_sentences

MOST_CHARACTERS = 5000

_NAMED = re.compile(r"^(?:[a-zA-Z](?:\(\w\))? ?=|[a-zA-Z]? ?\\approx|~) ?")


class NotOneNumber(ValueError):
    """The message says why, in a sentence for the answer's feedback."""


def stated_amount(text: str) -> Amount:
    """Words may stand around the number, and it may be repeated. Raises NotOneNumber."""
    if len(text) > MOST_CHARACTERS:
        raise NotOneNumber(f"The answer is over {MOST_CHARACTERS:,} characters; it must be one number.")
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
    """The numbers in `x = 0.5, 1/2 (50%)`."""
    formula = _NAMED.sub("", formula)
    formula = re.sub(r"^[(\[](.*)[)\]]$| \((.*)\)$", r", \1\2", formula)
    return [part.strip() for part in re.split(r", | ?= ?", formula) if part.strip()]
