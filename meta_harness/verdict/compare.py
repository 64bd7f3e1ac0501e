"""Compares two candidates item by item. They are of one sweep, or of two sweeps on the same tasks."""

from typing import Literal

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate, Verdict
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.result import Comparison, TaskComparison
from meta_harness.verdict.result import PairedTables, heldout_verdict, paired_tables
from meta_harness.verdict.slicing import compared_slices
from meta_harness.verdict.summary import CONCLUSIONS


def compare(
    archive: Archive, ours: Candidate, theirs: Candidate, split: str | None = None, by: str | None = None
) -> Comparison:
    """Compare on `heldout` if both have run there, and otherwise on `search`.

    It is exploratory unless it is the very comparison that was fixed before `heldout` was first opened.
    `by` names the column to slice by. Without it, every column that has a few common values is used.
    """
    first, names = archive.pick(1), (ours.id, theirs.id)
    for tried in _splits(split):
        if not (tables := paired_tables(archive, *names, tried)):
            continue
        if tried == "search":
            return _comparison(archive, *names, tables, by)
        confirms = bool(first and archive.confirms(first) and {first.winner, first.baseline} == set(names))
        confirms &= not archive.goal.saves  # What that goal fixed beforehand is a test of the margin.
        verdict = heldout_verdict(archive, *names, tables.difference)
        return _comparison(archive, *names, tables, by, verdict, exploratory=not confirms)
    raise InputError(f"{ours.id} and {theirs.id} have no scored {split or 'search'} items in common.")


def compare_across(
    ours: tuple[Archive, Candidate],
    theirs: tuple[Archive, Candidate],
    split: str | None = None,
    by: str | None = None,
) -> Comparison:
    """This is always exploratory, since neither sweep fixed the pair beforehand. Both need the whole split."""
    (home, one), (away, other) = ours, theirs
    if home.root.samefile(away.root):
        return compare(home, one, other, split, by)
    require_pairable(home, away)
    names = (f"{one.id} of {home.root}", f"{other.id} of {away.root}")
    for tried in _splits(split):
        tables = PairedTables(ScoreTable.on(*ours, tried), ScoreTable.on(*theirs, tried), tried)
        if all(table.rows and table.complete for table in (tables.ours, tables.theirs)):
            return _comparison(home, *names, tables, by)
    raise InputError(f"{names[0]} and {names[1]} are not both fully scored on {split or 'search'}.")


def require_pairable(home: Archive, away: Archive) -> None:
    if [task.grading_hash for task in home.tasks] != [task.grading_hash for task in away.tasks]:
        raise InputError(
            f"{home.root} and {away.root} cannot be paired: they need the same tasks, in the same order, "
            "with the same rows in each split. A different `seed` needs the same `splits.seed`."
        )
    if home.manifest.scorer_versions != away.manifest.scorer_versions:
        raise InputError(
            f"{home.root} and {away.root} cannot be paired: different versions of a scorer graded them. "
            "`rescore` the older one first."
        )
    if home.manifest.judges != away.manifest.judges:
        raise InputError(f"{home.root} and {away.root} cannot be paired: different judges scored them.")
    if home.manifest.user != away.manifest.user:
        raise InputError(f"{home.root} and {away.root} cannot be paired: different models played the user.")
    if home.metric.joins_trials and home.manifest.settings.trials != away.manifest.settings.trials:
        raise InputError(
            f"{home.root} and {away.root} cannot be paired: their metric needs the same `trials`."
        )


def _splits(wanted: str | None) -> list[Literal["heldout", "search"]]:
    possible: list[Literal["heldout", "search"]] = ["heldout", "search"]
    if wanted not in (None, *possible):
        raise InputError(f"Candidates are compared on search or heldout, not on {wanted!r}.")
    return [split for split in possible if wanted in (None, split)]


def _comparison(
    archive: Archive,
    candidate: str,
    against: str,
    tables: PairedTables,
    by: str | None,
    verdict: Verdict | None = None,
    *,
    exploratory: bool = True,
) -> Comparison:
    ours, theirs, measured = tables.ours, tables.theirs, tables.difference
    verdict = verdict or measured.verdict
    by_size = sorted(ours.item_gains(theirs).items(), key=lambda change: -abs(change[1]))
    changes = {f"{ours.rows[n].task}/{ours.rows[n].item.id}": gain for n, gain in by_size}
    prefix = "Exploratory: " if exploratory else ""
    items = counted(measured.items, "held-out item" if tables.is_heldout else "search item")
    summary = (
        f"{prefix}{candidate} scored {ours.score:.3f} on {items} against "
        f"{theirs.score:.3f} for {against}, a gain of {measured}, {CONCLUSIONS[verdict]}. It uses "
        f"{ours.measured().tokens_per_item:.0f} tokens per item against {theirs.measured().tokens_per_item:.0f}."
    )
    return Comparison(
        candidate=candidate,
        against=against,
        split=tables.split,
        score=ours.score,
        against_score=theirs.score,
        **dict(measured),
        verdict=verdict,
        exploratory=exploratory,
        tasks={task: _on_task(task, ours, theirs) for task in ours.task_names},
        fixed=tuple(name for name, change in changes.items() if change > 0),
        broken=tuple(name for name, change in changes.items() if change < 0),
        slices=compared_slices(archive, ours, theirs, by),
        summary=summary,
    )


def _on_task(task: str, ours: ScoreTable, theirs: ScoreTable) -> TaskComparison:
    numbers = [number for number, row in ours.rows.items() if row.task == task]
    one = ours.only(numbers)
    other = one if theirs is ours else theirs.only(numbers)
    return TaskComparison(score=one.score, against_score=other.score, **dict(one.gain_over(other)))
