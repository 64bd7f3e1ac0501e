"""Excel workbooks."""

import io
import re
import warnings
from datetime import datetime, time
from functools import partial
from typing import Any
from zipfile import BadZipFile, ZipFile

from meta_harness.records.errors import InputError, suggestion
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.files import DataFile, require_within_unpacked_limit
from meta_harness.tasks.formats.grid import (
    GridRow,
    from_grid,
    header_fit,
    likeliest_header,
    top_rows,
    trimmed,
)
from meta_harness.tasks.formats.table import DataTable, NumberCell, Parts, is_split_name, missing_columns


def read_workbook(file: DataFile, definition: Definition) -> DataTable | Parts:
    """Reads `sheet`, or else the one sheet that has the task's columns, or the sheets that are named as splits."""
    sheets = _sheets(file, definition.sheet)
    headers = {title: likeliest_header(top_rows(lines), definition) for title, lines in sheets.items()}

    def read(title: str) -> DataTable:
        name = f"{file.name}, sheet {title}" if definition.sheet or len(sheets) > 1 else file.name
        return from_grid(sheets[title], headers[title], definition, name)

    fitting = [
        title
        for title, (_, cells) in headers.items()
        if sheets[title] and not missing_columns(cells, definition)
    ]
    if not fitting:
        return read(max(headers, key=lambda title: header_fit(headers[title][1], definition)))
    if len(fitting) == 1:
        return read(fitting[0])
    if all(map(is_split_name, fitting)):
        return {title: partial(read, title) for title in fitting}
    raise InputError(
        f"{file.name}: the sheets {', '.join(fitting)} all have the task's columns. "
        f"Choose one with `init --sheet`, or in task.yaml, such as `sheet: {fitting[0]}`."
    )


def _sheets(file: DataFile, wanted: str | None) -> dict[str, list[GridRow]]:
    import openpyxl

    try:
        with ZipFile(io.BytesIO(file.content)) as archive:
            require_within_unpacked_limit(sum(part.file_size for part in archive.infolist()), file.name)
        # The warnings are about styles and extensions, which do not affect the values.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(file.content), read_only=True, data_only=True)
            if wanted is None:
                shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                return {sheet.title: _lines(sheet) for sheet in shown or book.worksheets}
            if wanted not in book.sheetnames:
                raise InputError(
                    f"{file.name} has no sheet {wanted!r}. {suggestion(wanted, book.sheetnames)}"
                )
            return {wanted: _lines(book[wanted])}
    except (BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from error


def _lines(sheet: Any) -> list[GridRow]:
    # Some programs state a size smaller than the sheet, and the rows beyond it would be lost.
    sheet.reset_dimensions()
    return [(number, [_text(cell) for cell in row]) for number, row in enumerate(sheet.iter_rows(), 1)]


def _text(cell: Any) -> str:
    """Return a typed cell as the text that its author meant: 007, not 7.0."""
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return NumberCell(_number(value, cell.number_format or ""))
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case time() if not value.second:
            return value.isoformat("minutes")
        case _:
            return trimmed(str(value))


def _number(value: float, number_format: str) -> str:
    """Write the number as its cell shows it, but never rounded."""
    # A percent sign that is quoted or escaped is only text, and does not multiply by 100.
    codes = re.sub(r'"[^"]*"|\\.|\[[^\]]*\]', "", number_format).partition(";")[0]
    if "%" in codes:
        return _number(float(f"{value * 100:.15g}"), codes.partition("%")[0].strip()) + "%"
    if padded := re.fullmatch(r"(0+)(?:\.(0+))?", number_format):
        places = len(padded[2] or "")
        if round(value, places) == value:
            return f"{value:0{len(padded[0])}.{places}f}"
    return str(value) if isinstance(value, int) else f"{value:.15g}"
