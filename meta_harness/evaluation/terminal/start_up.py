"""Files in the home folder that a verifier loads to set itself up, and that an attempt could plant."""

import re

from meta_harness.records.base import Files

_PROGRAM_FOLDERS = (".local/bin", ".cargo/bin")
_SOURCED = re.compile(r"""(?:^|[\s;&|(])(?:source|\.) +"?(?:~|\$HOME|\$\{HOME\}|/root)"?/(\.\w[\w./-]*)""")


def sourced_from_home(tests: str) -> list[str]:
    """Hidden files such as `.local/bin/env`, relative to the home folder."""
    return [path for path in dict.fromkeys(_SOURCED.findall(tests)) if ".." not in path]


def removal_script(files: Files) -> str:
    """A script that deletes them before the tests run, except those that the task itself is about."""
    tests, task = "", ""
    for name, content in files.items():
        if name.startswith("tests/") and name.endswith(".sh"):
            tests += content.decode(errors="replace")
        elif name in ("instruction.md", "solution/solve.sh"):
            task += content.decode(errors="replace")
    on_path = [folder for folder in _PROGRAM_FOLDERS if re.search(rf"PATH=.*{re.escape(folder)}", tests)]
    unwanted = [f'"$HOME"/{path}' for path in (*sourced_from_home(tests), *on_path) if path not in task]
    # The attempt may have locked a folder so that its file cannot be deleted.
    return f'chmod -R u+rwX "$HOME"/.[!.]*; rm -rf {" ".join(unwanted)}' if unwanted else ""
