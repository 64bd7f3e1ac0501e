"""Takes a sweep from format 1 to format 2, when a command first opens it for writing.

Every record of format 1 is also a valid one of format 2, so reading needs no migration and changes nothing.
The new number keeps an older release from misreading what is written from here on.
"""

import shutil

from meta_harness.api.this_machine.state import external_workspace, format_1_workspace
from meta_harness.archive.writer import Writer
from meta_harness.records.manifest import FORMAT


def migrate(archive: Writer) -> None:
    if archive.manifest.format == FORMAT:
        return
    old, new = format_1_workspace(archive), external_workspace(archive)
    if old.is_dir():
        # The view is derived from the sweep. The original goes last, so that a kill loses no draft.
        shutil.rmtree(old / "archive", ignore_errors=True)
        shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True)
    archive.change_manifest(archive.manifest.model_copy(update={"format": FORMAT}))
    shutil.rmtree(old, ignore_errors=True)
