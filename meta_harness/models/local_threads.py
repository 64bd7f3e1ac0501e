"""Keeps the number of torch's threads to the number of cores that other work leaves free.

The threads wait for each other hundreds of times for each token. If one of them has to share its core, all the others
wait for its next time slice each time, and the model is far slower than it would be with one thread fewer.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

import torch

CORE_TIMES = Path("/proc/stat")
INTERVAL = 0.2
"""The kernel counts in hundredths of a second, so a shorter interval would give a noisy estimate."""
MOSTLY_FREE = 0.7
"""A core gets a thread if this much of it is free."""


class CoreSeconds(NamedTuple):
    clock: float
    available: float
    """The time that this process has used, and the time for which its cores have been idle."""


class ThreadCount:
    def __init__(self) -> None:
        self._most = torch.get_num_threads()
        self._last = _core_seconds()

    def adjust(self) -> None:
        """Call this often, on the thread that runs the model. It does nothing on systems other than Linux."""
        if not self._last or time.monotonic() - self._last.clock < INTERVAL or not (now := _core_seconds()):
            return
        free_cores = (now.available - self._last.available) / (now.clock - self._last.clock)
        self._last = now
        threads = max(1, min(self._most, int(free_cores + 1 - MOSTLY_FREE)))
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)


def _core_seconds() -> CoreSeconds | None:
    try:
        rows = [line.split() for line in CORE_TIMES.read_text().splitlines()]
    except OSError:
        return None
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    idle_ticks = [int(row[4]) + int(row[5]) for row in rows if row and row[0] in ours]
    if not any(idle_ticks):  # Some container runtimes give no real counts.
        return None
    return CoreSeconds(time.monotonic(), time.process_time() + sum(idle_ticks) / os.sysconf("SC_CLK_TCK"))


THREAD_COUNT = ThreadCount()
"""There is one for the process, as torch has one setting."""
