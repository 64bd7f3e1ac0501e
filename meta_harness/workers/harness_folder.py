"""Writes the folder that a harness runs from: its files with their links and modes, and the task's resources."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from meta_harness.archive.files import inside
from meta_harness.archive.modes import EXECUTABLE, Modes, modes_in, write_with_modes
from meta_harness.records.base import Files
from meta_harness.records.resource import Resource

MOST_SINGLE_LINKS = 2000
"""A folder with more resources than this is linked whole where it can be, so that a worker still starts at once."""


def write_harness(folder: Path, files: Files, resources: Sequence[Resource]) -> tuple[Path, ...]:
    """Write the folder, and return the paths outside it that its reader must be granted.

    A sweep's folder of resources is granted whole, because each grant slows a sandbox's start.
    """
    write_with_modes(folder, files)
    modes = modes_in(files)
    by_grant: dict[Path, list[Resource]] = defaultdict(list)
    for resource in resources:
        by_grant[_granted_for(resource)].append(resource)
    for granted, group in by_grant.items():
        top = folder / PurePosixPath(group[0].name).parts[0]
        is_large = len(group) > MOST_SINGLE_LINKS and granted.is_dir()
        if is_large and not os.path.lexists(top) and not any(_has_lost_mode(r, modes) for r in group):
            top.symlink_to(granted)
            continue
        for resource in group:
            if resource.placed and not (place := inside(folder, resource.name)).exists():
                _put(resource, place, modes)
    return tuple(by_grant)


def _granted_for(resource: Resource) -> Path:
    """Return the folder directly under a sweep's `resources/` that holds the resource, or else its own path."""
    parts = resource.name.split("/")
    in_sweep = len(parts) > 1 and resource.path.parts[-len(parts) - 1 :] == ("resources", *parts)
    return resource.path.parents[len(parts) - 2] if in_sweep else resource.path


def _has_lost_mode(resource: Resource, modes: Modes) -> bool:
    """A wheel, a zip file and the cache of a cluster's node all lose the executable bit."""
    return modes.get(resource.name) == EXECUTABLE and not os.access(resource.path, os.X_OK)


def _put(resource: Resource, place: Path, modes: Modes) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if _has_lost_mode(resource, modes):
        shutil.copyfile(resource.path, place)
        place.chmod(EXECUTABLE)
    else:
        place.symlink_to(resource.path)
