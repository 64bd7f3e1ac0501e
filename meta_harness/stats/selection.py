"""The rules on the `select` items: whether a lead holds, and which finalist wins.

scripts/benchmarks/leads.py measures them against a proposer that fits the items that it reads.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from meta_harness.records.candidate import Difference

SEARCH_WEIGHT = 0.5
"""How much a gain on the search items counts beside one on `select`, as long as the two agree."""
MUCH_CHEAPER = 2 / 3
"""A finalist is much cheaper than another if it costs at most this share of it."""
MOST_GIVEN_UP = 0.1
"""The share of the gain over the baseline that may be given up for a much cheaper finalist."""
TINY = 1e-12


def is_close(difference: Difference) -> bool:
    """Whether the items cannot tell two candidates apart: their scores are within one standard error."""
    return abs(difference.gain) <= difference.error


def pooled_gain(on_search: Difference, on_select: Difference) -> float:
    """Estimate a gain from both splits.

    A gain on the search items that is more than a standard error above the one on `select` looks like a fit to
    those items, and counts for nothing. Otherwise it is evidence too, and ignoring it would reject real gains.
    """
    is_fitted = on_search.gain - on_select.gain > math.hypot(on_search.error, on_select.error)
    weight = 0 if is_fitted else SEARCH_WEIGHT
    return (on_select.gain + weight * on_search.gain) / (1 + weight)


def lead_holds(on_search: Difference, on_select: Difference, *, is_cheaper: bool) -> bool:
    """Decide from a challenger's gains over the leader whether it takes the leader's place."""
    gain = pooled_gain(on_search, on_select)
    return is_cheaper if abs(gain) < TINY else gain > 0


def final_gains(on_search: Mapping[str, Difference], on_select: Mapping[str, Difference]) -> dict[str, float]:
    """Estimate each finalist's gain from both splits. All gains are over the same finalist.

    The gain on `search` counts only as far as it lies within a standard error of the gain on `select`. It is not
    dropped past that point, as in `pooled_gain`, and one standard error serves for all finalists. So a higher score
    on either split never puts a finalist lower.
    """
    error = max(math.hypot(on_search[name].error, on_select[name].error) for name in on_select)
    gains = {}
    for name, select in on_select.items():
        counted = min(max(on_search[name].gain, select.gain - error), select.gain + error)
        gains[name] = (select.gain + SEARCH_WEIGHT * counted) / (1 + SEARCH_WEIGHT)
    return gains


def best_finalist(gains: Mapping[str, float], best_on_select: str) -> str:
    """Return the finalist with the highest of the `final_gains`. In a tie, `select` decides."""
    best = max(gains, key=lambda name: gains[name])
    return best if gains[best] > gains[best_on_select] + TINY else best_on_select


class Alternative(NamedTuple):
    """How a finalist compares with the best one."""

    on_select: Difference
    loss: float
    """How far it is behind in `final_gains`."""
    cost_share: float


def cheaper_equal(alternatives: Mapping[str, Alternative], search_gain: float) -> str | None:
    """Return a finalist that is much cheaper than the best one and nearly as good, if there is one.

    `search_gain` is the best one's gain over the baseline. It limits the loss, because on a small `select` split
    every finalist is within a standard error of the best.
    """
    equals = [
        name
        for name, other in alternatives.items()
        if other.cost_share <= MUCH_CHEAPER
        and other.on_select.gain >= -other.on_select.error
        and other.loss <= MOST_GIVEN_UP * search_gain + TINY
    ]
    return min(equals, key=lambda name: alternatives[name].loss, default=None)
