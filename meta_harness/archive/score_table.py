"""One candidate's scores on a split, item by item, and the figures that follow from them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import Slot, read_scores
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Scored
from meta_harness.records.result import Measured
from meta_harness.records.stage import Stage
from meta_harness.records.task import Item, Split, Task


@dataclass(frozen=True)
class Row:
    """An item with all its trials scored. Trials are averaged before any statistic is taken."""

    task: str
    item: Item
    trials: tuple[Scored, ...]

    @cached_property
    def score(self) -> float:
        return fmean(trial.score for trial in self.trials)

    @cached_property
    def used(self) -> Spend:
        return sum((trial.used for trial in self.trials), Spend())

    @property
    def failed(self) -> bool:
        return any(trial.failure for trial in self.trials)


def numbered_items(tasks: Sequence[Task], stage: Stage) -> list[tuple[Task, Item]]:
    """A stage's items, task after task. An item's number is its place in this list."""
    return [(task, item) for task in tasks for item in stage.items_of(task)]


def row_of(task: str, item: Item, stage: Stage, scores: Mapping[Slot, Scored]) -> Row | None:
    trials = tuple(scored for trial in stage.trials if (scored := scores.get((item.id, trial))))
    return Row(task, item, trials) if len(trials) == len(stage.trials) else None


@dataclass(frozen=True)
class ScoreTable:
    rows: Mapping[int, Row]
    """By item number. An item that is not fully scored has no row."""
    size: int

    @classmethod
    def read(cls, archive: Archive, candidate: Candidate, stage: Stage) -> "ScoreTable":
        scores = {
            name: read_scores(archive.trace(candidate, name, stage.name), version)
            for name, version in archive.manifest.scorer_versions.items()
        }
        items = numbered_items(archive.tasks, stage)
        rows = (row_of(task.spec.name, item, stage, scores[task.spec.name]) for task, item in items)
        return cls({number: row for number, row in enumerate(rows) if row}, len(items))

    @classmethod
    def on(cls, archive: Archive, candidate: Candidate, split: Split) -> "ScoreTable":
        """With the sweep's own number of trials."""
        return cls.read(archive, candidate, Stage.on(split, archive.manifest.settings.trials))

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.size

    def only(self, numbers: Iterable[int]) -> "ScoreTable":
        return ScoreTable({n: self.rows[n] for n in sorted(numbers) if n in self.rows}, self.size)

    def by_task(self) -> dict[str, list[float]]:
        scores: dict[str, list[float]] = {}
        for row in self.rows.values():
            scores.setdefault(row.task, []).append(row.score)
        return scores

    def groups_by_task(self) -> dict[str, list[str]]:
        """Each item's group, in the order of `by_task`."""
        groups: dict[str, list[str]] = {}
        for row in self.rows.values():
            groups.setdefault(row.task, []).append(row.item.group)
        return groups

    @property
    def score(self) -> float:
        """Each task counts the same, whatever its size."""
        return fmean(map(fmean, self.by_task().values()))

    def trial_scores(self) -> list[float]:
        """The score as each trial alone would have it."""
        count = len(next(iter(self.rows.values())).trials)
        trials = (
            {n: replace(r, trials=r.trials[t : t + 1]) for n, r in self.rows.items()} for t in range(count)
        )
        return [ScoreTable(rows, self.size).score for rows in trials]

    def costs(self, unit: str) -> dict[int, float]:
        """Calls, tokens or usd for each item. Crashing is cheap, so a failure counts as the dearest trial."""
        spent = {n: [(getattr(t.used, unit), t.failure) for t in row.trials] for n, row in self.rows.items()}
        dearest = max((cost for trials in spent.values() for cost, _ in trials), default=0)
        return {
            n: fmean(dearest if failed else cost for cost, failed in trials) for n, trials in spent.items()
        }

    def oddities(self) -> dict[str, int]:
        counts = (Counter(trial.oddities) for row in self.rows.values() for trial in row.trials)
        return dict(sorted(sum(counts, Counter[str]()).items()))

    def measured(self) -> Measured:
        unpriced = any(row.used.unpriced for row in self.rows.values())
        return Measured(
            score=self.score,
            task_scores={task: fmean(scores) for task, scores in self.by_task().items()},
            items=len(self.rows),
            failed=sum(row.failed for row in self.rows.values()),
            calls_per_item=fmean(self.costs("calls").values()),
            tokens_per_item=fmean(self.costs("tokens").values()),
            usd_per_item=None if unpriced else fmean(self.costs("usd").values()),
        )

    def pairs(self, other: "ScoreTable") -> list[tuple[Row, Row]]:
        return [(row, other.rows[number]) for number, row in self.rows.items() if number in other.rows]
