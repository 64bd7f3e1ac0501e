"""The files of the items that were made from a repository's commits, which are kept as git trees."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.terminal.backend import MODIFIED

FIRST_COMMIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (
        ("NAME", "meta-harness"),
        ("EMAIL", "item@meta-harness.invalid"),
        ("DATE", f"{MODIFIED} +0000"),
    )
}
"""An item's one commit is the same in every attempt, since assistants put its id in their prompts."""
NO_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_ATTR_NOSYSTEM": "1"}
_unpacking = threading.Lock()


def _git(folder: Path, *words: str, stdin: bytes = b"") -> str:
    """Run git in a folder that no attempt has touched, with none of the user's settings."""
    program = shutil.which("git") or "git"
    env = NO_SETTINGS | FIRST_COMMIT
    done = subprocess.run([program, *words], cwd=folder, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise EnvironmentFault(
            f"git {words[0]} failed: {done.stderr.decode(errors='replace').strip()[-300:]}"
        )
    return done.stdout.decode(errors="replace").strip()


class TreeStore:
    """A task's pack, as a bare repository. It holds every item's solution, so no attempt may ever read it."""

    def __init__(self, pack: bytes, scratch: Path) -> None:
        """This blocks. A pack is indexed once for each scratch folder, and known by the checksum at its end."""
        self.folder = scratch / f"trees-{hashlib.sha256(pack[-32:]).hexdigest()[:16]}"
        with _unpacking:
            if not self.folder.exists():
                draft = Path(tempfile.mkdtemp(dir=scratch))
                _git(draft, "init", "--quiet", "--bare", "--template=")
                _git(draft, "index-pack", "--stdin", stdin=pack)
                draft.rename(self.folder)

    def check_out(self, tree: str, folder: Path, ignored: list[str]) -> None:
        """Make `folder` a repository whose only commit has this tree. It gets no other object of the pack."""
        _git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
        pack = str(folder / ".git/objects/pack/pack")
        _git(self.folder, "pack-objects", "--quiet", "--revs", "--window=0", pack, stdin=f"{tree}\n".encode())
        _git(folder, "update-ref", "HEAD", _git(folder, "commit-tree", "-m", "The work so far", tree))
        _git(folder, "read-tree", "HEAD")
        _git(folder, "checkout-index", "--all")
        _set_times(folder)
        _git(folder, "update-index", "-q", "--refresh")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("".join(f"/{name}\n" for name in ignored))


def _set_times(folder: Path) -> None:
    for parent, folders, names in os.walk(folder):
        with suppress(ValueError):
            folders.remove(".git")
        for path in (parent, *(os.path.join(parent, name) for name in names)):
            os.utime(path, (MODIFIED, MODIFIED), follow_symlinks=False)
