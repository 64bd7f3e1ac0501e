"""The documents about a split's items: every candidate's scores, the items' text and slices, and one's answers."""

from collections.abc import Sequence
from contextlib import suppress

from meta_harness.archive.skimming import ItemResult
from meta_harness.archive.trace import read_events
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Failed, Scored
from meta_harness.records.task import Item, Split, Task, TaskSpec
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.slices import LONGEST_VALUE, MOST_SLICES, Slices, columns_of, slices_by

PREVIEW = 160
MOST_INPUT_CHARACTERS, MOST_ANSWER_CHARACTERS = 3_000_000, 300_000
"""The text of a split that can be searched. Beyond it, each item gets an equal share."""
RIGHT, WRONG, CRASHED, NOT_RUN = "r", "w", "c", "-"


def preview(text: str | None, most: int = PREVIEW) -> str | None:
    return text if text is None or len(text) <= most else f"{text[:most]}…"


def is_target(answer: str, item: Item) -> bool:
    return answer.strip().casefold() in [right.strip().casefold() for right in item.right_answers]


def is_right(result: ItemResult | Scored, spec: TaskSpec, item: Item) -> bool:
    """A scorer such as a cost or an error may give less than the full score to the very target."""
    if result.failure or result.answer is None:
        return False
    if spec.direction.passes(result.score):
        return True
    return result.score != spec.failed_score and is_target(result.answer, item)


def shown_items(cached: CachedArchive, split: Split) -> list[tuple[Task, Item]]:
    """Hidden rows that nothing has run on stay unopened, for the researcher too."""
    archive = cached.archive
    if archive.manifest.is_shared:
        return []
    is_open = split == "search" or any(split in cached.splits(c) for c in archive.candidates())
    return cached.items(split) if is_open else []


def matrix(cached: CachedArchive, split: Split) -> Document:
    """List every candidate's score on every item, and its marks: a letter for each item that says how it went.

    The page itself works out what was fixed and broken.
    """
    rows = {
        c.id: matrix_row(cached, c, split) for c in cached.archive.candidates() if split in cached.splits(c)
    }
    return {
        "items": [
            {
                "task": task.spec.name,
                "id": item.id,
                "input": preview(item.input),
                "target": preview(item.target),
            }
            for task, item in shown_items(cached, split)
        ],
        "scores": {name: scores for name, (scores, _) in rows.items()},
        "marks": {name: marks for name, (_, marks) in rows.items()},
    }


def matrix_row(cached: CachedArchive, candidate: Candidate, split: Split) -> tuple[list[float | None], str]:
    def read() -> tuple[list[float | None], str]:
        results = cached.results(candidate, split)
        marks = "".join(
            [mark_of(trials, *pair) for trials, pair in zip(results, cached.items(split), strict=True)]
        )
        if cached.archive.metric.joins_trials:
            return [None if mark == NOT_RUN else float(mark == RIGHT) for mark in marks], marks
        return [sum([trial.score for trial in own]) / len(own) if own else None for own in results], marks

    return cached.figures.recall((candidate.id, split), cached.traces(candidate, split), read)


def mark_of(trials: Sequence[ItemResult | Scored] | None, task: Task, item: Item) -> str:
    if not trials:
        return NOT_RUN
    mark = RIGHT
    for trial in trials:
        if trial.failure:
            return CRASHED
        if not is_right(trial, task.spec, item):
            mark = WRONG
    return mark


def item_list(cached: CachedArchive, split: Split) -> Document:
    """Return the text to search in, and the items of each slice, by column and value."""
    items = [item for _, item in shown_items(cached, split)]
    most = max(MOST_INPUT_CHARACTERS // max(len(items), 1), PREVIEW)
    return {
        "inputs": [preview(item.input, most) for item in items],
        "targets": [preview(item.target, most) for item in items],
        "cut_at": most if any(len(item.input) > most for item in items) else None,
        "slices": {name: list(own.items()) for name, own in _slices(cached, split).items()} if items else {},
    }


def _slices(cached: CachedArchive, split: Split) -> dict[str, Slices]:
    """Leave out the columns that say nothing about a group of items, such as ids and free text."""

    def cut() -> dict[str, Slices]:
        rows = [GradedItem(task.spec.name, item, ()) for task, item in cached.items(split)]
        inputs = {name for row in rows for name, cell in row.item.row.items() if cell == row.item.input}
        by_column = {column: slices_by(rows, column) for column in columns_of(rows) if column not in inputs}
        return {
            column: slices
            for column, slices in by_column.items()
            if 1 < len(slices) <= min(MOST_SLICES, len(rows) * 0.75)
            and max(map(len, slices)) <= LONGEST_VALUE
        }

    return cached.figures.recall(("slices", split), [], cut)


def answers(cached: CachedArchive, candidate: Candidate, split: Split) -> Document:
    """Return what the candidate answered to each item, and its score on each slice."""
    table = cached.table(candidate, split)
    reasons = {
        (task.name, event.item, event.trial): event.reason
        for task, trace in zip(cached.archive.manifest.tasks, cached.traces(candidate, split), strict=True)
        for event in read_events(trace, Failed)
    }
    most = max(MOST_ANSWER_CHARACTERS // max(table.size, 1), PREVIEW)
    specs = {task.spec.name: task.spec for task in cached.archive.tasks}

    def row(graded: GradedItem) -> Document:
        """Of several trials, the worst is shown: that is the one to explain."""
        spec, trials = specs[graded.task], graded.trials
        trial = min(trials, key=lambda t: (not t.failure, is_right(t, spec, graded.item)))
        shown = {
            "answer": preview(trial.answer, most),
            "failure": trial.failure,
            "why": preview(
                reasons.get((graded.task, trial.item, trial.trial)) if trial.failure else trial.feedback
            ),
            "tokens": graded.used.tokens / len(trials),
            "steps": trial.steps,
            "interventions": trial.interventions or None,
        }
        return {name: value for name, value in shown.items() if value is not None}

    return {
        "rows": {str(number): row(graded) for number, graded in table.rows.items()},
        "slices": {
            column: [
                _slice_score(table.metric, list(table.only(own).rows.values())) for own in slices.values()
            ]
            for column, slices in _slices(cached, split).items()
        },
    }


def _slice_score(metric: Metric, rows: list[GradedItem]) -> Document | None:
    """Where the metric has no value on a slice, or may not run, the score is the mean of the items' scores."""
    if not rows:
        return None
    with suppress(MetaHarnessError):
        if metric.is_defined_on(rows):
            return {"score": metric.score(rows)}
    return {"score": Mean(metric.item_direction).score(rows), "is_item_mean": True}
