"""Chooses the winner with `goal=cheaper`: the finalist with the largest saving times its chance of confirmation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate
from meta_harness.stats.goal import Cheaper
from meta_harness.stats.saving import share_saved
from meta_harness.stats.selection import pooled_gain


class Prospect(NamedTuple):
    saving: float
    chance: float
    """The chance that the held-out items confirm its score."""
    is_plausible: bool
    """Whether its score is within the margin, or less than a standard error short of it."""


def best_prospect(
    archive: Archive, goal: Cheaper, finalists: Sequence[Candidate], tables: Mapping[str, ScoreTable]
) -> tuple[str, tuple[str, ...]]:
    """Return the winner's id, and notes on the choice. `tables` has the finalists' and the baseline's."""
    baseline = archive.require_baseline()
    prospects = {
        c.id: _prospect(archive, goal, c, baseline, tables) for c in finalists if c.id != baseline.id
    }
    hopeful = {name: p for name, p in prospects.items() if p.saving > 0 and p.is_plausible}
    if not hopeful:
        if not baseline.meets(archive.manifest.settings.winner):
            return max(prospects, key=lambda name: prospects[name].chance), ()
        return baseline.id, ("No finalist both cost less than the baseline and stayed within the margin.",)
    winner = max(hopeful, key=lambda name: hopeful[name].saving * hopeful[name].chance)
    cheapest = max(prospects, key=lambda name: prospects[name].saving)
    if prospects[cheapest].saving == prospects[winner].saving:
        return winner, ()
    note = (
        f"{winner} was preferred to {cheapest}, which would save {prospects[cheapest].saving:.0%}, because its "
        "score was more likely to be confirmed within the margin."
    )
    return winner, (note,)


def _prospect(
    archive: Archive,
    goal: Cheaper,
    candidate: Candidate,
    baseline: Candidate,
    tables: Mapping[str, ScoreTable],
) -> Prospect:
    ours, theirs = tables[candidate.id], tables[baseline.id]
    on_search = ScoreTable.on(archive, candidate, "search").gain_over(
        ScoreTable.on(archive, baseline, "search")
    )
    again = ours.gain_over(theirs)
    room = pooled_gain(on_search, again) + goal.margin
    unit = archive.manifest.cost_unit
    saving = share_saved(sum(ours.costs(unit).values()), sum(theirs.costs(unit, raise_failed=False).values()))
    return Prospect(saving, goal.chance(room, again.error, again.items), room >= -again.error)
