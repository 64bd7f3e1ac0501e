"""The backend for an item that was made from a commit of a repository. Its files are kept as git trees."""

import asyncio
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.rewards import NoReward
from meta_harness.environments.scripts import ScriptResult
from meta_harness.environments.terminal.backend import MODIFIED
from meta_harness.environments.terminal.local import LocalBackend
from meta_harness.environments.terminal.task_config import TaskConfig
from meta_harness.environments.terminal.toolchain import Toolchain, own_modules, without_system_copies
from meta_harness.records.base import Files
from meta_harness.records.repository import Repository
from meta_harness.sandbox.guarding import Guarded
from meta_harness.sandbox.mounted import ReadOnly
from meta_harness.workers.executor import SandboxConfig

SOLVE = "git read-tree {before} && git read-tree --reset -u {after}"
RESTORE_TESTS = (
    "git read-tree {after} && git clean -ffdxq -- {tests} && "
    "git ls-files -z -- {tests} | git checkout-index --force -z --stdin"
)
"""Whatever the attempt did to the tests is undone, and any that it added are removed."""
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


class CommitBackend(LocalBackend):
    """The working folder starts as the commit's parent, and is verified with the commit's own tests."""

    has_loopback = True

    def __init__(
        self,
        sandbox_config: SandboxConfig,
        files: Files,
        config: TaskConfig,
        repository: Repository,
        *,
        guarded: bool = True,
    ) -> None:
        self._repository = repository
        self._toolchain = Toolchain(repository.settings)
        super().__init__(sandbox_config, files, config, guarded=guarded)

    async def start(self) -> None:
        checking_out = asyncio.ensure_future(asyncio.to_thread(self._check_out))
        try:
            await asyncio.shield(checking_out)
        finally:
            await asyncio.wait([checking_out])  # Its folder must not be removed while it writes there.

    def _check_out(self) -> None:
        assert self._config.commit
        work, inner = self._mounts["app"], self._toolchain.inner_folders()
        self._trees = TreeStore(self._repository.trees, self._sandbox_config.scratch)
        self._trees.check_out(self._config.commit.before, work, [folder.name for folder in inner])
        self._modules = own_modules(work)
        self._toolchain.require_no_installed_copy(self._modules)
        for folder in inner:
            if not os.path.lexists(work / folder.name):
                (work / folder.name).symlink_to(folder)
        self._find_tools()

    def _find_tools(self) -> None:
        self._redirection = self._toolchain.redirection(sorted(os.listdir(self._mounts["app"])))
        self._read_only = self._redirection | self._toolchain.files() | without_system_copies(self._modules)

    async def solve(self) -> None:
        if (solved := await self._with_trees(SOLVE)).status != 0:
            raise NoReward("the commit could not be checked out", str(solved))

    async def verify(self) -> float:
        restored = await self._with_trees(RESTORE_TESTS)
        if restored.status != 0:
            raise NoReward("the tests could not be put in place", str(restored))
        self._find_tools()
        return await super().verify()

    async def _with_trees(self, script: str) -> ScriptResult:
        """Run git on the working folder. Only this sandbox has the trees, and it runs nothing of the attempt's."""
        commit = self._config.commit
        assert commit
        script = script.format(
            before=commit.before, after=commit.after, tests=shlex.join(self._repository.settings.tests)
        )
        mounts = {"index": Path(tempfile.mkdtemp(dir=self._home))}
        places = {
            "GIT_DIR": "/trees",
            "GIT_WORK_TREE": "/app",
            "GIT_INDEX_FILE": "/index/index",
            "HOME": "/index",
            "GIT_GLOB_PATHSPECS": "1",
        }
        return await self._run(
            f"set -o pipefail; {script}",
            self._config.verifier_seconds,
            "environment",
            mounts,
            NO_SETTINGS | places,
            read_only=ReadOnly({Path("/trees"): self._trees.folder}),
        )

    def _guard(self, mounts: dict[str, Path]) -> Guarded:
        guarded = super()._guard(mounts)
        # A Python environment under /tmp or /root is not the attempt's, though the rest of that folder is.
        given = tuple(str(place) for place in self._read_only.binds)
        return replace(
            guarded,
            work=(*guarded.work, *map(str, self._redirection.links)),
            given=(*given, *(str(link) for link in self._toolchain.files().links)),
            expected_modules={*guarded.expected_modules, *self._modules},
        )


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
