"""Finds the rows in JSON: under a key, in lists within lists, keyed by id, or stored column by column."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from meta_harness.records.errors import InputError, suggestion
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import MOST_ROWS, missing_columns, spelled, too_many_rows

_SAMPLE = 1000
"""How many objects of each level are looked at to find the rows."""
_DEEPEST = 8
_PARTS_OF_A_ROW = ("answers", "choices", "options", "messages")

Located = tuple[str, Any]
"""Where a value is in its file, and the value."""
KeyPath = tuple[str, ...]


class Level(NamedTuple):
    """The objects that a path of keys leads to."""

    path: KeyPath
    own: list[str]
    """Their keys."""
    inherited: list[str]
    """The keys of the objects around them, outermost first."""
    size: int


class FoundRows(NamedTuple):
    rows: list[Located]
    inherited: Sequence[str] = ()
    """The columns that come from the objects around the rows, outermost first."""


def rows_of_document(document: Any, definition: Definition, name: str) -> FoundRows:
    """Return the rows of a file that is one JSON value."""
    if isinstance(document, list):
        return rows_of_values(_numbered(document, name), definition, name)
    if not isinstance(document, dict):
        return FoundRows([(f"{name}, line 1", document)])
    if not definition.rows and (listed := _as_list(document, definition)):
        return rows_of_values(_numbered(listed, name), definition, name)
    level = _best_level([document], definition, name)
    if not level.path:
        return FoundRows([(f"{name}, line 1", document)])
    # What describes the whole file is part of a row only if the task names it.
    spellings = zip(document, spelled(list(document), definition), strict=True)
    kept = {key for key, spelling in spellings if spelling in definition.used_columns} | {level.path[0]}
    rows = _flattened([("", {key: document[key] for key in document if key in kept})], level.path, name)
    is_one_list = bool(rows) and rows[0][0].count("[") == 1
    if is_one_list:
        return FoundRows(_numbered([row for _, row in rows], name))
    inherited = [key for key in level.inherited if key not in level.own and key in rows[0][1]]
    return FoundRows([(f"{name}, {where.lstrip('.')}", row) for where, row in rows], inherited)


def rows_of_values(values: list[Located], definition: Definition, name: str) -> FoundRows:
    """Return the rows of an array or of JSON Lines: the values themselves, or the entries of lists in them."""
    level = _best_level([value for _, value in values[:_SAMPLE]], definition, name)
    if not level.path:
        return FoundRows(values)
    rows = _flattened([(f"{where}, ", value) for where, value in values], level.path, name)
    inherited = [key for key in level.inherited if key not in level.own]
    return FoundRows([(where.replace(", .", ", "), row) for where, row in rows], inherited)


def likely_rows(cells: dict[str, Any]) -> Level | None:
    """Return the longest list of objects inside a row."""
    deeper = (level for level in _levels([cells], (), []) if level.path and level.size > 1)
    return max(deeper, key=lambda level: (level.path[-1] not in _PARTS_OF_A_ROW, level.size), default=None)


def _numbered(rows: Sequence[Any], name: str) -> list[Located]:
    return [(f"{name}, row {number}", row) for number, row in enumerate(rows, 1)]


def _as_list(document: dict[str, Any], definition: Definition) -> list[Any] | None:
    """Return the rows of an object that holds them as pandas can write them, or by their ids."""
    header, data = document.get("columns"), document.get("data")
    are_arrays = isinstance(data, list) and all(isinstance(row, list) for row in data)
    if isinstance(header, list) and all(isinstance(title, str) for title in header) and data and are_arrays:
        return [dict(zip(header, row, strict=False)) for row in data]
    parts = list(document.values())
    if not parts:
        return None
    if missing_columns(list(document), definition):
        are_rows = all(isinstance(part, dict) for part in parts) and len(parts) > 1
        fit = are_rows and not missing_columns(["id", *parts[0]], definition)
        return [{"id": key, **part} for key, part in document.items()] if fit else None
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        parts = [[part[key] for key in parts[0]] for part in parts]
    if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) > 1 for part in parts):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return None


def _best_level(values: Sequence[Any], definition: Definition, name: str) -> Level:
    """Return the level that has the task's columns. If none has, the nearest, so that the error names its keys."""
    levels = list(_levels(values, (), []))
    if definition.rows:
        by_name = {".".join(level.path): level for level in levels if level.path}
        if definition.rows not in by_name:
            advice = suggestion(definition.rows, by_name) if by_name else "Remove `rows`."
            raise InputError(f"{name} has no list {definition.rows!r}. {advice}")
        return by_name[definition.rows]

    def rank(level: Level) -> tuple[int, bool]:
        keys = [*level.inherited, *(level.own or definition.columns)]
        return len(missing_columns(keys, definition)), level.size == 1

    essential = {*definition.input, definition.target, definition.user} - {None}
    with_own_columns = [
        level
        for level in levels
        if essential - {*missing_columns(level.own or definition.columns, definition)}
    ]
    if not with_own_columns:
        return max(levels, key=lambda level: level.size) if len(values) == 1 else levels[0]
    best, *others = sorted(with_own_columns, key=lambda level: (rank(level), len(level.path)))
    rivals = [level for level in others if rank(level) == rank(best) and len(level.path) == len(best.path)]
    if rivals and not rank(best)[0]:
        first, second = (".".join(level.path) for level in (best, rivals[0]))
        raise InputError(
            f"{name}: both {first!r} and {second!r} hold rows with the task's columns. "
            f"Choose one with `init --rows {first}`, or in task.yaml, such as `rows: {first}`."
        )
    return best


def _levels(values: Sequence[Any], path: KeyPath, inherited: list[str]) -> Iterator[Level]:
    objects = [value for value in values if isinstance(value, dict)]
    keys = list(dict.fromkeys(key for value in objects for key in value))
    yield Level(path, keys, inherited, len(values))
    if len(path) == _DEEPEST:
        return
    for key in keys[:_SAMPLE]:
        entries = (entry for value in objects for _, entry in _entries(value.get(key)))
        if inner := list(islice(entries, _SAMPLE)):
            yield from _levels(inner, (*path, key), [*inherited, *(other for other in keys if other != key)])


def _entries(value: Any) -> list[Located]:
    """Return the objects or arrays in a list. An object counts as a list of one."""
    if isinstance(value, dict):
        return [("", value)]
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return [(f"[{number}]", entry) for number, entry in enumerate(value)]
    return []


def _flattened(values: list[Located], path: KeyPath, name: str) -> list[Located]:
    """Return the entries at the end of the path, each with the fields of the objects around it.

    The list that an entry came from is left out, since it holds the other rows and their targets.
    """
    for key in path:
        inner: list[Located] = []
        for where, value in values:
            if not isinstance(value, dict) or not (_entries(value.get(key)) or value.get(key) == []):
                raise InputError(
                    f"{where.strip(', .') or name} has no list of rows under {key!r}, as others have."
                )
            outer = {other: part for other, part in value.items() if other != key}
            for index, entry in _entries(value[key]):
                inner.append((f"{where}.{key}{index}", outer | entry if isinstance(entry, dict) else entry))
            if len(inner) > MOST_ROWS:
                raise too_many_rows(name)
        values = inner
    return values
