"""Makes the folder of a new sweep."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.admission import as_candidates, candidate_files
from meta_harness.archive.files import inside, keep_to_owner, new_folder, record_bytes, under, write_folder
from meta_harness.archive.reader import is_sweep
from meta_harness.archive.stored_tasks import task_files
from meta_harness.records.base import Files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest
from meta_harness.records.task import Task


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
    files = {layout.MANIFEST: record_bytes(manifest), **under(layout.BLOCKS, blocks)}
    for candidate, proposal in zip(as_candidates(starting, [], iteration=0), starting, strict=True):
        files |= candidate_files(candidate, proposal.files)
    if brief_template is not None:
        files[layout.BRIEF_TEMPLATE] = brief_template
    files |= inherited or {}
    for task in tasks:
        files |= task_files(task)
    require_unused(root)
    with new_folder(root) as draft:
        write_folder(draft, files)
        (draft / layout.PRIVATE).mkdir(exist_ok=True)
        keep_to_owner(draft / layout.PRIVATE)
        for task in tasks:
            for resource in task.resources:
                copy = inside(draft, layout.resource(task.spec.name, resource.name))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(resource.path, copy)
