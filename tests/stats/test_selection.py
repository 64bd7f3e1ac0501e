import pytest

from meta_harness.records.candidate import Difference
from meta_harness.stats.selection import Alternative, best_finalist, cheaper_equal, final_gains
from scripts.benchmarks import leads


@pytest.mark.slow
def test_checking_leads_raises_the_true_score_and_lowers_the_cost_against_a_proposer_that_fits():
    before, after = (
        leads.measure(leads.SCENARIOS["fitting"], leads.METHODS[name], range(40))
        for name in ("no select", "checked")
    )
    assert after.true_scores.mean() > before.true_scores.mean() + 1
    assert after.tokens < before.tokens / 2


def gain(value, error):
    return Difference(gain=value, interval=(value - 1.96 * error, value + 1.96 * error), items=1000)


@pytest.mark.parametrize(("error", "preferred"), [(0.03, "lean"), (0.01, None)])
def test_a_small_loss_is_accepted_for_a_saving_only_if_select_cannot_show_it(error, preferred):
    lean = Alternative(on_select=gain(-0.02, error), loss=0.02, cost_share=0.5)
    assert cheaper_equal({"lean": lean}, search_gain=0.4) == preferred


def test_a_finalist_that_is_behind_another_on_both_splits_never_wins_however_uncertain_its_gains():
    on_search = {"top": gain(0, 0.03), "good": gain(0.3, 0.05), "odd": gain(0.25, 0.15)}
    on_select = {"top": gain(0, 0.03), "good": gain(-0.02, 0.03), "odd": gain(-0.05, 0.15)}
    assert best_finalist(final_gains(on_search, on_select), "top") == "good"


def test_in_a_tie_the_best_on_select_wins():
    on_search = {"other": gain(0.05, 0.1), "top": gain(0, 0.03)}
    on_select = {"other": gain(-0.025, 0.1), "top": gain(0, 0.03)}
    assert best_finalist(final_gains(on_search, on_select), "top") == "top"
