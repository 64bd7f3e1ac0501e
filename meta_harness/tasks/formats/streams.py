"""Reads rows one at a time, for a corpus that is too large to hold in memory."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from meta_harness.records.errors import InputError, suggestion
from meta_harness.tasks.definition import Data
from meta_harness.tasks.formats.arrow import open_hub, with_label_names
from meta_harness.tasks.formats.delimited import separators_of
from meta_harness.tasks.formats.files import format_suffix, open_unpacked
from meta_harness.tasks.formats.objects import SpelledFloat
from meta_harness.tasks.formats.table import DataRow

BATCH = 1000


def stream_file(path: Path) -> Iterator[DataRow]:
    readers = {".jsonl": _lines, ".ndjson": _lines, ".csv": _cells, ".tsv": _cells, ".parquet": _batches}
    if not (reader := readers.get(format_suffix(path))):
        raise InputError(f"{path.name} is not a kind of file that a corpus can be: {', '.join(readers)}.")
    try:
        with open_unpacked(path) as file:
            yield from reader(file, path)
    except UnicodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error


def stream_hub(data: Data, split: str) -> Iterator[DataRow]:
    """Yield the rows of one split. The library keeps the data set on disk, so it is never all in memory."""
    splits = open_hub(data)
    if split not in splits:
        raise InputError(f"{data.hub} has no split {split!r}. {suggestion(split, splits)}")
    features = splits[split].features
    rows = (
        {name: with_label_names(cell, features[name]) for name, cell in row.items()} for row in splits[split]
    )
    return _numbered(rows, f"{data.hub}, {split}")


def _numbered(rows: Iterable[Mapping[str, Any]], name: str, first: int = 1) -> Iterator[DataRow]:
    return (DataRow(dict(row), f"{name}, row {number}") for number, row in enumerate(rows, first))


def _lines(binary: IO[bytes], path: Path) -> Iterator[DataRow]:
    decoder = json.JSONDecoder(parse_float=SpelledFloat, strict=False)
    with io.TextIOWrapper(binary, "utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                cells = decoder.decode(line)
            except (ValueError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise InputError(f"{path.name}, line {number} is not a JSON object.")
            yield DataRow(cells, f"{path.name}, line {number}")


def _cells(binary: IO[bytes], path: Path) -> Iterator[DataRow]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    with io.TextIOWrapper(binary, "utf-8-sig", newline="") as file:
        separator = max(separators_of(format_suffix(path)), key=file.readline().count)
        file.seek(0)
        rows = csv.DictReader(file, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in _numbered(rows, path.name, 2):
                if rows.restkey in row.cells:
                    raise InputError(f"{row.source} has more cells than the header.")
                yield row
        except csv.Error as error:
            raise InputError(f"{path.name}, line {rows.line_num}: {error}.") from error


def _batches(file: IO[bytes], path: Path) -> Iterator[DataRow]:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(BATCH)
        yield from _numbered((row for batch in batches for row in batch.to_pylist()), path.name)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from error
