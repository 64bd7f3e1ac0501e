"""What the traces say about a pick, in figures and in two sentences. Nothing here runs anything."""

from collections.abc import Iterator
from statistics import fmean

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, assumed_row, failed_row, numbered_items
from meta_harness.archive.trace import read_events
from meta_harness.records.candidate import Difference, Verdict
from meta_harness.records.events import Unscored
from meta_harness.records.money import dollars
from meta_harness.records.result import Measured, Pick, Result
from meta_harness.records.settings import Settings
from meta_harness.records.stage import Stage
from meta_harness.records.task import Split
from meta_harness.verdict.parser_gain import parser_gain

CONCLUSIONS: dict[Verdict, str] = {
    "better": "so it is better",
    "worse": "so it is worse",
    "no evidence": "which is no evidence of a difference",
}


def paired_tables(
    archive: Archive, ours: str, theirs: str, split: Split
) -> tuple[ScoreTable, ScoreTable] | None:
    """Both candidates' sheets on the items that both have, unless that leaves a task with none."""
    tables = {name: ScoreTable.on(archive, archive.find(name), split) for name in {ours, theirs}}
    common = tables[ours].rows.keys() & tables[theirs].rows.keys()
    tables = {name: table.only(common) for name, table in tables.items()}
    tasks = [task for task in archive.tasks if task.splits[split]]
    return (tables[ours], tables[theirs]) if common and len(tables[ours].task_names) == len(tasks) else None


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
    best = max(
        (row.score for row in (*ahead.values(), *behind.values())), key=archive.item_direction.oriented
    )
    at_worst, at_best = [], []
    for number, (task, item) in enumerate(numbered_items(archive.tasks, stage)):
        if (number in ahead and number in behind) or (task.spec.name, item.id) in unscored:
            at_worst.append(ahead.get(number) or failed_row(task, item, stage))
            at_best.append(behind.get(number) or assumed_row(task, item, stage, item.target, best))
    return verdict if archive.metric.gain(at_worst, at_best).verdict == "better" else "no evidence"


def result_for(archive: Archive, pick: Pick) -> Result:
    held = paired_tables(archive, pick.winner, pick.baseline, "heldout")
    tables = held or paired_tables(archive, pick.winner, pick.baseline, "search")
    if not tables:
        return Result(summary="No item has been scored for both the winner and the baseline.")
    measured = tables[0].gain_over(tables[1])
    winner, baseline = (table.measured() for table in tables)
    # Over the same tasks, in case only some of them have held-out items.
    searched = [s for task, s in archive.find(pick.winner).task_scores.items() if task in winner.task_scores]
    result = Result(
        winner=pick.winner,
        baseline=pick.baseline,
        gain=measured.gain,
        interval=measured.interval,
        verdict=heldout_verdict(archive, pick.winner, pick.baseline, measured) if held else "no evidence",
        exploratory=not (held and archive.confirms(pick)),
        summary="",
        split="heldout" if held else "search",
        items=measured.items,
        groups=measured.groups,
        gap=fmean(searched) - winner.score if held and searched else None,
        frontier=pick.frontier,
        heldout={**_frontier(archive, pick), pick.baseline: baseline, pick.winner: winner} if held else {},
        parser_gain=parser_gain(archive, pick.baseline, tables, "heldout" if held else "search"),
        notes=(*pick.notes, *_notes(archive, pick, tables, bool(held))),
    )
    summary = f"{_claim(result, measured, winner, baseline)} {_price(result, winner, baseline)}"
    return result.model_copy(update={"summary": summary})


def _frontier(archive: Archive, pick: Pick) -> dict[str, Measured]:
    tables = {name: ScoreTable.on(archive, archive.find(name), "heldout") for name in pick.frontier}
    return {name: table.measured() for name, table in tables.items() if table.complete}


def _claim(result: Result, measured: Difference, winner: Measured, baseline: Measured) -> str:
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
    return (
        f"{'Exploratory: ' * result.exploratory}{result.winner} scored {where} against {baseline.score:.3f} for "
        f"the baseline {result.baseline}, a gain of {measured}, {conclusion}."
    )


def _price(result: Result, winner: Measured, baseline: Measured) -> str:
    ours, theirs = (f"{m.tokens_per_item:.0f} tokens ({dollars(m.usd_per_item)})" for m in (winner, baseline))
    cost = f"uses {ours} per item" + (
        f" against the baseline's {theirs}" if result.winner != result.baseline else ""
    )
    if result.gap is None:
        return f"It {cost}."
    return (
        f"Its search score was {winner.score + result.gap:.3f} (a gap of {result.gap:+.3f}), and it {cost}."
    )


def _notes(archive: Archive, pick: Pick, tables: tuple[ScoreTable, ScoreTable], held: bool) -> Iterator[str]:
    manifest, (winner, baseline) = archive.manifest, tables
    if not manifest.size("heldout"):
        yield "There is no held-out split, so nothing can be confirmed."
    elif not held or not winner.complete:
        yield f"The verdict rests on {len(winner.rows) * held} of the {manifest.size('heldout')} held-out items."
    if held and (left_out := [task.name for task in manifest.tasks if not task.sizes["heldout"]]):
        yield f"Not in the verdict, for want of held-out items: {', '.join(left_out)}."
    if held and archive.exposure().heldout_opened:
        yield "The sweep that this one started from had already opened these held-out items."
    elif held and pick.opening > 1:
        yield "The held-out items were opened before this extension; only private/results/001.json confirms."
    for name, table in {pick.winner: winner, pick.baseline: baseline}.items():
        counts = {"items failed": table.measured().failed}
        counts |= {f"replies were {kind.replace('_', ' ')}": n for kind, n in table.oddities().items()}
        yield from (f"For {name}, {count} {what}." for what, count in counts.items() if count)
    yield from _circumstances(archive, held)


def _circumstances(archive: Archive, held: bool) -> Iterator[str]:
    manifest = archive.manifest
    if held and manifest.settings.judge:
        yield _whose_verdict(manifest.settings)
    searched = manifest.command != "transfer"
    if searched and (unranked := [c.id for c in archive.candidates() if c.status == "incomplete"]):
        yield f"Not ranked, because not fully scored: {', '.join(unranked)}."
    if manifest.takes_proposals:
        yield "The proposer was external, so its isolation from the hidden splits could not be enforced."
    if manifest.settings.sandbox == "none":
        yield "The sweep ran with sandbox=none, so nothing kept harnesses from the hidden splits."
    yield from (f"{task.name}: {note}" for task in manifest.tasks for note in task.notes)


def _whose_verdict(settings: Settings) -> str:
    if second := settings.heldout_judge:
        return (
            f"A second judge, {second.name}, graded the held-out items, so the gap also compares two judges."
        )
    return "The judge that the search learned to please also gave the verdict; heldout_judge names another."
