"""The document that a sweep opens with. It needs no harness's trace, so it is quick at any size."""

from collections.abc import Iterator, Sequence

from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.report.page.reading import SHOWN_SPLITS, Document, Reading


def summary(reading: Reading) -> Document:
    archive = reading.archive
    manifest, candidates, result = archive.manifest, archive.candidates(), archive.result()
    settings = manifest.settings
    baseline = archive.baseline()
    leaders = archive.ranked(candidates)
    return {
        "name": archive.root.name,
        "created": manifest.created,
        "command": manifest.command,
        "tasks": [task.name for task in manifest.tasks],
        "sizes": {split: size for split in SHOWN_SPLITS if (size := manifest.size(split))},
        "sign": manifest.direction.sign,
        "item_sign": archive.item_direction.sign,
        "model": settings.model.name,
        "proposer": settings.proposer.kind,
        "iterations": [archive.iterations(), settings.iterations],
        "transcripts": reading.transcribed(),
        "result": result,
        "winner": result.winner if result else None,
        "leader": leaders[0].id if leaders else None,
        "baseline": (result.baseline if result else None) or (baseline.id if baseline else None),
        "frontier": [c.id for c in archive.frontier(candidates)],
        "candidates": [c.model_dump(exclude={"source", "fingerprint"}) for c in candidates],
        "progress": list(progress(reading, candidates)),
    }


def spent(reading: Reading) -> Document:
    """Apart from the summary, because until the sweep ends it has to be added up from every trace."""
    result = reading.archive.result()
    totals = result.spent if result else reading.spent(reading.archive.all_traces())
    return {str(role): spend for role, spend in totals.items()}


def progress(reading: Reading, candidates: Sequence[Candidate]) -> Iterator[Document]:
    """After each evaluation: the best score so far, and what proposing and scoring had cost by then."""
    direction, iteration, spent = reading.archive.manifest.direction, 0, Spend()
    best: float | None = None
    for count, candidate in enumerate((c for c in candidates if c.items), 1):
        proposing = reading.spent(
            map(reading.archive.transcript, range(iteration + 1, candidate.iteration + 1))
        )
        scoring = Spend(tokens=candidate.tokens, usd=candidate.usd or 0, unpriced=int(candidate.usd is None))
        iteration, spent = candidate.iteration, sum(proposing.values(), spent + scoring)
        score = candidate.score if candidate.status == "scored" else None
        if score is not None and (best is None or direction.is_better(score, best)):
            best = score
        cost = {"usd": spent.dollars, "tokens": spent.tokens}
        yield {"id": candidate.id, "evaluations": count, "score": score, "best": best, **cost}
