"""Tests whether a loss in score stays within a margin, which is a test of non-inferiority.

scripts/benchmarks/cheaper.py measures how often it errs.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

from meta_harness.records.candidate import Difference
from meta_harness.stats.metric import GradedItem, Metric, by_task

MADE_UP_GROUP = "\0made up"


def cautious_gain(
    metric: Metric, ours: Sequence[GradedItem], theirs: Sequence[GradedItem], failed_score: float
) -> Difference:
    """Return the gain, with the low end that its interval would have if one more group had been lost outright.

    A harness can be worse by a small margin through rare, complete failures. A sample often holds none of those,
    and the usual interval then rules out a loss that is real.
    """
    measured = metric.gain(ours, theirs)
    oriented = metric.item_direction.oriented
    seen = [trial.score for row in (*ours, *theirs) for trial in row.trials]
    # A score for failure outside this range is an arbitrary penalty, and no loss could be ruled out beside it.
    worst = min([*seen, failed_score] if 0 <= failed_score <= 1 else seen, key=oriented)
    lost = _typical_group(theirs)
    failed = [_made_up(row, None, worst) for row in lost]
    solved = [_made_up(row, row.item.target, max(seen, key=oriented)) for row in lost]
    low = metric.gain([*ours, *failed], [*theirs, *solved]).low
    return measured.model_copy(update={"interval": (min(low, measured.low), measured.high)})


def _typical_group(rows: Sequence[GradedItem]) -> Sequence[GradedItem]:
    """Return as many rows as share a group with the average item, from the task in which a group weighs most."""

    def size(own: Sequence[GradedItem]) -> float:
        sizes = Counter(row.item.group or place for place, row in enumerate(own))
        return sum(count**2 for count in sizes.values()) / len(own)

    own = max(by_task(rows).values(), key=lambda own: size(own) / len(own))
    return own[: round(size(own))]


def _made_up(row: GradedItem, answer: str | None, score: float) -> GradedItem:
    trials = tuple(trial.model_copy(update={"answer": answer, "score": score}) for trial in row.trials)
    return replace(row, item=row.item.model_copy(update={"group": MADE_UP_GROUP}), trials=trials)


def chance_to_confirm(room: float, error: float, heldout_error: float) -> float:
    """Estimate the chance that the held-out interval will rule out a loss beyond the margin.

    `room` is the estimated gain plus the margin, and `error` is that estimate's standard error.
    """
    spread = math.hypot(error, heldout_error)
    if not spread:
        return float(room > 0)
    # `erfc` keeps very small chances apart, so that candidates are still ranked where the held-out items are few.
    return math.erfc((NormalDist().inv_cdf(0.975) * heldout_error - room) / spread / math.sqrt(2)) / 2
