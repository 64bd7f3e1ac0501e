"""Stops a sweep whose starting harness gives no answer at all, since any proposal would beat that."""

from collections.abc import Sequence

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import read_events
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import BrokenHarness
from meta_harness.records.events import Failed

LONGEST_TRACEBACK = 4000


def failure_on_every_item(table: ScoreTable) -> str | None:
    """Say so if no trial of any item of some task gave an answer."""
    for task in table.task_names:
        rows = [row for row in table.rows.values() if row.task == task]
        kinds = [trial.failure for row in rows for trial in row.trials]
        if all(kinds):
            return f"it failed on all {len(rows)} items of {task} (kind of failure: {kinds[0]})"
    return None


def require_working(archive: Archive, starting: Sequence[Candidate]) -> None:
    """Raise with the traceback of the first starting harness that has just been found invalid."""
    broken = next((candidate for candidate in starting if candidate.status == "invalid"), None)
    if not broken:
        return
    lines = [f"The starting harness {broken.id} does not work: {broken.reason}."]
    traces = (archive.trace(broken, task.name) for task in archive.manifest.tasks)
    if failure := next((event for trace in traces for event in read_events(trace, Failed)), None):
        lines += [f"On {failure.item}:", failure.traceback.rstrip()[-LONGEST_TRACEBACK:] or failure.reason]
    lines.append("Mend it, and start a new sweep.")
    if archive.manifest.command == "run" and archive.baseline():
        lines[-1] += " To search without it, `resume` this one."
    raise BrokenHarness("\n".join(lines))
