"""Turns the lines of a CSV file or a sheet into rows: finds the header, or takes the names in `columns:`."""

from collections.abc import Iterable, Sequence
from itertools import islice

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.stray_rows import COMMENT_STARTS, leave_out_stray_rows
from meta_harness.tasks.formats.table import DataTable, checked_header, missing_columns

HEADER_WITHIN = 50
INDENT = "    "
NAME_THE_COLUMNS = "name its columns with `init --columns text,label`, or with `columns:` in task.yaml"

GridRow = tuple[int, list[str]]
"""The number that a spreadsheet shows for a row, and its cells."""


def trimmed(cell: str) -> str:
    """Strip the spaces around a cell, unless it is code: several lines, or one that is indented."""
    is_code = "\n" in cell.strip() or cell.startswith((INDENT, "\t")) or cell.endswith(":\n")
    return cell if is_code and cell.strip() else cell.strip()


def top_rows(lines: Iterable[GridRow]) -> list[GridRow]:
    return list(islice((line for line in lines if any(line[1])), HEADER_WITHIN))


def likeliest_header(top: Sequence[GridRow], definition: Definition) -> GridRow:
    """Return the first of the top rows that best fits the task's columns. Titles may stand above it.

    With `columns:`, the header is a row 0 that the file does not have.
    """
    if definition.columns:
        return 0, list(definition.columns)
    best: GridRow = (1, [])
    for line in top:
        if header_fit(line[1], definition) > header_fit(best[1], definition):
            best = line
        if not missing_columns(best[1], definition):
            break
    return best


def header_fit(cells: Sequence[str], definition: Definition) -> tuple[int, int]:
    """Rank a row as a header: first by how few of the task's columns it lacks, then by how many cells it fills."""
    return -len(missing_columns(cells, definition)), sum(map(bool, cells))


def from_grid(lines: Iterable[GridRow], header: GridRow, definition: Definition, name: str) -> DataTable:
    """Return the rows under the header. Any other row that holds something is mentioned in the notes."""
    start, titles = header
    columns = _column_names(header, definition, name)
    width = len(columns)
    table = DataTable()
    above: list[str] = []
    for number, cells in lines:
        if number == start or not any(cells):
            continue
        source = f"{name}, row {number}"
        if number < start:
            above.append(cells[0])
        elif cells == titles or (not start and not table.rows and _names_a_column(cells, titles)):
            table.notes.append(f"{source} repeats the header and is not an item.")
        elif len(cells) > width and any(cells[width:]):
            raise InputError(_surplus(source, cells, width, has_header=bool(start)))
        else:
            if len(cells) < width:
                cells = cells + [""] * (width - len(cells))
            table.add(dict(zip(columns, cells, strict=False)), source)
    if above:
        kind = "comment lines" if all(cell.startswith(COMMENT_STARTS) for cell in above) else "a title"
        table.notes.append(f"{name}: the header is row {start}; what is above it is taken as {kind}.")
    leave_out_stray_rows(table, definition)
    return table


def _column_names(header: GridRow, definition: Definition, name: str) -> list[str]:
    start, titles = header
    try:
        return checked_header(titles, definition, f"{name}, row {start}" if start else f"{name}, `columns`")
    except InputError as error:
        if start and titles and len(missing_columns(titles, definition)) == len(definition.used_columns):
            raise InputError(f"{error} If the file has no header, {NAME_THE_COLUMNS}.") from None
        raise


def _names_a_column(cells: Sequence[str], titles: Sequence[str]) -> bool:
    """A file that was given `columns:` may have a header after all."""
    return any(column_key(cell) == column_key(title) for cell, title in zip(cells, titles, strict=False))


def _surplus(source: str, cells: Sequence[str], width: int, *, has_header: bool) -> str:
    expected = f"the header has {width}" if has_header else f"`columns` names {width}"
    comment = " If it is a comment line, delete it." if cells[0].startswith(COMMENT_STARTS) else ""
    return (
        f"{source} has {len(cells)} cells, but {expected}. "
        f"Put double quotes around a cell that holds the separator, or name the extra column.{comment}"
    )
