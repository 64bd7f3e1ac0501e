"""Writes `history.git`, which has one commit and one branch for each candidate, with its parents as parents.

Objects go in through gitdb, GitPython's object store, so git is never run: there is no identity to lack,
and no configuration, hook or alternate to obey. A repository that is not exactly as the last writer left
it, whether through a kill, damage or coming from another machine, is thrown away and derived again.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from gitdb import IStream, LooseObjectDB  # type: ignore[import-untyped]

from meta_harness.archive import layout
from meta_harness.archive.files import read_record, record_bytes, write_atomically
from meta_harness.archive.reader import Archive
from meta_harness.records.base import Files, Record, digest
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.plain import plain

CHECKPOINT = "seal.json"
CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n"
NAME, EMAIL = "Meta-Harness", "meta-harness@localhost"
LONGEST_SUBJECT = 72


class _Checkpoint(Record):
    """The state in which the last writer left the repository."""

    stamp: str = ""
    trees: dict[str, str]
    """The git tree of each harness, by the hash of its folder, so that each is read only once."""


class History:
    """The writer keeps one of these, so that an update costs only what is new."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._folder = archive.root / layout.HISTORY
        self._trees: dict[str, str] | None = None
        self._commits: dict[str, str] = {}
        self._committed: list[Candidate] = []

    def update(self) -> None:
        with self._warn_on_failure():
            if candidates := self._archive.candidates():
                self._commit(candidates)
                self._write_branches(candidates)

    def seal(self) -> None:
        """Record the repository's state, so that the next writer can tell whether it is intact."""
        with self._warn_on_failure():
            if self._trees is not None:
                checkpoint = _Checkpoint(stamp=_stamp(self._folder), trees=self._trees)
                write_atomically(self._folder / CHECKPOINT, record_bytes(checkpoint))

    @contextmanager
    def _warn_on_failure(self) -> Iterator[None]:
        """The history is derived, so failing to write it never ends a sweep."""
        try:
            yield
        except (OSError, InputError) as error:
            self._trees, self._committed = None, []
            logging.getLogger(__name__).warning("%s is out of date: %s", layout.HISTORY, error)

    def _commit(self, candidates: list[Candidate]) -> None:
        if self._trees is None or not self._folder.is_dir():
            trees = _intact_trees(self._folder)
            if not trees:
                _make_empty_repository(self._folder)
            self._trees, self._committed = trees, []
        objects = _ObjectStore(self._folder / "objects")
        began = _creation_time(self._archive)
        unchanged = 0
        for now, before in zip(candidates, self._committed, strict=False):
            if now is not before:
                break
            unchanged += 1
        for candidate in candidates[unchanged:]:
            if candidate.source not in self._trees:
                self._trees[candidate.source] = objects.tree(self._archive.harness(candidate))
            parents = [self._commits[parent] for parent in candidate.parents if parent in self._commits]
            # Times follow from the sweep alone, so a rebuilt history has the same commit ids.
            self._commits[candidate.id] = objects.commit(
                self._trees[candidate.source], parents, began + candidate.number, commit_message(candidate)
            )
        self._committed = candidates

    def _write_branches(self, candidates: list[Candidate]) -> None:
        leader = (self._archive.ranked(candidates) or candidates)[0]
        branches = "".join(f"{commit} refs/heads/{name}\n" for name, commit in self._commits.items())
        write_atomically(self._folder / "packed-refs", branches.encode())
        write_atomically(self._folder / "HEAD", f"ref: refs/heads/{leader.id}\n".encode())


def commit_message(candidate: Candidate) -> str:
    """The message says nothing of the hidden splits, since the history lies outside `private/`."""
    outcome = candidate.status if candidate.score is None else f"{candidate.score:.4g}"
    subject = f"{candidate.id} ({outcome})"
    if hypothesis := " ".join(candidate.hypothesis.split()):
        subject += f": {hypothesis}"
    facts = {
        "Status": candidate.status,
        "Reason": " ".join(candidate.reason.split()),
        "Search-Score": "" if candidate.score is None else f"{candidate.score:.6g}",
        "Tokens-Per-Item": "" if candidate.tokens_per_item is None else f"{candidate.tokens_per_item:.0f}",
    }
    cut = len(subject) > LONGEST_SUBJECT
    paragraphs = (
        f"{subject[: LONGEST_SUBJECT - 3]}..." if cut else subject,
        candidate.hypothesis if cut else "",
        "\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact),
    )
    return plain("\n\n".join(filter(None, paragraphs))) + "\n"


def _creation_time(archive: Archive) -> int:
    with suppress(ValueError):
        return max(0, int(datetime.fromisoformat(archive.manifest.created).timestamp()))
    return 0


def _intact_trees(folder: Path) -> dict[str, str]:
    """Return the checkpoint's trees. There are none unless the repository is as the last writer left it."""
    path = folder / CHECKPOINT
    if folder.is_symlink() or path.is_symlink() or not path.is_file():
        return {}
    with suppress(InputError):
        checkpoint = read_record(path, _Checkpoint)
        if checkpoint.stamp == _stamp(folder):
            return dict(checkpoint.trees)
    return {}


def _stamp(folder: Path) -> str:
    """Hash the files' inodes and times of change, which no copy and no unpacked archive can keep."""
    entries: list[tuple[object, ...]] = []
    for parent, folders, names in os.walk(folder):
        entries += [(parent, name) for name in folders]
        for name in set(names) - {CHECKPOINT}:
            status = os.lstat(os.path.join(parent, name))
            entries.append((parent, name, status.st_size, status.st_ino, status.st_ctime_ns))
    return digest(sorted(entries))


def _make_empty_repository(folder: Path) -> None:
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
    else:
        shutil.rmtree(folder)
    for name in ("objects", "refs"):
        (folder / name).mkdir(parents=True)
    (folder / "config").write_bytes(CONFIG)


class _TreeEntry(NamedTuple):
    mode: bytes
    object_id: str


class _ObjectStore:
    def __init__(self, folder: Path) -> None:
        self._store = LooseObjectDB(str(folder))

    def _put(self, kind: bytes, content: bytes) -> str:
        name = hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content), usedforsecurity=False)
        if not self._store.has_object(name.digest()):
            self._store.store(IStream(kind, len(content), BytesIO(content)))
        return name.hexdigest()

    def tree(self, files: Files) -> str:
        entries: dict[str, _TreeEntry] = {}
        folders: dict[str, dict[str, bytes]] = {}
        for path, content in files.items():
            first, _, rest = path.partition("/")
            if first.casefold() == ".git":
                continue
            if rest:
                folders.setdefault(first, {})[rest] = content
            else:
                entries[first] = _TreeEntry(b"100644", self._put(b"blob", content))
        # Git sorts a folder as if its name ended in a slash.
        for name, inner in folders.items():
            entries[f"{name}/"] = _TreeEntry(b"40000", self.tree(inner))
        lines = []
        for name in sorted(entries, key=os.fsencode):
            mode, object_id = entries[name]
            lines.append(b"%s %s\0%s" % (mode, os.fsencode(name.rstrip("/")), bytes.fromhex(object_id)))
        return self._put(b"tree", b"".join(lines))

    def commit(self, tree: str, parents: list[str], time: int, message: str) -> str:
        people = [f"{role} {NAME} <{EMAIL}> {time} +0000" for role in ("author", "committer")]
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents), *people, "", message]
        return self._put(b"commit", "\n".join(lines).encode())
