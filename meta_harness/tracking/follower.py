"""The process that keeps a tracker up to date with an archive, until its standard input is closed.

Each line that it prints is shown to the user. It exits with 0 if the tracker has everything.
"""

import gc
import os
import pkgutil
import select
import signal
import sys
import threading
from pathlib import Path
from typing import TextIO

from filelock import FileLock

from meta_harness.archive.reader import Archive
from meta_harness.tracking import figures
from meta_harness.tracking.base import TRACKERS, Tracker, Values

SECONDS_BETWEEN_UPDATES = 5
SECONDS_TO_FINISH = 45
"""How long the last update may take, once the sweep's command has ended."""


class Follower:
    def __init__(self, root: Path, kind: str, messages: TextIO) -> None:
        self._root, self._kind, self._messages = root, kind, messages
        self._tracker: Tracker | None = None
        self._summary: Values = {}
        self._said: set[str] = set()

    def update(self, *, is_last: bool) -> bool:
        """Return whether it worked. After a failure, the next update asks the tracker what it has."""
        try:
            self._send(Archive(self._root), is_last=is_last)
        except Exception as error:  # Each tracker passes on the errors of its own HTTP client and database.
            self._tracker, self._summary = None, {}
            reason = str(error).partition("\n")[0][:300] or type(error).__name__
            self._say_once("failure", f"track={self._kind} failed, which does not affect the sweep: {reason}")
            return False
        return True

    def _send(self, archive: Archive, *, is_last: bool) -> None:
        if self._tracker is None:
            tracker_class = pkgutil.resolve_name(TRACKERS[self._kind].implementation)
            self._tracker = tracker_class(
                archive.manifest.id, archive.root.name, figures.settings_of(archive)
            )
            self._say_once("place", f"Tracked in {self._tracker.place}.")
        tracker, summary = self._tracker, figures.summary_of(archive)
        settled = list(figures.settled_candidates(archive))
        if new := [candidate for candidate in settled if candidate.number >= tracker.next_number]:
            tracker.add(new)
            tracker.next_number = new[-1].number + 1
        if summary != self._summary:
            tracker.summarize(summary)
            self._summary = summary
        if is_last:
            is_scored = archive.manifest.command == "evaluate" and len(settled) == len(archive.candidates())
            tracker.close(is_finished=bool(summary) or is_scored)

    def _say_once(self, subject: str, line: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            try:
                print(line, file=self._messages, flush=True)
            except BrokenPipeError:
                return  # The sweep's command was interrupted, and this process finishes alone.


def main(root: str, kind: str, lock: str) -> None:
    gc.set_threshold(50_000)  # The default spends much of a tracker's import collecting.
    messages = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the tracker's library prints is not for the user.
    has_ended = threading.Event()

    def wait_for_end() -> None:
        select.select([sys.stdin], [], [])
        signal.alarm(SECONDS_TO_FINISH)  # This ends the process, however the library is stuck.
        has_ended.set()

    threading.Thread(target=wait_for_end, daemon=True).start()
    follower = Follower(Path(root), kind, messages)
    with FileLock(lock):  # The follower of an interrupted command may still be at work.
        while not has_ended.is_set():
            follower.update(is_last=False)
            has_ended.wait(SECONDS_BETWEEN_UPDATES)
        has_everything = follower.update(is_last=True)
    gc.freeze()  # The command waits for this process, and Python would collect once more as it exits.
    sys.exit(0 if has_everything else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
