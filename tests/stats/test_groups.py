"""The group is the unit of evidence."""

import numpy as np
import pytest

from meta_harness.stats.paired import Groups, paired_gain, standard_error
from meta_harness.stats.racing import Race, Run
from scripts.benchmarks import intervals

WIN, LOSS, TIE = (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)


def gain_of(*groups):
    pairs = [pair for group in groups for pair in group]
    names = [str(number) for number, group in enumerate(groups) for _ in group]
    return paired_gain({"task": pairs}, {"task": names})


def test_winning_one_passage_of_twelve_is_no_evidence():
    gain = gain_of([WIN] * 25, *[[TIE] * 25] * 11)
    assert (gain.gain, gain.items, gain.groups) == (pytest.approx(1 / 12), 300, 12)
    assert gain.verdict == "no evidence"
    assert str(gain).endswith(", from 12 groups)")


def test_a_gain_in_every_passage_is_evidence():
    assert gain_of(*[[WIN] * 5 + [TIE] * 20] * 12).verdict == "better"


def test_copies_of_an_item_add_no_evidence():
    pairs = [WIN] * 9 + [LOSS] * 2 + [TIE] * 19
    copied = gain_of(*([pair] * 10 for pair in pairs))
    assert copied.interval == pytest.approx(paired_gain({"task": pairs}).interval)


@pytest.mark.parametrize("groups", [[[WIN] * 500], [[WIN] * 500] * 2, [[WIN] * 500, *[[TIE]] * 100]])
def test_one_or_two_groups_prove_nothing_however_large(groups):
    assert gain_of(*groups).verdict == "no evidence"


def test_each_item_counts_the_same_in_the_gain_whatever_the_size_of_its_group():
    assert gain_of([WIN] * 9, [LOSS]).gain == pytest.approx(0.8)


def test_items_that_stand_alone_keep_the_figures_that_stored_sweeps_have():
    pairs = {"a": [WIN] * 9 + [LOSS] * 2 + [TIE] * 19, "b": [(0.3, 0.1), (0.75, 0.8), (0.5, 0.5)]}
    gain = paired_gain(pairs, {"a": [""] * 30, "b": ["x", "y", ""]})
    assert gain == paired_gain(pairs)
    assert (gain.interval, gain.groups) == (pytest.approx((-0.010499668605606444, 0.273559454920678)), None)


def test_groups_of_different_tasks_are_different_groups():
    assert paired_gain({"a": [WIN] * 2, "b": [WIN] * 2}, {"a": ["x"] * 2, "b": ["x"] * 2}).groups == 2


def test_the_effective_count_falls_as_groups_grow_unequal():
    assert Groups.named(["a", "a", "b", "b"]).effective_count == 2
    assert Groups.named(["a"] * 98 + ["", ""]).effective_count == pytest.approx(1.04, abs=0.01)


def test_the_standard_error_comes_from_the_groups():
    assert standard_error({"a": [0, 0, 0, 1, 1, 1]}, {"a": list("xxxyyy")}) == standard_error({"a": [0, 1]})
    assert standard_error({"a": [0, 1, 0, 1]}, {"a": list("xxxx")}) is None


def test_one_huge_group_does_not_shrink_the_standard_error():
    assert standard_error({"a": [1] * 200 + [0] * 10}, {"a": ["huge"] * 200 + [""] * 10}) > 0.5


@pytest.mark.parametrize("case", intervals.grouped_cases(0))
@pytest.mark.slow
def test_grouped_intervals_cover_the_true_gain_and_are_rarely_falsely_better(case):
    covered, _ = intervals.coverage(intervals.grouped_cases(0.1)[case], repeats=100, seed=0)
    assert covered >= 0.93
    assert intervals.called_better(intervals.grouped_cases(0)[case], repeats=100, seed=0) <= 0.05


@pytest.mark.parametrize(("tokens", "free"), [(100.0, False), (0.0, True)])
def test_losing_in_one_group_does_not_stop_a_candidate_but_losing_in_many_does(tokens, free):
    rival = Run(np.arange(200) % 2.0, np.full(200, tokens))
    scores = np.where(np.arange(200) < 32, rival.scores, np.nan)
    scores[:16] = 0
    behind = Run(scores, np.where(np.isnan(scores), np.nan, tokens))

    def stopped_by(groups):
        return Race([200], {"rival": rival}, [], groups).beaten_by(behind, only_hopeless=free)

    assert stopped_by([str(item // 16) for item in range(200)]) is None
    assert stopped_by([str(item % 50) for item in range(200)]) == "rival"
