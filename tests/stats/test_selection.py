import pytest

from meta_harness.records.candidate import Difference
from meta_harness.stats.selection import Standing, cheaper_equal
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
    standings = {"lean": Standing(on_search=gain(0, error), on_select=gain(-0.02, error))}
    assert cheaper_equal(standings, {"lean": 0.5}, search_gain=0.4) == preferred
