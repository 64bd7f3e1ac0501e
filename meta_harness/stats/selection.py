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


class Standing(NamedTuple):
    """One finalist's gains over another."""

    on_search: Difference
    on_select: Difference

    @property
    def gain(self) -> float:
        """Estimate the gain from both splits. The one on `search` counts up to a standard error above the other.

        `pooled_gain` drops it altogether past that point, to keep a proposer from building on a fitted harness. In
        the last choice, that would let a finalist lose by scoring more on `search`.
        """
        most = self.on_select.gain + math.hypot(self.on_search.error, self.on_select.error)
        return (self.on_select.gain + SEARCH_WEIGHT * min(self.on_search.gain, most)) / (1 + SEARCH_WEIGHT)


def best_finalist(standings: Mapping[str, Standing]) -> str:
    """Return the finalist that is best on both splits together. `standings` are against the best on `select`."""
    return max(standings, key=lambda name: standings[name].gain)


def cheaper_equal(
    standings: Mapping[str, Standing], cost_shares: Mapping[str, float], search_gain: float
) -> str | None:
    """Return a finalist that is much cheaper than the best one and nearly as good, if there is one.

    `standings` and `cost_shares` compare each finalist with the best one, and `search_gain` is that one's gain over
    the baseline. Being close is not enough, because on a small `select` split every finalist is close.
    """
    equals = [
        name
        for name, standing in standings.items()
        if cost_shares[name] <= MUCH_CHEAPER
        and is_close(standing.on_select)
        and -standing.gain <= MOST_GIVEN_UP * search_gain + TINY
    ]
    return max(equals, key=lambda name: standings[name].gain, default=None)
