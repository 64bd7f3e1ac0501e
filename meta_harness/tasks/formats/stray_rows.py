"""Recognises the rows of a table that are no items: a Total row, a units row, a comment line or a ruled line.

Such a row is left out, and a note names it. One that could as well be an item stays.
"""

import math
import re
from collections.abc import Sequence

from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, DataTable, outer_column

COMMENT_STARTS = ("#", "//")
_MOST_COMMENTS_NAMED = 3
"""Where more full rows start like a comment, that is how the data looks, as with hashtags or code."""
_COLUMN_SAMPLE = 50

_TOTAL = re.compile(r"\W*(?:(?:grand |sub[ -]?)?totals?|sum|summe|gesamt|合计|总计|合計)\W*", re.I)
_NUMERAL = re.compile(r"[-+−(]?[$€£¥]?\s?\d[\d.,\s]*(?:[eE][-+]?\d+)?\s?[%$€£¥)]?")
_RULE = re.compile(r":?[-=]{3,}:?")
_UNIT = re.compile(
    r"[(\[][^()\[\]]{0,20}[)\]]|(?:in )?(?:[-–%$€£¥#]|°[CF]?|units?|text|count|usd|eur|gbp|[kmc]?[gml]|m?s|sec|min|h"
    r"|days|years|m/s|km/h|pcs|[kmg]b|k?wh?|points|percent)",
    re.I,
)


def leave_out_stray_rows(table: DataTable, definition: Definition) -> None:
    rows = table.rows
    if not rows:
        return
    header = list(rows[0].cells)
    needed = [
        [name if name in header else outer_column(name, header) or name for name in names]
        for names in (
            definition.input or definition.used_columns,
            [definition.target] if definition.target else [],
        )
    ]
    # Looking closely at every row would be slow, and only these can be stray.
    suspects = {0, len(rows) - 1}
    for name in {header[0], *(names[0] for names in needed if names)}:
        suspects.update([n for n, row in enumerate(rows) if str(row.cells[name])[:1] in ("", "#", "/")])
    kinds = {n: kind for n in sorted(suspects) if (kind := _kind(rows, n, needed))}
    for kind in dict.fromkeys(kinds.values()):
        first, *others = (rows[n] for n in kinds if kinds[n] == kind)
        more = f", as are {len(others)} more" if others else ""
        table.notes.append(f"{first.source} is {kind} ({_shown(first)}) and is left out{more}.")
    doubtful = [rows[n] for n in sorted(suspects - kinds.keys()) if _starts_like_a_comment(rows[n])]
    if len(doubtful) <= min(_MOST_COMMENTS_NAMED, len(rows) / 2):
        table.notes += [
            f"{row.source} starts like a comment line ({_shown(row)}), but fills the task's columns and is an "
            "item. Delete it if it is a comment."
            for row in doubtful
        ]
    if kinds:
        table.rows = [row for n, row in enumerate(rows) if n not in kinds]


def _kind(rows: Sequence[DataRow], number: int, needed: Sequence[Sequence[str]]) -> str | None:
    row = rows[number]
    filled = _filled(row)
    first, *others = filled.values()
    is_incomplete = any(names and filled.keys().isdisjoint(names) for names in needed)
    if is_incomplete and first.startswith(COMMENT_STARTS) and next(iter(row.cells)) in filled:
        is_numbered_row = re.fullmatch(r"#\w*", first) and others
        return None if is_numbered_row else "a comment line"
    if number == 0 and all(map(_RULE.fullmatch, filled.values())):
        return "a ruled line"
    if number == 0 and _is_units_row(filled, rows[1 : 1 + _COLUMN_SAMPLE], is_incomplete):
        return "a units row"
    is_total = _TOTAL.fullmatch(first) and all(map(_NUMERAL.fullmatch, others))
    if is_total and (is_incomplete or (number == len(rows) - 1 and _sums_up(row, rows[:number]))):
        return "a Total row"
    return None


def _is_units_row(filled: dict[str, str], below: Sequence[DataRow], is_incomplete: bool) -> bool:
    """Whether it holds units where the rows below hold numbers, and nothing that could be an input."""
    over_numbers = [name for name in filled if _are_numerals([str(row.cells[name]) for row in below])]
    if not over_numbers or any(re.match(r"[-+]?\.?\d", filled[name]) for name in over_numbers):
        return False
    if is_incomplete and len(over_numbers) == len(filled):
        return all(len(cell) <= 12 for cell in filled.values())
    return all(map(_UNIT.fullmatch, filled.values()))


def _are_numerals(cells: Sequence[str]) -> bool:
    return any(cells) and all(_NUMERAL.fullmatch(cell) for cell in cells if cell)


def _sums_up(row: DataRow, above: Sequence[DataRow]) -> bool:
    """Whether one of its numbers is new to its column, or that column's sum. `total,1` may be a labelled text."""
    for name, cell in list(_filled(row).items())[1:]:
        column = [str(other.cells[name]) for other in above]
        try:
            if cell not in column or math.isclose(sum(map(float, column)), float(cell)):
                return True
        except ValueError:
            continue
    return False


def _starts_like_a_comment(row: DataRow) -> bool:
    first = str(next(iter(row.cells.values())))
    return first.startswith(("# ", "// ")) and "\n" not in first


def _filled(row: DataRow) -> dict[str, str]:
    return {name: str(cell) for name, cell in row.cells.items() if cell}


def _shown(row: DataRow) -> str:
    return repr(", ".join(_filled(row).values())[:60])
