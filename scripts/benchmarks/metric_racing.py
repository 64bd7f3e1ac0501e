"""What a race saves and risks with a metric that is no mean, and how often a slice is falsely called worse.

python scripts/benchmarks/metric_racing.py [--repeats 200] [--seed 0]
"""

import argparse
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.metric_racing import MetricRace
from meta_harness.stats.racing import Run
from meta_harness.stats.slices import is_clearly_worse
from scripts.benchmarks.metric_cases import Draw, MetricCase, labels, numbers

ITEMS = 200
SHARES = (80, 15, 5)
RACES: dict[str, tuple[str, Draw]] = {
    "`macro_f1`, much weaker": ("macro_f1", labels(SHARES, 0.8, 0.55)),
    "`macro_f1`, as good": ("macro_f1", labels(SHARES, 0.8, 0.8)),
    "`macro_f1`, less accurate but finds rare labels": (
        "macro_f1",
        labels(SHARES, (0.98, 0.3, 0.1), (0.8, 0.85, 0.85)),
    ),
    "`spearman`, much weaker": ("spearman", numbers(0.6, 1.3)),
    "`spearman`, as good": ("spearman", numbers(0.6, 0.6)),
}


def first(rows: Sequence[GradedItem], count: int) -> Run:
    done = np.where(np.arange(len(rows)) < count, 1.0, np.nan)
    return Run(done, done, dict(enumerate(rows[:count])))


def items_run(metric: Metric, ours: Sequence[GradedItem], theirs: Sequence[GradedItem], *, hard: bool) -> int:
    race = MetricRace(metric, {"rival": first(theirs, ITEMS)})
    counts = filter(race.decides_after, range(ITEMS))
    return next((n for n in counts if race.beaten_by(first(ours, n), only_hopeless=not hard)), ITEMS)


def race_row(rng: Generator, name: str, draw: Draw, repeats: int) -> str:
    case = MetricCase(name, ITEMS, draw, draw)
    metric, samples = case.prepared(), [case.sample(rng, draw) for _ in range(repeats)]
    is_ahead = np.array([metric.score(ours) > metric.score(theirs) for ours, theirs in samples])
    cells = []
    for hard in (True, False):
        counts = np.array([items_run(metric, *sample, hard=hard) for sample in samples])
        cells += [f"{counts.mean() / ITEMS:.0%}", f"{np.mean(is_ahead & (counts < ITEMS)):.1%}"]
    return " | ".join(cells)


def slices_named(rng: Generator, name: str, repeats: int, loss: float) -> float:
    """Of 20 slices of 30 items, the first has lost this much recall. Return how often any is named."""
    alike, weaker = labels((3, 2, 1), 0.8, 0.8), labels((3, 2, 1), 0.8, 0.8 - loss)
    case = MetricCase(name, 30, alike, alike)
    metric, named = case.prepared(), 0
    for _ in range(repeats):
        slices = [case.sample(rng, weaker), *(case.sample(rng, alike) for _ in range(19))]
        behind = (pair for pair in slices if metric.score(pair[0]) < metric.score(pair[1]))
        named += any(is_clearly_worse(metric.gain(*pair), len(slices)) for pair in behind)
    return named / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, repeats = np.random.default_rng(arguments.seed), arguments.repeats
    print("| The candidate | Items run, hard | Wrong stops | Items run, hopeless only | Wrong stops |")
    print("| --- | --- | --- | --- | --- |")
    for title, (name, draw) in RACES.items():
        print(f"| {title} | {race_row(rng, name, draw, repeats)} |", flush=True)
    print("\n| Metric | A slice is named, none being worse | One has lost 50 points |\n| --- | --- | --- |")
    for name in ("mean", "macro_f1"):
        false, found = (slices_named(rng, name, repeats, loss) for loss in (0, 0.5))
        print(f"| `{name}` | {false:.1%} | {found:.0%} |", flush=True)


if __name__ == "__main__":
    main()
