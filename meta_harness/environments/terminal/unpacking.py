"""Puts a frozen task's files back on disk."""

import os
from pathlib import Path

from meta_harness.archive.files import inside, write_folder
from meta_harness.records.base import Files, from_json
from meta_harness.records.file_names import MODES

MODIFIED = 1_700_000_000
"""One time for every file, so that a listing is the same in each attempt and its replies can be reused."""


def unpack(files: Files, part: str, folder: Path) -> None:
    """`part` is a folder of the task, such as `tests/`, or empty for all of it."""
    own = {name: content for name, content in files.items() if name.startswith(part) and name != MODES}
    write_folder(folder, {name.removeprefix(part): content for name, content in own.items()})
    for name, mode in sorted(from_json(files.get(MODES, b"{}")).items(), reverse=True):
        if name.startswith(part) and name != part:
            path = inside(folder, name.removeprefix(part).rstrip("/"))
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            path.chmod(mode & 0o755)
            os.utime(path, (MODIFIED, MODIFIED))
    os.utime(folder, (MODIFIED, MODIFIED))
