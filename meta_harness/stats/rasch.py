"""A Rasch model, from which racing learns how hard each item is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

EASE_SPREAD = 1.5
RUN_SPREAD = 2.0
"""Prior standard deviations, in logits. They keep an item or a run with only failures finite."""
NEWTON_STEPS = 4


@dataclass(frozen=True)
class Fit:
    expected: NDArray[np.float64]
    """Runs by items: the score that a run of this skill gets on average, strictly between 0 and 1."""
    dispersion: float
    """A score's variance around that, as a share of the variance of a 0/1 score with the same mean."""


def fit_rasch(scores: NDArray[np.float64]) -> Fit:
    """Learn from earlier runs which items are hard, with a Rasch model.

    It fits score = logistic(the run's skill + the item's ease) by alternating Newton steps.
    `scores` is runs by items of one task, from 0 to 1, with NaN where an item was not run. Scores between 0
    and 1 are fitted by quasi-likelihood.
    """
    seen = (~np.isnan(scores)).astype(np.float64)
    known = np.where(seen, scores, 0.0)
    by_run, by_item = known.sum(axis=1), known.sum(axis=0)
    skill = np.log((by_run + 0.5) / (seen.sum(axis=1) - by_run + 0.5))
    ease = np.zeros(scores.shape[1])
    for _ in range(NEWTON_STEPS):
        ease += _newton_step(_expect(skill, ease), seen, by_item, ease, EASE_SPREAD)
        skill += _newton_step(_expect(ease, skill), seen.T, by_run, skill, RUN_SPREAD)
    expected = _expect(skill, ease)
    squares = (seen * (known - expected) ** 2).sum()
    return Fit(expected, float(squares / (squares + (known * (1 - known)).sum() + 1e-12)))


def _expect(rows: NDArray[np.float64], columns: NDArray[np.float64]) -> NDArray[np.float64]:
    # An outer product of odds needs one exponential per row and column, not one per cell.
    odds_against: NDArray[np.float64] = np.outer(np.exp(-rows), np.exp(-columns))
    return 1 / (1 + odds_against)


def _newton_step(
    expected: NDArray[np.float64],
    seen: NDArray[np.float64],
    totals: NDArray[np.float64],
    values: NDArray[np.float64],
    spread: float,
) -> NDArray[np.float64]:
    """The change in each column's parameter, capped because a full step can overshoot in the tails."""
    fitted = seen * expected
    slope = totals - fitted.sum(axis=0) - values / spread**2
    curvature = (fitted * (1 - expected)).sum(axis=0) + 1 / spread**2
    step: NDArray[np.float64] = np.clip(slope / curvature, -2, 2)
    return step
