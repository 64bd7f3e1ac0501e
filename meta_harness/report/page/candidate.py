"""One candidate: how it differs from its parents, in code and in score, and where it goes wrong."""

from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate, Difference
from meta_harness.report.page.code import changes, listings
from meta_harness.report.page.matrix import preview
from meta_harness.report.page.proposer import looked_at
from meta_harness.report.page.reading import Document, Reading

MOST_CONFUSIONS = 10


def candidate_document(reading: Reading, candidate: Candidate) -> Document:
    archive = reading.archive
    files, table = archive.harness(candidate), reading.table(candidate, "search")
    known = archive.candidate_ids()
    parents = [
        {
            "id": parent.id,
            "changes": changes(archive.harness(parent), files),
            "difference": _difference(table, reading.table(parent, "search")),
        }
        for parent in (archive.find(name) for name in candidate.parents if name in known)
    ]
    return {
        "files": listings(files),
        "parents": parents,
        "confusions": confusions(table),
        "looked_at": looked_at(reading, candidate.iteration),
    }


def _difference(ours: ScoreTable, theirs: ScoreTable) -> Difference | None:
    return ours.gain_over(theirs) if ours.pairs(theirs) else None


def confusions(table: ScoreTable) -> list[Document]:
    """The commonest pairs of a target and the answer given instead, with the numbers of their items."""
    mistakes: dict[tuple[str, str, str | None], dict[int, None]] = {}
    for number, row in table.rows.items():
        for trial in row.trials:
            if trial.target is not None and not table.metric.item_direction.passes(trial.score):
                answer = trial.answer and trial.answer.strip()
                mistakes.setdefault((row.task, trial.target, answer), {})[number] = None
    commonest = sorted(mistakes.items(), key=lambda mistake: -len(mistake[1]))[:MOST_CONFUSIONS]
    return [
        {"task": task, "target": preview(target), "answer": preview(answer), "items": list(numbers)}
        for (task, target, answer), numbers in commonest
    ]
