"""The `TerminalBackend` type, and what its two kinds share: unpacking a task's files, and removing planted ones."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Protocol

from meta_harness.archive.modes import modes_in, subfolder, write_with_modes
from meta_harness.environments.scripts import ScriptResult
from meta_harness.records.base import Files


class TerminalBackend(Protocol):
    """Where one item's commands and tests run: a local sandbox, or a container of Harbor's."""

    async def start(self) -> None: ...

    async def run(self, command: str, seconds: float) -> ScriptResult: ...

    async def solve(self) -> None:
        """Run the task's own solution. Only the checks of a task do."""

    async def verify(self) -> float:
        """Run the tests, after which nothing else may run. Raises NoReward or Disqualified."""

    async def close(self) -> None: ...


MODIFIED = 1_700_000_000
"""Every file gets this time, so that a listing is the same in each attempt and its replies can be reused."""


def unpack(files: Files, part: str, folder: Path) -> None:
    """Write a frozen task's files to disk. `part` is one of its folders, such as `tests/`, or empty for all."""
    own = subfolder(files, part)
    write_with_modes(folder, own)
    for path in (folder, *(folder / name for name in modes_in(own))):
        os.utime(path, (MODIFIED, MODIFIED), follow_symlinks=False)


_PROGRAM_FOLDERS = (".local/bin", ".cargo/bin")
_SOURCED = re.compile(r"""(?:^|[\s;&|(])(?:source|\.) +"?(?:~|\$HOME|\$\{HOME\}|/root)"?/(\.\w[\w./-]*)""")


def sourced_from_home(tests: str) -> list[str]:
    """Return the hidden files in the home folder that the tests `source`, such as `.local/bin/env`."""
    return [path for path in dict.fromkeys(_SOURCED.findall(tests)) if ".." not in path]


def start_up_files(files: Files) -> list[str]:
    """Return the paths in the home folder that the tests load to set themselves up.

    An attempt could plant these, so they are deleted before the tests run. A path that the task itself is about
    is left out.
    """
    tests, task = "", ""
    for name, content in files.items():
        if name.startswith("tests/") and name.endswith(".sh"):
            tests += content.decode(errors="replace")
        elif name.startswith("environment/"):
            task += f" {name} "
        elif name in ("instruction.md", "solution/solve.sh"):
            task += content.decode(errors="replace")
    on_path = [folder for folder in _PROGRAM_FOLDERS if re.search(rf"PATH=.*{re.escape(folder)}", tests)]
    return [path for path in (*sourced_from_home(tests), *on_path) if path not in task]


def removal_script(paths: Sequence[str]) -> str:
    """Return a script that deletes the paths. It first unlocks their folders, which the attempt may have locked."""
    folders = {
        str(folder) for path in paths for folder in (PurePosixPath(path), *PurePosixPath(path).parents)
    }
    return f"cd ~ && {{ chmod u+rwx {' '.join(sorted(folders))}; rm -rf {' '.join(paths)}; }}"
