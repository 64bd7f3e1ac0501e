import pytest

from meta_harness.evaluation.guesses import guess_proposing, guess_scoring
from meta_harness.records.calls import Spend
from meta_harness.settings.composing import compose
from meta_harness.tasks.loading import load_task
from meta_harness.verdict.scoring_cost import is_cheap, replies_repeat

PROPOSING = Spend(calls=5, tokens=80_000, usd=0.40)


def test_scoring_is_cheap_at_the_default_prices():
    settings = compose({}, proposing=True)
    scoring = guess_scoring(settings, [load_task("tickets")], "search")
    assert is_cheap(scoring, 0, guess_proposing(settings), settings)
    assert is_cheap(scoring, 0, PROPOSING, settings)


@pytest.mark.parametrize(
    ("scoring", "steps", "overrides"),
    [
        (Spend(calls=50, tokens=30_000, usd=0.25), 0, {}),
        (Spend(calls=50, tokens=50_000, unpriced=50), 0, {}),
        (Spend(calls=50, tokens=30_000, usd=0.01), 0, {"budget.calls": 1000}),
        (Spend(calls=500, tokens=30_000, usd=0.01), 1000, {}),
        (Spend(calls=100, tokens=30_000), 0, {"model": "local"}),
    ],
    ids=["dollars", "tokens for an unknown price", "a cap on calls", "slow tools", "a local model"],
)
def test_scoring_can_be_dear_in_money_or_in_time(scoring, steps, overrides):
    assert not is_cheap(scoring, steps, PROPOSING, compose(overrides, proposing=True))


@pytest.mark.parametrize(
    ("overrides", "repeats"),
    [
        ({"model": "local"}, True),
        ({"model": "local", "model.temperature": 0.7}, False),
        ({"model": "local", "models.big": "anthropic"}, False),
        ({"model": "openai", "model.temperature": 0}, False),
    ],
)
def test_only_local_models_at_temperature_0_make_more_trials_useless(overrides, repeats):
    assert replies_repeat(compose(overrides, proposing=True)) == repeats
