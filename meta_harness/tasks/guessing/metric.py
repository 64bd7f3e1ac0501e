"""Chooses a metric from the targets."""

import re
from collections import Counter
from collections.abc import Sequence

from meta_harness.records.errors import InputError
from meta_harness.scorers.number import NumberOptions
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.guessing.guess import Guess
from meta_harness.tasks.items import lists_in

_LEAST_ROWS = 20
_SKEW = 3
"""Labels are skewed if the commonest has this many times the rows of an average other, and two fifths of all."""
_TOP_OF_SCALES = 10
_GRADED_NAME = re.compile(r"score|similar|rating|related|relevance|quality", re.I)
_EXACT_NAME = re.compile(r"answer|result|solution", re.I)


def guess_metric(rows: Sequence[DataRow], definition: Definition) -> Guess:
    """`definition` has the scorer."""
    cells = [row.cells.get(definition.target or "") for row in rows]
    counts = Counter(cell_text(cell).strip().casefold() for cell in cells)
    if definition.target and not any(lists_in(cells)):
        if definition.scorer == "exact" and (skewed := _for_skewed_labels(counts)):
            return skewed
        if definition.scorer == "number" and (graded := _for_grades(counts, definition)):
            return graded
    return Guess(
        {"metric": "mean"}, "every item counts the same, and nothing in the targets speaks against that"
    )


def _for_skewed_labels(counts: Counter[str]) -> Guess | None:
    rows, most = counts.total(), max(counts.values())
    repeat = sum(count == 1 for count in counts.values()) <= len(counts) / 2
    if rows < _LEAST_ROWS or len(counts) < 2 or not repeat:
        return None
    if most < 0.4 * rows or most < _SKEW * (rows - most) / (len(counts) - 1):
        return None
    why = f"{most / rows:.0%} of the rows have one label, so the mean would reward always giving that one"
    return Guess({"metric": "macro_f1"}, why)


def _for_grades(counts: Counter[str], definition: Definition) -> Guess | None:
    """Nobody can give a similarity of 4.8 exactly, so such numbers are compared by rank."""
    name = definition.target or ""
    options = NumberOptions.model_validate(definition.scorer_options)
    amounts = [options.read_target(text) or NumberOptions().read_target(text) for text in counts]
    values = [amount.value for amount in amounts if amount]
    if len(values) < 2 or _EXACT_NAME.search(name):
        return None
    are_fractions = sum(value.denominator > 1 for value in values) >= len(values) / 2
    on_a_scale = are_fractions and min(values) >= -1 and max(values) <= _TOP_OF_SCALES
    if (_GRADED_NAME.search(name) and max(map(abs, values)) <= 100) or (
        on_a_scale and len(definition.input) == 2
    ):
        scale = f"from {float(min(values)):g} to {float(max(values)):g}"
        why = (
            f"{name!r} is a grade {scale}, where ranking the items well matters and no exact value can be hit"
        )
        return Guess({"metric": "spearman"}, why, f"one number {scale}")
    if on_a_scale and counts.total() >= _LEAST_ROWS:
        raise InputError(
            f"The numbers in {name!r} may be exact answers, or grades on a scale. Choose with `--metric mean` "
            "(an answer has to equal its target) or `--metric spearman` (answers have to rank the items alike)."
        )
    return None
