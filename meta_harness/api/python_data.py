"""Writes rows that are in memory to a file, from which a task reads them as it would any other."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from meta_harness.api.arguments import described
from meta_harness.records.errors import InputError
from meta_harness.runtime.images import as_data_url, file_of, media_type_of
from meta_harness.tasks.formats.table import MOST_ROWS, cell_json, cell_text

Rows = list[dict[str, Any]]


def write_rows(parts: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Write each data frame, `datasets.Dataset` or list of dicts under its name, and return the files' names."""
    listed = {name: _json_rows(rows) for name, rows in parts.items() if not _is_data_set(rows)}
    _restore_integers([row for rows in listed.values() for row in rows])
    files = {name: f"{name}.json" if name in listed else f"{name}.parquet" for name in parts}
    for name, file in files.items():
        if name in listed:
            (folder / file).write_text(json.dumps(listed[name]))
        else:
            import pyarrow.parquet

            # Parquet keeps the data set's features, such as the names of its classes.
            pyarrow.parquet.write_table(parts[name].with_format("arrow")[:], folder / file)
    return files


def _is_data_set(rows: object) -> bool:
    return _is_from(rows, "datasets") and hasattr(rows, "with_format") and hasattr(rows, "__len__")


def _json_rows(rows: Any) -> Rows:
    listed = _as_dicts(rows)
    if len(listed) > MOST_ROWS:
        raise InputError(
            f"The data has {len(listed):,} rows; the limit is {MOST_ROWS:,}. Give a sample of it."
        )
    return list(map(_json_value, listed))


def _restore_integers(rows: Rows) -> None:
    """pandas makes floats of a column of integers that has, or once had, a gap. The label 1 must not become 1.0."""
    floats = [(row, name, cell) for row in rows for name, cell in row.items() if isinstance(cell, float)]
    floats = [(row, name, cell) for row, name, cell in floats if not math.isnan(cell)]
    fractional = {name for _, name, cell in floats if not cell.is_integer() or abs(cell) > 2**53}
    for row, name, cell in floats:
        if name not in fractional:
            row[name] = int(cell)


def _is_from(value: object, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _as_dicts(rows: Any) -> Rows:
    if _is_from(rows, "pandas") and hasattr(rows, "columns"):
        return _rows_of_frame(rows)
    if _is_from(rows, "polars") and hasattr(rows, "to_dicts"):
        return list(rows.to_dicts())
    if isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows):
        return [dict(row) for row in rows]
    raise InputError(
        f"Rows must be a data frame, a datasets.Dataset or a list of dicts, not {described(rows)}. "
        "A dict has such rows for each split, as in {'train': ..., 'test': ...}."
    )


def _rows_of_frame(frame: Any) -> Rows:
    """An index with a name is a column like the others."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    frame = frame.set_axis(list(map(str, frame.columns)), axis="columns")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"Two columns of the data frame are named {twice[0]!r}. Rename one.")
    # A float32 has to be widened through its digits, or 0.1 becomes 0.10000000149.
    narrow = frame.select_dtypes(["float16", "float32"])
    frame = frame.assign(**{name: narrow[name].astype(str).astype(float) for name in narrow})
    rows: Rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows


def _json_value(value: Any) -> Any:
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if isinstance(value, Mapping):
        return {cell_text(key): _json_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if _is_from(value, "numpy") and hasattr(value, "tolist"):
        # A time in nanoseconds would be listed as a number.
        return _json_value((value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist())
    if _is_from(value, "PIL") or (isinstance(value, bytes) and media_type_of(value)):
        return as_data_url(file_of(value))
    if isinstance(value, set | frozenset):
        return _json_value(sorted(value, key=str))
    return cell_json(value)
