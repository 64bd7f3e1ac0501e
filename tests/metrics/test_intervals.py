"""The interval of the metrics that are no mean, and the races that rest on it."""

import numpy as np
import pytest

from meta_harness.stats.margin import cautious_gain
from meta_harness.stats.metric_racing import MetricRace
from meta_harness.stats.racing import Run
from tests.metrics.rows import graded, prepared, task_of


def test_a_rare_label_on_which_two_harnesses_agree_leaves_the_interval_open():
    task = task_of("b" * 3 + "a" * 97, "macro_f1")
    right = graded(task, "b" * 3 + "a" * 97)
    same = prepared(task).gain(right, right)
    assert same.gain == 0 and same.low < -0.15 and same.high > 0.15
    assert same == prepared(task).gain(right, right)


@pytest.mark.parametrize("metric", ["macro_f1", "f1", "mcc", "spearman", "pearson"])
def test_wins_in_one_group_are_no_evidence_and_in_many_they_are(metric):
    verdicts = []
    for group_size in (0, 20):
        task = task_of("01" * 40, metric, group_size=group_size)
        ours, theirs = graded(task, "01" * 40), graded(task, "10" * 10 + "01" * 30)
        difference = prepared(task).gain(ours, theirs)
        verdicts.append((difference.verdict, difference.groups))
        assert prepared(task).gain(theirs, ours).gain == -difference.gain
    assert verdicts == [("better", None), ("no evidence", 4)]


def test_the_margin_needs_more_items_where_a_label_is_rare():
    def low(targets):
        task = task_of(targets, "macro_f1")
        return cautious_gain(prepared(task), graded(task, targets), graded(task, targets), 0).low

    assert low("a" * 195 + "b" * 5) < -0.1 < -0.05 < low("ab" * 100)


def test_a_correlation_calls_an_item_broken_if_its_answer_moved_away():
    task = task_of([1, 2, 3, 4, 5], "spearman")
    before, after = graded(task, [10, 20, 30, 40, 50]), graded(task, [10, 20, 30, 40, 5])
    assert list(np.sign(prepared(task).item_gains(after, before))) == [0, 0, 0, 0, -1]
    crashing = graded(task, [None, None, 3, 4, 5])
    assert list(np.sign(prepared(task).item_gains(crashing, before))) == [-1, -1, 0, 0, 0]
    assert prepared(task).item_scores(before) == [1] * 5
    assert prepared(task).breakdown(after)[0] == "search-4: target '5', answer '5'"


def run_of(rows, count, cost=1.0):
    done = np.where(np.arange(len(rows)) < count, cost, np.nan)
    return Run(done, done, dict(enumerate(rows[:count])))


def test_a_race_waits_for_the_rare_label():
    targets = "a" * 39 + "b" + "abbb" * 15
    task = task_of(targets, "macro_f1")
    race = MetricRace(prepared(task), {"rival": run_of(graded(task, targets), 100)})
    wrong = graded(task, targets.translate(str.maketrans("ab", "ba")))
    assert [race.beaten_by(run_of(wrong, count)) for count in (24, 40, 64)] == [None, None, "rival"]
    assert race.beaten_by(run_of(wrong, 64, cost=0.5)) is None


def test_a_race_to_save_stops_what_is_dearer_or_clearly_outside_the_margin():
    task = task_of("ab" * 50, "mcc")
    right, wrong = graded(task, "ab" * 50), graded(task, "ba" * 50)
    baseline = run_of(right, 100)
    race = MetricRace(prepared(task), {"baseline": baseline}, ("baseline", baseline), 0.05)
    runs = (run_of(right, 24, cost=0.5), run_of(right, 24, cost=2), run_of(wrong, 24, cost=0.5))
    assert list(map(race.beaten_by, runs)) == [None, "baseline", "baseline"]
