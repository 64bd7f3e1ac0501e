"""Rows as every reader gives them, with the columns that the task names spelled its way.

A cell can be read as text, as JSON, or as a chat: a list of turns, as fine-tuning files have them.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import JsonValue

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Split
from meta_harness.scorers.structures import read_list, read_structure
from meta_harness.tasks.definition import Definition

MOST_ROWS = 1_000_000

SPLIT_NAMES: Mapping[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "search": ("search", "val", "valid", "validation", "dev"),
    "select": ("select",),
    "heldout": ("heldout", "test"),
}


class DataRow(NamedTuple):
    cells: dict[str, object]
    source: str


@dataclass
class DataTable:
    rows: list[DataRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    inherited: Sequence[str] = ()
    """Where rows are nested in lists, the columns that come from the objects around them, outermost first."""

    def add(self, cells: dict[str, object], source: str) -> None:
        if len(self.rows) == MOST_ROWS:
            raise too_many_rows(source)
        self.rows.append(DataRow(cells, source))


Parts = Mapping[str, Callable[[], DataTable]]
"""The named parts of one file, such as `train` and `test`, each with the function that reads it."""


def too_many_rows(where: str) -> InputError:
    return InputError(f"{where}: the limit is {MOST_ROWS:,} rows. Give a sample of the data.")


def empty_cell(source: str, column: str | None) -> InputError:
    return InputError(f"{source}: {column!r} is empty. Fill it in, or delete the row.")


def is_split_name(name: str) -> bool:
    return any(name.lower() in usual for usual in SPLIT_NAMES.values())


def outer_column(dotted: str, header: Sequence[str]) -> str | None:
    """Return the column that a dotted name reaches into, such as `answers` for `answers.text`."""
    while dotted := dotted.rpartition(".")[0]:
        if dotted in header:
            return dotted
        if loose := [name for name in header if column_key(name) == column_key(dotted)]:
            return loose[0]
    return None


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
    return [
        column
        for column in definition.used_columns
        if column not in names and not outer_column(column, names)
    ]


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


class NumberCell(str):
    """The text of a workbook's cell that holds a number. Its point is a decimal point in every locale."""


def cell_text(value: object) -> str:
    if type(value) is str:
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(cell_json(value), ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def cell_entries(cell: object) -> Sequence[object]:
    """Return the entries of a list, or else the cell alone. In a CSV file, a list is text such as `["a", "b"]`."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        entries = read_list(cell.strip())
        return [cell] if entries is None else entries
    return cell if isinstance(cell, list) else [cell]


def cell_json(value: object) -> JsonValue:
    """Return the cell as strict JSON, which has no dates, bytes or NaN."""
    if type(value) is str:
        return value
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
    turns = turns_of(cell)
    return Chat(turns[:-1], _text(turns[-1])) if turns and _role(turns[-1]) in _ASSISTANT_ROLES else None


def turns_of(cell: object) -> list[dict[str, Any]]:
    """Return the turns of the chat that a cell holds, or none if it holds no chat."""
    if isinstance(cell, str):
        cell = read_structure(cell.strip()) if "{" in cell else None
    return cell if isinstance(cell, list) and all(map(_role, cell)) else []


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
