"""Reads each row's images, from the columns that `images:` names.

A cell's paths or files are replaced by tags before anything else reads the row. So no file's name can reach a harness,
and rows that differ only in their images have different inputs. An image is unpacked only if a split takes its row.
"""

import binascii
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path

from meta_harness.archive.images import hashes_of
from meta_harness.models.image_files import UnreadableImage, cleaned
from meta_harness.records.errors import InputError
from meta_harness.records.task import SPLITS, Task
from meta_harness.runtime.images import from_data_url, hash_of, media_type_of, tag_of
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_entries, cell_text
from meta_harness.tasks.sources import DataSource

MOST_FILE_BYTES = 64 * 1024**2
MOST_BYTES = 2 * 1024**3
"""For all the images of a task's splits."""
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif")
ROWS_LOOKED_AT = 20


@dataclass(frozen=True)
class _Original:
    file: Path | bytes
    where: str
    """The first cell that has it, worded so that a sentence about the image can go on from there."""

    def read(self) -> bytes:
        if isinstance(self.file, bytes):
            return self.file
        try:
            if self.file.stat().st_size > MOST_FILE_BYTES:
                raise InputError(f"{self.where} is over the limit of {MOST_FILE_BYTES >> 20} MB. Shrink it.")
            return self.file.read_bytes()
        except OSError as error:
            raise InputError(f"{self.where} cannot be read: {error.strerror}.") from error

    def cleaned(self) -> bytes:
        try:
            return cleaned(self.read())
        except UnreadableImage as why:
            raise InputError(f"{self.where} {why}. Replace it, or delete the row.") from None


class ImageColumns:
    """Puts tags into the source's rows as it is made. `added_to` then gives the task the files."""

    def __init__(self, definition: Definition, folder: Path, source: DataSource) -> None:
        self._columns = definition.images
        self._bases = _bases(folder, source, definition.paths_from)
        self._originals: dict[str, _Original] = {}
        self._hashes: dict[Path, str] = {}
        if not definition.item_files and not definition.tools:
            _refuse_paths_as_text(definition, folder, source)
        for row, column in product(source.rows, self._columns):
            tags = [self._tag(image, row, column) for image in _images_in(row.cells.get(column))]
            row.cells[column] = "\n".join(tags)

    @property
    def has_paths(self) -> bool:
        return bool(self._hashes)

    def _tag(self, entry: object, row: DataRow, column: str) -> str:
        original = _original(entry, self._bases, f"{row.source}: {column!r}")
        if isinstance(original.file, bytes):
            image_hash = hash_of(original.file)
        else:
            image_hash = self._hashes.get(original.file) or hash_of(original.read())
            self._hashes[original.file] = image_hash
        self._originals.setdefault(image_hash, original)
        return tag_of(image_hash)

    def added_to(self, task: Task) -> Task:
        if not self._columns:
            return task
        used = hashes_of(task.items)
        if not used:
            raise InputError(f"No row has an image in {self._columns[0]!r}. Remove `images:`, or fill it in.")
        if foreign := [found for found in used if found not in self._originals]:
            raise InputError(f"A row's text holds {tag_of(foreign[0])}, which would be taken for an image.")
        return replace(
            task,
            spec=task.spec.model_copy(update={"has_images": True}),
            images=self._cleaned(used),
            notes=(*task.notes, *_shared_between_splits(task)),
            origins=tuple(dict.fromkeys([*task.origins, *self._places(task.origins)])),
        )

    def _cleaned(self, hashes: Sequence[str]) -> dict[str, bytes]:
        images, size = {}, 0
        threads = ThreadPoolExecutor(os.cpu_count())
        try:
            files = threads.map(_Original.cleaned, map(self._originals.__getitem__, hashes))
            for image_hash, data in zip(hashes, files, strict=True):
                images[image_hash] = data
                size += len(data)
                if size > MOST_BYTES:
                    raise InputError("The splits' images are over the limit of 2 GB. Set smaller `sizes`.")
        finally:
            threads.shutdown(cancel_futures=True)
        return images

    def _places(self, origins: Sequence[Path]) -> list[Path]:
        """Return what has to be hidden from harnesses: each image's folder, or its file if that holds the task."""
        shared = {parent for origin in (*origins, Path.cwd()) for parent in (origin, *origin.parents)}
        return sorted({path if path.parent in shared else path.parent for path in self._hashes})


def _bases(folder: Path, source: DataSource, paths_from: str | None) -> list[Path]:
    """Unless `paths_from` is set, a relative path starts at the data, or else at the task's folder."""
    if paths_from:
        return [folder / os.path.expanduser(paths_from)]
    return list(dict.fromkeys([*(path if path.is_dir() else path.parent for path in source.origins), folder]))


def _images_in(cell: object) -> list[object]:
    """Return a cell's images."""
    files = map(_file_in, cell_entries(cell))
    return [file for file in files if isinstance(file, bytes) or cell_text(file).strip()]


def _file_in(entry: object) -> object:
    """The `datasets` library gives an image as its bytes and its path, either of which may be missing."""
    if isinstance(entry, Mapping) and entry.keys() & {"bytes", "path"}:
        return entry.get("bytes") or entry.get("path")
    return entry


def _original(entry: object, bases: Sequence[Path], where: str) -> _Original:
    if isinstance(entry, bytes):
        return _Original(entry, f"{where} holds a file that")
    if not isinstance(entry, str):
        raise InputError(f"{where} must be an image's path, a list of paths, or a data set's image.")
    name = entry.strip()
    if name.startswith("data:"):
        try:
            return _Original(from_data_url(name), f"{where} holds a file that")
        except (binascii.Error, ValueError):
            raise InputError(f"{where} holds a data URL that is not base64.") from None
    if name.startswith(("http://", "https://")):
        raise InputError(
            f"{where} is an address, and images are not fetched. Download it, and give its path."
        )
    if not (path := _file_named(name, bases)):
        raise InputError(f"{where} names {name[:200]}, which is not a file. Paths start at {bases[0]}.")
    return _Original(path, f"{where} names {name}, which")


def _file_named(name: str, bases: Sequence[Path]) -> Path | None:
    """A table that was made on Windows has backslashes."""
    paths = (base / os.path.expanduser(form) for form in (name, name.replace("\\", "/")) for base in bases)
    return next((path.resolve() for path in paths if os.path.isfile(path)), None)


def image_columns(folder: Path, source: DataSource, paths_from: str | None = None) -> list[str]:
    """Name the columns whose first cells are all images, or paths of image files that exist."""
    bases, entries = _bases(folder, source, paths_from), dict[str, list[object]]()
    for row in source.rows[:ROWS_LOOKED_AT]:
        for column, cell in row.cells.items():
            entries.setdefault(column, []).extend(_images_in(cell))
    return [
        column
        for column, found in entries.items()
        if all(map(_looks_like_image, found)) and any(_is_present(entry, bases) for entry in found)
    ]


def chosen_image_columns(
    folder: Path, source: DataSource, inputs: Sequence[str], target: str | None
) -> list[str]:
    """Choose a new task's `images:`. Of several image columns one may show the answer, so the user has to choose."""
    found = [column for column in image_columns(folder, source) if column != target]
    if named := [column for column in inputs if column in found]:
        return named
    if len(found) > 1:
        raise InputError(
            f"The columns {', '.join(found)} hold images. Name those that a harness sees with --input."
        )
    if not inputs and not found:
        raise InputError("A new task needs --data FILE and --input COLUMN.")
    return found


def _looks_like_image(entry: object) -> bool:
    if isinstance(entry, bytes):
        return bool(media_type_of(entry)) or entry.startswith((b"BM", b"II*\0", b"MM\0*"))
    return isinstance(entry, str) and (
        entry.strip().lower().endswith(SUFFIXES) or entry.startswith("data:image/")
    )


def _is_present(entry: object, bases: Sequence[Path]) -> bool:
    return not isinstance(entry, str) or entry.startswith("data:") or bool(_file_named(entry.strip(), bases))


def _refuse_paths_as_text(definition: Definition, folder: Path, source: DataSource) -> None:
    """A model cannot see an image by its path, and the path may give the label away."""
    for column in image_columns(folder, source, definition.paths_from):
        if column in definition.input and column not in definition.images:
            raise InputError(
                f"The input {column!r} holds images, which would reach the model as text. "
                f"Add `images: {column}` to task.yaml."
            )


def _shared_between_splits(task: Task) -> Iterator[str]:
    """Rows with the same images stay together, unless the data's own files part them."""
    hashes = {split: set(hashes_of(task.splits[split])) for split in SPLITS}
    for first, second in combinations(SPLITS, 2):
        if shared := hashes[first] & hashes[second]:
            yield f"{len(shared)} of the {len(hashes[second])} images of {second} are in {first} too."
