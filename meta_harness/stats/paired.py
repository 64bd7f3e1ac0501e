"""The interval and the standard error of the metric `mean`.

Items of one group, such as the questions on one passage, are one piece of evidence, and an item with no group is
a group of one. Higher is better, and a score is the mean of the per-task means.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from meta_harness.records.candidate import Difference

CONFIDENCE = 0.95
POWER = 0.8
DISAGREEMENT = 0.2
"""The share of items that `detectable_gain` assumes exactly one of two harnesses to get right."""
MOST_TRIALS = 16
LEAST_GROUP_SWING = 0.5
"""A made-up group is won or lost by at least this share of what a made-up item would be. Means of large groups
vary little, and would hide that a whole group can fail at once, as when its passage is too long."""

GroupNames = Mapping[str, Sequence[str]]
"""For each task, the `group` of each item, in the order of the scores."""


@dataclass(frozen=True)
class Groups:
    """Which group each item is in. An item that stands alone is a group of one."""

    numbers: NDArray[np.int64]
    """For each item, the number of its group. They count from 0, with no gaps."""

    @classmethod
    def named(cls, names: Sequence[str]) -> "Groups":
        """Number the items' `group` names. A name is empty if the item stands alone."""
        known: dict[str | int, int] = {}
        numbers = [known.setdefault(name or place, len(known)) for place, name in enumerate(names)]
        return cls(np.array(numbers, dtype=np.int64))

    def only(self, chosen: NDArray[np.bool_]) -> "Groups":
        _, numbers = np.unique(self.numbers[chosen], return_inverse=True)
        return Groups(numbers)

    @property
    def sizes(self) -> NDArray[np.float64]:
        return np.bincount(self.numbers).astype(np.float64)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size: the number of equal groups that would give as precise a mean.

        It is near 1 when one group holds most of the items, however many others there are.
        """
        sizes = self.sizes
        return float(sizes.sum() ** 2 / np.square(sizes).sum())

    def totals(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(self.numbers, values).astype(np.float64)

    def means(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.totals(values) / self.sizes

    def design_effect(self, values: NDArray[np.float64]) -> float:
        """Return the factor by which the groups raise the variance of the values' sum, or 1 if they lower it."""
        squares = float(np.square(values).sum())
        if not squares:
            return 1.0
        return max(1.0, float(np.square(self.totals(values)).sum()) / squares)


def paired_gain(
    pairs: Mapping[str, Sequence[tuple[float, float]]], groups: GroupNames | None = None
) -> Difference:
    """Return a Welch t interval on the per-group differences, with one made-up win and one made-up loss added.

    `pairs` maps each task to its items' (candidate, baseline) scores. A plain t interval or a bootstrap
    collapses when few groups disagree; the made-up pair keeps it open. Neither that pair nor the groups change
    `gain`, in which each item of a task counts the same. With no items at all the interval is -1 to 1.
    """
    tasks = [
        _PairedTask(np.array(scores, dtype=np.float64), _groups_of(name, len(scores), groups))
        for name, scores in pairs.items()
        if len(scores)
    ]
    if not tasks:
        return Difference(gain=0, interval=(-1, 1), items=0)
    swings = np.array([task.swing() for task in tasks])
    # Working in units of the largest swing keeps the squares finite on any scale.
    unit = float(swings.max()) or 1.0
    centre, half_width = _interval(
        sizes=np.array([task.groups.effective_count for task in tasks]),
        means=np.array([task.differences.mean() / unit for task in tasks]),
        variances=np.array([task.variance(unit) for task in tasks]),
        swings=np.where(swings > 0, swings / unit, 1.0),
    )
    gain = float(np.mean([task.differences.mean() for task in tasks]))
    low, high = min(gain, unit * (centre - half_width)), max(gain, unit * (centre + half_width))
    if all(_is_pass_rate(task.scores) or not task.scores.any() for task in tasks):
        low, high = max(low, -1.0), min(high, 1.0)
    items, group_count = sum(len(task.scores) for task in tasks), sum(task.groups.count for task in tasks)
    return Difference(
        gain=gain, interval=(low, high), items=items, groups=group_count if group_count < items else None
    )


def detectable_gain(sizes: Sequence[float]) -> float:
    """Return the smallest gain in a 0/1 score that `paired_gain` calls better four times in five.

    `sizes` has each task's number of items, or its effective number of groups, which are then taken to be won
    or lost whole. The two harnesses are assumed to disagree on a fifth of them, or on as many as the gain itself
    needs. The answer is 1 where the splits are too small to show any gain.
    """
    counts = np.array([size for size in sizes if size], dtype=np.float64)
    if not len(counts):
        return 1.0
    ones = np.ones_like(counts)
    missed, detected = 0.0, 1.0
    for _ in range(30):
        gain = (missed + detected) / 2
        variance = max(DISAGREEMENT, gain) - gain**2
        centre, half_width = _interval(counts, gain * ones, variance * ones, ones)
        error = math.sqrt((variance / counts).sum()) / len(counts)
        if centre - half_width > NormalDist().inv_cdf(POWER) * error:
            detected = gain
        else:
            missed = gain
    return detected


def provable_margin(sizes: Sequence[float], disagreement: float) -> float:
    """Return the smallest margin that `margin.cautious_gain` shows four times in five, for an equal 0/1 score.

    `sizes` is as in `detectable_gain`. The harnesses differ on the share `disagreement` of the items.
    """
    counts = np.array(sizes, dtype=np.float64)
    lost = np.zeros_like(counts)
    lost[counts.argmin()] = 1
    means = -lost / (counts + lost)
    variances = (disagreement * counts + lost) / (counts + lost) - means**2
    centre, half_width = _interval(counts + lost, means, variances, np.ones_like(counts))
    error = math.sqrt((disagreement / counts).sum()) / len(counts)
    return half_width - centre + NormalDist().inv_cdf(POWER) * error


def scale_for_margin(sizes: Sequence[float], margin: float, disagreement: float) -> float:
    """Return the factor by which every task's size has to grow before `margin` can be shown."""
    too_small, enough = 1 / min(sizes), 1e12
    for _ in range(50):
        scale = math.sqrt(too_small * enough)
        if provable_margin([size * scale for size in sizes], disagreement) < margin:
            enough = scale
        else:
            too_small = scale
    return enough


def standard_error(scores: Mapping[str, Sequence[float]], groups: GroupNames | None = None) -> float | None:
    """Return the standard error of the mean of per-task means, or None unless every task has two groups."""
    tasks = [
        (np.array(values, dtype=np.float64), _groups_of(name, len(values), groups))
        for name, values in scores.items()
    ]
    if not tasks or any(grouped.count < 2 for _, grouped in tasks):
        return None
    return math.sqrt(sum(_jackknife_variance(values, grouped) for values, grouped in tasks)) / len(tasks)


def _groups_of(task: str, items: int, groups: GroupNames | None) -> Groups:
    return Groups.named(groups[task] if groups else [""] * items)


def _jackknife_variance(values: NDArray[np.float64], groups: Groups) -> float:
    """Estimate the variance of the mean from how far the mean moves when each group in turn is left out."""
    influence = (groups.count - 1) * groups.sizes / (len(values) - groups.sizes)
    pseudovalues = influence * groups.means(values) + (1 - influence) * values.mean()
    return float(np.var(pseudovalues, ddof=1)) / groups.count


@dataclass(frozen=True)
class _PairedTask:
    scores: NDArray[np.float64]
    """One row for each item, with the candidate's score and then the baseline's."""
    groups: Groups

    @property
    def differences(self) -> NDArray[np.float64]:
        return self.scores[:, 0] - self.scores[:, 1]

    def variance(self, unit: float) -> float:
        """Return the variance of the groups' mean differences, each weighted by its part in the gain's variance."""
        differences = self.differences / unit
        deviations = self.groups.means(differences) - differences.mean()
        return float(np.average(np.square(deviations), weights=np.square(self.groups.sizes)))

    def swing(self) -> float:
        """Return the size of the made-up win and loss, which is 1 for 0/1 scores without groups."""
        of_own_group = self.groups.means(self.differences)[self.groups.numbers]
        return max(self._swing_of(of_own_group), LEAST_GROUP_SWING * self._swing_of(self.differences))

    def _swing_of(self, differences: NDArray[np.float64]) -> float:
        """Return the largest difference seen, or more if many tie.

        The more of them tie, the less they say about the next one, and the nearer the swing comes to the
        whole range of the scores.
        """
        scores = self.scores
        span = 1.0 if _is_pass_rate(scores) else float(np.ptp(scores)) or abs(float(scores[0, 0]))
        return max(float(np.abs(differences).max()), span * float(np.mean(differences == 0)))


def _is_pass_rate(scores: NDArray[np.float64]) -> bool:
    """Whether these look like 0/1 scores averaged over a few trials, whose range is 1 whatever was seen."""
    if np.abs(scores).max() > 1 or scores.min() < 0 < scores.max() or not scores.any():
        return False
    passes = np.unique(scores)[:, None] * np.arange(1, MOST_TRIALS + 1)
    is_whole = np.isclose(passes, passes.round(), rtol=1e-9, atol=0)
    return bool(is_whole.all(axis=0).any())


def _interval(
    sizes: NDArray[np.float64],
    means: NDArray[np.float64],
    variances: NDArray[np.float64],
    swings: NDArray[np.float64],
) -> tuple[float, float]:
    """Return the centre and the half-width, from each task's count, mean and variance of the differences."""
    from scipy.special import stdtrit  # Slow to import, and a sweep's first call should not wait for it.

    # A pair per task would swamp many small tasks, so they share one, the smallest taking most of it.
    added = 2 / sizes / (1 / sizes).sum()
    counts = sizes + added
    centres = means * sizes / counts
    squares = sizes * (variances + (means - centres) ** 2) + added * (swings**2 + centres**2)
    errors = squares / (counts - 1) / counts
    freedom = errors.sum() ** 2 / (errors**2 / np.maximum(counts - 1, 1)).sum()
    half_width = stdtrit(freedom, (1 + CONFIDENCE) / 2) * math.sqrt(errors.sum()) / len(sizes)
    return float(centres.mean()), float(half_width)
