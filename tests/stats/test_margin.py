import numpy as np
import pytest

from meta_harness.records.task import Direction
from meta_harness.stats.margin import cautious_gain
from meta_harness.stats.mean import Mean
from meta_harness.stats.paired import provable_margin, scale_for_margin
from meta_harness.stats.saving import paired_saving
from scripts.benchmarks.cheaper import MeanByBootstrap, rate, row


def test_rare_failures_fool_the_usual_interval_and_not_the_cautious_one():
    wrong, usual = rate(np.random.default_rng(0), Mean(), "continuous, rare failures", 50, 0.02, 0.02, 100)
    assert wrong <= 0.05 and usual > 0.2


@pytest.mark.parametrize("metric", [Mean(Direction.MINIMIZE), MeanByBootstrap(Direction.MINIMIZE)])
def test_equal_answers_rule_out_less_in_groups_than_alone(metric):
    alone, grouped = ([row(0.0, str(n // size)) for n in range(40)] for size in (1, 5))
    on_items, on_groups = (cautious_gain(metric, rows, rows, 1) for rows in (alone, grouped))
    assert on_groups.low < on_items.low < -3 / 41
    assert (on_items.gain, on_items.items) == (0, 40)


def test_the_plan_names_the_first_size_at_which_equal_scores_rule_out_the_margin():
    needed = int(50 * scale_for_margin([50], 0.02, 0)) + 1
    lows = [cautious_gain(Mean(), *[[row(1.0, "")] * items] * 2, 0).low for items in (needed - 1, needed)]
    assert lows[0] <= -0.02 < lows[1]


def test_the_margin_that_the_plan_suggests_is_shown_about_four_times_in_five():
    margin = provable_margin([150], 0.1)
    power, _ = rate(np.random.default_rng(0), Mean(), "0/1, 10% differ", 150, margin, 0, 200)
    assert 0.7 < power < 0.9


def test_a_saving_rests_on_groups():
    ours, theirs = [1.0] * 30 + [3.0] * 10, [2.0] * 40
    alone = paired_saving(ours, theirs, [[[n] for n in range(40)]])
    grouped = paired_saving(ours, theirs, [[list(range(n, n + 10)) for n in range(0, 40, 10)]])
    assert alone.gain == grouped.gain == 0.25
    assert grouped.low < 0 < alone.low
