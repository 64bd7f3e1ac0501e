"""The share of a baseline's cost that another harness saves, with its paired interval."""

from collections.abc import Sequence
from itertools import chain

from meta_harness.records.candidate import Difference
from meta_harness.stats import bootstrap


def share_saved(ours: float, theirs: float) -> float:
    """Nothing can be saved on what is free. Any cost beside that counts as a loss of the whole."""
    return 1 - ours / theirs if theirs else -float(ours > 0)


def paired_saving(
    ours: Sequence[float], theirs: Sequence[float], groups: Sequence[Sequence[bootstrap.Group]]
) -> Difference:
    """Given both costs of each item, and each task's groups, return the share saved as a `gain`.

    A few costly items can decide a cost, and a sample that holds too few of them also understates its own spread. So
    the interval's low end is what it would be if the group that saves least had come twice.
    """

    def saved_on(sample: Sequence[int], swapped: Sequence[int]) -> float:
        our_cost = sum(ours[n] for n in sample) + sum(theirs[n] for n in swapped)
        their_cost = sum(theirs[n] for n in sample) + sum(ours[n] for n in swapped)
        return share_saved(our_cost, their_cost)

    differing = {n for n, cost in enumerate(ours) if cost != theirs[n]}
    measured = bootstrap.paired_gain(saved_on, groups, differing)
    costliest = max(chain(*groups), key=lambda group: sum(ours[n] - theirs[n] for n in group))
    places = [*range(len(ours)), *costliest]
    again = list(range(len(ours), len(places)))
    low = bootstrap.paired_gain(
        lambda sample, swapped: saved_on([places[n] for n in sample], [places[n] for n in swapped]),
        [[*task, again] if costliest in task else task for task in groups],
        {n for n, place in enumerate(places) if place in differing},
    ).low
    return measured.model_copy(update={"interval": (min(low, measured.low), measured.high)})
