"""How often `goal=cheaper` wrongly rules out a loss or wrongly finds a saving, and how often it finds a real one.

    python scripts/benchmarks/cheaper.py [--runs 1000] [--seed 0] [--part scores|metric|savings]...

`scores` draws held-out sets in which the winner is worse than the baseline by exactly the margin, and others in which
it is as good. Its cost is taken to be clearly lower, so the score alone decides. `metric` does the same for a metric
whose interval is a bootstrap, and `savings` for the cost. The exit status is 1 if a rate of errors is above 5%.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import fmean

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from meta_harness.records.events import Scored
from meta_harness.records.task import Direction, Item
from meta_harness.stats.margin import cautious_gain
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.saving import paired_saving

Values = NDArray[np.float64]
Draw = Callable[[Generator, int, float], tuple[Values, Values]]
"""Draws the winner's and the baseline's scores on so many items, with the given true loss."""
MOST_ERRORS = 0.05
SIZES = ((0.02, 50), (0.02, 150), (0.02, 300), (0.02, 1000), (0.05, 100), (0.05, 400), (0.1, 150), (0.1, 400))
"""Each is a margin and a number of items."""


def right_or_wrong(wins: float, group: int = 1) -> Draw:
    """The winner gains the share `wins` of the groups, and loses that share and the true loss."""

    def draw(rng: Generator, items: int, loss: float) -> tuple[Values, Values]:
        chance = np.repeat(rng.random(items // group), group)
        both = rng.random(len(chance)) < 0.85
        won, lost = chance < wins, chance > 1 - wins - loss
        return 1.0 * (won | (both & ~lost)), 1.0 * (lost | (both & ~won))

    return draw


def noisy(rng: Generator, items: int, loss: float) -> tuple[Values, Values]:
    theirs = rng.uniform(0.3, 0.8, items)
    return theirs - loss + rng.uniform(-0.2, 0.2, items), theirs


def rare_failures(rng: Generator, items: int, loss: float) -> tuple[Values, Values]:
    """The scores barely differ, except that the winner now and then gets nothing."""
    theirs = rng.uniform(0.85, 0.95, items)
    return (theirs + rng.uniform(-0.03, 0.03, items)) * (rng.random(items) > loss / 0.9), theirs


SCENARIOS: dict[str, tuple[Draw, int]] = {
    "0/1, only losses": (right_or_wrong(0), 1),
    "0/1, 2% differ": (right_or_wrong(0.01), 1),
    "0/1, 10% differ": (right_or_wrong(0.05), 1),
    "0/1, 30% differ": (right_or_wrong(0.15), 1),
    "0/1, groups of 5, only losses": (right_or_wrong(0, 5), 5),
    "0/1, groups of 5, 10% differ": (right_or_wrong(0.05, 5), 5),
    "continuous, noisy": (noisy, 1),
    "continuous, rare failures": (rare_failures, 1),
}


class MeanByBootstrap(Metric):
    """It has only `compute`, as a plug-in would, and its true value is known."""

    def compute(self, results: Sequence[Scored]) -> float:
        return fmean([result.score for result in results])


@cache
def row(score: float, group: str) -> GradedItem:
    result = Scored(item="item", answer="", target="", score=score)
    return GradedItem("task", Item(id="item", input="", group=group), (result,))


def rate(
    rng: Generator, metric: Metric, scenario: str, items: int, margin: float, loss: float, runs: int
) -> tuple[float, float]:
    """Return how often the loss is ruled out by the verdict's interval, and how often by the usual one."""
    draw, group = SCENARIOS[scenario]
    names = [str(n // group) if group > 1 else "" for n in range(items)]
    is_minimised = metric.direction is Direction.MINIMIZE
    cautious = usual = 0
    for _ in range(runs):
        drawn = (1 - scores if is_minimised else scores for scores in draw(rng, items, loss))
        ours, theirs = (list(map(row, scores.round(3).tolist(), names)) for scores in drawn)
        if metric.gain(ours, theirs).low > -margin:  # The verdict's interval is never the narrower.
            usual += 1
            cautious += cautious_gain(metric, ours, theirs, float(is_minimised)).low > -margin
    return cautious / runs, usual / runs


def scores(rng: Generator, runs: int) -> Iterator[float]:
    print("Called cheaper: when worse by the margin (the same with the usual interval) / when as good")
    print(" " * 30, *(f"{f'{margin} on {items}':>20}" for margin, items in SIZES))
    for scenario in SCENARIOS:
        cells = []
        for margin, items in SIZES:
            wrong, usual = rate(rng, Mean(), scenario, items, margin, margin, runs)
            power, _ = rate(rng, Mean(), scenario, items, margin, 0, runs // 5)
            cells.append(f"{f'{wrong:.1%} ({usual:.1%}) / {power:.0%}':>20}")
            yield wrong
        print(f"{scenario:<30}", *cells, flush=True)


def metric(rng: Generator, runs: int) -> Iterator[float]:
    print("A minimised metric with a bootstrap interval, margin 0.1 on 80 items: when worse / when as good")
    bootstrapped = MeanByBootstrap(Direction.MINIMIZE)
    for scenario in ("0/1, only losses", "0/1, 10% differ", "continuous, rare failures"):
        wrong, _ = rate(rng, bootstrapped, scenario, 80, 0.1, 0.1, runs // 5)
        power, _ = rate(rng, bootstrapped, scenario, 80, 0.1, 0, runs // 40)
        print(f"{scenario:<30} {wrong:.1%} / {power:.0%}", flush=True)
        yield wrong


def cascade_costs(rng: Generator, items: int, group: int, share: float) -> tuple[list[float], list[float]]:
    """A cascade pays a tenth on each item, and much more on the fifth that it passes on. In all it pays `share`."""
    theirs = np.repeat(rng.lognormal(0, 0.5, items // group), group) * rng.lognormal(0, 0.2, items)
    passed_on = np.repeat(rng.random(items // group) < 0.2, group)
    return (theirs * (0.1 + passed_on * (share - 0.1) / 0.2)).tolist(), theirs.tolist()


def savings(rng: Generator, runs: int) -> Iterator[float]:
    print(
        "A cascade's cost: called lower when equal / when 30% of the baseline's, and the interval's coverage then"
    )
    for items, group in ((50, 1), (150, 1), (200, 5)):
        groups = [[list(range(start, start + group)) for start in range(0, items, group)]]
        equal = [paired_saving(*cascade_costs(rng, items, group, 1), groups) for _ in range(runs // 2)]
        lower = [paired_saving(*cascade_costs(rng, items, group, 0.3), groups) for _ in range(runs // 5)]
        wrong, power = (fmean(saving.low > 0 for saving in drawn) for drawn in (equal, lower))
        covered = fmean(saving.low <= 0.7 <= saving.high for saving in lower)
        print(f"{items} items in groups of {group}: {wrong:.1%} / {power:.0%}, {covered:.0%}", flush=True)
        yield wrong


PARTS = {"scores": scores, "metric": metric, "savings": savings}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", action="append", choices=PARTS)
    arguments = parser.parse_args()
    parts = (PARTS[name] for name in arguments.part or PARTS)
    most = max(
        wrong for part in parts for wrong in part(np.random.default_rng(arguments.seed), arguments.runs)
    )
    print(f"The highest rate of errors is {most:.1%}; the target is at most {MOST_ERRORS:.0%}.")
    return int(most > MOST_ERRORS)


if __name__ == "__main__":
    sys.exit(main())
