"""Simulated harnesses for the metrics that are no mean. intervals.py and metric_racing.py measure with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from meta_harness.metrics.permission import allow
from meta_harness.records.events import Scored
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec
from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.registry import metric_for

POPULATION = 200_000
BALANCED_ACCURACY = b"""
from collections import Counter

def metric(targets, answers):
    hits, wanted = Counter(t for t, a in zip(targets, answers) if t == a), Counter(targets)
    return sum(hits[label] / count for label, count in wanted.items()) / len(wanted)
"""

Answers = Sequence[str | None]
Draw = Callable[[Generator, int, int], tuple[Sequence[str], Answers, Answers]]
"""Given the number of items and the size of a group, draws the targets and two harnesses' answers."""


def labels(
    shares: Sequence[float], theirs: Any, ours: Any, *, alike: float = 0.5, crashes: float = 0
) -> Draw:
    """Each harness has a recall for all labels, or one for each. The two share their luck on `alike` of the items."""
    chances = np.array(shares) / sum(shares)
    count = len(chances)

    def draw(rng: Generator, items: int, size: int) -> tuple[Sequence[str], Answers, Answers]:
        targets = rng.choice(count, items, p=chances)
        luck, wrong = rng.random((2, items)), (targets + rng.integers(1, count, (2, items))) % count
        is_shared = rng.random(items) < alike
        luck[1, is_shared], wrong[1, is_shared] = luck[0, is_shared], wrong[0, is_shared]
        answers = []
        for side, recall in enumerate((ours, theirs)):
            form = np.repeat(rng.normal(0, 1.2 * (size > 1), items // size), size)
            is_right = luck[side] < expit(logit(np.broadcast_to(recall, count)[targets]) + form)
            answers.append(_crashing(rng, np.where(is_right, targets, wrong[side]), crashes))
        return list(map(str, targets)), answers[0], answers[1]

    return draw


def numbers(theirs: float, ours: float, *, decimals: int = 1, skew: float = 0, crashes: float = 0) -> Draw:
    """Each harness answers with the target plus noise of this size, half of whose variance the two share."""

    def draw(rng: Generator, items: int, size: int) -> tuple[Sequence[str], Answers, Answers]:
        def normal() -> Any:
            return (rng.normal(size=items) + np.repeat(rng.normal(size=items // size), size)) / 2**0.5

        def written(values: Any) -> Any:
            return (np.exp(skew * values) if skew else values).round(decimals)

        targets, shared = normal(), normal()
        one, other = (written(targets + noise * (shared + normal()) / 2**0.5) for noise in (ours, theirs))
        return list(map(str, written(targets))), _crashing(rng, one, crashes), _crashing(rng, other, crashes)

    return draw


def _crashing(rng: Generator, answers: Any, share: float) -> Answers:
    fails = rng.random(len(answers)) < share
    return [None if failed else str(answer) for answer, failed in zip(answers.tolist(), fails, strict=True)]


@lru_cache(maxsize=100_000)
def _item(target: str, group: str) -> Item:
    return Item(id="", input="", target=target, group=group)


@lru_cache(maxsize=100_000)
def _scored(target: str, answer: str | None) -> tuple[Scored]:
    return (Scored(answer=answer, target=target, score=answer == target),)


@dataclass(frozen=True)
class MetricCase:
    metric: str
    items: int
    draw: Draw
    without_gain: Draw
    group_size: int = 1
    spec: dict[str, Any] = field(default_factory=dict)

    def sample(self, rng: Generator, draw: Draw, items: int = 0) -> tuple[list[GradedItem], list[GradedItem]]:
        targets, *answers = draw(rng, items or self.items, self.group_size)
        has_groups = self.group_size > 1 and not items
        rows = [_item(t, str(n // self.group_size) if has_groups else "") for n, t in enumerate(targets)]
        ours, theirs = (
            [GradedItem("task", row, _scored(row.target, a)) for row, a in zip(rows, own, strict=True)]
            for own in answers
        )
        return ours, theirs

    def prepared(self) -> Metric:
        rows, _ = self.sample(np.random.default_rng(0), self.draw, 5000)
        names = () if self.metric in ("pearson", "spearman") else tuple({str(r.item.target) for r in rows})
        spec = TaskSpec(name="task", description="", metric=self.metric, labels=names, **self.spec)
        splits = dict.fromkeys(SPLITS, tuple[Item, ...]()) | {"search": tuple(r.item for r in rows[:200])}
        task = Task(spec, splits, {"metric.py": BALANCED_ACCURACY})
        allow([task])
        metric = metric_for(spec)
        metric.prepare([task], 1)
        return metric

    def measure(self, repeats: int, seed: int) -> tuple[float, float, float, float]:
        """Return the true gain, the coverage, and how often it is called better with that gain and with none."""
        rng, metric = np.random.default_rng(seed), self.prepared()
        ours, theirs = self.sample(rng, self.draw, POPULATION)
        truth = metric.score(ours) - metric.score(theirs)
        gains = [metric.gain(*self.sample(rng, self.draw)) for _ in range(repeats)]
        false = sum(metric.gain(*self.sample(rng, self.without_gain)).low > 0 for _ in range(repeats))
        covered = sum(gain.low <= truth <= gain.high for gain in gains)
        return truth, covered / repeats, sum(gain.low > 0 for gain in gains) / repeats, false / repeats


def _labelled(
    metric: str, items: int, shares: Sequence[float], theirs: Any, ours: Any, size: int = 1, **how: float
) -> MetricCase:
    draws = (labels(shares, theirs, recall, **how) for recall in (ours, theirs))
    return MetricCase(
        metric, items, next(draws), next(draws), size, {"positive": "1"} if metric == "f1" else {}
    )


def _numbered(metric: str, items: int, theirs: float, ours: float, size: int = 1, **how: Any) -> MetricCase:
    return MetricCase(metric, items, numbers(theirs, ours, **how), numbers(theirs, theirs, **how), size)


def zipf(count: int) -> list[float]:
    return [1 / rank for rank in range(1, count + 1)]


RARE = ((0.98, 0.5), (0.97, 0.8))
METRIC_CASES = {
    "`macro_f1`, 100 items, 3 even labels": _labelled("macro_f1", 100, [1] * 3, 0.6, 0.8),
    "`macro_f1`, 100 items, a label of 3%": _labelled("macro_f1", 100, [97, 3], *RARE),
    "`macro_f1`, 300 items, labels of 2% and 1%": _labelled(
        "macro_f1", 300, [97, 2, 1], (0.99, 0.4, 0.3), (0.99, 0.7, 0.7), alike=1
    ),
    "`macro_f1`, 100 items, 20 labels by Zipf's law": _labelled("macro_f1", 100, zipf(20), 0.6, 0.8),
    "`macro_f1`, 150 items, 77 even labels": _labelled("macro_f1", 150, [1] * 77, 0.6, 0.8),
    "`macro_f1`, 12 groups of 25, a label of 10%": _labelled("macro_f1", 300, [6, 3, 1], 0.6, 0.8, 25),
    "`macro_f1`, 200 items, 3% crash": _labelled("macro_f1", 200, [6, 3, 1], 0.7, 0.85, crashes=0.03),
    "`f1`, 30 items, 20% positive": _labelled("f1", 30, [4, 1], *RARE),
    "`f1`, 100 items, 3% positive": _labelled("f1", 100, [97, 3], *RARE, alike=1),
    "`f1`, 500 items, 10% positive": _labelled("f1", 500, [9, 1], *RARE),
    "`mcc`, 100 items, a label of 5%": _labelled("mcc", 100, [95, 5], *RARE),
    "`mcc`, 200 items, 10 labels by Zipf's law": _labelled("mcc", 200, zipf(10), 0.7, 0.82),
    "`mcc`, 50 groups of 4": _labelled("mcc", 200, [4, 1], 0.7, 0.85, 4),
    "`spearman`, 30 items": _numbered("spearman", 30, 1, 0.5),
    "`spearman`, 200 items, whole numbers": _numbered("spearman", 200, 0.8, 0.55, decimals=0),
    "`spearman`, 100 items, 2% crash": _numbered("spearman", 100, 1, 0.5, crashes=0.02),
    "`spearman`, 12 groups of 10": _numbered("spearman", 120, 1, 0.5, 10),
    "`pearson`, 100 items": _numbered("pearson", 100, 0.8, 0.5),
    "`pearson`, 100 items, log-normal": _numbered("pearson", 100, 0.8, 0.5, skew=0.7),
    "Your own balanced accuracy, 100 items, a label of 5%": _labelled(
        "metric.py:metric", 100, [95, 5], *RARE
    ),
}
