"""Stores each image of a sweep once, as a file that is named by its hash."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.files import damaged, inside, names_in, write_atomically
from meta_harness.records.task import SPLITS, Item, Task
from meta_harness.runtime.images import hashes_in, media_type_of

FOLDERS = (layout.TRAIN_IMAGES, layout.SEARCH_IMAGES, layout.PRIVATE_IMAGES)


def hashes_of(items: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(found for item in items for found in hashes_in(item.input)))


def file_name(image_hash: str, data: bytes) -> str:
    return f"{image_hash}.{media_type_of(data).removeprefix('image/')}"


def image_files(tasks: Sequence[Task]) -> dict[str, bytes]:
    """Return the tasks' images by their path in the sweep. One that two splits share goes in the first's folder."""
    folders = {"train": layout.TRAIN_IMAGES, "search": layout.SEARCH_IMAGES}
    files: dict[str, bytes] = {}
    placed: set[str] = set()
    for split, task in product(SPLITS, tasks):
        if not task.images:
            continue
        folder = folders.get(split, layout.PRIVATE_IMAGES)
        for image_hash in hashes_of(task.splits[split]):
            if image_hash in task.images and image_hash not in placed:
                placed.add(image_hash)
                data = task.images[image_hash]
                files[f"{folder}/{file_name(image_hash, data)}"] = data
    return files


class ImageFolders(Mapping[str, bytes]):
    """The images in some folders, by hash. A file is read when it is asked for."""

    def __init__(self, folders: Sequence[Path], only: Sequence[str] | None = None) -> None:
        """With `only`, the mapping has just these images, and one that is missing is an error."""
        self._folders = folders
        self._only = only

    @classmethod
    def of_sweep(cls, root: Path, only: Sequence[str] | None = None) -> "ImageFolders":
        return cls([inside(root, folder) for folder in FOLDERS], only)

    @cached_property
    def _paths(self) -> dict[str, Path]:
        found = {
            name.partition(".")[0]: inside(folder, name)
            for folder in self._folders
            for name in names_in(folder)
        }
        if self._only is None:
            return found
        if missing := [name for name in self._only if name not in found]:
            raise damaged(self._folders[0].parent, f"the image {missing[0]} is missing")
        return {name: found[name] for name in self._only}

    def __getitem__(self, image_hash: str) -> bytes:
        return self._paths[image_hash].read_bytes()

    def __contains__(self, image_hash: object) -> bool:
        return image_hash in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def keep(self, image_hash: str, data: bytes) -> None:
        """Write an image to the last of the folders, unless one of them has it."""
        if image_hash not in self:
            path = self._folders[-1] / file_name(image_hash, data)
            write_atomically(path, data)
            self._paths[image_hash] = path
