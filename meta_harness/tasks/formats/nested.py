"""Dotted names, such as `answers.text`, which reach into a cell that holds objects or lists."""

from collections.abc import Iterator, Sequence
from itertools import islice

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError, suggestion
from meta_harness.scorers.structures import read_structure
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataTable, outer_column

_ABSENT = object()


def add_nested_fields(table: DataTable, definition: Definition) -> None:
    """Give each row a cell for every dotted name of the task. A column that has that very name comes first."""
    for column in definition.used_columns:
        lacking = [row for row in table.rows if column not in row.cells] if "." in column else []
        is_found = len(lacking) < len(table.rows)
        for row in lacking:
            outer = outer_column(column, list(row.cells))
            value = _ABSENT if outer is None else field_of(row.cells[outer], _steps(column, outer))
            row.cells[column] = None if value is _ABSENT else value
            is_found = is_found or value is not _ABSENT
        if lacking and not is_found:
            known = list(islice(_dotted_names(lacking[0].cells), 200))
            advice = suggestion(column, {*known} - {column})
            raise InputError(f"{lacking[0].source}: there is no field {column!r}. {advice}")
        if lacking and column in (definition.target, definition.tests):
            _require_outside_inputs(column, definition, lacking[0].source)


def field_of(value: object, steps: Sequence[str]) -> object:
    """Follow the steps into a value. In a list, a number picks an entry, and a name takes that field of each."""
    if not steps:
        return value
    if isinstance(value, str):  # A table can hold an object only as text.
        value = read_structure(value.strip())
    step, *rest = steps
    if isinstance(value, dict):
        keys = [step] if step in value else [key for key in value if column_key(str(key)) == column_key(step)]
        return field_of(value[keys[0]], rest) if keys else _ABSENT
    if not isinstance(value, list):
        return _ABSENT
    if step.removeprefix("-").isdecimal():
        return field_of(value[int(step)], rest) if -len(value) <= int(step) < len(value) else _ABSENT
    fields = [field_of(entry, steps) for entry in value]
    if fields and all(field is _ABSENT for field in fields):
        return _ABSENT
    return [None if field is _ABSENT else field for field in fields]


def _steps(column: str, outer: str) -> list[str]:
    return column.split(".")[outer.count(".") + 1 :]


def _require_outside_inputs(column: str, definition: Definition, where: str) -> None:
    if outer := outer_column(column, definition.input):
        raise InputError(
            f"{where}: {column!r} lies inside the input {outer!r}, so harnesses would be shown it. "
            f"Name the fields that they may see, such as `{outer}.text`."
        )


def _dotted_names(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, str):
        value = read_structure(value.strip())
    if isinstance(value, list) and value:
        yield from _dotted_names(value[0], prefix)
    elif isinstance(value, dict):
        for key, part in value.items():
            yield f"{prefix}{key}"
            yield from _dotted_names(part, f"{prefix}{key}.")
