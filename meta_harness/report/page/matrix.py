"""Every candidate's score on every item of a split."""

from meta_harness.archive.score_table import numbered_items
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Split
from meta_harness.report.page.reading import Document, Reading

PREVIEW = 160


def preview(text: str | None, most: int = PREVIEW) -> str | None:
    return text if text is None or len(text) <= most else f"{text[:most]}…"


def matrix(reading: Reading, split: Split) -> Document:
    """The page works out what was fixed and broken, because the reader chooses against whom."""
    archive = reading.archive
    items = [
        {"task": task.spec.name, "id": item.id, "input": preview(item.input), "target": preview(item.target)}
        for task, item in numbered_items(archive.tasks, reading.stage(split))
    ]
    ran = [candidate for candidate in archive.candidates() if split in reading.splits(candidate)]
    # Hidden rows that nothing has run on stay unopened, for the researcher too.
    shown = items if ran or split == "search" else []
    return {"items": shown, "scores": {c.id: _scores(reading, c, split) for c in ran}}


def _scores(reading: Reading, candidate: Candidate, split: Split) -> list[float | None]:
    def read() -> list[float | None]:
        table = reading.table(candidate, split)
        return [row.score if (row := table.rows.get(number)) else None for number in range(table.size)]

    return reading.figures.recall((candidate.id, split), reading.traces(candidate, split), read)
