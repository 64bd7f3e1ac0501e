"""Parquet files, and data sets of the `datasets` library: saved on disk or on the hub."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.tasks.definition import Data, Definition
from meta_harness.tasks.formats.files import DataFile, require_within_unpacked_limit
from meta_harness.tasks.formats.table import MOST_ROWS, DataTable, checked_header

_BATCH = 512


def read_parquet(file: DataFile, definition: Definition) -> DataTable:
    import datasets
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.content))
        _check_size(parquet.metadata.num_rows, file.name)
        # A repeated value is stored once, so only reading shows what the file unpacks to.
        batches, size = [], 0
        for batch in parquet.iter_batches(_BATCH):
            batches.append(batch)
            require_within_unpacked_limit(size := size + batch.nbytes, file.name)
        rows = pyarrow.Table.from_batches(batches, parquet.schema_arrow)
        checked_header(rows.column_names, definition, file.name)
        dataset = datasets.Dataset(rows, fingerprint="unused")
    except (pyarrow.ArrowException, ValueError, OSError) as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {error}") from error
    return read_dataset(dataset, definition, file.name)


def is_saved(folder: Path) -> bool:
    one_split = (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()
    return one_split or (folder / "dataset_dict.json").is_file()


def open_saved(folder: Path) -> Mapping[str, Any]:
    """The splits, by name, of a folder that `save_to_disk` wrote."""
    import datasets

    try:
        saved = datasets.load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} cannot be read as a saved data set: {error}") from error
    return saved if isinstance(saved, Mapping) else {"train": saved}


def open_hub(data: Data) -> Mapping[str, Any]:
    """The splits, by name, of a data set on the Hugging Face hub."""
    import datasets

    try:
        return dict(datasets.load_dataset(data.hub, data.config, revision=data.revision))
    except Exception as error:  # The library passes on the errors of its HTTP client and of each loader.
        kind = InputError if isinstance(error, FileNotFoundError | ValueError) else MetaHarnessError
        raise kind(
            f"Cannot load {data.hub} from the Hugging Face hub: {error}\n"
            "Check the id and the connection, or give a local copy with --data PATH."
        ) from error


def read_dataset(dataset: Any, definition: Definition, name: str) -> DataTable:
    _check_size(len(dataset), name)
    columns = checked_header(dataset.column_names, definition, name)
    features = [dataset.features[column] for column in dataset.column_names]
    table = DataTable()
    for number, row in enumerate(dataset.to_list(), 1):
        values = map(with_label_names, row.values(), features)
        table.add(dict(zip(columns, values, strict=True)), f"{name}, row {number}")
    return table


def with_label_names(value: Any, feature: Any) -> object:
    """Replace class numbers with their names. Where the makers withhold a label, the number is -1."""
    if isinstance(value, int) and hasattr(feature, "names"):
        return feature.names[value] if value >= 0 else None
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [with_label_names(part, feature.feature) for part in value]
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: with_label_names(part, feature.get(key)) for key, part in value.items()}
    return value


def _check_size(rows: int, name: str) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MOST_ROWS:,}. Give a sample of the data.")
