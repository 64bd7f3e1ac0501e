"""Writes a task into a sweep's folder, and reads it back."""

from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.files import (
    damaged,
    inside,
    names_in,
    read_folder,
    read_record,
    record_bytes,
    under,
)
from meta_harness.archive.images import ImageFolders, hashes_of
from meta_harness.records.base import from_json, to_json
from meta_harness.records.manifest import FrozenTask
from meta_harness.records.repository import TREES_FILE, Repository, RepositorySettings
from meta_harness.records.resource import Resource
from meta_harness.records.task import SPLITS, Item, Split, Task, TaskSpec, Tooling, ToolSettings

PUBLIC_FIELDS = {"input", "target"}
"""The part of a train row that harnesses and proposers may read."""


def task_files(task: Task) -> dict[str, bytes]:
    """Return the task's files by their path in the sweep. Its resources are too large, and are copied apart."""
    name = task.spec.name
    private = layout.private_task(name)
    files = {layout.task_spec(name): record_bytes(task.spec), **under(f"{private}/code", task.code)}
    for item, own in task.item_files.items():
        files |= under(f"{private}/files/{item}", own)
    if task.tools:
        files[f"{private}/tools.json"] = record_bytes(task.tools.settings)
        files |= under(f"{private}/tools", task.tools.code)
    if task.repository:
        files[f"{private}/repository.json"] = record_bytes(task.repository.settings)
        files[f"{private}/{TREES_FILE}"] = task.repository.trees
    for split in SPLITS:
        stored_elsewhere = PUBLIC_FIELDS if split == "train" else None
        files[layout.rows(name, split)] = _json_lines(task.splits[split], exclude=stored_elsewhere)
    files[layout.examples(name)] = _json_lines(task.splits["train"], include={"id", *PUBLIC_FIELDS})
    return files


def _json_lines(
    items: Sequence[Item], include: set[str] | None = None, exclude: set[str] | None = None
) -> bytes:
    rows = (item.model_dump(include=include, exclude=exclude, exclude_defaults=True) for item in items)
    return b"".join(to_json(row) + b"\n" for row in rows)


def read_task(root: Path, frozen: FrozenTask) -> Task:
    name = frozen.name
    spec = read_record(inside(root, layout.task_spec(name)), TaskSpec)
    private = inside(root, layout.private_task(name))
    splits = {split: _read_items(root, name, split) for split in SPLITS}
    images = hashes_of(item for items in splits.values() for item in items) if spec.has_images else ()
    return Task(
        spec=spec,
        resources=tuple(
            Resource(resource, hash, inside(root, layout.resource(name, resource)))
            for resource, hash in spec.resources.items()
        ),
        splits=splits,
        images=ImageFolders.of_sweep(root, images) if images else {},
        code=read_folder(inside(private, "code")),
        item_files={
            item: read_folder(inside(private, "files", item)) for item in names_in(inside(private, "files"))
        },
        tools=_read_tools(private),
        repository=_read_repository(private),
        inherited_run_hash=frozen.earlier_hash,
    )


def _read_tools(private: Path) -> Tooling | None:
    settings = inside(private, "tools.json")
    if not settings.exists():
        return None
    return Tooling(read_record(settings, ToolSettings), read_folder(inside(private, "tools")))


def _read_repository(private: Path) -> Repository | None:
    settings, trees = inside(private, "repository.json"), inside(private, TREES_FILE)
    if not settings.exists():
        return None
    if not trees.is_file():
        raise damaged(trees, "it is missing")
    return Repository(read_record(settings, RepositorySettings), trees.read_bytes())


def _read_items(root: Path, task: str, split: Split) -> tuple[Item, ...]:
    paths = [inside(root, layout.rows(task, split))]
    if split == "train":
        paths.append(inside(root, layout.examples(task)))
    try:
        files = [map(from_json, path.read_bytes().splitlines()) for path in paths]
        # A train row is stored in two parts, on the same line of two files.
        rows = (dict(ChainMap(*parts)) for parts in zip(*files, strict=True))
        return tuple(map(Item.model_validate, rows))
    except (ValueError, TypeError, FileNotFoundError):
        raise damaged(paths[-1], "it is missing, or its lines are not the items") from None
