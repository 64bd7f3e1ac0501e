"""Tells the attempt's files and processes from those of the tests, while a verifier runs."""

import os
import resource
import sys

from .paths import Resolved, is_under

# A process's mark is a resource limit that Linux has not enforced since 2.4. Every descendant inherits it,
# also one that loses its parent, and no process can raise a hard limit again.
_RLIMIT_LOCKS = 10
_MARKED = 0


def _limits(process: int, new: tuple[int, int] | None = None) -> tuple[int, int]:
    assert sys.platform == "linux"
    if new is None:
        return resource.prlimit(process, _RLIMIT_LOCKS)
    return resource.prlimit(process, _RLIMIT_LOCKS, new)


def acts_for_attempt(process: int) -> bool:
    """Whether the process is the attempt's, or is lent to it for now."""
    soft, _ = _limits(process)
    return soft == _MARKED


def belongs_to_attempt(process: int) -> bool:
    """Whether the process is the attempt's for good."""
    _, hard = _limits(process)
    return hard == _MARKED


def give_to_attempt(process: int) -> None:
    """Mark a process as the attempt's for good, with all that it starts."""
    _limits(process, (_MARKED, _MARKED))


def lend_to_attempt(process: int, lent: bool) -> None:
    """Mark one of the tests' Pythons as the attempt's, while it runs code that it imported from the attempt."""
    _, hard = _limits(process)
    _limits(process, (_MARKED if lent else hard, hard))


class Authorship:
    """A file in the work folders is the attempt's, unless the tests wrote it without using any that is.

    So a test that is copied there stays the tests', and a program that they compile is the attempt's.
    """

    def __init__(self, work: tuple[str, ...], given: tuple[str, ...]) -> None:
        self._given = given
        self._work = work
        self._writers: dict[str, set[int]] = {}
        self._influenced: set[int] = set()
        """The processes that have read one of the attempt's files, or run its code."""

    def is_in_work(self, path: str) -> bool:
        return is_under(path, self._work) and not is_under(path, self._given)

    def is_attempts(self, path: str) -> bool:
        writers = self._writers.get(path)
        return self.is_in_work(path) and (writers is None or bool(writers & self._influenced))

    def leads_through_attempt(self, file: Resolved) -> bool:
        return any(map(self.is_attempts, file.links))

    def note_influence(self, process: int) -> None:
        self._influenced.add(process)

    def note_write(self, process: int, path: str, *, replaces: bool) -> None:
        if replaces and is_under(path, self._work):
            self._writers[path] = {process}
        elif path in self._writers:
            self._writers[path].add(process)

    def note_move(self, process: int, source: str, target: str) -> None:
        """Record a rename. A folder takes its files along."""
        for path in [path for path in self._writers if is_under(path, (target,))]:
            del self._writers[path]
        for path in [path for path in self._writers if is_under(path, (source,))]:
            moved = os.path.normpath(f"{target}/{path.removeprefix(source)}")
            self._writers[moved] = self._writers[path] | {process}
