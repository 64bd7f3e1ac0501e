"""Stop scoring a candidate once its results so far show that it will not reach the frontier."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from meta_harness.stats.metric import GradedItem
from meta_harness.stats.paired import Groups, paired_gain
from meta_harness.stats.rasch import fit_rasch

CHECK_EVERY = 8
FIRST_ITEMS = 3
"""A proposal that fails on all of its first few items is invalid, and the rest are not paid for."""
CHANCE = 0.2
"""A candidate stops when its chance against a rival is below this times the root of the share of items left:
the less there is to save, the surer the decision has to be."""
CHEAPER = 0.95
"""A weaker candidate is kept for its cost only if it may use less than this share of the rival's cost."""
NO_SAVING = 0.01
"""With `goal=cheaper`, a candidate stops when its chance of costing less than the baseline is below this."""
SKILL_SPREAD = 0.5
TASK_SPREAD = 0.55
"""Prior standard deviations, in logits, of a candidate's lead on a rival: overall, and more on each task."""
PRIOR_ITEMS = 16
"""How many of a candidate's own items it takes to outweigh what earlier runs say about noise."""
LOSSES_AFTER_ALL_FAILURES = 5
"""A candidate that has failed every item stops once a rival has done better in this many groups."""
TINY = 1e-12


@dataclass(frozen=True)
class Run:
    """One harness's score and cost on each item, NaN where the item was not run."""

    scores: NDArray[np.float64]
    costs: NDArray[np.float64]
    rows: Mapping[int, GradedItem] = field(default_factory=dict)
    """The results by item number, which only a metric that is no mean needs."""


def item_order(sizes: Sequence[int], seed: int, batch: int) -> list[int]:
    """Return a seeded order of the items, numbered task after task, that interleaves the tasks in proportion."""
    rng = random.Random(f"{seed}/{batch}")
    return _interleaved([rng.sample(range(start, end), end - start) for start, end in _bounds(sizes)])


def _variances(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each item's variance over the runs, with one made-up run that is as varied as the whole task.

    That run lets an item that few candidates have reached come forward again.
    """
    centred = scores - np.nanmean(scores)
    runs = np.count_nonzero(~np.isnan(scores), axis=0) + 1
    squares = np.nansum(centred**2, axis=0) + np.nanmean(centred**2)
    variances: NDArray[np.float64] = squares / runs - (np.nansum(centred, axis=0) / runs) ** 2
    return variances


def _bounds(sizes: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(sizes, initial=0)))


def _interleaved(tasks: Sequence[Sequence[int]]) -> list[int]:
    places = [((rank + 0.5) / len(items), item) for items in tasks for rank, item in enumerate(items)]
    return [item for _, item in sorted(places)]


class Race:
    """One batch's fixed rivals, and what earlier runs say about each item.

    At a checkpoint it forecasts the candidate's final score and cost, and so its chance of ending above a
    rival or clearly cheaper. `rivals` are complete runs; `history` may hold stopped ones, and the rivals too.
    `groups` has each item's `group`. Several losses in one group are no more evidence than one loss.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        rivals: Mapping[str, Run],
        history: Sequence[Run],
        groups: Sequence[str] = (),
    ) -> None:
        counts = np.array([size for size in sizes if size])
        self._rivals = dict(sorted(rivals.items(), key=lambda rival: float(rival[1].costs.sum())))
        self._task = np.repeat(np.arange(len(counts)), counts)
        self._sizes = sizes
        names = groups or [""] * len(self._task)
        # Two tasks may use one name for different groups.
        self._groups = Groups.named(
            [f"{task}/{name}" if name else "" for task, name in zip(self._task, names, strict=True)]
        )
        if not rivals:
            return
        scores = _stack(list(self._rivals.values()), history)
        # Each task is scaled to run from 0 to 1; the weights undo that when the tasks are added up.
        self._floor, self._span = np.empty(counts.sum()), np.empty(counts.sum())
        self._expected = np.empty((len(rivals), counts.sum()))
        self._runs, self._variance = len(scores), np.empty(counts.sum())
        dispersions = []
        for start, end in pairwise(accumulate(counts, initial=0)):
            block = scores[:, start:end]
            floor = np.nanmin(block)
            span = (np.nanmax(block) - floor) or 1.0
            scaled = (block - floor) / span
            fit = fit_rasch(scaled)
            self._floor[start:end], self._span[start:end] = floor, span
            self._expected[:, start:end] = fit.expected[: len(rivals)]
            self._variance[start:end] = _variances(scaled)
            dispersions.append(fit.dispersion)
        self._dispersion = float(np.average(dispersions, weights=counts))
        self._weight = self._span / self._span.max() / counts[self._task]
        self._scores = (scores[: len(rivals)] - self._floor) / self._span
        self._prior = np.linalg.inv(SKILL_SPREAD**2 + TASK_SPREAD**2 * np.eye(len(counts)))

    def order(self, shuffled: Sequence[int]) -> list[int]:
        """Reorder the items so that each task begins with those that best tell candidates apart.

        Those are the items on which the earlier runs disagreed, and which are neither easy nor out of reach at the
        best rival's skill. The order does not ask which items that rival won, since that would bias the comparison
        with it. The first few items stay random, because they decide whether the candidate works at all.
        """
        if not self._rivals or self._runs < 2:
            return list(shuffled)
        expected = self._expected[np.argmax(self._scores @ self._weight)]
        # Rounding keeps equal values equal on every machine, so that the seeded order decides between them.
        information = (self._variance * expected * (1 - expected)).round(9)
        information[list(shuffled[:FIRST_ITEMS])] = math.inf
        ranked = sorted(shuffled, key=lambda item: -information[item])
        return _interleaved(
            [[item for item in ranked if start <= item < end] for start, end in _bounds(self._sizes)]
        )

    def beaten_by(self, run: Run, *, only_hopeless: bool = False) -> str | None:
        """Name the rival that will probably keep this run off the frontier, if there is one.

        A run is never stopped by a rival that it is ahead of so far or has lost no item to, nor once it is complete.
        With `only_hopeless`, its 95% interval against the rival must also lie below zero.
        """
        done = ~np.isnan(run.scores)
        left = 1 - int(np.count_nonzero(done)) / len(done)
        if not self._rivals or left in (0, 1):
            return None
        scores = (run.scores[done] - self._floor[done]) / self._span[done]
        leads = (scores - self._scores[:, done]) @ self._weight[done]
        groups = self._groups.only(done)
        limit, name = CHANCE * math.sqrt(left), None
        for row, (rival, theirs) in enumerate(self._rivals.items()):
            if leads[row] > TINY or not (scores < self._scores[row, done]).any():
                continue
            cheaper = chance_cheaper(run.costs[done], theirs.costs[done], groups, left)
            if cheaper < limit:
                chance = cheaper + (1 - cheaper) * self._chance_higher(row, scores, done, groups)
                if chance < limit and (not only_hopeless or self._is_worse(run, theirs, done)):
                    limit, name = chance, rival
        return name or self._beats_all_failures(scores, done, groups)

    def _is_worse(self, run: Run, rival: Run, done: NDArray[np.bool_], margin: float = 0) -> bool:
        pairs = np.column_stack([run.scores, rival.scores])
        seen = {str(task): done & (self._task == task) for task in set(self._task)}
        by_task = {task: pairs[items].tolist() for task, items in seen.items()}
        groups = {task: list(map(str, self._groups.numbers[items])) for task, items in seen.items()}
        return paired_gain(by_task, groups).high < -margin

    def _chance_higher(
        self, row: int, scores: NDArray[np.float64], done: NDArray[np.bool_], groups: Groups
    ) -> float:
        """Estimate the chance that the final score passes the rival's, by a normal forecast of the items left.

        An item's forecast is what a run of the rival's skill would get, plus the candidate's lead in skill,
        plus as much of the rival's own residual on that item as the candidate has shared so far.
        """
        expected, rest, tasks = self._expected[row], ~done, len(self._prior)
        slope = expected * (1 - expected)
        rival_residual = self._scores[row] - expected
        excess, seen_residual = scores - expected[done], rival_residual[done]
        # This many items count as one: they are noisier, and it takes more of them to outweigh the prior.
        design_effect = groups.design_effect(scores - self._scores[row, done])
        prior_weight = PRIOR_ITEMS * design_effect * float(slope.mean())
        residual_squares = seen_residual @ seen_residual + prior_weight * self._dispersion + TINY
        shared = min(max(excess @ seen_residual / residual_squares, 0.0), 1.0)
        excess = excess - shared * seen_residual

        # The lead in skill on each task: one Newton step from the rival's skill, under the prior.
        information = np.bincount(self._task[done], slope[done], tasks)
        totals = np.bincount(self._task[done], excess, tasks)
        residuals = excess - slope[done] * totals.sum() / information.sum()
        noise = (residuals @ residuals + prior_weight * self._dispersion) / (
            information.sum() + prior_weight
        ) + TINY
        noise *= design_effect
        covariance = np.linalg.inv(self._prior + np.diag(information / noise))
        lead = covariance @ totals / noise

        weight = self._weight[rest]
        leverage = np.bincount(self._task[rest], weight * slope[rest], tasks)
        so_far = (scores - self._scores[row, done]) @ self._weight[done]
        forecast = so_far + leverage @ lead - (1 - shared) * (weight @ rival_residual[rest])
        variance = leverage @ covariance @ leverage + noise * (weight**2 @ slope[rest])
        return _normal_cdf(forecast / math.sqrt(variance))

    def _beats_all_failures(
        self, scores: NDArray[np.float64], done: NDArray[np.bool_], groups: Groups
    ) -> str | None:
        """Name a rival that beats a run with only failures. A crash costs nothing, so its cost would never stop it."""
        if scores.max() > 0:
            return None
        for name, theirs in zip(self._rivals, self._scores, strict=True):
            if theirs.any():
                lost = groups.only(theirs[done] > scores)
                return name if lost.count >= LOSSES_AFTER_ALL_FAILURES else None
        return None


class RaceToSave(Race):
    """With `goal=cheaper`, a run also stops if it cannot be cheaper than the baseline, or is clearly too weak."""

    def __init__(
        self,
        sizes: Sequence[int],
        rivals: Mapping[str, Run],
        history: Sequence[Run],
        groups: Sequence[str],
        *,
        baseline: tuple[str, Run],
        margin: float,
    ) -> None:
        super().__init__(sizes, rivals, history, groups)
        self._baseline = baseline
        self._margin = margin

    def order(self, shuffled: Sequence[int]) -> list[int]:
        """The items that tell candidates apart would overstate a small loss, and what a cascade costs."""
        return list(shuffled)

    def beaten_by(self, run: Run, *, only_hopeless: bool = False) -> str | None:
        done = ~np.isnan(run.scores)
        left = 1 - int(np.count_nonzero(done)) / len(done)
        if left in (0, 1):
            return None
        name, baseline = self._baseline
        cheaper = chance_cheaper(
            run.costs[done], baseline.costs[done], self._groups.only(done), left, share=1
        )
        if cheaper < NO_SAVING or self._is_worse(run, baseline, done, self._margin):
            return name
        return super().beaten_by(run, only_hopeless=only_hopeless)


def _stack(rivals: Sequence[Run], history: Sequence[Run]) -> NDArray[np.float64]:
    """Return the scores with one row for each run. The rivals come first, and each of them only once."""
    known = {run.scores.tobytes() for run in rivals}
    others = [run for run in history if run.scores.tobytes() not in known]
    return np.array([run.scores for run in (*rivals, *others)], dtype=np.float64)


def chance_cheaper(
    ours: NDArray[np.float64],
    theirs: NDArray[np.float64],
    groups: Groups,
    left: float,
    share: float = CHEAPER,
) -> float:
    """Estimate the chance of ending clearly cheaper than the rival, from the paired differences in cost."""
    savings = share * theirs - ours
    mean = float(savings.sum()) / len(savings)
    deviations = savings - mean
    squares = float(deviations @ deviations) * groups.design_effect(deviations)
    error = math.sqrt(squares * left) / max(len(savings) - 1, 1)
    return _normal_cdf(mean / error) if error else float(mean > 0)


def _normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
