"""Cuts items into slices by the values in a column, and tells which slices got clearly worse."""

import json
import math
from collections.abc import Iterator, Sequence
from statistics import quantiles
from typing import Any

from meta_harness.records.base import column_key
from meta_harness.records.candidate import Difference
from meta_harness.records.errors import InputError, suggestion
from meta_harness.stats.metric import GradedItem, grouped

TASK, EMPTY = "task", "(empty)"
MOST_NUMBERS = 12
"""A column with more different numbers than this is cut into quarters."""
FEWEST_ITEMS, FEWEST_GROUPS, LONGEST_VALUE, MOST_SLICES = 10, 5, 60, 60
"""The limits on the slices that are checked without being asked for."""
FALSE_ALARMS = 0.05
"""The most chance that any slice is named, however many there are, if none is truly worse."""

Slices = dict[str, list[int]]
"""For each value of a column, the places of the items that have it."""


def columns_of(rows: Sequence[GradedItem]) -> list[str]:
    """Name the rows' columns, with nested fields as dotted names, and `task` if there are several tasks."""
    names = dict.fromkeys(name for row in rows for name, _ in flat_cells(row.item.row))
    return list(dict.fromkeys([TASK, *names] if len({row.task for row in rows}) > 1 else names))


def find_column(rows: Sequence[GradedItem], wanted: str) -> str:
    known = columns_of(rows)
    if wanted in known:
        return wanted
    matches = [name for name in known if column_key(name) == column_key(wanted)]
    if not matches:
        raise InputError(f"The task's rows have no column {wanted!r}. {suggestion(wanted, known)}")
    return matches[0]


def slices_by(rows: Sequence[GradedItem], column: str) -> Slices:
    """Return the slices in the order of their values. An item with a list is in the slice of each entry."""
    slices = _by_value(_cells_of(rows), column)
    numbers = {value: number for value in slices if (number := _number(value)) is not None}
    if numbers.keys() != slices.keys() - {EMPTY}:
        return dict(sorted(slices.items()))
    ordered = {value: slices[value] for value in sorted(numbers, key=numbers.__getitem__)}
    if len(ordered) > MOST_NUMBERS:
        ordered = _quarters(ordered, numbers)
    return ordered | {value: places for value, places in slices.items() if value == EMPTY}


def usual_slices(rows: Sequence[GradedItem]) -> list[tuple[str, str, list[int]]]:
    """Return the column, value and places of each short value that many items share, but not all.

    That leaves out ids, free text and single groups. Of slices with the same items only the first is kept.
    """
    found: dict[tuple[int, ...], tuple[str, str, list[int]]] = {}
    cells = _cells_of(rows)
    for column in columns_of(rows):
        for value, places in sorted(_by_value(cells, column).items()):
            is_usable = FEWEST_ITEMS <= len(places) < len(rows) and len(value) <= LONGEST_VALUE
            if is_usable and sum(map(len, grouped([rows[n] for n in places]))) >= FEWEST_GROUPS:
                found.setdefault(tuple(places), (column, value, places))
    largest = set(sorted(found, key=len, reverse=True)[:MOST_SLICES])
    return [entry for places, entry in found.items() if places in largest]


def is_clearly_worse(difference: Difference, among: int) -> bool:
    """Whether the interval stays below zero when it is widened for so many slices, by Bonferroni's rule."""
    if difference.high >= 0:
        return False
    from scipy.special import stdtrit  # Slow to import, and most slices never get this far.

    freedom = max((difference.groups or difference.items) - 1, 1)
    widening = max(1.0, float(stdtrit(freedom, 1 - FALSE_ALARMS / among) / stdtrit(freedom, 0.975)))
    return difference.gain + widening * (difference.high - difference.gain) < 0


def flat_cells(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        if isinstance(cell, dict):
            yield from flat_cells(cell, f"{prefix}{name}.")
        else:
            yield prefix + name, cell


def _cells_of(rows: Sequence[GradedItem]) -> list[dict[str, Any]]:
    return [{TASK: row.task} | dict(flat_cells(row.item.row)) for row in rows]


def _by_value(cells: Sequence[dict[str, Any]], column: str) -> Slices:
    slices: Slices = {}
    for place, own in enumerate(cells):
        cell = own.get(column)
        for value in dict.fromkeys(map(_text, cell if isinstance(cell, list) and cell else [cell])):
            slices.setdefault(value, []).append(place)
    return slices


def _text(cell: object) -> str:
    if cell is None or cell == []:
        return EMPTY
    return (cell.strip() if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)) or EMPTY


def _number(value: str) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except ValueError:
        return None


def _quarters(ordered: Slices, numbers: dict[str, float]) -> Slices:
    cuts = quantiles([numbers[value] for value, places in ordered.items() for _ in places], n=4)
    quarters: dict[int, list[str]] = {}
    for value in ordered:
        quarters.setdefault(sum(numbers[value] > cut for cut in cuts), []).append(value)
    return {
        " to ".join(dict.fromkeys([values[0], values[-1]])): sorted(
            {n for value in values for n in ordered[value]}
        )
        for values in quarters.values()
    }
