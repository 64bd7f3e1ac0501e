"""Opens a sweep in order to work out figures that it does not store, such as slices and comparisons."""

from pathlib import Path

from meta_harness.archive.reader import Archive
from meta_harness.metrics.permission import allow


def open_for_figures(sweep: Path, *, trust: bool) -> Archive:
    """With `trust`, the task's own metric may run in the sandbox even if the sweep is somebody else's."""
    archive = Archive(sweep)
    if trust:
        allow(archive.tasks)
    return archive
