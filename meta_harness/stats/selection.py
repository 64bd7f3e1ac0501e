"""The rules on the `select` items: whether a lead holds, and which finalist wins.

scripts/benchmarks/leads.py measures them against a proposer that fits the items that it reads.
"""

import math
from collections.abc import Mapping

from meta_harness.records.candidate import Difference

SEARCH_WEIGHT = 0.5
"""How much a gain on the search items counts beside one on `select`, as long as the two agree."""
MUCH_CHEAPER = 2 / 3
"""A finalist is much cheaper than another if it costs at most this share of it."""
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


def cheaper_equal(behind: Mapping[str, Difference], cost_shares: Mapping[str, float]) -> str | None:
    """Return the best finalist that is close to the top one and much cheaper, if there is one.

    `behind` has each finalist's gain over the top one, and `cost_shares` its cost as a share of that one's.
    """
    equals = [name for name in behind if cost_shares[name] <= MUCH_CHEAPER and is_close(behind[name])]
    return max(equals, key=lambda name: behind[name].gain, default=None)
