"""A metric turns graded items into a score, and says how sure a difference between two scores is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import ClassVar

from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Difference
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Scored
from meta_harness.records.task import Direction, Item, Task
from meta_harness.stats import bootstrap


@dataclass(frozen=True)
class GradedItem:
    """One harness's result on one item, with every trial scored."""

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


class Metric(ABC):
    """Subclass this and write `compute`. The interval and the standard error then come from a bootstrap."""

    description: ClassVar[str] = ""
    """A sentence that tells the proposer what the score measures."""
    higher_is_better: ClassVar[bool | None] = None
    """None means that the metric has the direction of the items' own scores."""
    supports_racing: ClassVar[bool] = False
    """Whether its interval is safe to stop a candidate by, after only some of the items."""
    joins_trials: ClassVar[bool] = False
    """Whether it looks at all of an item's trials together, so that one trial alone has no score of this kind."""

    def __init__(self, item_direction: Direction = Direction.MAXIMIZE) -> None:
        self.item_direction = item_direction
        self.direction = item_direction
        if self.higher_is_better is not None:
            self.direction = Direction.MAXIMIZE if self.higher_is_better else Direction.MINIMIZE

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        """Check a task as it was loaded, and return it as a sweep stores it. Raises InputError."""
        return task

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:  # noqa: B027
        """Learn of the sweep's tasks and its number of trials. This is called before anything is scored."""

    @abstractmethod
    def compute(self, results: Sequence[Scored]) -> float:
        """Return the score of one trial on one task, from each item's `answer`, `target` and `score`.

        The answer of a failed item is None. In a bootstrap sample, some items come twice and others not at all.
        """

    def task_score(self, items: Sequence[GradedItem]) -> float:
        """Compute the metric for each trial, and average over the trials."""
        trials = zip(*(item.trials for item in items), strict=True)
        return fmean(self.trial_score(results) for results in trials)

    def task_scores(self, items: Iterable[GradedItem]) -> dict[str, float]:
        return {task: self.task_score(own) for task, own in by_task(items).items()}

    def score(self, items: Iterable[GradedItem]) -> float:
        """Each task counts the same, whatever its size."""
        return fmean(self.task_scores(items).values())

    def standard_error(self, items: Sequence[GradedItem]) -> float | None:
        """Return None unless every task has at least two groups."""
        return bootstrap.standard_error(lambda sample: self.score(items[n] for n in sample), grouped(items))

    def gain(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> Difference:
        """Return by how much `ours` is better. Both hold the same items, in the same order."""

        def gain_on(sample: Sequence[int], swapped: Sequence[int]) -> float:
            our_score = self.score([ours[n] for n in sample] + [theirs[n] for n in swapped])
            their_score = self.score([theirs[n] for n in sample] + [ours[n] for n in swapped])
            return self.direction.gain(our_score, their_score)

        differing = {n for n in range(len(ours)) if _outcomes(ours[n]) != _outcomes(theirs[n])}
        return bootstrap.paired_gain(gain_on, grouped(ours), differing)

    def item_scores(self, items: Sequence[GradedItem]) -> list[float]:
        """Return how well each item went, as a proposer is shown it, in the direction of the items' own scores."""
        return [item.score for item in items]

    def item_gains(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> list[float]:
        """Return a number for each item that is positive if `ours` did better on it, and negative if worse."""
        gain = self.item_direction.gain
        return [gain(one.score, other.score) for one, other in zip(ours, theirs, strict=True)]

    def is_defined_on(self, items: Sequence[GradedItem]) -> bool:
        """Whether the score of just these items means anything. Macro F1 on the items of one label does not."""
        return True

    def can_forecast(self, task: str, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        """Whether the score on the items of a task that a race has `seen` says anything about the `whole`."""
        return True

    def breakdown(self, items: Sequence[GradedItem]) -> list[str]:
        """Tell a proposer where these items of one task lose most, if their own scores do not show that."""
        return []

    def trial_score(self, results: Sequence[Scored]) -> float:
        """Call `compute`, and turn a plug-in's failure into an error that names it."""
        name, advice = type(self).__name__, "Mend the metric, and then `resume` the sweep."
        try:
            score = float(self.compute(results))
        except Exception as error:
            raise MetaHarnessError(f"The metric {name} failed with {error!r}. {advice}") from error
        if not math.isfinite(score):
            raise MetaHarnessError(f"The metric {name} gave {score} for {len(results)} items. {advice}")
        return score


def by_task(items: Iterable[GradedItem]) -> dict[str, list[GradedItem]]:
    tasks: dict[str, list[GradedItem]] = {}
    for item in items:
        tasks.setdefault(item.task, []).append(item)
    return tasks


def grouped(items: Sequence[GradedItem]) -> list[list[bootstrap.Group]]:
    """Return each task's groups. An item that has no group is a group of one."""
    tasks: dict[str, dict[str | int, bootstrap.Group]] = {}
    for position, graded in enumerate(items):
        groups = tasks.setdefault(graded.task, {})
        groups.setdefault(graded.item.group or position, []).append(position)
    return [list(groups.values()) for groups in tasks.values()]


def _outcomes(item: GradedItem) -> set[tuple[str | None, float]]:
    return {(trial.answer, trial.score) for trial in item.trials}
