"""Files in the home folder that a verifier loads to set itself up, and that an attempt could plant."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from meta_harness.records.base import Files

_PROGRAM_FOLDERS = (".local/bin", ".cargo/bin")
_SOURCED = re.compile(r"""(?:^|[\s;&|(])(?:source|\.) +"?(?:~|\$HOME|\$\{HOME\}|/root)"?/(\.\w[\w./-]*)""")


def sourced_from_home(tests: str) -> list[str]:
    """Hidden files such as `.local/bin/env`, relative to the home folder."""
    return [path for path in dict.fromkeys(_SOURCED.findall(tests)) if ".." not in path]


def start_up_files(files: Files) -> list[str]:
    """Those to delete before the tests run, which leaves out any that the task itself is about."""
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
    """The attempt may have locked a folder on the way, so that what is in it cannot be deleted."""
    folders = {
        str(folder) for path in paths for folder in (PurePosixPath(path), *PurePosixPath(path).parents)
    }
    return f"cd ~ && {{ chmod u+rwx {' '.join(sorted(folders))}; rm -rf {' '.join(paths)}; }}"
