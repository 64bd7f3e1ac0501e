"""Reads each item's own files, from the column that `item_files:` names."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from meta_harness.archive.modes import EXECUTABLE, mode_of, target_inside, with_modes
from meta_harness.records.base import Files, digest, digest_files
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES, MODES, holds_keys
from meta_harness.records.task import Item, Task
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.unplaced import AnyItem, with_id

MOST_BYTES = 1024**3


def with_item_files(task: Task, definition: Definition, data: Sequence[Path]) -> Task:
    """Add the items' files to the task. Paths start where the `data` is, or for a hub at the task's folder."""
    if not (column := definition.item_files):
        return task
    folder = task.origins[0]
    base = _base(folder, definition, data)
    scorer = [folder / file] if (file := task.spec.scorer.rpartition(":")[0]) else []
    reader = ItemFiles(column, base, [*data, *scorer, folder / "task.yaml"])
    items = task.items

    def without_column(item: Item) -> Item:
        return item.model_copy(update={"row": {k: v for k, v in item.row.items() if k != column}})

    return replace(
        task,
        splits={split: tuple(map(without_column, rows)) for split, rows in task.splits.items()},
        item_files=reader.of(items),
        origins=tuple(dict.fromkeys([*task.origins, *reader.roots(items)])),
    )


def _base(folder: Path, definition: Definition, data: Sequence[Path]) -> Path:
    if definition.paths_from:
        return (folder / os.path.expanduser(definition.paths_from)).resolve()
    if not data:
        return folder
    return data[0] if data[0].is_dir() else data[0].parent


def files_hasher(folder: Path, definition: Definition, data: Sequence[Path]) -> Callable[[AnyItem], str]:
    """Return a function that hashes a row's files. A fault in them is reported only if a split takes the row."""
    column, base, hashes = definition.item_files or "", _base(folder, definition, data), dict[str, str]()

    def hash_files(item: AnyItem) -> str:
        if (cell := digest(item.row.get(column))) not in hashes:
            try:
                hashes[cell] = digest_files(ItemFiles(column, base, ()).of([with_id(item, "")]).get("", {}))
            except InputError:
                hashes[cell] = cell
        return hashes[cell]

    return hash_files


class ItemFiles:
    """A cell is the path of a file or a folder under `base`, or an object of file names and their text."""

    def __init__(self, column: str, base: Path, private: Sequence[Path]) -> None:
        self._column = column
        self._base = base
        self._private = private
        self._read: dict[Path, Files] = {}
        self._size = 0

    def of(self, items: Iterable[Item]) -> dict[str, Files]:
        return {item.id: files for item in items if (files := self._files(item))}

    def roots(self, items: Iterable[Item]) -> list[Path]:
        """Return the entries of `base` that hold some item's files."""
        cells = (item.row.get(self._column) for item in items)
        firsts = {PurePosixPath(cell.strip()).parts[:1] for cell in cells if isinstance(cell, str)}
        return sorted(self._base / first[0] for first in firsts if first and first[0] not in ("/", ".."))

    def _files(self, item: Item) -> Files:
        cell, where = item.row.get(self._column), f"{item.source}: {self._column!r}"
        if isinstance(cell, Mapping):
            # Parquet gives every row the names of all rows, with null for those that it lacks.
            texts = {name: text for name, text in cell.items() if text is not None}
            return self._counted(_inline(texts, where), where)
        if not isinstance(cell, str | None):
            raise InputError(f"{where} must be a path, or an object of file names and their text.")
        if not cell or not cell.strip():
            return {}
        path = self._base / cell.strip()
        if path not in self._read:
            self._read[path] = self._counted(self._from_disk(path, f"{where} names {cell}, which"), where)
        return self._read[path]

    def _from_disk(self, path: Path, where: str) -> Iterator[tuple[str, bytes]]:
        real = path.resolve()
        if not real.is_relative_to(self._base) or not real.exists():
            raise InputError(f"{where} is not a file or a folder within {self._base}.")
        if held := [secret for secret in self._private if secret.is_relative_to(real)]:
            raise InputError(f"{where} would show {held[0].name} to the tools. Give each item a folder.")
        modes: dict[str, int | str] = {}
        for file in sorted(real.rglob("*")) if real.is_dir() else [real]:
            name = file.relative_to(real if real.is_dir() else real.parent)
            target = target_inside(file, real) if file.is_symlink() else ""
            if target is None or holds_keys(file.name) or str(name) == MODES:
                raise InputError(
                    f"{where} holds {name}. Links that leave the folder, .env files and {MODES} are not copied "
                    "into a sweep."
                )
            if target:
                modes[name.as_posix()] = target
            elif file.is_file() and not set(name.parts) & set(CACHE_FILES):
                self._require_within_limit(os.path.getsize(file), where)
                if mode_of(file) == EXECUTABLE:
                    modes[name.as_posix()] = EXECUTABLE
                yield name.as_posix(), file.read_bytes()
        yield from with_modes({}, modes).items()

    def _counted(self, found: Iterable[tuple[str, bytes]], where: str) -> Files:
        """Collect files, and count their bytes against the limit for the whole task."""
        files = {}
        for name, content in found:
            self._require_within_limit(len(content), where)
            self._size += len(content)
            files[name] = content
        return files

    def _require_within_limit(self, size: int, where: str) -> None:
        if self._size + size > MOST_BYTES:
            raise InputError(f"{where} takes the items' files over the limit of 1 GB. Use fewer items.")


def _inline(texts: Mapping[str, object], where: str) -> Iterator[tuple[str, bytes]]:
    for name, text in texts.items():
        parts = name.split("/")
        in_a_file = any(str(parent) in texts for parent in PurePosixPath(name).parents)
        if (
            not isinstance(text, str)
            or in_a_file
            or "\0" in name
            or {"", ".", "..", MODES, *CACHE_FILES} & set(parts)
        ):
            raise InputError(f"{where}: {name!r} must be a plain relative file name, with text as its value.")
        yield name, text.encode(errors="replace")
