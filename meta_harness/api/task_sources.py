"""Notices when the files that a sweep's tasks were read from have changed."""

from collections.abc import Sequence
from pathlib import Path

from meta_harness.api import machine
from meta_harness.records.base import digest
from meta_harness.records.file_names import DROPPINGS
from meta_harness.records.manifest import Manifest
from meta_harness.records.resource import digest_file
from meta_harness.records.task import Task


def hashes_of(tasks: Sequence[Task]) -> dict[str, str]:
    """Of each task's definition, code and data. Other files in a task's folder do not count."""
    paths = []
    for task in tasks:
        if task.origins:
            folder, *data = task.origins
            code = [*task.code, *(task.tools.code if task.tools else ())]
            paths += [folder / "task.yaml", *(folder / name for name in code), *data]
    return {str(path): _hash(path) for path in paths if path.exists()}


def changed_since_start(manifest: Manifest) -> list[str]:
    """A sweep needs none of these files, so one that has been moved or deleted is not reported."""
    recorded = machine.known_about(manifest).sources
    return [path for path, was in recorded.items() if Path(path).exists() and _hash(Path(path)) != was]


def _hash(path: Path) -> str:
    if path.is_file():
        return digest_file(path)
    files = (file for file in path.rglob("*") if file.is_file() and set(file.parts).isdisjoint(DROPPINGS))
    return digest({file.relative_to(path).as_posix(): digest_file(file) for file in files})
