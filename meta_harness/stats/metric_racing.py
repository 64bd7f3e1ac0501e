"""Racing for a metric that is no mean, such as F1. It goes by the metric's own paired interval on the items so far.

scripts/benchmarks/metric_racing.py measures what it saves and what it risks.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from meta_harness.records.candidate import Difference
from meta_harness.stats.metric import GradedItem, Metric, by_task
from meta_harness.stats.paired import Groups
from meta_harness.stats.racing import CHECK_EVERY, NO_SAVING, Run, chance_cheaper

CHANCE = 0.1
"""A candidate stops when its chance against a rival is below this times the root of the share of items left."""
GROWTH = 1.5
"""Each decision costs a bootstrap, so the next comes after this many times the items."""


class MetricRace:
    """`rivals` are complete runs. With `goal=cheaper`, `baseline` and `margin` are as in `RaceToSave`."""

    def __init__(
        self,
        metric: Metric,
        rivals: Mapping[str, Run],
        baseline: tuple[str, Run] | None = None,
        margin: float = 0,
    ) -> None:
        self._metric = metric
        self._rivals = dict(sorted(rivals.items(), key=lambda rival: float(rival[1].costs.sum())))
        self._baseline = baseline
        self._margin = margin
        self._whole = by_task(next(iter(rivals.values())).rows.values())

    def order(self, shuffled: Sequence[int]) -> list[int]:
        """Only a random sample of the items estimates the metric."""
        return list(shuffled)

    @staticmethod
    def decides_after(items: int) -> bool:
        checkpoint = 2 * CHECK_EVERY
        while checkpoint < items:
            checkpoint = CHECK_EVERY * math.ceil(GROWTH * checkpoint / CHECK_EVERY)
        return checkpoint == items

    def beaten_by(self, run: Run, *, only_hopeless: bool = False) -> str | None:
        """Name the rival that will probably keep this run off the frontier, as `Race.beaten_by` does."""
        done, rows = ~np.isnan(run.scores), list(run.rows.values())
        left = 1 - len(rows) / len(done)
        if not left or not self.decides_after(len(rows)):
            return None
        groups = Groups.named([row.item.group and f"{row.task}/{row.item.group}" for row in rows])
        is_telling = self._is_telling(rows)
        if self._baseline:
            name, baseline = self._baseline
            if chance_cheaper(run.costs[done], baseline.costs[done], groups, left, share=1) < NO_SAVING:
                return name
            if is_telling and (behind := self._deficit(run, baseline)) and behind.high < -self._margin:
                return name
        if not is_telling:
            return None
        limit = CHANCE * math.sqrt(left)
        for name, rival in self._rivals.items():
            cheaper = chance_cheaper(run.costs[done], rival.costs[done], groups, left)
            if cheaper < limit and (behind := self._deficit(run, rival)):
                error = max(behind.high - behind.gain, 1e-12) / 1.96
                higher = NormalDist().cdf(behind.gain / error / math.sqrt(left))
                if cheaper + (1 - cheaper) * higher < limit and (behind.high < 0 or not only_hopeless):
                    return name
        return None

    def _is_telling(self, rows: Sequence[GradedItem]) -> bool:
        """Before a rare label has come up, a harness that looks for it shows only its false alarms."""
        seen = by_task(rows)
        return self._metric.is_defined_on(rows) and all(
            task in seen
            and self._metric.can_forecast(task, [row.item for row in seen[task]], [row.item for row in whole])
            for task, whole in self._whole.items()
        )

    def _deficit(self, run: Run, rival: Run) -> Difference | None:
        """Return the run's gain over the rival on the same items, or None unless it is behind."""
        ours, theirs = list(run.rows.values()), [rival.rows[number] for number in run.rows]
        is_behind = self._metric.direction.is_better(self._metric.score(theirs), self._metric.score(ours))
        return self._metric.gain(ours, theirs) if is_behind else None
