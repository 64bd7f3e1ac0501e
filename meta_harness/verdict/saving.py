"""Measures what a winner saves on the baseline's cost."""

from collections.abc import Mapping

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, cost_of_learning
from meta_harness.records.candidate import Difference
from meta_harness.records.manifest import CostUnit
from meta_harness.records.result import Pick, Saving
from meta_harness.stats.metric import grouped
from meta_harness.stats.saving import paired_saving


def measure_saving(archive: Archive, pick: Pick, ours: ScoreTable, theirs: ScoreTable) -> Saving:
    """The tables hold the same items."""
    rows = (*ours.rows.values(), *theirs.rows.values())
    unit = "tokens" if any(row.used.unpriced for row in rows) else archive.manifest.cost_unit
    our_costs, their_costs = _costs(ours, theirs, unit, as_billed=False)
    saved = _saved(ours, our_costs, their_costs)
    billed = _costs(ours, theirs, unit, as_billed=True)
    winner, baseline = (cost_of_learning(archive, archive.find(c)) for c in (pick.winner, pick.baseline))
    return Saving(
        unit=unit,
        share=saved.gain,
        interval=saved.interval if pick.winner != pick.baseline else (0.0, 0.0),
        winner=sum(our_costs.values()) / len(our_costs),
        baseline=sum(their_costs.values()) / len(their_costs),
        as_billed=None if billed == (our_costs, their_costs) else _saved(ours, *billed),
        learning=(getattr(winner, unit) - getattr(baseline, unit)) / archive.manifest.settings.trials,
    )


def is_lower_at_worst(unit: CostUnit, items: ScoreTable, ours: ScoreTable, theirs: ScoreTable) -> bool:
    """Whether the cost is clearly lower on all the `items`, also as it was billed.

    An item that a table lacks is taken to cost the winner the most that any did, and the baseline nothing.
    """
    for as_billed in (False, True):
        our_costs, their_costs = _costs(ours, theirs, unit, as_billed=as_billed)
        highest = max([*our_costs.values(), *their_costs.values()])
        our_costs = {number: our_costs.get(number, highest) for number in items.rows}
        if _saved(items, our_costs, {number: their_costs.get(number, 0) for number in items.rows}).low <= 0:
            return False
    return True


def _costs(
    ours: ScoreTable, theirs: ScoreTable, unit: CostUnit, *, as_billed: bool
) -> tuple[dict[int, float], dict[int, float]]:
    """No crash adds to a saving: the winner's counts as its dearest item, and the baseline's at what it cost."""
    return ours.costs(unit, as_billed=as_billed), theirs.costs(unit, as_billed=as_billed, raise_failed=False)


def _saved(items: ScoreTable, ours: Mapping[int, float], theirs: Mapping[int, float]) -> Difference:
    groups = grouped(list(items.rows.values()))
    return paired_saving([ours[n] for n in items.rows], [theirs[n] for n in items.rows], groups)
