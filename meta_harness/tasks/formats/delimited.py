"""CSV and TSV. The separator is the one under which the task's columns appear."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from meta_harness.records.errors import InputError
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.files import DataFile
from meta_harness.tasks.formats.grid import (
    INDENT,
    GridRow,
    from_grid,
    header_fit,
    likeliest_header,
    top_rows,
    trimmed,
)
from meta_harness.tasks.formats.table import DataTable

_HEAD_CHARACTERS = 200_000


def separators_of(suffix: str) -> str:
    """Return the separators that the file may have, with the likeliest first."""
    return ",\t;|" if suffix == ".csv" else "\t,;|"


def read_delimited(file: DataFile, definition: Definition) -> DataTable:
    text, notes = file.text(definition.encoding)
    if "\0" in text[:_HEAD_CHARACTERS]:
        raise InputError(
            f"{file.name} holds NUL characters, so it is not {definition.encoding} text. "
            "Save it as UTF-8, or name its encoding with `init --encoding`, or in task.yaml, "
            "such as `encoding: utf-16-le`."
        )
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    head = text[:_HEAD_CHARACTERS]
    tops = {
        separator: top_rows(_lines(head, separator, definition, file.name, strict=False))
        for separator in separators_of(file.suffix)
    }
    separator = max(tops, key=lambda separator: _fit(tops[separator], definition))
    header = likeliest_header(tops[separator], definition)
    lines = _lines(text, separator, definition, file.name, strict=True)
    if separator + INDENT in text or f"\n{INDENT}" in text:
        lines = _with_indentation(lines, _reader(text, separator, definition), header[0])
    table = from_grid(lines, header, definition, file.name)
    table.notes[:0] = notes
    return table


def _fit(top: Sequence[GridRow], definition: Definition) -> tuple[int, int]:
    """Rank a separator. Without a header, the best one gives the most rows a cell for each of `columns`."""
    if width := len(definition.columns):
        filled = sum(len(cells) >= width and not any(cells[width:]) for _, cells in top)
        narrowest = min((len(cells) for _, cells in top), default=0)
        return (filled, 0) if filled else (0, narrowest)
    return header_fit(likeliest_header(top, definition)[1], definition)


def _lines(
    text: str, separator: str, definition: Definition, name: str, *, strict: bool
) -> Iterator[GridRow]:
    """Yield the rows. Unless `strict`, a quote that is never closed takes in the rows after it."""
    reader = _reader(text, separator, definition, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            is_trimmed = list(map(str.strip, cells)) == cells
            yield number, cells if is_trimmed else list(map(trimmed, cells))
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number + 1}: a cell opens with a double quote but does not end with one. "
            'Write a quote inside a quoted cell as "", or set `quoted: false` if no cell is quoted.'
        ) from error


def _reader(text: str, separator: str, definition: Definition, **options: Any) -> Iterator[list[str]]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if definition.quoted else csv.QUOTE_NONE
    # A StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="surrogatepass")), "utf-8", "surrogatepass", "\n")
    return csv.reader(lines, delimiter=separator, quoting=quoting, **options)


def _with_indentation(
    lines: Iterator[GridRow], as_written: Iterator[list[str]], header_number: int
) -> Iterator[GridRow]:
    """Gives back the indentation of unquoted cells, which skipping the spaces after a separator has dropped.

    If the header is padded too, the spaces only align the columns.
    """
    is_padded = False
    for number, cells in lines:
        written = next(as_written, [])
        is_padded = is_padded or (number == header_number and written != cells)
        is_same_row = [cell.strip() for cell in written] == [cell.strip() for cell in cells]
        if is_same_row and not is_padded:
            cells = [trimmed(cell) for cell in written]
        yield number, cells
