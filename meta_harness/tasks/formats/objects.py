"""JSON and JSON Lines. Either ending may hold either form."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from meta_harness.records.errors import InputError
from meta_harness.scorers.structures import unique_keys
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataTable, checked_header, missing_columns, read_text

_NOT_SPACE = re.compile(r"\S")


class SpelledFloat(float):
    """A number that remembers its spelling, so that the target 1.10 is not 1.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


def read_objects(path: Path, definition: Definition) -> DataTable:
    values = list(_values(read_text(path, definition.encoding), path.name))
    if len(values) == 1 and (listed := _rows_within(values[0][1], definition)) is not None:
        values = [(f"{path.name}, row {number}", row) for number, row in enumerate(listed, 1)]
    table = DataTable()
    headers: dict[tuple[str, ...], list[str]] = {}
    for source, row in values:
        if not isinstance(row, dict):
            raise InputError(f'{source} is not an object such as {{"{definition.input[0]}": "..."}}.')
        if (keys := tuple(row)) not in headers:
            # JSON writers leave out what is unset, and a row need have no group and no mark.
            optional = {definition.group, definition.must_pass}
            unset = [name for name in missing_columns(keys, definition) if name in optional]
            headers[keys] = checked_header([*keys, *unset], definition, source)
        table.add(dict(zip(headers[keys], row.values(), strict=False)), source)
    if table.rows:
        checked_header(list({name for row in table.rows for name in row.cells}), definition, path.name)
    return table


def _values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decoder = json.JSONDecoder(parse_float=SpelledFloat, object_pairs_hook=unique_keys, strict=False)
    line, counted, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg})."
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, from line {line}: {error}.") from error
        yield f"{name}, line {line}", value


def _rows_within(value: Any, definition: Definition) -> list[Any] | None:
    """Return the rows of an array, also when an export has wrapped it as in `{"data": [...]}`."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and missing_columns(list(value), definition):
        arrays = [part for part in value.values() if isinstance(part, list) and part]
        tables = [array for array in arrays if isinstance(array[0], dict)]
        if len(tables) == 1:
            return tables[0]
    return None
