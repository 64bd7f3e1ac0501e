"""The document that the page opens with: a sweep's state, its verdict and its candidates."""

from collections.abc import Iterator, Sequence

from meta_harness.archive.reader import SHARED_COPY_LACKS, Archive
from meta_harness.archive.score_table import tool_use_figures, totals
from meta_harness.archive.trace import read_events
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Learned
from meta_harness.records.result import Result
from meta_harness.records.task import Direction
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive, Document

SHARED_REPORT_LACKS = f"{SHARED_COPY_LACKS} The chart of progress counts the cost of scoring only."


def summary(cached: CachedArchive) -> Document:
    """It needs no trace of the search items, so it is quick at any size."""
    archive = cached.archive
    # This is asked first, or a sweep that ends meanwhile would seem to have stopped.
    is_running = archive.is_running()
    manifest, candidates, result = archive.manifest, archive.candidates(), archive.result()
    settings = manifest.settings
    goal = archive.goal
    baseline = goal.baseline
    leader = archive.leader_or_best(candidates)
    spec = archive.task_spec(manifest.tasks[0].name)
    if manifest.command == "transfer":
        candidates = [_with_heldout_figures(cached, candidate, result) for candidate in candidates]
    return {
        "name": archive.root.name,
        "created": manifest.created,
        "command": manifest.command,
        "state": "running" if is_running else _resting_state(archive, candidates, result),
        "seed": settings.seed,
        "split": cached.main_split,
        "metric": f"{spec.metric} of {spec.positive}" if spec.positive else spec.metric,
        "margin": goal.margin if goal.saves else None,
        "lacks": SHARED_REPORT_LACKS if manifest.is_shared else "",
        "tasks": [task.name for task in manifest.tasks],
        "sizes": {split: size for split in SHOWN_SPLITS if (size := manifest.size(split))},
        "sign": manifest.direction.sign,
        "item_sign": archive.item_direction.sign,
        "cost_unit": manifest.cost_unit,
        "model": settings.model_names,
        "proposer": ", then ".join([*archive.manifest.earlier_proposers, settings.proposer.kind]),
        "iterations": [archive.iterations(), settings.iterations],
        "transcripts": cached.transcribed(),
        "result": result,
        "winner": result.winner if result else None,
        "leader": leader.id if leader else None,
        "baseline": (result.baseline if result else None) or (baseline.id if baseline else None),
        "frontier": [c.id for c in archive.frontier(candidates)],
        "candidates": [
            c.model_dump(exclude={"source", "fingerprint"})
            | {"remarks": goal.remarks(c) if c.status == "scored" else []}
            for c in candidates
        ],
        "progress": list(progress(cached, candidates)),
    }


def _resting_state(archive: Archive, candidates: Sequence[Candidate], result: Result | None) -> str:
    """Say why no process is writing the sweep."""
    if result:
        return "stopped" if result.lacks else "finished"
    if archive.manifest.command == "evaluate":
        return "stopped" if any(c.status == "incomplete" for c in candidates) else "finished"
    return "waiting" if archive.manifest.takes_proposals and not archive.manifest.is_shared else "stopped"


def _with_heldout_figures(cached: CachedArchive, candidate: Candidate, result: Result | None) -> Candidate:
    """A candidate's own figures are those of the search items, which a transfer never runs."""
    table = cached.table(candidate, "heldout")
    steps = {
        (trace, event.item, event.trial): event.used
        for trace in cached.traces(candidate, "heldout")
        for event in read_events(trace, Learned)
    }
    figures = totals(table, sum(steps.values(), Spend())) | tool_use_figures(table)
    if measured := result and result.heldout.get(candidate.id):
        names = ("items", "failed", "tokens_per_item", "usd_per_item", "by_model")
        figures |= {name: getattr(measured, name) for name in names}
    return candidate.model_copy(update=figures)


def progress(cached: CachedArchive, candidates: Sequence[Candidate]) -> Iterator[Document]:
    """Yield, for each evaluation, the best figure so far and what proposing and scoring had cost by then.

    The figure is the score. With `goal=cheaper` it is the saving, and a candidate outside the margin has none.
    """
    archive, iteration, spent = cached.archive, 0, Spend()
    goal = archive.goal
    direction = Direction.MAXIMIZE if goal.saves else archive.manifest.direction
    best: float | None = None
    for count, candidate in enumerate((c for c in candidates if c.items), 1):
        proposing = cached.answered(map(archive.transcript, range(iteration + 1, candidate.iteration + 1)))
        scoring = Spend(tokens=candidate.tokens, usd=candidate.usd or 0, unpriced=int(candidate.usd is None))
        iteration, spent = max(iteration, candidate.iteration), spent + scoring + proposing
        achieved = goal.achieved(candidate) if candidate.status == "scored" else None
        if achieved is not None and (best is None or direction.is_better(achieved, best)):
            best = achieved
        cost = {"usd": spent.dollars, "tokens": spent.tokens}
        yield {"id": candidate.id, "evaluations": count, "achieved": achieved, "best": best, **cost}
