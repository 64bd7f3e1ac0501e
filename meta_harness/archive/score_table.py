"""One candidate's scores on a split, item by item, and the figures in its result.json that follow from them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import Slot, read_events, read_scores
from meta_harness.records.calls import Spend, dollars
from meta_harness.records.candidate import Candidate, Difference, ModelUse
from meta_harness.records.events import Learned, Scored
from meta_harness.records.result import Measured
from meta_harness.records.stage import Stage
from meta_harness.records.task import Item, Split, Task
from meta_harness.stats.metric import GradedItem, Metric, by_task


def numbered_items(tasks: Sequence[Task], stage: Stage) -> list[tuple[Task, Item]]:
    """List a stage's items, task after task. An item's number is its place in this list."""
    return [(task, item) for task in tasks for item in stage.items_of(task)]


def row_of(task: str, item: Item, stage: Stage, scores: Mapping[Slot, Scored]) -> GradedItem | None:
    """Return None unless every trial of the item is scored."""
    trials = tuple(scored for trial in stage.trials if (scored := scores.get((item.id, trial))))
    return GradedItem(task, item, trials) if len(trials) == len(stage.trials) else None


@dataclass(frozen=True)
class ScoreTable:
    rows: Mapping[int, GradedItem]
    """The rows by item number. An item that is not fully scored has no row."""
    size: int
    metric: Metric

    @classmethod
    def read(cls, archive: Archive, candidate: Candidate, stage: Stage) -> "ScoreTable":
        scores = {
            name: read_scores(archive.trace(candidate, name, stage.name), version)
            for name, version in archive.manifest.scorer_versions.items()
        }
        items = numbered_items(archive.tasks, stage)
        rows = (row_of(task.spec.name, item, stage, scores[task.spec.name]) for task, item in items)
        return cls({number: row for number, row in enumerate(rows) if row}, len(items), archive.metric)

    @classmethod
    def on(cls, archive: Archive, candidate: Candidate, split: Split) -> "ScoreTable":
        """Read the table of a split, with the sweep's own number of trials."""
        return cls.read(archive, candidate, Stage.on(split, archive.manifest.settings.trials))

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.size

    def all_trials(self) -> list[Scored]:
        return [trial for row in self.rows.values() for trial in row.trials]

    @property
    def task_names(self) -> list[str]:
        return list(by_task(self.rows.values()))

    def only(self, numbers: Iterable[int]) -> "ScoreTable":
        return replace(self, rows={n: self.rows[n] for n in sorted(numbers) if n in self.rows})

    def pairs(self, other: "ScoreTable") -> list[tuple[GradedItem, GradedItem]]:
        return [(row, other.rows[number]) for number, row in self.rows.items() if number in other.rows]

    @property
    def score(self) -> float:
        return self.metric.score(self.rows.values())

    def standard_error(self) -> float | None:
        return self.metric.standard_error(list(self.rows.values()))

    def gain_over(self, other: "ScoreTable") -> Difference:
        """Compare on the items that both tables have. A table's gain over itself is exactly zero."""
        pairs = self.pairs(other)
        gain = self.metric.gain([ours for ours, _ in pairs], [theirs for _, theirs in pairs])
        return gain.model_copy(update={"interval": (0.0, 0.0)}) if other is self else gain

    def item_gains(self, other: "ScoreTable") -> dict[int, float]:
        """For each item that both have, return a number that is positive if it went better here."""
        numbers = [number for number in self.rows if number in other.rows]
        gains = self.metric.item_gains([self.rows[n] for n in numbers], [other.rows[n] for n in numbers])
        return dict(zip(numbers, gains, strict=True))

    def trial_scores(self) -> list[float]:
        """Return the score that each trial would give alone."""
        rows = list(self.rows.values())
        return [
            self.metric.score(replace(row, trials=(row.trials[trial],)) for row in rows)
            for trial in range(len(rows[0].trials))
        ]

    def costs(
        self, unit: Literal["calls", "tokens", "usd"], *, as_billed: bool = False, raise_failed: bool = True
    ) -> dict[int, float]:
        """Return each item's cost. A crash is cheap, so a failed trial counts as the most expensive one.

        Where the sweep has recorded the cache's discount, that is left out unless the cost is wanted `as_billed`.
        """

        def cost(trial: Scored) -> float:
            used: float = getattr(trial.used, unit)
            return round(used + trial.cache_discount, 12) if unit == "usd" and not as_billed else used

        highest = max(map(cost, self.all_trials()), default=0)
        return {
            number: fmean(highest if raise_failed and trial.failure else cost(trial) for trial in row.trials)
            for number, row in self.rows.items()
        }

    def oddities(self) -> dict[str, int]:
        counts = (Counter(trial.oddities) for trial in self.all_trials())
        return dict(sorted(sum(counts, Counter[str]()).items()))

    def measured(self) -> Measured:
        unpriced = any(row.used.unpriced for row in self.rows.values())
        return Measured(
            score=self.score,
            task_scores=self.metric.task_scores(self.rows.values()),
            items=len(self.rows),
            failed=sum(row.failed for row in self.rows.values()),
            calls_per_item=fmean(self.costs("calls").values()),
            tokens_per_item=fmean(self.costs("tokens").values()),
            usd_per_item=None if unpriced else fmean(self.costs("usd").values()),
            by_model=self._by_model(),
        )

    def _by_model(self) -> dict[str, ModelUse]:
        trials = self.all_trials()
        if any(trial.used.calls and not trial.used_by_model for trial in trials):
            return {}  # They ran while the sweep had only one model.
        totals: dict[str, Spend] = {}
        for trial in trials:
            for name, used in trial.used_by_model.items():
                totals[name] = totals.get(name, Spend()) + used
        return {
            name: ModelUse(
                calls=used.calls / len(trials),
                tokens=used.tokens / len(trials),
                usd=None if used.unpriced else used.usd / len(trials),
            )
            for name, used in sorted(totals.items())
        }


def assumed_row(task: Task, item: Item, stage: Stage, answer: str | None, score: float) -> GradedItem:
    """Make a row that stands in for an unscored item."""
    result = Scored(item=item.id, answer=answer, target=item.target, score=score)
    return GradedItem(task.spec.name, item, (result,) * len(stage.trials))


def failed_row(task: Task, item: Item, stage: Stage) -> GradedItem:
    return assumed_row(task, item, stage, None, task.spec.failed_score)


def cautious_table(archive: Archive, candidate: Candidate, stage: Stage) -> ScoreTable:
    """Read a table in which an unscored item counts as failed, since the harness's own answer may be the cause."""
    table = ScoreTable.read(archive, candidate, stage)
    items = enumerate(numbered_items(archive.tasks, stage))
    return replace(
        table, rows={n: table.rows.get(n) or failed_row(task, item, stage) for n, (task, item) in items}
    )


def totals(table: ScoreTable, learning: Spend) -> dict[str, object]:
    """Return the fields of a `Candidate` that add up its items and its learning."""
    used = sum((row.used for row in table.rows.values()), learning)
    return {
        "items": len(table.rows),
        "failed": sum(row.failed for row in table.rows.values()),
        "calls": used.calls,
        "tokens": used.tokens,
        "usd": used.dollars,
        "oddities": table.oddities(),
    }


def with_totals(archive: Archive, candidate: Candidate, table: ScoreTable) -> Candidate:
    """Totals include learning. The costs per item do not: learning is paid for once, not for each use."""
    figures = totals(table, cost_of_learning(archive, candidate))
    if candidate.status == "scored":
        measured = table.measured()
        names = ("score", "task_scores", "tokens_per_item", "usd_per_item", "by_model")
        figures |= {name: getattr(measured, name) for name in names}
        figures["stderr"] = table.standard_error()
        figures["missed_required"] = _count_missed_required(table)
        figures |= tool_use_figures(table)
    return candidate.model_copy(update=figures)


def tool_use_figures(table: ScoreTable) -> dict[str, float]:
    if not (attempts := [trial for trial in table.all_trials() if trial.steps is not None]):
        return {}
    return {
        "success": fmean(table.metric.item_direction.passes(attempt.score) for attempt in attempts),
        "steps_per_item": fmean(attempt.steps or 0 for attempt in attempts),
        "interventions_per_item": fmean(attempt.interventions for attempt in attempts),
    }


def cost_of_learning(archive: Archive, candidate: Candidate) -> Spend:
    steps: dict[tuple[str, str, int], Spend] = {}
    for task in archive.tasks:
        online = task.spec.learning == "online"
        train = {item.id for item in task.splits["train"]} if online else set()
        kinds: list[type[Learned | Scored]] = [Learned, Scored] if online else [Learned]
        for event in read_events(archive.trace(candidate, task.spec.name), *kinds):
            if isinstance(event, Learned) or event.item in train:
                steps[task.spec.name, event.item, event.trial] = event.used
    return sum(steps.values(), Spend())


def _count_missed_required(table: ScoreTable) -> int:
    """A required item has to pass in every trial."""
    passes = table.metric.item_direction.passes
    required = (row for row in table.rows.values() if row.item.must_pass)
    return sum(any(not passes(trial.score) for trial in row.trials) for row in required)


def describe(archive: Archive, candidate: Candidate) -> str:
    if candidate.score is None:
        return f"{candidate.id} is {candidate.status}: {candidate.reason}"
    cost = f"{candidate.tokens_per_item:.0f} tokens"
    if archive.goal.saves_dollars:
        cost += f" ({dollars(candidate.usd_per_item)})"
    text = f"{candidate.id} scored {candidate.score:.3f} with {cost} per item"
    if candidate.iteration:  # While the starting harnesses are being scored, the baseline is not settled.
        text += "".join(f", {remark}" for remark in archive.goal.remarks(candidate))
    if candidate.failed:
        text += f"; failed items: {candidate.failed}"
    for oddity, count in candidate.oddities.items():
        if count:
            text += f"; {oddity.replace('_', ' ')} replies: {count}"
    return text
