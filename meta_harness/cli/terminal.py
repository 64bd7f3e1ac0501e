"""All that the command line prints. Results go to stdout and progress to stderr; text stays text."""

import os
import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from meta_harness.records.plain import UNPRINTABLE, plain
from meta_harness.records.progress import Progress

if TYPE_CHECKING:
    import rich.progress

    from meta_harness.records.calls import Spend

QUIET_SECONDS = 15
"""Where there is no terminal to redraw, how often a line of progress is printed."""


def command(*words: object) -> str:
    """A line to paste, naming the program as it was started if it is not on the PATH."""
    return shlex.join([_program(), *map(str, words)])


def _program() -> str:
    started = sys.argv[0]
    is_on_path = shutil.which("meta-harness") == os.path.abspath(started)
    if is_on_path or os.path.basename(started) != "meta-harness":
        return "meta-harness"
    shortest = min(started, os.path.join(".", os.path.relpath(started)), key=len)
    # A shell needs `./` only before a name that has no other slash.
    return shortest.removeprefix("./") if shortest.count("/") > 1 else shortest


class Terminal(Progress):
    def __init__(self) -> None:
        self.sweep: Path | None = None
        self._again: list[str] = []
        self.has_gate = False
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._spent: Spend | None = None
        self._last_line = time.monotonic()
        self._asking = False

    def show(self, text: str = "") -> None:
        self.close()
        encoding = sys.stdout.encoding
        print(plain(text).encode(encoding, "backslashreplace").decode(encoding))

    def paragraph(self, text: str, bullet: str = "") -> None:
        """Wrapped for a person; left on one line for a pipe, where it may be searched."""
        width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
        self.show(textwrap.TextWrapper(width, bullet, " " * len(bullet), break_on_hyphens=False).fill(text))

    def show_json(self, value: object) -> None:
        from meta_harness.records.base import to_json

        self.close()
        text = UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(value, indent=2).decode())
        sys.stdout.buffer.write(text.encode() + b"\n")

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        if self._bars:
            self._bars.console.out(plain(text), highlight=False)
        else:
            print(plain(text), file=sys.stderr, flush=True)

    def warn(self, text: str) -> None:
        self.say(text)

    def confirm(self, question: str) -> bool:
        if not sys.stdin.isatty():
            return False
        self.say(f"{question}\nGo on? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    async def approve(self, question: str) -> bool | None:
        """Ask the user while other items go on. `--yes` does not answer this question."""
        import asyncio

        if not sys.stdin.isatty():
            return None
        self.close()
        self.say(f"{question} [y/N]")
        loop, typed, self._asking = asyncio.get_running_loop(), asyncio.Event(), True
        loop.add_reader(sys.stdin, typed.set)
        try:
            await typed.wait()
        finally:
            loop.remove_reader(sys.stdin)
            self._asking = False
        line = os.read(sys.stdin.fileno(), 4096)
        return line.strip().lower() in (b"y", b"yes") if line else None

    def resumes(self, sweep: Path | None, settings: Sequence[str]) -> None:
        """A sweep never remembers its sandbox or executor, so the command to resume it has to."""
        self.sweep = sweep
        self._again = [setting for setting in settings if setting.startswith(("sandbox=", "executor="))]

    def began(self, sweep: Path) -> None:
        self.sweep = self.sweep or sweep
        self.say(f"Sweep: {sweep}")

    def failed(self, message: str, *, resumable: bool) -> None:
        self.close()
        self.say(message)
        if resumable and self.has_gate:
            # `resume` knows nothing of the gate, and would end with the status of one that was passed.
            self.say(
                "To decide the gate, mend that and run this command again, with a new --out if it has one."
            )
        elif resumable and self.sweep:
            self.say(
                f"Every reply that has arrived is kept. Continue with: {command('resume', self.sweep, *self._again)}"
            )

    def spent(self, total: "Spend") -> None:
        self._spent = total

    def _spending(self) -> str:
        from meta_harness.records.calls import in_words

        return f"spent {in_words(self._spent)}" if self._spent else ""

    def working(self, label: str, done: int, total: int) -> None:
        if self._asking:
            return
        if not sys.stderr.isatty():
            if time.monotonic() - self._last_line > QUIET_SECONDS:
                self.say(f"{label}: {done}/{total}  {self._spending()}")
            return
        bars = self._bars = self._bars or _start_bars()
        if label not in self._tasks:
            self._tasks[label] = bars.add_task(plain(label), total=total, spent="")
        for task in self._tasks.values():
            bars.update(task, spent="")
        bars.update(self._tasks[label], completed=done)
        bars.update(next(reversed(self._tasks.values())), spent=self._spending())

    def finished(self, label: str) -> None:
        if self._bars and label in self._tasks:
            self._bars.remove_task(self._tasks.pop(label))

    def close(self) -> None:
        bars, self._bars, self._tasks = self._bars, None, {}
        if bars:
            bars.stop()


def _start_bars() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[spent]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    bars.start()
    return bars
