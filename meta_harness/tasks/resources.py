"""Gives a task the large files that harnesses read, each under the path at which their code expects it."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from meta_harness.archive.modes import EXECUTABLE, mode_of, target_inside
from meta_harness.records.base import Json, to_json
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES, MARKS, holds_keys
from meta_harness.records.resource import PASSAGES, Resource, digest_file
from meta_harness.records.task import Task
from meta_harness.runtime.corpus import CORPUS
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import cell_text
from meta_harness.tasks.unplaced import AnyItem

MOST_FILES = 50_000
SKIPPED = (".git", *CACHE_FILES)


def with_resources(task: Task, definition: Definition) -> Task:
    folder, *data = task.origins
    where = f"{folder / 'task.yaml'}, resources"
    private = [*data, *((folder / name).resolve() for name in task.code)]
    sources, files = list[Path](), dict[str, Path]()
    links: dict[str, str] = {}
    for place, given in definition.resources.items():
        source = folder / os.path.expanduser(given)
        # The second is the link itself, if it is one, so that a snapshot leaves that out.
        sources += [source.resolve(), source.parent.resolve() / source.name]
        taken = [*task.spec.resources, *files, *links]
        for name, path in _files(_checked(place, taken, where), source, source, links, where):
            if path.name in MARKS or any(path.is_relative_to(other) for other in private):
                raise InputError(f"{where}: {name} is part of a task or a sweep, which no harness may read.")
            files[name] = path
            if len(files) > MOST_FILES:
                raise InputError(f"{where}: there are over {MOST_FILES:,} files. Pack them into fewer.")
        if not any(PurePosixPath(name).is_relative_to(place) for name in files):
            raise InputError(f"{where}: {given} holds no file.")
    added = [Resource(name, digest_file(path), path) for name, path in files.items()]
    hashes = {**task.spec.resources, **{resource.name: resource.hash for resource in added}}
    modes = {name: EXECUTABLE for name, path in files.items() if mode_of(path) == EXECUTABLE}
    return replace(
        task,
        spec=task.spec.model_copy(update={"resources": hashes, "resource_modes": {**modes, **links}}),
        resources=(*task.resources, *added),
        origins=tuple(dict.fromkeys([*task.origins, *sources])),
    )


def _checked(place: str, taken: list[str], where: str) -> PurePosixPath:
    path = PurePosixPath(place)
    if path.is_absolute() or ".." in path.parts or str(path) in (".", "harness.py", CORPUS):
        raise InputError(f"{where}: {place!r} cannot be used. Give a path inside the harness's folder.")
    if any(path.is_relative_to(name) or PurePosixPath(name).is_relative_to(path) for name in taken):
        raise InputError(f"{where}: {place!r} overlaps another resource.")
    return path


def _files(
    place: PurePosixPath, source: Path, root: Path, links: dict[str, str], where: str
) -> Iterator[tuple[str, Path]]:
    """Yield each file with its name for the harness, and add to `links` those that stay inside `root`.

    Other links to files are followed, as a hub's cache needs.
    """
    if holds_keys(source.name) and source.is_file():
        raise InputError(f"{where}: {source} is a file of keys, which no harness may read.")
    if source.is_file():
        yield str(place), source.resolve()
        return
    if not source.is_dir():
        raise InputError(f"{where}: there is no file or folder {source}.")
    for entry in sorted(source.iterdir()):
        if entry.name in SKIPPED or holds_keys(entry.name):
            continue
        if entry.is_symlink() and entry.exists() and (target := target_inside(entry, root)):
            links[str(place / entry.name)] = target
        elif entry.is_symlink() and entry.is_dir():
            raise InputError(f"{where}: {entry} is a link to a folder elsewhere. Declare that folder itself.")
        else:
            yield from _files(place / entry.name, entry, root, links, where)


def with_passages(task: Task, column: str | None, rows: Sequence[AnyItem]) -> Task:
    """Make an open-book task: the passages of all rows become one resource, which a harness has to search.

    The passages are sorted, so their order says nothing about the rows or their splits.
    """
    if not column:
        return task
    cells = (row.row.get(column) for row in rows)
    texts = {
        cell_text(part).strip() for cell in cells for part in (cell if isinstance(cell, list) else [cell])
    }
    if not (texts := texts - {""}):
        raise InputError(f"No row has a passage in {column!r}. Remove `passages:`, or fill it in.")
    resource = temporary_resource(PASSAGES, ({"text": text} for text in sorted(texts)))
    return with_resource(task, resource, f"Harnesses can read {len(texts):,} passages in {PASSAGES}.")


def temporary_resource(name: str, rows: Iterable[Json]) -> Resource:
    """Write the rows as JSON Lines. The file lasts as long as the resource does, and a sweep takes its own copy."""
    descriptor, file_name = tempfile.mkstemp(prefix=f"meta-harness-{Path(name).stem}-", suffix=".jsonl")
    path = Path(file_name).resolve()
    try:
        with open(descriptor, "wb") as file:
            file.writelines(to_json(row) + b"\n" for row in rows)
        resource = Resource(name, digest_file(path), path)
    except BaseException:
        path.unlink()
        raise
    weakref.finalize(resource, path.unlink, missing_ok=True)
    return resource


def with_resource(task: Task, resource: Resource, note: str) -> Task:
    """Add a resource and a note on it. It takes the place of any resource with the same name."""
    spec = task.spec.model_copy(update={"resources": {**task.spec.resources, resource.name: resource.hash}})
    by_name = {each.name: each for each in (*task.resources, resource)}
    return replace(task, spec=spec, resources=tuple(by_name.values()), notes=(*task.notes, note))
