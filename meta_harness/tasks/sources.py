"""Finds a task's rows, in a file, a folder or on the hub, and the splits that they come in."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Split
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.arrow import is_saved, open_hub, open_saved, read_dataset, read_parquet
from meta_harness.tasks.formats.delimited import read_delimited
from meta_harness.tasks.formats.objects import read_objects
from meta_harness.tasks.formats.table import DataTable
from meta_harness.tasks.formats.workbook import read_workbook
from meta_harness.tasks.generated_logs import generate

MOST_FILE_BYTES = 256 * 1024**2

_READERS: Mapping[str, Callable[[Path, Definition], DataTable]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_objects,
    ".jsonl": read_objects,
    ".ndjson": read_objects,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
}
_SPLIT_NAMES: Mapping[Split, tuple[str, ...]] = {
    "train": ("train",),
    "search": ("search", "val", "valid", "validation", "dev"),
    "select": ("select",),
    "heldout": ("heldout", "test"),
}
_SHARD = re.compile(r"-\d+-of-\d+.*")


@dataclass
class DataSource:
    """A task's rows. Data that comes in no splits is all under `train`, from which the others are cut."""

    tables: dict[Split, DataTable]
    origins: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    uses_all_rows: bool = False
    """True if the user named a file for each split. No default limit then applies to their sizes."""


def read_source(folder: Path, definition: Definition, override: Path | None) -> DataSource:
    data = definition.data
    if override is not None:
        return _read_path(override.expanduser(), definition)
    if data.path:
        return _read_path(folder / os.path.expanduser(data.path), definition)
    if data.generator:
        return DataSource({"train": generate(data.seed)})
    if data.hub:
        return _read_datasets(open_hub(data), definition, data.hub)
    if not data.splits:
        raise InputError(
            f"The task {folder.name} comes without data. Give a local copy with --data PATH, "
            f"or set `data:` in {folder / 'task.yaml'}."
        )
    paths = {split: folder / os.path.expanduser(name) for split, name in data.splits.items()}
    tables = {split: _read_file(path, definition) for split, path in paths.items()}
    return DataSource(
        tables, [path.resolve() for path in paths.values()], uses_all_rows=set(tables) != {"train"}
    )


def _read_path(path: Path, definition: Definition) -> DataSource:
    if not os.path.isdir(path):
        source = DataSource({"train": _read_file(path, definition)})
    elif is_saved(path):
        source = _read_datasets(open_saved(path), definition, "saved data set")
    else:
        source = _read_folder(path, definition)
    source.origins.insert(0, path.resolve())
    return source


def _read_file(path: Path, definition: Definition) -> DataTable:
    if not os.path.isfile(path):
        others = [other.name for other in path.parent.glob("*") if other.suffix.lower() in _READERS]
        advice = suggestion(path.name, others) if others else ""
        raise InputError(f"There is no data file {path}. {advice}".strip())
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path.name} is not a kind of file that can be read: {', '.join(_READERS)}.")
    if path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{path.name} is over the limit of 256 MB for a data file. Give a sample of it.")
    try:
        table = reader(path, definition)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not table.rows:
        raise InputError(f"{path.name} has no rows of data.")
    return table


def _read_folder(folder: Path, definition: Definition) -> DataSource:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        # In a folder, a .txt is more often a licence than data, and ~$ marks Excel's lock files.
        if path.suffix.lower() in _READERS.keys() - {".txt"} and not path.name.startswith((".", "~$")):
            files.setdefault(_SHARD.sub("", path.stem), []).append(path)
    if not files:
        raise InputError(f"The folder {folder} holds no data file, such as train.csv or train.jsonl.")

    def read(name: str) -> DataTable:
        if len(files[name]) > 1 and not all(_SHARD.search(path.stem) for path in files[name]):
            names = " and ".join(path.name for path in files[name])
            raise InputError(f"The folder {folder} holds both {names}. Keep one.")
        parts = [_read_file(path, definition) for path in files[name]]
        return DataTable(
            [row for part in parts for row in part.rows], [n for part in parts for n in part.notes]
        )

    source = _assign_splits(files, read, {}, definition, str(folder))
    source.origins = [path.resolve() for paths in files.values() for path in paths]
    return source


def _read_datasets(splits: Mapping[str, Any], definition: Definition, title: str) -> DataSource:
    def read(name: str) -> DataTable:
        return read_dataset(splits[name], definition, f"{title}, {name}")

    return _assign_splits(
        splits, read, definition.data.splits if definition.data.hub else {}, definition, title
    )


def _assign_splits(
    names: Collection[str],
    read: Callable[[str], DataTable],
    picked: Mapping[Split, str],
    definition: Definition,
    title: str,
) -> DataSource:
    """Decide which of the data's own parts is which split, and read them. `picked` is the user's choice."""
    roles = picked or _usual_roles(names, title)
    for name in roles.values():
        if name not in names:
            raise InputError(f"{title} has no split {name!r}. {suggestion(name, names)}")
    tables = {split: read(name) for split, name in roles.items()}
    notes = [f"The data's part {name!r} is not used." for name in names if name not in roles.values()]

    target = definition.target
    if target and len(tables) > 1 and _lacks_targets(tables.get("heldout"), target):
        del tables["heldout"]
        notes.append(f"The data's part {roles['heldout']!r} has no targets and is not used.")
        if "train" in tables and "search" in tables:
            tables["heldout"] = tables.pop("search")
            notes.append(f"Its part {roles['search']!r} is held out instead.")
    if len(tables) == 1 and not picked:
        tables = {"train": next(iter(tables.values()))}
    return DataSource(tables, notes=notes)


def _lacks_targets(table: DataTable | None, target: str) -> bool:
    return table is not None and all(row.cells[target] in (None, "") for row in table.rows)


def _usual_roles(names: Collection[str], title: str) -> dict[Split, str]:
    if len(names) == 1:
        return {"train": next(iter(names))}
    roles: dict[Split, str] = {}
    for split, usual in _SPLIT_NAMES.items():
        if found := [name for word in usual for name in names if name.lower() == word]:
            roles[split] = found[0]
    if not roles:
        raise InputError(
            f"{title} has the parts {', '.join(sorted(names)[:10])}, and none is named train, val or test. "
            "Give one file, or say which is which under `data:` in task.yaml."
        )
    return roles
