"""Any two candidates, item by item: of one sweep, or of two sweeps on the same tasks."""

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate, Verdict
from meta_harness.records.errors import InputError
from meta_harness.records.result import Comparison, TaskComparison
from meta_harness.records.task import Split
from meta_harness.verdict.result import CONCLUSIONS, heldout_verdict, paired_tables


def compare(archive: Archive, ours: Candidate, theirs: Candidate, split: str | None = None) -> Comparison:
    """On `heldout` where both have run there, otherwise on `search`.

    It is exploratory unless it is the very comparison that was fixed before `heldout` was first opened.
    """
    first, names = archive.pick(1), (ours.id, theirs.id)
    for tried in _splits(split):
        if not (tables := paired_tables(archive, *names, tried)):
            continue
        if tried == "search":
            return _comparison(names, tables, tried)
        confirms = bool(first and archive.confirms(first) and {first.winner, first.baseline} == set(names))
        verdict = heldout_verdict(archive, *names, tables[0].gain_over(tables[1]))
        return _comparison(names, tables, tried, verdict, exploratory=not confirms)
    raise InputError(f"{ours.id} and {theirs.id} have no scored {split or 'search'} items in common.")


def compare_across(
    ours: tuple[Archive, Candidate], theirs: tuple[Archive, Candidate], split: str | None = None
) -> Comparison:
    """Always exploratory, since neither sweep fixed this pair beforehand. Both need the whole split scored."""
    (home, one), (away, other) = ours, theirs
    if home.root.samefile(away.root):
        return compare(home, one, other, split)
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
    names = (f"{one.id} of {home.root}", f"{other.id} of {away.root}")
    for tried in _splits(split):
        tables = ScoreTable.on(*ours, tried), ScoreTable.on(*theirs, tried)
        if all(table.rows and table.complete for table in tables):
            return _comparison(names, tables, tried)
    raise InputError(f"{names[0]} and {names[1]} are not both fully scored on {split or 'search'}.")


def _splits(wanted: str | None) -> list[Split]:
    possible: list[Split] = ["heldout", "search"]
    if wanted not in (None, *possible):
        raise InputError(f"Candidates are compared on search or heldout, not on {wanted!r}.")
    return [split for split in possible if wanted in (None, split)]


def _comparison(
    names: tuple[str, str],
    tables: tuple[ScoreTable, ScoreTable],
    split: Split,
    verdict: Verdict | None = None,
    *,
    exploratory: bool = True,
) -> Comparison:
    (ours, theirs), measured, held = tables, tables[0].gain_over(tables[1]), split == "heldout"
    verdict = verdict or measured.verdict
    changes = {
        f"{a.task}/{a.item.id}": ours.metric.item_direction.gain(a.score, b.score)
        for a, b in ours.pairs(theirs)
    }
    return Comparison(
        candidate=names[0],
        against=names[1],
        split="heldout" if held else "search",
        score=ours.score,
        against_score=theirs.score,
        **dict(measured),
        verdict=verdict,
        exploratory=exploratory,
        tasks={task: _on_task(task, ours, theirs) for task in ours.task_names},
        fixed=tuple(name for name, change in changes.items() if change > 0),
        broken=tuple(name for name, change in changes.items() if change < 0),
        summary=(
            f"{'Exploratory: ' * exploratory}{names[0]} scored {ours.score:.3f} on {measured.items} "
            f"{'held-out' if held else 'search'} items against {theirs.score:.3f} for {names[1]}, a gain of "
            f"{measured}, {CONCLUSIONS[verdict]}. It uses "
            f"{' tokens per item against '.join(f'{s.measured().tokens_per_item:.0f}' for s in tables)}."
        ),
    )


def _on_task(task: str, ours: ScoreTable, theirs: ScoreTable) -> TaskComparison:
    numbers = [number for number, row in ours.rows.items() if row.task == task]
    one = ours.only(numbers)
    other = one if theirs is ours else theirs.only(numbers)
    return TaskComparison(score=one.score, against_score=other.score, **dict(one.gain_over(other)))
