"""Finds and ends the keeper's descendants. As a subreaper it inherits every orphan, so none can escape."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress


def reap() -> dict[int, int]:
    """Collect the return codes of the children that have ended."""
    ended = {}
    with suppress(ChildProcessError):
        while (result := os.waitpid(-1, os.WNOHANG))[0]:
            ended[result[0]] = os.waitstatus_to_exitcode(result[1])
    return ended


def end_all(command: int) -> None:
    """Kill the keeper's children until none is left. As each dies, its own children become the keeper's."""
    if sys.platform != "linux":  # There are no subreapers, so the process group is all we can find.
        with suppress(OSError):
            os.killpg(command, signal.SIGKILL)
        return
    with suppress(ChildProcessError):
        while True:
            for child in _children():
                _kill_with_group(child)
            os.wait()
            reap()


def includes(pid: int) -> bool:
    """Whether a process or thread descends from the keeper. ProcessLookupError if there is none."""
    parent = _parent(pid)
    while parent not in (0, os.getpid()):
        try:
            parent = _parent(parent)
        except ProcessLookupError:  # An ancestor has just ended, so the ancestry has changed.
            return _parent(pid) == os.getpid()
    return parent != 0


def lineage(thread: int) -> list[int]:
    """Return the process that a thread belongs to, then its ancestors below the keeper."""
    with open(f"/proc/{thread}/status", "rb") as facts:
        line = [next(int(fact.split()[1]) for fact in facts if fact.startswith(b"Tgid:"))]
    while line[-1] not in (0, os.getpid()):
        try:
            line.append(_parent(line[-1]))
        except ProcessLookupError:  # An ancestor has just ended, so the ancestry has changed.
            return lineage(thread)
    return line[:-1]


def includes_group(group: int) -> bool:
    """Whether a process group descends from the keeper. One member decides, as a group lies within one session."""
    for pid in _processes():
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == group:
                return includes(pid)
    raise ProcessLookupError(errno.ESRCH, "no such group")


def _kill_with_group(child: int) -> None:
    # A group is killed all at once, so a process that keeps forking cannot escape.
    with suppress(OSError):
        if (group := os.getpgid(child)) != os.getpgrp():
            os.killpg(group, signal.SIGKILL)
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)


def _children() -> Iterator[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb") as file:
            yield from map(int, file.read().split())
    except FileNotFoundError:  # A kernel built without that file.
        for pid in _processes():
            with suppress(ProcessLookupError):
                if _parent(pid) == os.getpid():
                    yield pid


def _processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _parent(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        raise ProcessLookupError(errno.ESRCH, "no such process") from None
