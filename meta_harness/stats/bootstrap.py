"""A seeded bootstrap that resamples whole groups within each task. It works for any metric."""

import random
from collections.abc import Callable, Collection, Sequence
from statistics import quantiles, stdev

from meta_harness.records.candidate import Difference

SEED = 0
SAMPLES_FOR_INTERVAL = 1000
SAMPLES_FOR_ERROR = 200

Group = list[int]
"""The positions of a group's items."""


def standard_error(
    score_on: Callable[[Sequence[int]], float], tasks: Sequence[Sequence[Group]]
) -> float | None:
    """`score_on` scores the items at the given positions. The result is None unless every task has two groups."""
    if not tasks or any(len(groups) < 2 for groups in tasks):
        return None
    rng = random.Random(SEED)
    scores = []
    for _ in range(SAMPLES_FOR_ERROR):
        drawn = [group for groups in tasks for group in rng.choices(groups, k=len(groups))]
        scores.append(score_on([position for group in drawn for position in group]))
    return stdev(scores)


def paired_gain(
    gain_on: Callable[[Sequence[int], Sequence[int]], float],
    tasks: Sequence[Sequence[Group]],
    differing: Collection[int],
) -> Difference:
    """Return the gain with a 95% percentile interval.

    `gain_on(sample, swapped)` gives the gain on the items at both lists of positions, with the two harnesses'
    results exchanged for those in `swapped`. `differing` has the items on which their results differ.

    A plain bootstrap is too sure of itself when few groups differ: after one win and no loss, it can never
    draw a loss. So each task's pool gets two more groups: one on which the harnesses differ, and its mirror image.
    """
    groups = [group for task in tasks for group in task]
    if not groups:
        return Difference(gain=0, interval=(-1, 1), items=0)
    items = sum(map(len, groups))
    gain = gain_on(range(items), [])
    contested = [[group for group in task if any(n in differing for n in group)] for task in tasks]
    rng = random.Random(SEED)
    gains = []
    for _ in range(SAMPLES_FOR_INTERVAL):
        sample: list[int] = []
        swapped: list[int] = []
        for task, choices in zip(tasks, contested, strict=True):
            extra = rng.choice(choices or task)
            pool = [(group, False) for group in task] + [(extra, False), (extra, True)]
            for group, is_mirrored in rng.choices(pool, k=len(pool)):
                (swapped if is_mirrored else sample).extend(group)
        gains.append(gain_on(sample, swapped))
    low, *_, high = quantiles(gains, n=40, method="inclusive")
    return Difference(
        gain=gain,
        interval=(min(low, gain), max(high, gain)),
        items=items,
        groups=len(groups) if len(groups) < items else None,
    )
