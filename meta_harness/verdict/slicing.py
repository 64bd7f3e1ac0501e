"""Scores and paired gains for each value of a column. The values may be hidden ones, so no proposer gets these."""

from collections.abc import Sequence

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.result import SliceComparison, SliceScore
from meta_harness.records.task import Split
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.slices import find_column, is_clearly_worse, slices_by, usual_slices

SHOWN: tuple[Split, ...] = ("search", "heldout")


def slice_scores(archive: Archive, candidate: Candidate, by: str) -> list[SliceScore]:
    """Score the candidate's slices of `search`, and of `heldout` if it has run there."""
    tables = {split: ScoreTable.on(archive, candidate, split) for split in SHOWN}
    if not (every_row := [row for table in tables.values() for row in table.rows.values()]):
        raise InputError(f"{candidate.id} is {candidate.status}, and has no scored item.")
    column, found = find_column(every_row, by), []
    for split, table in tables.items():
        rows = list(table.rows.values())
        for value, places in slices_by(rows, column).items():
            own = [rows[place] for place in places]
            metric = _metric_on(archive.metric, own)
            found.append(
                SliceScore(
                    split=split,
                    column=column,
                    value=value,
                    items=len(own),
                    failed=sum(row.failed for row in own),
                    score=metric.score(own),
                    stderr=metric.standard_error(own),
                    is_item_mean=metric is not archive.metric,
                )
            )
    return found


def compared_slices(
    archive: Archive, ours: ScoreTable, theirs: ScoreTable, by: str | None = None
) -> tuple[SliceComparison, ...]:
    """Compare the slices of one column, or else the usual slices of all. Of those only losses get an interval."""
    pairs = ours.pairs(theirs)
    rows = [row for row, _ in pairs]
    if by is None:
        slices = usual_slices(rows)
        if not any(task.spec.labels for task in archive.tasks):
            # The mean on one label's items is its recall. Beside a correlation, it would be an unrelated figure.
            slices = [entry for entry in slices if ours.metric.is_defined_on([rows[n] for n in entry[2]])]
    else:
        column = find_column(rows, by)
        slices = [(column, value, places) for value, places in slices_by(rows, column).items()]
    found = []
    for column, value, places in slices:
        one, other = ([pairs[place][side] for place in places] for side in (0, 1))
        metric = _metric_on(ours.metric, one, other)
        score, against_score = metric.score(one), metric.score(other)
        gain = metric.direction.gain(score, against_score)
        measured = metric.gain(one, other) if by is not None or gain < 0 else None
        found.append(
            SliceComparison(
                column=column,
                value=value,
                items=len(places),
                score=score,
                against_score=against_score,
                gain=gain,
                interval=measured.interval if measured else None,
                is_worse=bool(measured and is_clearly_worse(measured, len(slices))),
                is_item_mean=metric is not ours.metric,
            )
        )
    return tuple(found)


def _metric_on(metric: Metric, *sides: Sequence[GradedItem]) -> Metric:
    return metric if all(map(metric.is_defined_on, sides)) else Mean(metric.item_direction)
