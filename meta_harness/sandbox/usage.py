"""Measures the processes and the disk space of sandboxed code, from outside the sandbox."""

import errno
import os
import stat
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

SMALLEST_FILE = 4096
"""Bytes that even an empty file counts for, since a disk can also run out of inodes."""
IDLE_SECONDS = 1.0
"""Even a process that seems idle is measured this often, since some kernels only sample CPU time."""


class Activity:
    """Tells whether a process needs measuring again. Most of the time an item only waits for a model."""

    def __init__(self) -> None:
        self._cpu_time: int | None = None
        self._trusted_until = 0.0

    def may_have_acted(self, process: int | None) -> bool:
        """False only if the process had no child at the last True, and has used no CPU time since."""
        if process is None:
            return True
        cpu_time, now = _cpu_time(process), time.monotonic()
        if cpu_time is not None and cpu_time == self._cpu_time and now < self._trusted_until:
            return False
        self._cpu_time = None if _children(process) else cpu_time
        self._trusted_until = now + IDLE_SECONDS
        return True


def _cpu_time(process: int) -> int | None:
    """Return the nanoseconds that all threads of a process have run, or None if they cannot be read."""
    clock = (~process << 3) | 2  # This is what `clock_getcpuclockid` returns, which Python does not offer.
    try:
        return time.clock_gettime_ns(clock) if sys.platform == "linux" else None
    except OSError:
        return None


def process_tree(root: int, most: int, apart: Collection[int] = ()) -> list[int]:
    """A process and its descendants, without those under `apart`. It stops once it has more than `most`."""
    found = [root]
    for process in found:
        if len(found) > most:
            break
        found += [child for child in _children(process) if child not in apart]
    return found


def _children(process: int) -> list[int]:
    children: list[int] = []
    for thread in _listing(f"/proc/{process}/task"):
        with suppress(OSError), open(f"{thread}/children", "rb", buffering=0) as listing:
            children += map(int, listing.read().split())
    return children


def _listing(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:  # The process has ended, or this system has no /proc.
        return []


def disk_use(folders: Iterable[str], processes: Iterable[int], most: int, apart: Collection[str] = ()) -> int:
    """The bytes in these folders, and in deleted files that the processes hold open.

    It leaves out the folders in `apart`, and stops once it has counted more than `most`.
    """
    counted: set[tuple[int, int]] = set()
    total = 0
    try:
        for files in (*(_files_in(folder, apart) for folder in folders), _deleted_files(processes)):
            for status in files:
                if (status.st_dev, status.st_ino) not in counted:
                    counted.add((status.st_dev, status.st_ino))
                    total += max(status.st_blocks * 512, SMALLEST_FILE)
                if total > most:
                    return total
    except (OSError, RecursionError):  # Folders that are nested too deeply to measure could hold any amount.
        return most + 1
    return total


def _files_in(folder: str, apart: Collection[str]) -> Iterator[os.stat_result]:
    try:
        with _unlocked(folder), os.scandir(folder) as entries:
            for entry in entries:
                if entry.path not in apart:
                    with suppress(FileNotFoundError):
                        yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        yield from _files_in(entry.path, apart)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise


@contextmanager
def _unlocked(folder: str) -> Iterator[None]:
    """Opens a folder that its owner may not list, for as long as it takes to measure it."""
    if os.access(folder, os.R_OK | os.X_OK) or not hasattr(os, "O_PATH"):
        yield
        return
    # By descriptor, so that the code cannot swap the folder for a link to one of the user's.
    descriptor = os.open(folder, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY)
    opened, mode = f"/proc/self/fd/{descriptor}", stat.S_IMODE(os.fstat(descriptor).st_mode)
    try:
        os.chmod(opened, mode | stat.S_IRUSR | stat.S_IXUSR)
        yield
    finally:
        with suppress(OSError):
            os.chmod(opened, mode)
        os.close(descriptor)


def _deleted_files(processes: Iterable[int]) -> Iterator[os.stat_result]:
    for process in processes:
        for descriptor in _listing(f"/proc/{process}/fd"):
            with suppress(OSError):
                status = os.stat(descriptor)
                if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                    yield status
