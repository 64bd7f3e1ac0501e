"""Shows a sweep's progress in the notebook cell that runs it."""

import sys
import threading
import time
from pathlib import Path
from typing import Any

from meta_harness.records.calls import Spend, in_words
from meta_harness.records.progress import Progress
from meta_harness.report.cell import progress_bundle

SECONDS_BETWEEN_UPDATES = 0.25


def default_progress() -> Progress:
    """A script shows only warnings. IPython is loaded already if this is a notebook, so it is no dependency."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return CellProgress() if hasattr(shell, "kernel") else Progress()


class CellProgress(Progress):
    """One output, which is redrawn: all that has been said, a bar for each piece of work, and the spending."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._bars: dict[str, tuple[int, int]] = {}
        self._spent = ""
        self._drawn = 0.0
        self._lock = threading.Lock()
        # The sweep runs in another thread, which can update an output but may not know the cell to make one in.
        self._output: Any = sys.modules["IPython.display"].display(self._bundle(), raw=True, display_id=True)

    def began(self, sweep: Path) -> None:
        self.say(f"Sweep: {sweep}")

    def say(self, text: str) -> None:
        self._lines.append(text)
        self._draw()

    def working(self, label: str, done: int, total: int) -> None:
        is_new = label not in self._bars
        self._bars[label] = done, total
        if is_new or time.monotonic() - self._drawn > SECONDS_BETWEEN_UPDATES:
            self._draw()

    def finished(self, label: str) -> None:
        if self._bars.pop(label, None):
            self._draw()

    def spent(self, total: Spend) -> None:
        self._spent = f"Spent {in_words(total)}."

    def close(self) -> None:
        self._bars.clear()
        self._draw(is_over=True)

    def _bundle(self, *, is_over: bool = False) -> dict[str, str]:
        return progress_bundle(list(self._lines), dict(self._bars), self._spent, is_over=is_over)

    def _draw(self, *, is_over: bool = False) -> None:
        with self._lock:
            self._drawn = time.monotonic()
            self._output.update(self._bundle(is_over=is_over), raw=True)
