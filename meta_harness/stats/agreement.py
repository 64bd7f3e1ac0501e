"""How well two graders agree on the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

PASS = 0.5


@dataclass(frozen=True)
class Agreement:
    same_side: float
    """The share of answers that both pass, or both fail."""
    kappa: float | None
    """Cohen's kappa on passing. It is None if chance alone would give full agreement."""
    spearman: float | None
    """Spearman's rank correlation. It is None if either grader gives every answer the same grade."""
    distance: float
    """The mean absolute difference between the two grades."""
    leniency: float
    """By how much the first grader is above the second, on average."""


def agreement(ours: Sequence[float], theirs: Sequence[float]) -> Agreement:
    """Grades run from 0 to 1."""
    from scipy.stats import spearmanr

    pairs = list(zip(ours, theirs, strict=True))
    same = fmean((a >= PASS) == (b >= PASS) for a, b in pairs)
    first, second = (fmean(grade >= PASS for grade in grades) for grades in (ours, theirs))
    chance = first * second + (1 - first) * (1 - second)
    varied = len(set(ours)) > 1 and len(set(theirs)) > 1
    return Agreement(
        same_side=same,
        kappa=(same - chance) / (1 - chance) if chance < 1 else None,
        spearman=float(spearmanr(ours, theirs).statistic) if varied else None,
        distance=fmean(abs(a - b) for a, b in pairs),
        leniency=fmean(a - b for a, b in pairs),
    )
