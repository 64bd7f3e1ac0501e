"""Puts a candidate on a new branch of the repository that its starting harness came from.

The commit is made in an index and a work tree of its own, so the user's are left alone.
"""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import git

from meta_harness.archive.files import write_folder
from meta_harness.archive.history import EMAIL, NAME
from meta_harness.archive.modes import EXECUTABLE, PLAIN, apply_modes, entries_of
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError
from meta_harness.records.plain import listed

SEARCHED_COMMITS = 200
SUBMODULE = "160000"
SETTINGS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.splitIndex=false"),
    *("core.sparseCheckout=false", "core.safecrlf=false"),
    "core.fileMode=false",  # A file keeps the mode that it has, unless the candidate has changed it.
    "core.symlinks=true",
)
Entries = dict[str, tuple[str, str]]
"""A mode and an object's id, by path."""
Snapshot = dict[str, tuple[bytes, int | str]]
"""A file's content and mode, or a link's target, by path."""


@dataclass(frozen=True)
class WrittenBranch:
    repository: Path
    base: str
    commit: str
    notes: list[str]


def write_branch(folder: Path, name: str, start: Files, files: Files, message: str) -> WrittenBranch:
    """`start` is the snapshot that was taken of `folder`, and `files` is what has become of it."""
    try:
        with git.Repo(folder, search_parent_directories=True, expand_vars=False) as repo:
            if not repo.working_tree_dir:
                raise git.InvalidGitRepositoryError
            return _BranchWriter(repo, folder).write(name, entries_of(start), entries_of(files), message)
    except (git.InvalidGitRepositoryError, git.NoSuchPathError):
        raise InputError(
            f"{folder} is not in a git repository. Give the harness's folder in one with --repo, or use --out."
        ) from None
    except git.GitCommandError as error:
        said = error.stderr.strip().removeprefix("stderr: '").removesuffix("'")
        raise InputError(f"The branch {name} was not made. Git says: {said}") from None


class _BranchWriter:
    def __init__(self, repo: git.Repo, folder: Path) -> None:
        self._git = repo.git
        self._git.set_persistent_git_options(c=list(SETTINGS))
        self._root = Path(repo.working_tree_dir or "").resolve()
        self._prefix = PurePosixPath(folder.resolve().relative_to(self._root))

    def write(self, name: str, start: Snapshot, files: Snapshot, message: str) -> WrittenBranch:
        self._git.check_ref_format("--branch", name)
        commits = self._git.rev_list("--ignore-missing", f"-{SEARCHED_COMMITS}", "HEAD", "--").split()
        if not commits:
            raise InputError(f"{self._root} has no commit to branch from. Commit the starting harness first.")
        start, files = self._under_prefix(start), self._under_prefix(files)
        uncommittable = self._uncommittable(start, commits[0])
        if edited := sorted(path for path in uncommittable if files.get(path) != start[path]):
            raise InputError(f"The candidate changes {edited[0]}, which git ignores or a submodule holds.")
        start, files = (
            {p: c for p, c in given.items() if p not in uncommittable} for given in (start, files)
        )
        base, differing = self._base(commits, start)
        tree = self._tree(base, files, start)
        self._require_no_overwrite(base, tree, files.keys() - start.keys())
        commit = self._commit(tree, base, message)
        self._git.branch("--no-track", "--", name, commit)
        return WrittenBranch(self._root, base, commit, _notes(base != commits[0], differing, uncommittable))

    def _under_prefix(self, files: Snapshot) -> Snapshot:
        return {str(self._prefix / path): content for path, content in files.items()}

    def _entries(self, tree: str) -> Entries:
        listing = self._git.ls_tree("-rz", "--full-tree", tree, f"./{self._prefix}", stdout_as_string=False)
        lines = (os.fsdecode(line).split("\t", 1) for line in listing.split(b"\0") if line)
        return {path: (facts.split()[0], facts.split()[2]) for facts, path in lines}

    def _uncommittable(self, start: Snapshot, head: str) -> set[str]:
        """Return the snapshot's files that the repository ignores, or that lie in a submodule."""
        modules = tuple(f"{path}/" for path, (mode, _) in self._entries(head).items() if mode == SUBMODULE)
        inside = {path for path in start if path.startswith(modules)}
        ignored = self._with_paths("check_ignore", start.keys() - inside, with_exceptions=False)
        return inside | set(filter(None, ignored.split("\0")))

    def _base(self, commits: list[str], start: Snapshot) -> tuple[str, list[str]]:
        """Return the latest commit that holds the snapshot, so that a merge keeps what has been done since.

        Failing that, return the latest of all, and the files in which it differs from the snapshot.
        """
        snapshot = self._entries(self._tree(commits[0], start, start))

        def differing(commit: str) -> list[str]:
            entries = self._entries(commit)
            return [path for path in start if entries.get(path, ("", ""))[1] != snapshot[path][1]]

        base = next((commit for commit in commits if not differing(commit)), commits[0])
        return base, differing(base)

    def _tree(self, base: str, files: Snapshot, start: Snapshot) -> str:
        """Return the tree of `base`, with `files` in place of `start`."""
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch, "work")
            _write_snapshot(work, files)
            places = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(work)}
            with self._git.custom_environment(GIT_DIR=self._git.rev_parse("--absolute-git-dir"), **places):
                self._git.read_tree(base)
                self._with_paths("update_index", start.keys() - files.keys(), "--force-remove")
                self._with_paths("update_index", files, "--add")
                for flag, paths in _changed_modes(start, files).items():
                    self._with_paths("update_index", paths, flag)
                tree = str(self._git.write_tree())
        if refused := sorted(files.keys() - self._entries(tree).keys()):
            raise InputError(f"Git cannot hold a file named {refused[0]}. Use --out instead.")
        return tree

    def _require_no_overwrite(self, base: str, tree: str, added: Iterable[str]) -> None:
        before, after = self._entries(base), self._entries(tree)
        if lost := sorted(path for path in added if before.get(path, after[path]) != after[path]):
            raise InputError(
                f"The candidate would replace {lost[0]}, which is in the repository but was no part of the "
                "starting harness. Use --out instead."
            )

    def _commit(self, tree: str, parent: str, message: str) -> str:
        identity: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            if not self._has_identity(role):
                identity |= {f"GIT_{role}_NAME": NAME, f"GIT_{role}_EMAIL": EMAIL}
        return self._with_stdin(
            "commit_tree", message.encode(), "--no-gpg-sign", "-p", parent, tree, env=identity
        )

    def _has_identity(self, role: str) -> bool:
        with suppress(git.GitCommandError):
            return bool(self._git.var(f"GIT_{role}_IDENT"))
        return False

    def _with_paths(self, command: str, paths: Iterable[str], *words: str, **options: object) -> str:
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return self._with_stdin(command, listed, *words, "-z", "--stdin", **options)

    def _with_stdin(self, command: str, content: bytes, *words: str, **options: object) -> str:
        with tempfile.TemporaryFile() as file:
            file.write(content)
            file.seek(0)
            return str(getattr(self._git, command)(*words, istream=file, **options))


def _write_snapshot(folder: Path, files: Snapshot) -> None:
    write_folder(folder, {path: content for path, (content, mode) in files.items() if isinstance(mode, int)})
    apply_modes(folder, {path: mode for path, (_, mode) in files.items()})


def _changed_modes(start: Snapshot, files: Snapshot) -> dict[str, list[str]]:
    """Return the files whose executable bit the candidate has changed, by git's option for that."""
    was, now = ({path for path, (_, mode) in each.items() if mode == EXECUTABLE} for each in (start, files))
    plain = {path for path, (_, mode) in files.items() if mode == PLAIN}
    return {"--chmod=+x": sorted(now - was), "--chmod=-x": sorted(was & plain)}


def _notes(behind: bool, differing: list[str], uncommittable: set[str]) -> list[str]:
    notes = []
    if behind:
        notes.append(
            "It starts from the last commit that holds the starting harness; a merge keeps later work."
        )
    if differing:
        notes.append(
            "No recent commit holds the starting harness as it was scored, so the branch also changes: "
            f"{listed(sorted(differing), 5)}."
        )
    if uncommittable:
        notes.append(
            f"Not committed, as git ignores them or a submodule holds them: {listed(sorted(uncommittable), 5)}."
        )
    return notes
