"""Rows as every reader gives them, with the columns that the task names spelled its way.

A cell can be read as text, as JSON, or as a chat: a list of turns, as fine-tuning files have them.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError, suggestion
from meta_harness.scorers.structures import read_structure
from meta_harness.tasks.definition import Definition

MOST_ROWS = 1_000_000
HEADER_WITHIN = 50
INDENT = "    "


class GridRow(NamedTuple):
    """A row of a CSV file or a sheet, before its cells have column names."""

    number: int
    """The number that a spreadsheet shows for the row."""
    cells: list[str]


class DataRow(NamedTuple):
    cells: dict[str, object]
    source: str


@dataclass
class DataTable:
    rows: list[DataRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, cells: dict[str, object], source: str) -> None:
        if len(self.rows) == MOST_ROWS:
            raise InputError(f"{source}: the limit is {MOST_ROWS:,} rows. Give a sample of the data.")
        self.rows.append(DataRow(cells, source))


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = error.object[: error.start].count(b"\n") + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise InputError(
            f"{path.name}, line {line}: this is not {encoding} text. Save the file as UTF-8, or name its "
            "encoding with `init --encoding`, or in task.yaml, such as `encoding: cp1252` or `encoding: utf-16`."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error


def trimmed(cell: str) -> str:
    """Strip the spaces around a cell, unless it is code: several lines, or one that is indented."""
    is_code = "\n" in cell.strip() or cell.startswith((INDENT, "\t")) or cell.endswith(":\n")
    return cell if is_code and cell.strip() else cell.strip()


def spelled(header: Sequence[str], definition: Definition) -> list[str]:
    """Return the header in the task's spelling. An exact match wins over a loose one, and that over `rename`."""
    names = [name.strip() for name in header]
    for column in definition.used_columns:
        if column in names:
            continue
        for accepted in (column, *(old for old, new in definition.rename.items() if new == column)):
            matches = [
                index
                for index, name in enumerate(names)
                if column_key(name) == column_key(accepted) and name not in definition.used_columns
            ]
            for index in matches:
                names[index] = column
            if matches:
                break
    return names


def missing_columns(header: Sequence[str], definition: Definition) -> list[str]:
    names = spelled(header, definition)
    return [column for column in definition.used_columns if column not in names]


def checked_header(header: Sequence[str], definition: Definition, where: str) -> list[str]:
    """Return a distinct name for each column. Raises InputError if one of the task's columns is missing."""
    if missing := missing_columns(header, definition):
        known = [name.strip()[:40] for name in header if name.strip()]
        advice = suggestion(missing[0], known) if known else "It is empty."
        raise InputError(f"{where}: there is no column {missing[0]!r}. {advice}")
    names: dict[str, None] = {}
    for place, name in enumerate(spelled(header, definition), 1):
        if name in names and name in definition.used_columns:
            raise InputError(f"{where}: two columns are named {name!r}. Rename one.")
        names[name if name and name not in names else f"{name or 'column'} ({place})"] = None
    return list(names)


def likeliest_header(lines: Iterable[GridRow], definition: Definition) -> GridRow:
    """Return the first of the top rows that best fits the task's columns. Titles may stand above it."""
    top = islice((line for line in lines if any(line.cells)), HEADER_WITHIN)
    best = GridRow(1, [])
    for line in top:
        if header_fit(line.cells, definition) > header_fit(best.cells, definition):
            best = line
        if not missing_columns(best.cells, definition):
            break
    return best


def header_fit(cells: Sequence[str], definition: Definition) -> tuple[int, int]:
    """Rank a row as a header: first by how few of the task's columns it lacks, then by how many cells it fills."""
    return -len(missing_columns(cells, definition)), sum(map(bool, cells))


def from_grid(lines: Iterable[GridRow], header: GridRow, definition: Definition, name: str) -> DataTable:
    """Return the rows under the header. Any other row that holds something is mentioned in the notes."""
    start, titles = header
    columns = checked_header(titles, definition, f"{name}, row {start}")
    table = DataTable()
    above = 0
    for number, cells in lines:
        source = f"{name}, row {number}"
        if number == start or not any(cells):
            continue
        if number < start:
            above += 1
        elif cells == titles:
            table.notes.append(f"{source} repeats the header and is not an item.")
        elif any(cells[len(columns) :]):
            raise InputError(
                f"{source} has {len(cells)} cells, but the header has {len(columns)}. "
                "Put double quotes around a cell that holds the separator, or name the extra column."
            )
        else:
            table.add(dict(zip(columns, cells + [""] * len(columns), strict=False)), source)
    if above:
        table.notes.append(
            f"{name}: the header is row {start}; {above} row(s) above it are taken as a title."
        )
    return table


class NumberCell(str):
    """The text of a workbook's cell that holds a number. Its point is a decimal point in every locale."""


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(cell_json(value), ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def cell_json(value: object) -> JsonValue:
    """Return the cell as strict JSON, which has no dates, bytes or NaN."""
    match value:
        case None | bool() | int():
            return value
        case str():
            return str(value)
        case float():
            return float(value) if math.isfinite(value) else cell_text(value) or None
        case list() | tuple():
            return [cell_json(part) for part in value]
        case dict():
            return {str(key): cell_json(part) for key, part in value.items()}
        case bytes():
            return f"({len(value)} bytes)"
        case _:
            return cell_text(value)


_ASSISTANT_ROLES = ("assistant", "gpt", "model", "ai", "bot")


class Chat(NamedTuple):
    earlier_turns: list[dict[str, Any]]
    reply: str


def answered_chat(cell: object) -> Chat | None:
    """Return the cell's chat, if it holds one whose last turn is the assistant's. In a CSV file a chat is text."""
    turns = read_structure(cell.strip()) if isinstance(cell, str) else cell
    if not (isinstance(turns, list) and turns and all(map(_role, turns))):
        return None
    return Chat(turns[:-1], _text(turns[-1])) if _role(turns[-1]) in _ASSISTANT_ROLES else None


def _role(turn: object) -> str:
    """Return who speaks in a turn. OpenAI's files name that `role`, and ShareGPT's name it `from`."""
    if not isinstance(turn, dict) or not turn.keys() & {"content", "value", "parts", "tool_calls"}:
        return ""
    return str(turn.get("role") or turn.get("from") or "").lower()


def _text(turn: dict[str, Any]) -> str:
    content = next((turn[key] for key in ("content", "value", "parts") if turn.get(key) is not None), "")
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "".join(cell_text(part["text"]) for part in content)
    return cell_text(content) or cell_text(turn.get("tool_calls"))
