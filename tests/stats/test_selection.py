from scripts.benchmarks import leads


def test_checking_leads_raises_the_true_score_and_lowers_the_cost_against_a_proposer_that_fits():
    before, after = (
        leads.measure(leads.SCENARIOS["fitting"], leads.METHODS[name], range(40))
        for name in ("no select", "checked")
    )
    assert after.true_scores.mean() > before.true_scores.mean() + 1
    assert after.tokens < before.tokens / 2
