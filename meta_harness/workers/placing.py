"""Makes resources appear among a worker's files, without copying them."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from meta_harness.archive.files import inside
from meta_harness.records.resource import Resource


def place(resources: Sequence[Resource], code: Path) -> tuple[Path, ...]:
    """Returns what the worker has to be granted: a sweep's folder whole, as each grant slows its start."""
    granted = []
    for resource in resources:
        parts = PurePosixPath(resource.name).parts
        if resource.placed and not (link := inside(code, resource.name)).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(resource.path)
        in_sweep = len(parts) > 1 and resource.path.parts[-len(parts) - 1 :] == ("resources", *parts)
        granted.append(resource.path.parents[len(parts) - 2] if in_sweep else resource.path)
    return tuple(dict.fromkeys(granted))
