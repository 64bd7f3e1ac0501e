"""The documents about a whole sweep: its summary, its spending, and its matrix of scores."""

from collections.abc import Iterator, Sequence

from meta_harness.archive.reader import SHARED_COPY_LACKS
from meta_harness.archive.score_table import numbered_items
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Split
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive, Document

PREVIEW = 160
SHARED_REPORT_LACKS = f"{SHARED_COPY_LACKS} The chart of progress counts the cost of scoring only."


def summary(cached: CachedArchive) -> Document:
    """The page opens with this document. It needs no harness's trace, so it is quick at any size."""
    archive = cached.archive
    manifest, candidates, result = archive.manifest, archive.candidates(), archive.result()
    settings = manifest.settings
    baseline = archive.baseline()
    leaders = archive.ranked(candidates)
    return {
        "name": archive.root.name,
        "created": manifest.created,
        "command": manifest.command,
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
        "leader": leaders[0].id if leaders else None,
        "baseline": (result.baseline if result else None) or (baseline.id if baseline else None),
        "frontier": [c.id for c in archive.frontier(candidates)],
        "candidates": [c.model_dump(exclude={"source", "fingerprint"}) for c in candidates],
        "progress": list(progress(cached, candidates)),
    }


def spent(cached: CachedArchive) -> Document:
    """This is not in the summary, because until the sweep ends it has to be added up from every trace."""
    result = cached.archive.result()
    totals = result.spent if result else cached.spent(cached.archive.all_traces())
    return {str(role): spend for role, spend in totals.items()}


def progress(cached: CachedArchive, candidates: Sequence[Candidate]) -> Iterator[Document]:
    """Yield, for each evaluation, the best score so far and what proposing and scoring had cost by then."""
    direction, iteration, spent = cached.archive.manifest.direction, 0, Spend()
    best: float | None = None
    for count, candidate in enumerate((c for c in candidates if c.items), 1):
        proposing = cached.spent(
            map(cached.archive.transcript, range(iteration + 1, candidate.iteration + 1))
        )
        scoring = Spend(tokens=candidate.tokens, usd=candidate.usd or 0, unpriced=int(candidate.usd is None))
        iteration, spent = max(iteration, candidate.iteration), sum(proposing.values(), spent + scoring)
        score = candidate.score if candidate.status == "scored" else None
        if score is not None and (best is None or direction.is_better(score, best)):
            best = score
        cost = {"usd": spent.dollars, "tokens": spent.tokens}
        yield {"id": candidate.id, "evaluations": count, "score": score, "best": best, **cost}


def preview(text: str | None) -> str | None:
    return text if text is None or len(text) <= PREVIEW else f"{text[:PREVIEW]}…"


def matrix(cached: CachedArchive, split: Split) -> Document:
    """List every candidate's score on every item. The page itself works out what was fixed and broken."""
    archive = cached.archive
    if archive.manifest.is_shared:
        return {"items": [], "scores": {}}
    items = [
        {"task": task.spec.name, "id": item.id, "input": preview(item.input), "target": preview(item.target)}
        for task, item in numbered_items(archive.tasks, cached.stage(split))
    ]
    ran = [candidate for candidate in archive.candidates() if split in cached.splits(candidate)]
    # Hidden rows that nothing has run on stay unopened, for the researcher too.
    shown = items if ran or split == "search" else []
    return {"items": shown, "scores": {c.id: _scores(cached, c, split) for c in ran}}


def _scores(cached: CachedArchive, candidate: Candidate, split: Split) -> list[float | None]:
    def read() -> list[float | None]:
        table = cached.table(candidate, split)
        return [row.score if (row := table.rows.get(number)) else None for number in range(table.size)]

    return cached.figures.recall((candidate.id, split), cached.traces(candidate, split), read)
