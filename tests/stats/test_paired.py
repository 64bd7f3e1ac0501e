import math

import numpy as np
import pytest

from meta_harness.stats.paired import detectable_gain, paired_gain, standard_error
from scripts.benchmarks import intervals

WIN, LOSS, TIE = (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        ([WIN] * 15 + [LOSS] * 2 + [TIE] * 33, "better"),
        ([WIN] * 2 + [LOSS] * 15 + [TIE] * 33, "worse"),
        ([WIN] * 3 + [TIE] * 47, "no evidence"),
        ([WIN] * 3, "no evidence"),
    ],
)
def test_the_verdict_follows_the_interval(pairs: list[tuple[float, float]], verdict: str) -> None:
    assert paired_gain({"task": pairs}).verdict == verdict


def test_each_task_counts_equally_whatever_its_size() -> None:
    gain = paired_gain({"small": [WIN] * 10, "large": [TIE] * 90, "empty": []})
    assert (gain.gain, gain.items) == (0.5, 100)


@pytest.mark.parametrize(
    "pairs", [[], [WIN], [TIE], [(0.0, 0.0)] * 30, [(-7.5, -7.5)] * 30, [(3e200, 1e200)], [(2e-200, 1e-200)]]
)
def test_data_that_shows_nothing_gives_a_finite_open_interval(pairs: list[tuple[float, float]]) -> None:
    gain = paired_gain({"task": pairs})
    assert -math.inf < gain.low < 0 < gain.high < math.inf
    assert gain.low <= gain.gain <= gain.high


def test_a_gain_in_accuracy_never_reaches_past_one() -> None:
    assert paired_gain({"task": [WIN] * 30}).high == 1


@pytest.mark.parametrize("scale", [1e-9, 100.0, 1e9])
def test_the_interval_follows_the_scale_of_the_scores(scale: float) -> None:
    pairs = np.array([WIN] * 9 + [LOSS] * 2 + [TIE] * 30)
    plain, scaled = (paired_gain({"task": (pairs * factor).tolist()}) for factor in (1, scale))
    assert (scaled.low / scale, scaled.high / scale) == pytest.approx((plain.low, plain.high))


def test_swapping_the_two_mirrors_the_interval() -> None:
    pairs = np.random.default_rng(0).normal(size=(20, 2))
    forward, backward = paired_gain({"task": pairs.tolist()}), paired_gain({"task": pairs[:, ::-1].tolist()})
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


def test_a_small_steady_gain_shows_through_large_differences_between_items() -> None:
    assert paired_gain({"task": [(100.0 * item + 1, 100.0 * item) for item in range(30)]}).verdict == "better"


@pytest.mark.parametrize("case", intervals.GRID)
@pytest.mark.slow
def test_intervals_cover_the_true_gain(case: str) -> None:
    covered, _ = intervals.coverage(intervals.GRID[case], repeats=300, seed=0)
    assert covered >= 0.93


def test_the_winner_among_equals_is_rarely_better_on_heldout() -> None:
    on_heldout, on_search = intervals.false_better(sweeps=300, search=50, heldout=100, seed=0)
    assert on_heldout <= 0.05 < on_search


def test_the_detectable_gain_is_detected_four_times_in_five() -> None:
    assert intervals.power(groups=200, repeats=500, seed=0) == pytest.approx(0.8, abs=0.06)


def test_more_items_and_more_even_tasks_detect_smaller_gains() -> None:
    gains = [detectable_gain(sizes) for sizes in ([], [30], [20, 180], [100, 100], [1000])]
    assert gains == sorted(set(gains), reverse=True)
    assert gains[0] == detectable_gain([2]) == 1


def test_the_standard_error_is_that_of_a_mean_of_task_means() -> None:
    assert standard_error({"a": [0, 1], "b": [0, 1]}) == pytest.approx(0.5 / math.sqrt(2))


def test_there_is_no_standard_error_from_a_single_item() -> None:
    assert standard_error({"a": [0, 1], "b": [1]}) is None
    assert standard_error({}) is None
