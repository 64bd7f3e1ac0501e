"""Measures a job against its limits: `Quota` for processes and disk, and `Stopwatch` for time.

The kernel's own limits on processes and disk do not serve: they count by user, exempt root, or need privileges.
So the host measures while the code runs, and once more when it ends.
"""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from meta_harness.records.events import FaultKind
from meta_harness.records.settings import Limits
from meta_harness.sandbox.usage import Activity, disk_use, process_tree
from meta_harness.workers.executor import Fault

PROCESS_SECONDS = 0.05
DISK_SECONDS = 0.25
"""The pauses between two measurements."""
DISK_PAUSE_FACTOR = 10
"""A folder that is slow to measure is measured less often: the pause is this many times as long."""
QUICK_BYTES = 1 << 18
"""Up to this much (at most 64 files) is measured in the event loop, since a thread would take longer."""
MOST_FROZEN = 100_000
"""`Quota.freeze` stops looking for processes once it has found this many."""
SANDBOX_PROCESSES = 3
"""The most that a sandbox needs for itself: the keeper, and two of bubblewrap."""
MOST_EXTENSION = 30
"""However busy the machine, a job gets at most this many times its limit."""


class OverQuota(Fault):
    def __init__(self, kind: FaultKind, what: str, setting: str, limits: Limits) -> None:
        super().__init__(kind, f"{what} (limits.{setting}={getattr(limits, setting)})")


class Quota:
    """The limits of one process with its descendants, and of the folders in which they write."""

    def __init__(self, limits: Limits, folders: Iterable[Path]) -> None:
        self._limits = limits
        self._folders = [str(folder) for folder in folders]
        self._most_processes = limits.processes
        self.process: int | None = None
        self._keeper: int | None = None
        self._parts: dict[str, Quota] = {}

    @contextmanager
    def part(self, folder: Path) -> Iterator["Quota"]:
        """Yield a quota inside this one that is measured separately, as each of a worker's items is."""
        part = self._parts[str(folder)] = Quota(self._limits, [folder])
        try:
            yield part
        finally:
            del self._parts[str(folder)]

    def cover_sandbox(self, keeper: int) -> None:
        """Measure a whole sandbox, given the process id of its keeper."""
        self.process = self._keeper = keeper
        self._most_processes += SANDBOX_PROCESSES

    async def until_exceeded(self) -> OverQuota:
        """Measures again and again, and returns only when a limit has been passed."""
        checks = [
            asyncio.create_task(self._until_processes_exceeded()),
            asyncio.create_task(self._until_disk_exceeded()),
        ]
        try:
            done, _ = await asyncio.wait(checks, return_when=asyncio.FIRST_COMPLETED)
            return next(check.result() for check in checks if check in done)
        finally:
            for check in checks:
                check.cancel()

    async def measure(self) -> OverQuota | None:
        """Measure once, and return the limit that has been passed, if any."""
        return self._process_fault() or await self._disk_fault()

    def freeze(self) -> None:
        """Stops the processes where they are. Whoever started them still has to end them."""
        for process in self._processes(most=MOST_FROZEN):
            if process != self._keeper:
                with suppress(OSError):
                    os.kill(process, signal.SIGSTOP)

    async def _until_processes_exceeded(self) -> OverQuota:
        activity = Activity()
        while True:
            await _sleep_in_step(PROCESS_SECONDS)
            if activity.may_have_acted(self.process) and (fault := self._process_fault()):
                return fault

    async def _until_disk_exceeded(self) -> OverQuota:
        activity, pause = Activity(), DISK_SECONDS
        while True:
            await asyncio.sleep(pause)
            if not activity.may_have_acted(self.process):
                continue
            began = time.monotonic()
            if fault := await self._disk_fault():
                return fault
            pause = max(DISK_SECONDS, DISK_PAUSE_FACTOR * (time.monotonic() - began))

    def _processes(self, most: int) -> list[int]:
        if self.process is None:
            return []
        apart = {part.process for part in self._parts.values() if part.process}
        return process_tree(self.process, most, apart)

    def _parts_without_process(self) -> int:
        """Count the items that have been forked, but have not yet told the host which process they are."""
        return sum(part.process is None for part in self._parts.values())

    def _process_fault(self) -> OverQuota | None:
        most = self._most_processes + self._parts_without_process()
        if len(self._processes(most)) > most:
            return OverQuota("processes", "it ran too many processes at once", "processes", self._limits)
        return None

    async def _disk_fault(self) -> OverQuota | None:
        most, processes = self._limits.disk_mb << 20, self._processes(self._most_processes)
        used = disk_use(self._folders, processes, QUICK_BYTES, self._parts)
        if used > QUICK_BYTES:
            used = await asyncio.to_thread(disk_use, self._folders, processes, most, self._parts)
        if used > most:
            return OverQuota("disk", "its files took too much space", "disk_mb", self._limits)
        return None


async def _sleep_in_step(period: float) -> None:
    """Sleep until the next multiple of `period`, so that the host wakes once for all its items."""
    await asyncio.sleep(period - time.monotonic() % period)


class Stopwatch:
    """Times a job without its waits for the host or for a free core, so that neither can fail it."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self._seconds = seconds
        self._expire = expire
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._left = seconds
        self._pauses = 1
        self._pid = 0
        self._waited_before = 0.0
        self._extended_by = 0.0

    @property
    def seconds_left(self) -> float:
        """The time that was left at the last pause."""
        return self._left

    def start(self, pid: int) -> None:
        self._pid = pid
        self._waited_before = self._waited_for_a_core()
        self.resume()

    def pause(self) -> None:
        self._pauses += 1
        if self._timer:
            self._left = self._timer.when() - self._loop.time()
            self._timer.cancel()
            self._timer = None

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self._timer = self._loop.call_later(self._left, self._on_timer)

    def _on_timer(self) -> None:
        """Give the job back the time that it has waited for a core, or else end it."""
        waited = min(self._waited_for_a_core() - self._waited_before, MOST_EXTENSION * self._seconds)
        extension = waited - self._extended_by
        self._extended_by = waited
        if extension > self._seconds / 20:
            self._timer = self._loop.call_later(extension, self._on_timer)
        else:
            self._expire()

    def _waited_for_a_core(self) -> float:
        try:
            return int(Path(f"/proc/{self._pid}/schedstat").read_bytes().split()[1]) / 1e9
        except OSError:
            return 0.0
