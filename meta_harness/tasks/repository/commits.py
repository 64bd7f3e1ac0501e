"""Reads a repository's history, and finds the commits that change both code and tests."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from meta_harness.records.errors import InputError

TEST_NAMES = ("test_*.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb")
"""The names of files that a test runner can be given."""
TEST_FOLDERS = ("test", "tests", "__tests__", "spec", "testdata")
TESTS = (
    *(f"**/{folder}/**" for folder in TEST_FOLDERS),
    *(f"**/{name}" for name in (*TEST_NAMES, "conftest.py")),
)
PROSE = ("**/*.md", "**/*.rst", "docs/**")
_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id):.*\n?", re.I | re.M)


@dataclass(frozen=True)
class Change:
    """One commit, as the job of making it."""

    id: str
    message: str
    time: int
    before: str
    after: str
    """The trees of its parent and of itself."""
    test_files: tuple[str, ...]
    """The tests that it adds or changes."""

    @property
    def date(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%d %H:%M:%S")


class Checkout:
    """The user's repository, which is only ever read."""

    def __init__(self, path: Path) -> None:
        if not shutil.which("git"):
            raise InputError("--repo needs the git program. Install it.")
        if not path.is_dir():
            raise InputError(f"--repo {path} is not a folder.")
        self.root = path.resolve()
        if (top := Path(self._text("rev-parse", "--show-toplevel")).resolve()) != self.root:
            raise InputError(f"{path} lies inside the repository {top}. Give that as --repo.")
        if not self._text("rev-list", "--ignore-missing", "-1", "HEAD", "--"):
            raise InputError(f"{self.root} has no commit, so there is nothing to make items from.")
        if self._text("rev-parse", "--show-object-format") != "sha1":
            raise InputError(f"{self.root} names its objects by SHA-256, which is not supported.")

    def changes(self, most: int) -> list[Change]:
        """Return up to `most` of the latest such commits, the earliest first.

        A commit always comes after its ancestors, whatever its date says. So no item's files hold a later item's work.
        """
        found = list(islice(self._latest_first(), most))[::-1]
        for n in range(1, len(found)):
            found[n] = replace(found[n], time=max(found[n].time, found[n - 1].time + 1))
        return found

    def _latest_first(self) -> Iterator[Change]:
        for commit in self._text(
            "rev-list", "--date-order", "--min-parents=1", "--max-parents=1", "HEAD", "--"
        ).split():
            tests = self._changed(commit, *(f":(glob){pattern}" for pattern in TESTS), only="--diff-filter=d")
            if not tests or not self._changed(commit, *(f":(glob,exclude){p}" for p in (*TESTS, *PROSE))):
                continue
            facts = self._text(
                "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%T %ct %B", commit, "--"
            )
            after, time, *message = facts.split(" ", 2)
            if job := _TRAILER.sub("", "".join(message)).strip():
                before = self._text("rev-parse", f"{commit}^^{{tree}}")
                yield Change(commit, job, int(time), before, after, self._runnable(tests, after))

    def _runnable(self, changed: list[str], tree: str) -> tuple[str, ...]:
        """Return what a test runner can be given. If only fixtures have changed, that is the tests nearest to them."""
        if named := tuple(filter(_is_test, changed)):
            return named
        tests = filter(_is_test, self._paths("ls-tree", "-r", "-z", "--name-only", tree))
        folders = {PurePosixPath(test).parent for test in tests}
        nearest = (
            next((str(f) for f in PurePosixPath(path).parents if f in folders), path) for path in changed
        )
        return tuple(dict.fromkeys(nearest))

    def _changed(self, commit: str, *pathspecs: str, only: str = "--no-renames") -> list[str]:
        return self._paths(
            "diff-tree", "-r", "-z", "--name-only", "--no-commit-id", only, commit, "--", *pathspecs
        )

    def pack(self, changes: list[Change]) -> bytes:
        """Return a git pack of the changes' trees. It holds no commit, and so no message."""
        trees = dict.fromkeys(tree for change in changes for tree in (change.before, change.after))
        listed = "".join(f"{tree}\n" for tree in trees).encode()
        return self._git("pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", stdin=listed)

    def files(self) -> list[str]:
        """Return the files that are tracked, or could be."""
        return self._paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def is_tracked(self, name: str) -> bool:
        return bool(self._paths("--literal-pathspecs", "ls-files", "-z", "--", name))

    def _paths(self, *words: str) -> list[str]:
        return [os.fsdecode(path) for path in self._git(*words).split(b"\0") if path]

    def _text(self, *words: str) -> str:
        return self._git(*words).decode(errors="replace").strip()

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        done = subprocess.run(["git", *words], cwd=self.root, env=env, input=stdin, capture_output=True)
        if done.returncode:
            raise InputError(
                f"Git cannot read {self.root}: {done.stderr.decode(errors='replace').strip()[-300:]}"
            )
        return done.stdout


def _is_test(path: str) -> bool:
    return any(fnmatchcase(path.rpartition("/")[2], name) for name in TEST_NAMES)
