"""Works out a pick's result from the traces. Nothing here runs a harness."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import (
    ScoreTable,
    assumed_row,
    cost_of_learning,
    failed_row,
    numbered_items,
)
from meta_harness.archive.trace import read_events
from meta_harness.records.candidate import Difference, Verdict, in_words_by_model
from meta_harness.records.events import Unscored, oddity_in_words
from meta_harness.records.manifest import CostUnit
from meta_harness.records.plain import counted
from meta_harness.records.result import Measured, Pick, Result, Saving, SliceComparison
from meta_harness.records.settings import Settings
from meta_harness.records.stage import Stage
from meta_harness.stats.metric import grouped
from meta_harness.stats.saving import paired_saving
from meta_harness.verdict.parser_gain import parser_gain
from meta_harness.verdict.slicing import compared_slices
from meta_harness.verdict.summary import summary_of


@dataclass(frozen=True)
class PairedTables:
    """Two candidates' scores on the same items of a split."""

    ours: ScoreTable
    theirs: ScoreTable
    split: Literal["heldout", "search"]

    @property
    def is_heldout(self) -> bool:
        return self.split == "heldout"

    @cached_property
    def difference(self) -> Difference:
        return self.ours.gain_over(self.theirs)


def paired_tables(
    archive: Archive, ours: str, theirs: str, split: Literal["heldout", "search"]
) -> PairedTables | None:
    """Keep the items that both candidates have. Return None if that leaves a task with no item."""
    tables = {name: ScoreTable.on(archive, archive.find(name), split) for name in {ours, theirs}}
    common = tables[ours].rows.keys() & tables[theirs].rows.keys()
    tables = {name: table.only(common) for name, table in tables.items()}
    tasks = [task for task in archive.tasks if task.splits[split]]
    if not common or len(tables[ours].task_names) < len(tasks):
        return None
    return PairedTables(tables[ours], tables[theirs], split)


def verdict_tables(archive: Archive, winner: str, baseline: str) -> PairedTables | None:
    """Pair the held-out items, or failing that, the search items."""
    return paired_tables(archive, winner, baseline, "heldout") or paired_tables(
        archive, winner, baseline, "search"
    )


def heldout_verdict(archive: Archive, ours: str, theirs: str, measured: Difference) -> Verdict:
    """An answer can be why its item is unscored, so a verdict must hold however those items would have gone."""
    verdict = measured.verdict
    if verdict == "no evidence" or measured.items == archive.manifest.size("heldout"):
        return verdict
    ahead, behind = _at_worst(archive, *((ours, theirs) if verdict == "better" else (theirs, ours)))
    return verdict if ahead.gain_over(behind).verdict == "better" else "no evidence"


def _at_worst(
    archive: Archive, ahead: str, behind: str, *, every_item: bool = False
) -> tuple[ScoreTable, ScoreTable]:
    """Return held-out tables in which the candidate that is ahead fails its unscored items, and the other passes.

    Items that a cap cut off are left out, unless `every_item` is asked for.
    """
    stage = Stage.on("heldout", archive.manifest.settings.trials)
    pair = [archive.find(name) for name in (ahead, behind)]
    first, second = (ScoreTable.read(archive, candidate, stage) for candidate in pair)
    traces = [(t.spec.name, archive.trace(c, t.spec.name, stage.name)) for t in archive.tasks for c in pair]
    unscored = {(task, event.item) for task, trace in traces for event in read_events(trace, Unscored)}
    seen = [row.score for row in (*first.rows.values(), *second.rows.values())]
    best = max(seen, key=archive.item_direction.oriented)
    at_worst, at_best = {}, {}
    for n, (task, item) in enumerate(numbered_items(archive.tasks, stage)):
        if every_item or (n in first.rows and n in second.rows) or (task.spec.name, item.id) in unscored:
            at_worst[n] = first.rows.get(n) or failed_row(task, item, stage)
            at_best[n] = second.rows.get(n) or assumed_row(task, item, stage, item.target, best)
    return replace(first, rows=at_worst), replace(second, rows=at_best)


def _gain_for_goal(archive: Archive, ours: ScoreTable, theirs: ScoreTable) -> Difference:
    if ours is theirs:
        return ours.gain_over(theirs)
    failed = min((task.spec.failed_score for task in archive.tasks), key=archive.item_direction.oriented)
    return archive.goal.gain(archive.metric, list(ours.rows.values()), list(theirs.rows.values()), failed)


def _verdict_on_saving(archive: Archive, pick: Pick, measured: Difference, saving: Saving) -> Verdict:
    """`cheaper` has to hold however every missing item would have gone, since a cap cuts off costly items first."""
    goal = archive.goal
    on_score = goal.with_margin(measured).verdict
    is_complete = measured.items == archive.manifest.size("heldout")
    if on_score == "worse":
        if is_complete:
            return "worse"
        theirs, ours = _at_worst(archive, pick.baseline, pick.winner)
        return "worse" if goal.with_margin(ours.gain_over(theirs)).verdict == "worse" else "no evidence"
    if on_score != "better" or not saving.is_clear:
        return "no evidence"
    if is_complete:
        return "cheaper"
    ours, theirs = _at_worst(archive, pick.winner, pick.baseline, every_item=True)
    keeps_score = goal.with_margin(_gain_for_goal(archive, ours, theirs)).verdict == "better"
    recorded = (
        ScoreTable.on(archive, archive.find(name), "heldout") for name in (pick.winner, pick.baseline)
    )
    return "cheaper" if keeps_score and _is_lower_at_worst(saving.unit, ours, *recorded) else "no evidence"


def result_for(archive: Archive, pick: Pick) -> Result:
    tables = verdict_tables(archive, pick.winner, pick.baseline)
    if not tables:
        return Result(summary="No item has been scored for both the winner and the baseline.")
    held, measured = tables.is_heldout, _gain_for_goal(archive, tables.ours, tables.theirs)
    saving = _measure_saving(archive, pick, tables.ours, tables.theirs) if archive.goal.saves else None
    verdict: Verdict = "no evidence"
    if held and saving:
        verdict = _verdict_on_saving(archive, pick, measured, saving)
    elif held:
        verdict = heldout_verdict(archive, pick.winner, pick.baseline, measured)
    winner, baseline = tables.ours.measured(), tables.theirs.measured()
    # The gap is taken over the same tasks, in case only some of them have held-out items.
    searched = [s for task, s in archive.find(pick.winner).task_scores.items() if task in winner.task_scores]
    heldout = {}
    if held:
        heldout = {**_measured_frontier(archive, pick), pick.baseline: baseline, pick.winner: winner}
    result = Result(
        winner=pick.winner,
        baseline=pick.baseline,
        gain=measured.gain,
        interval=measured.interval,
        verdict=verdict,
        margin=archive.goal.margin if saving else None,
        saving=saving,
        exploratory=not (held and archive.confirms(pick)),
        summary="",
        split=tables.split,
        items=measured.items,
        groups=measured.groups,
        gap=fmean(searched) - winner.score if held and searched else None,
        frontier=pick.frontier,
        heldout=heldout,
        parser_gain=parser_gain(archive, pick.baseline, tables.ours, tables.theirs, tables.split, measured),
        worse_slices=_worse_slices(archive, tables),
        notes=(*pick.notes, *_notes(archive, pick, tables)),
    )
    return result.model_copy(update={"summary": summary_of(result, measured, winner, baseline)})


def _worse_slices(archive: Archive, tables: PairedTables) -> tuple[SliceComparison, ...]:
    if not tables.is_heldout or tables.ours is tables.theirs:
        return ()
    return tuple(found for found in compared_slices(archive, tables.ours, tables.theirs) if found.is_worse)


def _measured_frontier(archive: Archive, pick: Pick) -> dict[str, Measured]:
    tables = {name: ScoreTable.on(archive, archive.find(name), "heldout") for name in pick.frontier}
    return {name: table.measured() for name, table in tables.items() if table.complete}


def _notes(archive: Archive, pick: Pick, tables: PairedTables) -> Iterator[str]:
    manifest, held = archive.manifest, tables.is_heldout
    if (spec := archive.tasks[0].spec).metric != "mean":
        yield f"Scores are the metric {spec.metric}."
    if archive.metric.joins_trials and manifest.settings.trials == 1:
        yield "With trials=1, that is just the share of items solved. Set trials=4 for pass^4."
    if not manifest.size("heldout"):
        yield "There is no held-out split, so nothing can be confirmed."
    elif not held or not tables.ours.complete:
        count = len(tables.ours.rows) if held else 0
        yield f"The verdict rests on {count} of the {manifest.size('heldout')} held-out items."
    if held and (left_out := [task.name for task in manifest.tasks if not task.sizes["heldout"]]):
        yield f"Not in the verdict, for want of held-out items: {', '.join(left_out)}."
    if held and archive.exposure().heldout_opened:
        yield "The sweep that this one started from had already opened these held-out items."
    elif held and pick.opening > 1:
        yield "The held-out items were opened before this extension; only private/results/001.json confirms."
    for name, table in {pick.winner: tables.ours, pick.baseline: tables.theirs}.items():
        yield from _notes_on_candidate(name, table)
    yield from _notes_on_settings(archive, held)


def _notes_on_candidate(name: str, table: ScoreTable) -> Iterator[str]:
    measured = table.measured()
    if measured.by_model:
        yield f"Per item, {name} uses: {in_words_by_model(measured.by_model)}."
    if measured.failed:
        yield f"For {name}, {counted(measured.failed, 'item')} failed."
    if count := sum(any(trial.failure == "model" for trial in row.trials) for row in table.rows.values()):
        yield f"For {name}, {count} of them asked for a model that the sweep lacks."
    for kind, count in table.oddities().items():
        replies = "reply was " if count == 1 else "replies were "
        yield f"For {name}, {oddity_in_words(kind, count, replies)}."


def _notes_on_settings(archive: Archive, held: bool) -> Iterator[str]:
    manifest = archive.manifest
    yield from manifest.swaps
    if held and manifest.settings.judge:
        yield _note_on_judge(manifest.settings)
    searched = manifest.command != "transfer"
    if searched and (unranked := [c.id for c in archive.candidates() if c.status == "incomplete"]):
        yield f"Not ranked, because not fully scored: {', '.join(unranked)}."
    if manifest.had_external_proposer:
        yield "The proposer was external, so its isolation from the hidden splits could not be enforced."
    if manifest.settings.sandbox == "none":
        yield "The sweep ran with sandbox=none, so nothing kept harnesses from the hidden splits."
    yield from (f"{task.name}: {note}" for task in manifest.tasks for note in task.notes)


def _note_on_judge(settings: Settings) -> str:
    if second := settings.heldout_judge:
        return (
            f"A second judge, {second.name}, graded the held-out items, so the gap also compares two judges."
        )
    return "The judge that the search learned to please also gave the verdict; heldout_judge names another."


def _measure_saving(archive: Archive, pick: Pick, ours: ScoreTable, theirs: ScoreTable) -> Saving:
    """Measure what the winner saves on the baseline's cost. The tables hold the same items."""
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


def _is_lower_at_worst(unit: CostUnit, items: ScoreTable, ours: ScoreTable, theirs: ScoreTable) -> bool:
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
    """No crash adds to a saving: the winner's counts as its costliest item, and the baseline's at what it cost."""
    return ours.costs(unit, as_billed=as_billed), theirs.costs(unit, as_billed=as_billed, raise_failed=False)


def _saved(items: ScoreTable, ours: Mapping[int, float], theirs: Mapping[int, float]) -> Difference:
    groups = grouped(list(items.rows.values()))
    return paired_saving([ours[n] for n in items.rows], [theirs[n] for n in items.rows], groups)
