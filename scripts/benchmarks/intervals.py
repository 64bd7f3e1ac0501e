"""How often the verdict is falsely `better`, and how often the 95% interval covers the true gain.

python scripts/benchmarks/intervals.py [--sweeps 1000] [--repeats 4000] [--seed 0]
python scripts/benchmarks/intervals.py --metrics [WORD] [--repeats 1000]

`--metrics` measures the metrics that are no mean, in the cases whose name has the word. Its exit status is 1 if
a coverage is below 93%, or false gains are above 5%.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, stdtrit

from meta_harness.records.candidate import Difference
from meta_harness.stats.paired import detectable_gain, paired_gain

Pairs = NDArray[np.float64]
"""Items by (candidate, baseline)."""


@dataclass(frozen=True)
class Source:
    """One task: a way to draw its items, and the true gain."""

    draw: Callable[[Generator], Pairs]
    gain: float
    sizes: Sequence[int] = ()
    """If the items come in groups, the size of each."""

    def groups(self, items: int) -> list[str]:
        names = [str(group) for group, size in enumerate(self.sizes) for _ in range(size)]
        return names or [""] * items


def independent(items: int, baseline: float, candidate: float, trials: int = 1) -> Source:
    return Source(
        lambda rng: rng.binomial(trials, (candidate, baseline), (items, 2)) / trials, candidate - baseline
    )


def disagreeing(items: int, fixed: float, broken: float) -> Source:
    """The candidate fixes and breaks these shares of the items; both get the rest right."""
    outcomes = np.array([(1.0, 0.0), (0.0, 1.0), (1.0, 1.0)])
    return Source(
        lambda rng: rng.choice(outcomes, items, p=(fixed, broken, 1 - fixed - broken)), fixed - broken
    )


def flaky(source: Source, trials: int, slips: float) -> Source:
    """The same items, but any trial of either harness may also fail by chance."""

    def draw(rng: Generator) -> Pairs:
        return rng.binomial(trials, source.draw(rng) * (1 - slips)) / trials

    return Source(draw, source.gain * (1 - slips))


def normal(items: int, gain: float, noise: float) -> Source:
    return Source(
        lambda rng: rng.normal(rng.normal(1000, 100, (items, 1)) + np.array([gain, 0]), noise), gain
    )


def skewed(items: int, factor: float) -> Source:
    """Scores like running times, where a few items dominate the mean."""

    def draw(rng: Generator) -> Pairs:
        return rng.lognormal(0, 1, (items, 1)) * rng.lognormal(0, 0.3, (items, 2)) * (factor, 1)

    return Source(draw, (factor - 1) * float(np.exp((1 + 0.3**2) / 2)))


def partial_credit(items: int) -> Source:
    return Source(lambda rng: rng.beta((9, 8), (1, 2), (items, 2)), 0.1)


def rare_crashes(items: int, share: float) -> Source:
    """Scores differ a little on every item, and the baseline falls to 0 on a few."""

    def draw(rng: Generator) -> Pairs:
        pairs = rng.uniform(0.85, 0.95, (items, 2))
        pairs[rng.random(items) < share, 1] = 0
        return pairs

    return Source(draw, 0.9 * share)


def whole_groups(sizes: Sequence[int], fixed: float, broken: float) -> Source:
    """Each group is won, lost or tied as a whole."""
    groups = disagreeing(len(sizes), fixed, broken)
    return Source(lambda rng: np.repeat(groups.draw(rng), sizes, axis=0), groups.gain, sizes)


def passages(sizes: Sequence[int], baseline: float, candidate: float) -> Source:
    """Each harness has a chance of its own in each group. Two items of a group correlate by a third."""
    means = np.array([candidate, baseline])

    def draw(rng: Generator) -> Pairs:
        chances = np.repeat(rng.beta(2 * means, 2 * (1 - means), (len(sizes), 2)), sizes, axis=0)
        return rng.binomial(1, chances).astype(np.float64)

    return Source(draw, candidate - baseline, sizes)


def continuous_groups(sizes: Sequence[int], gain: float) -> Source:
    """Normal scores, with as much noise between the groups as within them."""
    items = normal(sum(sizes), gain, 2)
    return Source(
        lambda rng: items.draw(rng) + np.repeat(rng.normal(0, 2, (len(sizes), 2)), sizes, axis=0), gain, sizes
    )


def failing_groups(sizes: Sequence[int], gain: float, share: float) -> Source:
    """The candidate is ahead of a baseline of 0.6 in most groups, and scores 0 in a share of them."""
    ahead = (0.6 + gain) / (1 - share)

    def draw(rng: Generator) -> Pairs:
        pairs = independent(sum(sizes), 0.6, ahead).draw(rng)
        pairs[np.repeat(rng.random(len(sizes)) < share, sizes), 0] = 0
        return pairs

    return Source(draw, gain, sizes)


TWELVE = [25] * 12
UNEQUAL = [1, 1, 2, 2, 3, 5, 8, 13, 21, 34, 55, 89]
ONE_HUGE = [200] + [1] * 100


def grouped_cases(gain: float) -> dict[str, list[Source]]:
    """Cases with groups, each with the same true gain, or ten times as much on the continuous scale."""
    return {
        "12 groups of 25": [passages(TWELVE, 0.6, 0.6 + gain)],
        "12 groups of 25, won or lost whole": [whole_groups(TWELVE, 0.05 + gain, 0.05)],
        "12 groups of 25, a tenth of which fail whole": [failing_groups(TWELVE, gain, 0.1)],
        "1 group of 50": [passages([50], 0.6, 0.6 + gain)],
        "3 groups of 40": [passages([40] * 3, 0.6, 0.6 + gain)],
        "100 groups of 3": [passages([3] * 100, 0.6, 0.6 + gain)],
        "12 groups of 1 to 89": [passages(UNEQUAL, 0.6, 0.6 + gain)],
        "1 group of 200, and 100 lone items": [passages(ONE_HUGE, 0.6, 0.6 + gain)],
        "1 group of 20, and 200 lone items, won or lost whole": [
            whole_groups([20] + [1] * 200, 0.1 + gain, 0.1)
        ],
        "3 tasks: 4 groups, 30 groups and none": [
            passages([25] * 4, 0.6, 0.6 + gain),
            whole_groups([4] * 30, 0.1 + gain, 0.1),
            independent(100, 0.6, 0.6 + gain),
        ],
        "Continuous, 12 groups of 25": [continuous_groups(TWELVE, 10 * gain)],
        "Continuous, 1 group of 50": [continuous_groups([50], 10 * gain)],
        "Continuous, 1 group of 200, and 100 lone items": [continuous_groups(ONE_HUGE, 10 * gain)],
    }


GRID: dict[str, list[Source]] = {
    "30 items, 0.97 to 0.99": [independent(30, 0.97, 0.99)],
    "30 items, 0.97 to 0.99, nothing broken": [disagreeing(30, 0.02, 0)],
    "30 items, 0.97 to 0.99, 3 trials": [independent(30, 0.97, 0.99, trials=3)],
    "30 items, 0.97 to 0.99, nothing broken, 5 flaky trials": [flaky(disagreeing(30, 0.02, 0), 5, 0.01)],
    "30 items, 0.90 to 1.00": [disagreeing(30, 0.1, 0)],
    "10 items, 0.50 to 0.80": [independent(10, 0.5, 0.8)],
    "30 items, 0.50 to 0.50": [independent(30, 0.5, 0.5)],
    "100 items, 0.20 to 0.90": [independent(100, 0.2, 0.9)],
    "250 items, 0.60 to 0.65, 3 trials": [independent(250, 0.6, 0.65, trials=3)],
    "3 tasks of 30 items, 0.97 to 0.99": [disagreeing(30, 0.02, 0)] * 3,
    "3 tasks of 20, 100 and 200 items": [
        disagreeing(20, 0.1, 0.02),
        independent(100, 0.2, 0.4),
        independent(200, 0.7, 0.65),
    ],
    "10 tasks of 5 items, 0.50 to 0.70": [independent(5, 0.5, 0.7)] * 10,
    "30 items, partial credit": [partial_credit(30)],
    "30 items, normal scores near 1,000": [normal(30, 1, 2)],
    "30 items, log-normal scores": [skewed(30, 1.2)],
    "100 items, log-normal scores": [skewed(100, 1.2)],
}
OUT_OF_REACH = {"30 items, partial credit, 2% crashes": [rare_crashes(30, 0.02)]}
"""Most samples hold no crash and no tie, so nothing in them hints at the true gain."""


def measure(sources: Sequence[Source], tasks: Sequence[Pairs]) -> Difference:
    pairs = {str(number): task.tolist() for number, task in enumerate(tasks)}
    groups = {name: source.groups(len(pairs[name])) for name, source in zip(pairs, sources, strict=True)}
    return paired_gain(pairs, groups)


def called_better(sources: Sequence[Source], repeats: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    samples = ([source.draw(rng) for source in sources] for _ in range(repeats))
    return sum(measure(sources, tasks).verdict == "better" for tasks in samples) / repeats


def coverage(sources: Sequence[Source], repeats: int, seed: int) -> tuple[float, float]:
    """The share of intervals that hold the true gain: ours, and a plain t interval's on the items."""
    rng = np.random.default_rng(seed)
    truth = float(np.mean([source.gain for source in sources]))
    ours = plain = 0
    for _ in range(repeats):
        tasks = [source.draw(rng) for source in sources]
        gain = measure(sources, tasks)
        ours += gain.low <= truth <= gain.high
        variance = sum(np.var(pairs[:, 0] - pairs[:, 1], ddof=1) / len(pairs) for pairs in tasks)
        reach = stdtrit(gain.items - len(tasks), 0.975) * np.sqrt(variance) / len(tasks)
        plain += bool(abs(gain.gain - truth) <= reach)
    return ours / repeats, plain / repeats


def false_better(sweeps: int, search: int, heldout: int, seed: int) -> tuple[float, float]:
    """Sweeps of 60 equally good candidates: how often the winner on search is `better` than the first.

    Returns the rate on heldout, and the rate had it been measured on search.
    """
    rng = np.random.default_rng(seed)
    counts = np.zeros(2)
    for _ in range(sweeps):
        scores = rng.random((60, search + heldout)) < expit(rng.normal(0, 1.5, search + heldout))
        winner = scores[:, :search].sum(axis=1).argmax()
        pairs = scores[[winner, 0]].T.tolist()
        counts += [
            paired_gain({"task": part}).verdict == "better" for part in (pairs[search:], pairs[:search])
        ]
    return float(counts[0] / sweeps), float(counts[1] / sweeps)


def power(groups: int, repeats: int, seed: int, size: int = 1) -> float:
    """How often a true gain of `detectable_gain` is called better, under that function's assumption."""
    gain = detectable_gain([groups])
    broken = max(0.2 - gain, 0) / 2
    return called_better([whole_groups([size] * groups, gain + broken, broken)], repeats, seed)


def other_metrics(word: str, repeats: int, seed: int) -> bool:
    """Print the table, and return whether every case meets the targets."""
    from scripts.benchmarks.metric_cases import METRIC_CASES

    print(
        "| Case | True gain | Coverage | Called `better` | False `better` |\n| --- | --- | --- | --- | --- |"
    )
    is_met = True
    for name, case in METRIC_CASES.items():
        if word in name:
            truth, covered, detected, false = case.measure(repeats, seed)
            print(f"| {name} | {truth:.2f} | {covered:.1%} | {detected:.0%} | {false:.1%} |", flush=True)
            is_met &= covered >= 0.93 and false <= 0.05
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--metrics", nargs="?", const="")
    arguments = parser.parse_args()
    if arguments.metrics is not None:
        raise SystemExit(0 if other_metrics(arguments.metrics, arguments.repeats, arguments.seed) else 1)
    print("| Search, heldout items | False `better` | If measured on search |\n| --- | --- | --- |")
    for search, heldout in ((50, 30), (50, 100), (250, 250)):
        honest, naive = false_better(arguments.sweeps, search, heldout, arguments.seed)
        print(f"| {search}, {heldout} | {honest:.1%} | {naive:.1%} |")
    print("\n| Case | Coverage | Plain t |\n| --- | --- | --- |")
    for name, sources in (GRID | OUT_OF_REACH).items():
        ours, plain = coverage(sources, arguments.repeats, arguments.seed)
        print(f"| {name} | {ours:.1%} | {plain:.1%} |", flush=True)
    print("\n| Grouped case | Coverage | Plain t | False `better` |\n| --- | --- | --- | --- |")
    for name, sources in grouped_cases(0.1).items():
        ours, plain = coverage(sources, arguments.repeats, arguments.seed)
        false = called_better(grouped_cases(0)[name], arguments.repeats, arguments.seed)
        print(f"| {name} | {ours:.1%} | {plain:.1%} | {false:.1%} |", flush=True)
    print("\n| Items | Detectable gain | Detected |\n| --- | --- | --- |")
    for items in (30, 100, 250, 1000):
        detected = power(items, arguments.repeats, arguments.seed)
        print(f"| {items} | {detectable_gain([items]):.3f} | {detected:.1%} |")
    detected = power(12, arguments.repeats, arguments.seed, size=25)
    print(f"| 12 groups of 25 | {detectable_gain([12]):.3f} | {detected:.1%} |")


if __name__ == "__main__":
    main()
