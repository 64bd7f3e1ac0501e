"""The metric `pass_all`: the share of items that are solved in every trial, also called pass^k."""

import math
from collections.abc import Sequence

from meta_harness.records.task import Task
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric import GradedItem


class PassAll(Mean):
    description = (
        "An item counts only if it gets the full score in every trial, so a harness that solves it most of the "
        "time gains nothing. Make it reliable."
    )
    higher_is_better = True
    joins_trials = True

    _trials: int | None = None

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:
        self._trials = trials

    def item_score(self, item: GradedItem) -> float:
        """Where an item has run more than the sweep's k trials, this is the chance that k of them all pass."""
        passed = sum(not trial.failure and self.item_direction.passes(trial.score) for trial in item.trials)
        needed = min(self._trials or len(item.trials), len(item.trials))
        return math.comb(passed, needed) / math.comb(len(item.trials), needed)

    def item_gains(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> list[float]:
        return [
            self.item_score(one) - self.item_score(other) for one, other in zip(ours, theirs, strict=True)
        ]
