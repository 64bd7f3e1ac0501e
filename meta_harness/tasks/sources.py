"""Finds a task's rows, in a file, a folder or on the hub, and the splits that they come in."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Split
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.arrow import is_saved, open_hub, open_saved, read_dataset, read_parquet
from meta_harness.tasks.formats.delimited import read_delimited
from meta_harness.tasks.formats.files import DataFile, format_suffix, read_file, unpacked_name
from meta_harness.tasks.formats.json_rows import likely_rows
from meta_harness.tasks.formats.nested import add_nested_fields
from meta_harness.tasks.formats.objects import read_objects
from meta_harness.tasks.formats.table import SPLIT_NAMES, DataRow, DataTable, Parts, turns_of
from meta_harness.tasks.formats.workbook import read_workbook
from meta_harness.tasks.generated_logs import generate

_READERS: Mapping[str, Callable[[DataFile, Definition], DataTable | Parts]] = {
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
_SHARD = re.compile(r"-\d+-of-\d+.*")


@dataclass
class DataSource:
    """A task's rows. Data that comes in no splits is all under `train`, from which the others are cut."""

    tables: dict[Split, DataTable]
    origins: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    uses_all_rows: bool = False
    """True if the user named a file for each split. No default limit then applies to their sizes."""

    @property
    def rows(self) -> list[DataRow]:
        return [row for table in self.tables.values() for row in table.rows]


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
    tables = {split: _read_one_split(path, definition) for split, path in paths.items()}
    return DataSource(
        tables, [path.resolve() for path in paths.values()], uses_all_rows=set(tables) != {"train"}
    )


def refuse_one_row(source: DataSource, definition: Definition, *, even_if_plain: bool = False) -> None:
    """Raise InputError if the data is one row that seems to hold the real rows. `even_if_plain` refuses any one row."""
    if len(rows := source.rows) != 1:
        return
    cells, where = {name: cell for name, cell in rows[0].cells.items() if not turns_of(cell)}, rows[0].source
    inputs = {name: cells.get(name) for name in definition.input}
    lists = {name: cell for name, cell in inputs.items() if isinstance(cell, list) and len(cell) > 1}
    if level := likely_rows(cells):
        path = ".".join(level.path)
        fields = f", with the fields {', '.join(level.own[:20])}" if level.own else ""
        how = "Name those fields without the path" if level.own else "Name their cells with `init --columns`"
        advice = f"Its rows seem to be in {path!r}{fields}. {how}, and if need be give `init --rows {path}`."
    elif lists:
        name = next(iter(lists))
        advice = (
            f"Its rows seem to be the {len(lists[name])} entries of {name!r}. "
            "Store one object for each row, or only lists of one length."
        )
    elif even_if_plain:
        advice = (
            "Nothing inside that row looks like further rows. Check that the file is complete, or add rows."
        )
    else:
        return
    raise InputError(f"{where} is the only row, and a task needs more. {advice}")


def _read_path(path: Path, definition: Definition) -> DataSource:
    if not os.path.isdir(path):
        found = _read_file(path, definition)
        if isinstance(found, DataTable):
            source = DataSource({"train": found})
        else:
            source = _assign_splits(found, {}, definition, path.name)
    elif is_saved(path):
        source = _read_datasets(open_saved(path), definition, "saved data set")
    else:
        source = _read_folder(path, definition)
    source.origins.insert(0, path.resolve())
    return source


def _read_file(path: Path, definition: Definition) -> DataTable | Parts:
    if not os.path.isfile(path):
        others = [other.name for other in path.parent.glob("*") if format_suffix(other) in _READERS]
        advice = suggestion(path.name, others) if others else ""
        raise InputError(f"There is no data file {path}. {advice}".strip())
    reader = _READERS.get(format_suffix(path))
    if reader is None:
        raise InputError(
            f"{path.name} is not a kind of file that can be read: {', '.join(_READERS)}, or one of these with .gz."
        )
    found = reader(read_file(path), definition)
    if isinstance(found, DataTable):
        if not found.rows:
            raise InputError(f"{path.name} has no rows of data.")
        add_nested_fields(found, definition)
    return found


def _read_one_split(path: Path, definition: Definition) -> DataTable:
    found = _read_file(path, definition)
    if not isinstance(found, DataTable):
        raise InputError(
            f"{path.name} has splits of its own: {', '.join(found)}. Give it as all of the data, not as one split."
        )
    return found


def _read_folder(folder: Path, definition: Definition) -> DataSource:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        # In a folder, a .txt is more often a licence than data, and ~$ marks Excel's lock files.
        if format_suffix(path) in _READERS.keys() - {".txt"} and not path.name.startswith((".", "~$")):
            files.setdefault(_SHARD.sub("", unpacked_name(path).stem), []).append(path)
    if not files:
        raise InputError(f"The folder {folder} holds no data file, such as train.csv or train.jsonl.")

    def read(name: str) -> DataTable:
        if len(files[name]) > 1 and not all(_SHARD.search(path.stem) for path in files[name]):
            names = " and ".join(path.name for path in files[name])
            raise InputError(f"The folder {folder} holds both {names}. Keep one.")
        parts = [_read_one_split(path, definition) for path in files[name]]
        notes = [note for part in parts for note in part.notes]
        return DataTable([row for part in parts for row in part.rows], notes, parts[0].inherited)

    source = _assign_splits({name: partial(read, name) for name in files}, {}, definition, str(folder))
    source.origins = [path.resolve() for paths in files.values() for path in paths]
    return source


def _read_datasets(splits: Mapping[str, Any], definition: Definition, title: str) -> DataSource:
    def read(name: str) -> DataTable:
        return read_dataset(splits[name], definition, f"{title}, {name}")

    picked = definition.data.splits if definition.data.hub else {}
    return _assign_splits({name: partial(read, name) for name in splits}, picked, definition, title)


def _assign_splits(
    parts: Parts, picked: Mapping[Split, str], definition: Definition, title: str
) -> DataSource:
    """Decide which of the data's own parts is which split, and read them. `picked` is the user's choice."""
    roles = picked or _usual_roles(parts, title)
    for name in roles.values():
        if name not in parts:
            raise InputError(f"{title} has no split {name!r}. {suggestion(name, parts)}")
    tables = {split: parts[name]() for split, name in roles.items()}
    for table in tables.values():
        add_nested_fields(table, definition)
    notes = [f"The data's part {name!r} is not used." for name in parts if name not in roles.values()]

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
    for split, usual in SPLIT_NAMES.items():
        if found := [name for word in usual for name in names if name.lower() == word]:
            roles[split] = found[0]
    if not roles:
        raise InputError(
            f"{title} has the parts {', '.join(sorted(names)[:10])}, and none is named train, val or test. "
            "Give one file, or say which is which under `data:` in task.yaml."
        )
    return roles
