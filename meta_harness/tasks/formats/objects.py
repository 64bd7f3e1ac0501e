"""JSON and JSON Lines. Either ending may hold either form."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

from meta_harness.records.errors import InputError
from meta_harness.scorers.structures import unique_keys
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.files import DataFile
from meta_harness.tasks.formats.grid import NAME_THE_COLUMNS
from meta_harness.tasks.formats.json_rows import FoundRows, Located, rows_of_document, rows_of_values
from meta_harness.tasks.formats.table import (
    MOST_ROWS,
    DataTable,
    Parts,
    checked_header,
    is_split_name,
    missing_columns,
    spelled,
    too_many_rows,
)

_NEXT = re.compile(r"(?P<comment>(?:#|//).*)|\S")


class SpelledFloat(float):
    """A number that remembers its spelling, so that the target 1.10 is not 1.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


def read_objects(file: DataFile, definition: Definition) -> DataTable | Parts:
    text, notes = file.text(definition.encoding)
    values, comments = _values(text, file.name)
    if comments:
        more = f", as are {len(comments) - 1} more" if comments[1:] else ""
        notes.append(f"{file.name}, line {comments[0]} is a comment line and is left out{more}.")
    if len(values) != 1:
        return _table(rows_of_values(values, definition, file.name), definition, file.name, notes)

    def read(document: Any, name: str) -> DataTable:
        own_notes = notes.copy()
        notes.clear()  # The notes on the whole file go with the first part that is read.
        return _table(rows_of_document(document, definition, name), definition, name, own_notes)

    document = values[0][1]
    if splits := None if definition.rows else _splits_in(document, definition):
        return {key: partial(read, part, f"{file.name}, {key}") for key, part in splits.items()}
    return read(document, file.name)


def _splits_in(document: Any, definition: Definition) -> dict[str, Any] | None:
    """Return the parts of an object whose keys name splits, also when it is wrapped as in `{"data": {...}}`."""
    if not isinstance(document, dict) or not missing_columns(list(document), definition):
        return None
    for holder in (document, *(part for part in document.values() if isinstance(part, dict))):
        parts = {key: part for key, part in holder.items() if part and isinstance(part, list | dict)}
        if sum(map(is_split_name, parts)) > 1:
            return parts
    return None


def _table(found: FoundRows, definition: Definition, name: str, notes: list[str]) -> DataTable:
    table = DataTable(notes=notes, inherited=spelled(found.inherited, definition))
    headers: dict[tuple[str, ...], list[str]] = {}
    for source, row in _as_objects(found.rows, definition):
        if (keys := tuple(row)) not in headers:
            # JSON writers leave out what is unset, and a row need have no group, no mark and no last option.
            optional = {definition.group, definition.must_pass, *definition.choices[2:]}
            unset = [name for name in missing_columns(keys, definition) if name in optional]
            headers[keys] = checked_header([*keys, *unset], definition, source)
        table.add(dict(zip(headers[keys], row.values(), strict=False)), source)
    if table.rows:
        names = {name for keys, header in headers.items() for name in header[: len(keys)]}
        checked_header(list(names), definition, name)
    return table


def _as_objects(rows: list[Located], definition: Definition) -> Iterator[tuple[str, dict[str, Any]]]:
    """Name the cells of rows that are arrays, by `columns:` or by a first row that is a header."""
    names: Sequence[str] = definition.columns
    first = rows[0][1] if rows else None
    is_text = isinstance(first, list) and all(isinstance(cell, str) for cell in first)
    if first and is_text and not missing_columns(first, definition):
        names, rows = first, rows[1:]
    for source, row in rows:
        if isinstance(row, dict):
            yield source, row
        elif isinstance(row, list) and names:
            if len(row) != len(names):
                raise InputError(f"{source} has {len(row)} cells, but there are {len(names)} column names.")
            yield source, dict(zip(names, row, strict=True))
        elif len(names) == 1:
            yield source, {names[0]: row}
        else:
            advice = f" For a file of arrays, {NAME_THE_COLUMNS}." if isinstance(row, list) else ""
            raise InputError(
                f'{source} is not an object such as {{"{definition.used_columns[0]}": "..."}}.{advice}'
            )


def _values(text: str, name: str) -> tuple[list[Located], list[int]]:
    """Return the JSON values that follow each other in the text, and the numbers of comment lines between them."""
    decoder = json.JSONDecoder(parse_float=SpelledFloat, object_pairs_hook=unique_keys, strict=False)
    values: list[Located] = []
    comments: list[int] = []
    line, counted, end = 1, 0, 0
    while found := _NEXT.search(text, end):
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        if found["comment"]:
            comments.append(line)
            end = found.end()
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}, column {error.colno}: {_fault(error)}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, from line {line}: {error}.") from error
        values.append((f"{name}, line {line}", value))
        if len(values) > MOST_ROWS:
            raise too_many_rows(f"{name}, line {line}")
    return values, comments


def _fault(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("#", "//", "/*"), error.pos):
        return "this is a comment line, which JSON cannot have inside a value. Delete it."
    if error.doc.startswith("```", error.pos) or (not error.pos and "\n```" in error.doc):
        return "the file holds a Markdown fence. Delete the fence and any text around the data."
    if re.search(r",\s*[]}]$", error.doc[max(0, error.pos - 200) : error.pos + 1]) or "trailing" in error.msg:
        return "this is not valid JSON, since a comma follows the last entry. Delete that comma."
    return f"this is not valid JSON ({error.msg})."
