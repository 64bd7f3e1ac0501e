"""Guesses from a new task's targets how its answers should be scored."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from meta_harness.scorers.number import NumberOptions
from meta_harness.tasks.cells import cell_text

_MOST_NUMERIC_LABELS = 12
_LEAST_SHARE_OF_LABELS = 1 / 3
_LEAST_SHARE_OF_NUMBERS = 3 / 4
"""A stray `n/a` among numbers is then reported, and does not have all of them compared as text."""


def are_label_sets(lists: Sequence[list[object] | None]) -> bool:
    """Labels combine freely, so they recur in different lists. The spellings of one answer always come together."""
    # In a list of numbers the order may matter, and `exact` forgives less.
    if None in lists or not any(type(entry) is str for entries in lists for entry in entries or ()):
        return False
    sets = [frozenset(map(cell_text, entries or ())) for entries in lists]
    different_lists = Counter(entry for entries in set(sets) for entry in entries)
    recurs = [different_lists[entry] > 1 for entries in sets for entry in entries]
    return not all(sets) or sum(recurs) >= _LEAST_SHARE_OF_LABELS * len(recurs)


def likely_scorer(answers: Sequence[Sequence[str]]) -> dict[str, Any]:
    """The keys of task.yaml, given each item's right answers.

    A few numbers that repeat, such as ratings, are labels; so are codes with leading zeros.
    """
    distinct = {answer for right in answers for answer in right}
    varied = len(distinct) > min(_MOST_NUMERIC_LABELS, len(answers) / 2)
    codes = any(answer.startswith("0") and answer[1:2].isdigit() for answer in distinct)
    if not varied or codes:
        return {"scorer": "exact"}
    with_points, with_commas = (
        sum(NumberOptions(decimal=mark).read_target(answer) is not None for answer in distinct)
        for mark in (".", ",")
    )
    if max(with_points, with_commas) < _LEAST_SHARE_OF_NUMBERS * len(distinct):
        return {"scorer": "exact"}
    return {"scorer": "number", "scorer_options": {"decimal": ","} if with_commas > with_points else None}
