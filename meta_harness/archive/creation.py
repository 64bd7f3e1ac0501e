"""Makes the folder of a new sweep."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from meta_harness.archive.admission import admit
from meta_harness.archive.files import inside, keep_to_owner, new_folder, record_bytes, write_folder
from meta_harness.archive.reader import (
    BRIEF_TEMPLATE,
    examples_file,
    is_sweep,
    resource_file,
    rows_file,
)
from meta_harness.records.base import Files, to_json
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest
from meta_harness.records.task import SPLITS, Item, Task

EXAMPLE_FIELDS = {"id", "input", "target"}


def require_unused(root: Path) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        advice = f"Continue it with `meta-harness resume {root}`, or choose" if is_sweep(root) else "Choose"
        raise InputError(f"{root} already exists, and is never overwritten. {advice} another --out.")


def create_sweep(
    root: Path,
    manifest: Manifest,
    tasks: Sequence[Task],
    starting: Sequence[Proposal],
    *,
    blocks: Files,
    brief_template: bytes | None = None,
    inherited: Files | None = None,
) -> None:
    """The folder appears complete or not at all. `inherited` comes from the module `inheritance`."""
    files = {"sweep.json": record_bytes(manifest), **admit(starting, [], iteration=0)[1]}
    files |= {f"blocks/{name}": content for name, content in blocks.items()}
    if brief_template is not None:
        files[BRIEF_TEMPLATE] = brief_template
    files |= inherited or {}
    for task in tasks:
        name = task.spec.name
        files[f"tasks/{name}/task.json"] = record_bytes(task.spec)
        files |= {f"private/tasks/{name}/code/{path}": content for path, content in task.code.items()}
        for item, own in task.item_files.items():
            files |= {f"private/tasks/{name}/files/{item}/{path}": content for path, content in own.items()}
        if task.tools:
            files[f"private/tasks/{name}/tools.json"] = record_bytes(task.tools.settings)
            files |= {f"private/tasks/{name}/tools/{path}": code for path, code in task.tools.code.items()}
        for split in SPLITS:
            public = EXAMPLE_FIELDS - {"id"} if split == "train" else None
            files[rows_file(name, split)] = _lines(task.splits[split], exclude=public)
        files[examples_file(name)] = _lines(task.splits["train"], include=EXAMPLE_FIELDS)
    require_unused(root)
    with new_folder(root) as draft:
        write_folder(draft, files)
        keep_to_owner(draft / "private")
        for name, resource in [(t.spec.name, r) for t in tasks for r in t.resources]:
            copy = inside(draft, resource_file(name, resource.name))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(resource.path, copy)


def _lines(items: Sequence[Item], include: set[str] | None = None, exclude: set[str] | None = None) -> bytes:
    rows = (item.model_dump(include=include, exclude=exclude, exclude_defaults=True) for item in items)
    return b"".join(to_json(row) + b"\n" for row in rows)
