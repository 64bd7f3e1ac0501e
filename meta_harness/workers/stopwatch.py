"""Times a job by what is its own doing, so that neither the provider nor the load can fail it."""

import asyncio
from collections.abc import Callable
from pathlib import Path

MOST_CROWDED = 30
"""However busy the machine, a job gets at most this many times its limit."""


class Stopwatch:
    """Stands still while the job waits for the host, and leaves out its waiting for a free core."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self._seconds = seconds
        self._expire = expire
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._left = seconds
        self._pauses = 1
        self._pid = 0
        self._waited_before = self._forgiven = 0.0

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
            self._timer = self._loop.call_later(self._left, self._ring)

    def stop(self) -> None:
        """A pause that nothing resumes."""
        self.pause()

    def _ring(self) -> None:
        waited = min(self._waited_for_a_core() - self._waited_before, MOST_CROWDED * self._seconds)
        owed, self._forgiven = waited - self._forgiven, waited
        if owed > self._seconds / 20:
            self._timer = self._loop.call_later(owed, self._ring)
        else:
            self._expire()

    def _waited_for_a_core(self) -> float:
        try:
            return int(Path(f"/proc/{self._pid}/schedstat").read_bytes().split()[1]) / 1e9
        except OSError:
            return 0.0
