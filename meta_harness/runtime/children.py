"""Finds and ends the processes that untrusted code leaves behind."""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Collection

PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """From now on a descendant that loses its parent becomes our child, so it cannot slip away."""
    if sys.platform == "linux":
        _libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> set[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb") as listing:
            return set(map(int, listing.read().split()))
    except OSError:
        return set()  # They then last until the whole sandbox ends.


def end(pid: int) -> int:
    """Kill a child and its process group, and return its exit code."""
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:
        return 0  # The harness has told the system not to keep exit codes.


def end_all_but(spared: Collection[int]) -> None:
    while strays := children().difference(spared):
        for pid in strays:
            end(pid)


def end_multiprocessing_helpers() -> None:
    """End the daemons and the resource tracker, which `multiprocessing` keeps until exit."""
    if multiprocessing := sys.modules.get("multiprocessing"):
        for child in multiprocessing.active_children():
            if child.daemon:
                end(child.pid)
    if (tracker := sys.modules.get("multiprocessing.resource_tracker")) and tracker._resource_tracker._pid:
        end(tracker._resource_tracker._pid)


def any_running() -> bool:
    """Collect the children that have ended, and return whether any still runs."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
