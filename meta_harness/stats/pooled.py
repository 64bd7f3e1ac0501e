"""The base of metrics such as F1, which pool all the answers and are no mean of the items' scores.

scripts/benchmarks/intervals.py measures how often their interval covers the true gain.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from meta_harness.records.candidate import Difference
from meta_harness.records.events import Scored
from meta_harness.records.task import Item
from meta_harness.stats.metric import GradedItem, Metric, by_task
from meta_harness.stats.paired import LEAST_GROUP_SWING, Groups

SEED = 0
MOST_MADE_UP = 16
"""Each bootstrap sample takes its made-up group from at most so many."""
MOST_CELLS = 2_000_000
"""The samples are drawn in batches of at most so many counts, which bounds the memory."""

Counts = NDArray[np.int64]
"""A row for each sample, which says how often each item was drawn."""
Scores = NDArray[np.float64]


class Prediction(NamedTuple):
    """One trial's answer to an item beside the target, both in the form in which the metric compares them."""

    target: Any
    answer: Any
    score: float
    item: Item


class PooledMetric(Metric):
    """A subclass reads the answers, and scores many bootstrap samples of them at once."""

    supports_racing = True
    samples: ClassVar[int] = 2000
    """How many bootstrap samples each end of an interval rests on."""

    @abstractmethod
    def predictions(self, items: Sequence[GradedItem], trial: int) -> list[Prediction]:
        """Read one trial on one task. An item that has no usable answer is given the one that costs most."""

    @abstractmethod
    def scores(self, task: str, predictions: Sequence[Prediction], counts: Counts) -> Scores:
        """Return the score of each sample. It is NaN where the metric is not defined."""

    @abstractmethod
    def right_and_wrong(
        self, task: str, predictions: Sequence[Prediction], places: Sequence[int], rng: Generator
    ) -> tuple[list[Prediction], list[Prediction]]:
        """Make up a right and a wrong answer for the item at each of these places."""

    def weightiest(self, predictions: Sequence[Prediction]) -> Sequence[int]:
        """Return the places of the items on which one answer changes the score most."""
        return range(len(predictions))

    def compute(self, results: Sequence[Scored]) -> float:
        raise NotImplementedError("A pooled metric needs to know the task. Call `score` instead.")

    def task_score(self, items: Sequence[GradedItem]) -> float:
        return float(self._sampled(items[0].task, self._read(items), once_each(len(items)))[0])

    def standard_error(self, items: Sequence[GradedItem]) -> float | None:
        tasks, rng = by_task(items), np.random.default_rng(SEED)
        if not tasks or any(_groups_of(own).count < 2 for own in tasks.values()):
            return None
        total = np.zeros(self.samples // 4)
        for task, own in tasks.items():
            trials = self._read(own)
            batches = _resamples(_groups_of(own), len(total), rng)
            total += np.concatenate([self._sampled(task, trials, counts) for counts in batches])
        defined = total[np.isfinite(total)]
        return float(np.std(defined, ddof=1)) / len(tasks) if len(defined) > 1 else None

    def gain(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> Difference:
        """Return the gain with a 95% interval from a paired bootstrap of each task's groups.

        A plain bootstrap can never draw a loss that the sample lacks, and with a rare class most samples lack one.
        So the low end comes from samples that can also draw a made-up loss, and the high end from a made-up win.
        """
        if not ours:
            return Difference(gain=0, interval=(-1, 1), items=0)
        rng, our_tasks, their_tasks = np.random.default_rng(SEED), by_task(ours), by_task(theirs)
        share = 1 / math.sqrt(len(our_tasks))
        sampled = [self._sampled_gains(own, their_tasks[task], share, rng) for task, own in our_tasks.items()]
        with_loss, with_win = np.mean(sampled, axis=0)
        gain = self.direction.gain(self.score(ours), self.score(theirs))
        groups = sum(_groups_of(own).count for own in our_tasks.values())
        return Difference(
            gain=gain,
            interval=(_end(with_loss, 0.025, gain, min), _end(with_win, 0.975, gain, max)),
            items=len(ours),
            groups=groups if groups < len(ours) else None,
        )

    def _sampled_gains(
        self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem], share: float, rng: Generator
    ) -> Scores:
        """Return two rows for one task: the gain in each sample with a made-up loss, and with a made-up win."""
        task, groups = ours[0].task, _groups_of(ours)
        our_trials, their_trials = self._read(ours), self._read(theirs)
        made_up = _made_up_groups(groups, self.weightiest(their_trials[0]), rng)
        places = [place for group in made_up for place in group]
        owners = np.repeat(np.arange(len(made_up)), list(map(len, made_up)))
        right, wrong = self.right_and_wrong(task, their_trials[0], places, rng)

        def gains(our_extra: list[Prediction], their_extra: list[Prediction], counts: Counts) -> Scores:
            one = self._sampled(task, [trial + our_extra for trial in our_trials], counts)
            other = self._sampled(task, [trial + their_extra for trial in their_trials], counts)
            return self.direction.sign * (one - other)

        batches, plain = [], []
        for counts in _resamples(groups, self.samples, rng):
            is_chosen = rng.integers(len(made_up), size=(len(counts), 1)) == owners
            copies = rng.poisson(share, (len(counts), 1))
            extended = np.hstack([counts, is_chosen * copies])
            batches.append([gains(wrong, right, extended), gains(right, wrong, extended)])
            plain += batches[-1][0][copies[:, 0] == 0].tolist()
        with_loss, with_win = np.concatenate(batches, axis=1)
        # With few items for each label, samples understate a gain, just as the items understate the true one.
        gain = self.direction.gain(self.task_score(ours), self.task_score(theirs))
        bias = fmean(list(filter(math.isfinite, plain)) or [gain]) - gain
        return np.array([with_loss - 2 * max(bias, 0), with_win - 2 * min(bias, 0)])

    def _read(self, items: Sequence[GradedItem]) -> list[list[Prediction]]:
        return [self.predictions(items, trial) for trial in range(len(items[0].trials))]

    def _sampled(self, task: str, trials: Sequence[Sequence[Prediction]], counts: Counts) -> Scores:
        mean: Scores = np.mean([self.scores(task, trial, counts) for trial in trials], axis=0)
        return mean


def once_each(items: int) -> Counts:
    """Return the one sample that holds the items as they are."""
    return np.ones((1, items), dtype=np.int64)


def _groups_of(items: Sequence[GradedItem]) -> Groups:
    return Groups.named([graded.item.group for graded in items])


def _resamples(groups: Groups, samples: int, rng: Generator) -> Iterator[Counts]:
    """Yield batches of samples, each of which draws as many whole groups as there are."""
    batch, count = max(1, MOST_CELLS // len(groups.numbers)), groups.count
    for start in range(0, samples, batch):
        rows = min(batch, samples - start)
        drawn = rng.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * count).reshape(rows, count)[:, groups.numbers]


def _made_up_groups(groups: Groups, weightiest: Sequence[int], rng: Generator) -> list[list[int]]:
    """Return lists of places. Each has one of the weightiest items, and is half of that item's group."""
    made_up = []
    for place in rng.choice(weightiest, MOST_MADE_UP).tolist():
        members = np.flatnonzero(groups.numbers == groups.numbers[place])
        others = rng.permutation(members[members != place]).tolist()
        made_up.append([place, *others][: math.ceil(len(members) * LEAST_GROUP_SWING)])
    return made_up


def _end(gains: Scores, quantile: float, gain: float, outer: Callable[[float, float], float]) -> float:
    """Return one end of the interval. If the metric is defined on few of the samples, it leaves zero inside."""
    defined = gains[np.isfinite(gains)]
    end = outer(gain, float(np.quantile(defined, quantile))) if len(defined) else gain
    return end if len(defined) > len(gains) / 2 else outer(end, -gain)
