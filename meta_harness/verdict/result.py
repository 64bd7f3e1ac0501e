"""Works out a pick's result from the traces, in figures and in two sentences. Nothing here runs a harness."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, assumed_row, failed_row, numbered_items
from meta_harness.archive.trace import read_events
from meta_harness.records.calls import dollars
from meta_harness.records.candidate import Difference, Verdict, in_words_by_model
from meta_harness.records.events import Unscored
from meta_harness.records.result import Measured, Pick, Result
from meta_harness.records.settings import Settings
from meta_harness.records.stage import Stage
from meta_harness.verdict.parser_gain import parser_gain

CONCLUSIONS: dict[Verdict, str] = {
    "better": "so it is better",
    "worse": "so it is worse",
    "no evidence": "which is no evidence of a difference",
}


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
    stage = Stage.on("heldout", archive.manifest.settings.trials)
    pair = [archive.find(name) for name in ((ours, theirs) if verdict == "better" else (theirs, ours))]
    ahead, behind = (ScoreTable.read(archive, candidate, stage).rows for candidate in pair)
    traces = [(t.spec.name, archive.trace(c, t.spec.name, stage.name)) for t in archive.tasks for c in pair]
    unscored = {(task, event.item) for task, trace in traces for event in read_events(trace, Unscored)}
    seen = [row.score for row in (*ahead.values(), *behind.values())]
    best = max(seen, key=archive.item_direction.oriented)
    # The candidate that is ahead is taken to fail each of its unscored items, and the other to get them right.
    at_worst, at_best = [], []
    for number, (task, item) in enumerate(numbered_items(archive.tasks, stage)):
        if (number in ahead and number in behind) or (task.spec.name, item.id) in unscored:
            at_worst.append(ahead.get(number) or failed_row(task, item, stage))
            at_best.append(behind.get(number) or assumed_row(task, item, stage, item.target, best))
    return verdict if archive.metric.gain(at_worst, at_best).verdict == "better" else "no evidence"


def result_for(archive: Archive, pick: Pick) -> Result:
    tables = verdict_tables(archive, pick.winner, pick.baseline)
    if not tables:
        return Result(summary="No item has been scored for both the winner and the baseline.")
    held, measured = tables.is_heldout, tables.difference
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
        verdict=heldout_verdict(archive, pick.winner, pick.baseline, measured) if held else "no evidence",
        exploratory=not (held and archive.confirms(pick)),
        summary="",
        split=tables.split,
        items=measured.items,
        groups=measured.groups,
        gap=fmean(searched) - winner.score if held and searched else None,
        frontier=pick.frontier,
        heldout=heldout,
        parser_gain=parser_gain(archive, pick.baseline, tables.ours, tables.theirs, tables.split, measured),
        notes=(*pick.notes, *_notes(archive, pick, tables)),
    )
    gain = _sentence_on_gain(result, measured, winner, baseline)
    cost = _sentence_on_cost(result, winner, baseline)
    return result.model_copy(update={"summary": f"{gain} {cost}"})


def _measured_frontier(archive: Archive, pick: Pick) -> dict[str, Measured]:
    tables = {name: ScoreTable.on(archive, archive.find(name), "heldout") for name in pick.frontier}
    return {name: table.measured() for name, table in tables.items() if table.complete}


def _sentence_on_gain(result: Result, measured: Difference, winner: Measured, baseline: Measured) -> str:
    where = (
        f"{winner.score:.3f} on {result.items} {'held-out' if result.split == 'heldout' else 'search'} items"
    )
    if result.winner == result.baseline:
        return f"The baseline {result.baseline} is still the winner, with {where}: there is no evidence of a gain."
    conclusion = CONCLUSIONS[result.verdict]
    if result.verdict != measured.verdict:
        conclusion = "but the items that stayed unscored could undo that, so it is no evidence"
    if result.split == "search":
        conclusion = "but those items chose it, so that is no evidence"
    prefix = "Exploratory: " if result.exploratory else ""
    return (
        f"{prefix}{result.winner} scored {where} against {baseline.score:.3f} for "
        f"the baseline {result.baseline}, a gain of {measured}, {conclusion}."
    )


def _sentence_on_cost(result: Result, winner: Measured, baseline: Measured) -> str:
    ours, theirs = (f"{m.tokens_per_item:.0f} tokens ({dollars(m.usd_per_item)})" for m in (winner, baseline))
    cost = f"uses {ours} per item"
    if result.winner != result.baseline:
        cost += f" against the baseline's {theirs}"
    if result.gap is None:
        return f"It {cost}."
    return (
        f"Its search score was {winner.score + result.gap:.3f} (a gap of {result.gap:+.3f}), and it {cost}."
    )


def _notes(archive: Archive, pick: Pick, tables: PairedTables) -> Iterator[str]:
    manifest, held = archive.manifest, tables.is_heldout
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
        counts = {"items failed": table.measured().failed}
        counts |= {f"replies were {kind.replace('_', ' ')}": n for kind, n in table.oddities().items()}
        if by_model := table.measured().by_model:
            yield f"Per item, {name} uses: {in_words_by_model(by_model)}."
        yield from (f"For {name}, {count} {what}." for what, count in counts.items() if count)
    yield from _notes_on_settings(archive, held)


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
